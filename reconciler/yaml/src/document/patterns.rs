//! Compiling a document's regular expressions, within its allowance.

use regex::{Regex, RegexBuilder};

use super::{Document, Path};
use crate::Resource;

/// Compiled sizes, tried in turn. The first is free, and the last is the limit.
const SIZES: [usize; 3] = [8 << 10, 128 << 10, 1 << 20];

/// Why a pattern was not compiled.
pub struct Refusal {
    pub cause: String,
    pub may_lack_room: bool,
}

impl Document {
    /// The regular expression under `path`, if it is a valid one.
    pub fn regex(&mut self, path: &Path, text: &str) -> Option<Regex> {
        self.compile(path, 1, |size| {
            RegexBuilder::new(text).size_limit(size).build().map_err(|error| {
                let cause =
                    error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned();
                Refusal { cause, may_lack_room: matches!(error, regex::Error::CompiledTooBig(_)) }
            })
        })
    }

    /// `build` is given the size that each of the pattern's `parts` may have.
    pub fn compile<T>(
        &mut self,
        path: &Path,
        parts: usize,
        build: impl Fn(usize) -> Result<T, Refusal>,
    ) -> Option<T> {
        let mut outcome = build(SIZES[0]);
        for (smaller, size) in SIZES.iter().zip(&SIZES[1..]) {
            if outcome.as_ref().is_err_and(|refusal| refusal.may_lack_room) {
                self.spend(path, Resource::Patterns, (size - smaller) * parts)?;
                outcome = build(*size);
            }
        }
        let hint = "put it in single quotes, and escape a literal `(`, `[`, `*` or `.` with `\\`";
        let report = |Refusal { cause, .. }| {
            self.error(path, format!("this is not a valid regular expression: {cause}"), hint)
        };
        outcome.map_err(report).ok()
    }
}
