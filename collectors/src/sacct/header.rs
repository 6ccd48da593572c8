//! sacct's header line, which also shows its delimiter.

use std::collections::BTreeSet;

use fairsync_model::text::excerpt;

use super::columns::{Shape, known_names};
use crate::Options;
use crate::table::normal;

/// Several times that of `--format=ALL`.
const LONGEST_HEADER: usize = 8 << 10;
pub const NEEDS_HEADER: &str = "run `sacct --parsable2` without --noheader";
pub const FIXED_WIDTH: &str =
    "this is sacct's fixed-width table, which cuts long values short; run sacct with --parsable2";

pub struct Header {
    pub delimiter: String,
    pub names: Vec<String>,
}

impl Header {
    /// `--delimiter` takes any text, so it is what follows a known name and brings out the most others.
    pub fn detect(line: &str) -> Option<Self> {
        let line = Some(line).filter(|line| line.len() <= LONGEST_HEADER)?;
        let lower = line.to_ascii_lowercase();
        let after_names = known_names().filter_map(|name| Some(lower.find(name)? + name.len()));
        let candidates: BTreeSet<&str> = after_names.flat_map(|at| delimiters(line, at)).collect();
        let headers = candidates.into_iter().map(|delimiter| Self::split(line, delimiter));
        let best = headers.max_by_key(|header| (header.known(), header.delimiter.len()))?;
        let has_id = best.names.iter().any(|name| matches!(&*normal(name), "jobid" | "jobidraw"));
        (best.known() >= if has_id { 2 } else { 3 }).then_some(best)
    }

    /// The same for a line that holds nothing but names, as no row does.
    pub fn alone(line: &str) -> Option<Self> {
        let is_name = |name: &String| {
            !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        Self::detect(line).filter(|header| header.names.iter().all(is_name))
    }

    pub fn split(line: &str, delimiter: &str) -> Self {
        let name = |cell: &str| cell.trim().trim_matches('"').trim().to_owned();
        Self { delimiter: delimiter.to_owned(), names: line.split(delimiter).map(name).collect() }
    }

    fn known(&self) -> usize {
        let is_known = |name: &&String| known_names().any(|known| known.eq_ignore_ascii_case(name));
        self.names.iter().filter(is_known).count()
    }
}

/// The texts from `at` on that come again later, without the spaces and quotes around a name.
fn delimiters(line: &str, at: usize) -> impl Iterator<Item = &str> {
    let rest = &line[at..];
    let ends = rest.char_indices().map(|(index, character)| index + character.len_utf8()).take(256);
    let repeated = ends
        .enumerate()
        .take_while(|&(count, end)| count == 0 || rest[end..].contains(&rest[..end]));
    repeated.map(|(_, end)| match rest[..end].trim_matches([' ', '"']) {
        "" => &rest[..end],
        trimmed => trimmed,
    })
}

/// What sacct said in place of rows, if `line` is an error of its own.
pub fn complaint(line: &str) -> Option<String> {
    let is_error = ["sacct: error: ", "sacct: fatal: "].iter().any(|start| line.starts_with(start));
    is_error.then(|| format!("sacct failed, so jobs may be missing: `{}`", excerpt(line, 200)))
}

/// The cause, if `first` begins an output of sacct's that has no header.
pub fn why_unreadable(first: &str) -> Option<String> {
    let options = Options::default();
    let is_state = |word| Shape::State.fits(word, &options);
    let is_time = |word: &str| word.len() == 19 && Shape::Time.fits(word, &options);
    if first.matches('|').count() >= 3 {
        let is_row = first.split('|').any(|cell| is_state(cell) || is_time(cell));
        return is_row.then(|| {
            format!("this looks like a dump of sacct, but has no header line; {NEEDS_HEADER}")
        });
    } else if first.contains("  ") && first.split(' ').any(is_state) {
        return Some(format!("{FIXED_WIDTH}, and without --noheader"));
    } else if first.starts_with("%YAML") {
        return Some(
            "this is YAML; for Slurm's jobs, run sacct with --json in place of --yaml".to_owned(),
        );
    }
    complaint(first)
}
