//! What `doctor` reports. Each part adds its own checks.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;

use crate::Secret;

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warning,
    Failed,
}

/// One line of the report.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: String,
    pub verdict: Verdict,
    /// What was found, and for a fault how to mend it.
    pub detail: String,
}

/// All checks so far, in their order.
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, check: &str, outcome: Result<String, String>) {
        let (verdict, detail) =
            outcome.map_or_else(|why| (Verdict::Failed, why), |found| (Verdict::Ok, found));
        self.0.push(Finding { check: check.to_owned(), verdict, detail });
    }

    pub fn warn(&mut self, check: &str, detail: String) {
        self.0.push(Finding { check: check.to_owned(), verdict: Verdict::Warning, detail });
    }

    /// Checks that a secret can be read, and not by everybody.
    pub fn secret(&mut self, check: &str, secret: &Secret) {
        match (secret.reveal(), secret) {
            (Ok(_), Secret::File(path)) if is_world_readable(path) => {
                self.warn(
                    check,
                    format!("anyone can read {secret}; run `chmod o-r {}`", path.display()),
                );
            }
            (outcome, _) => self.add(check, outcome.map(|_| format!("read from {secret}"))),
        }
    }
}

/// Whether any user of this host can read the file.
pub fn is_world_readable(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.permissions().mode() & 0o004 != 0)
}
