//! From the config of AUDITOR's priority plugin, or its APEL plugin, to a policy and a host config.

mod apel;
mod priority;
mod tagged;

use std::path::Path;

use fairsync_policy::Diagnostic;
use fairsync_policy::document::{Document, LARGEST_FILE, Schema};
use serde_json::Value;

use crate::source::decode;
use crate::{Error, small_file};

type Result<T> = std::result::Result<T, String>;

pub struct Converted {
    pub policy: String,
    pub host: String,
    /// Where fairsync will differ, or the administrator must finish the work.
    pub notes: Vec<String>,
    /// The command to try them with.
    pub next: String,
}

pub fn plugin(path: &Path, site: &str) -> crate::Result<Converted> {
    let name = path.display().to_string();
    let text = decode(&name, &small_file::read_start(path).map_err(Error::reading(path))?)
        .map_err(|problem| Error::Other(problem.one_line()))?;
    let converted = if text.lines().any(|line| line.starts_with("summary_fields:")) {
        tagged::read(&text).and_then(|config| apel::convert(&config, site, fairsync_model::now()))
    } else {
        priority::convert(&untagged(&name, &text).map_err(Error::Other)?, site)
    };
    converted.map_err(|why| Error::Other(format!("{name}: {why}")))
}

/// With no schema to say otherwise, every scalar stays text.
fn untagged(name: &str, text: &str) -> Result<Value> {
    match Document::read::<Value>(name, text, &Schema::of::<Value>()) {
        (document, Some(config)) if !document.has_errors() => Ok(config),
        (document, _) => Err(in_one_line(&document.diagnostics)),
    }
}

fn in_one_line(problems: &[Diagnostic]) -> String {
    problems.iter().map(Diagnostic::one_line).collect::<Vec<_>>().join(" | ")
}

/// Two lists of a config multiply.
fn check_size(policy: &str) -> Result<()> {
    if policy.len() > LARGEST_FILE {
        return Err(format!("its policy would be larger than {} MiB", LARGEST_FILE >> 20));
    }
    Ok(())
}
