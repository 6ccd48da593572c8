//! The manual stays short enough to read.

use crate::page::{markdown, read};

/// As `wc -w` counts them.
const MOST_WORDS: usize = 33_000;

#[test]
fn the_manual_and_the_readme_stay_short() {
    let paths = ["docs", "README.md"].into_iter().flat_map(markdown);
    let words: usize = paths.map(|path| read(&path).unwrap().split_whitespace().count()).sum();
    assert!(words <= MOST_WORDS, "the manual has {words} words: cut it to {MOST_WORDS}");
}
