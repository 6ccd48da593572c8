//! Where fuzzing starts: the repository's own examples, fixtures and manual.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub enum Seed {
    /// The files at or below a path whose names end so.
    Files(&'static str, &'static str),
    /// The manual's YAML blocks that start so, each after the given lines.
    Manual {
        start: &'static str,
        after: &'static str,
    },
    Text(&'static str),
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn files(path: &Path, ending: &str) -> Vec<Vec<u8>> {
    if !path.is_dir() {
        let read = || std::fs::read(path).unwrap_or_else(|why| panic!("{path:?}: {why}"));
        return Vec::from_iter(path.to_string_lossy().ends_with(ending).then(read));
    }
    let entries: BTreeSet<_> =
        path.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.iter().flat_map(|entry| files(entry, ending)).collect()
}

impl Seed {
    pub fn inputs(&self) -> Vec<Vec<u8>> {
        let inputs = match *self {
            Self::Files(path, ending) => files(&in_repository(path), ending),
            Self::Text(text) => vec![text.into()],
            Self::Manual { start, after } => {
                let pages =
                    String::from_utf8(files(&in_repository("docs"), ".md").concat()).unwrap();
                let blocks = pages.split("```yaml").skip(1);
                blocks
                    .filter_map(|rest| Some(rest.split_once('\n')?.1.split_once("```")?.0))
                    .filter(|block| block.starts_with(start))
                    .map(|block| format!("{after}{block}").into())
                    .collect()
            }
        };
        inputs.into_iter().map(shortened).collect()
    }
}

/// Of a long list of JSON lines, a few say as much.
fn shortened(input: Vec<u8>) -> Vec<u8> {
    let lines: Vec<&[u8]> = input.split_inclusive(|byte| *byte == b'\n').collect();
    let is_list = lines.iter().all(|line| line.starts_with(b"{") && line.ends_with(b"}\n"));
    if is_list { lines[..lines.len().min(3)].concat() } else { input }
}

/// The short strings in the source files at or below `paths`.
pub fn literals(paths: &[&str]) -> Vec<String> {
    let sources: Vec<_> = paths.iter().flat_map(|path| files(&in_repository(path), "")).collect();
    let text = String::from_utf8(sources.concat()).unwrap();
    let quoted = text.lines().flat_map(|line| line.split('"').skip(1).step_by(2));
    let short: BTreeSet<_> = quoted.filter(|word| (1..=32).contains(&word.len())).collect();
    short.into_iter().map(str::to_owned).collect()
}
