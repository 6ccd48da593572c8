//! From the config of one of AUDITOR's plugins or collectors to a policy and a host config.

mod apel;
mod collector;
mod priority;
mod server;
mod tagged;

use std::path::Path;

use fairsync_base::small_file;
use fairsync_yaml::{Diagnostic, Document, LARGEST_FILE, Schema, decode};
use serde_json::Value;

type Result<T> = std::result::Result<T, String>;

pub struct Converted {
    pub policy: String,
    pub host: String,
    /// Where fairsync will differ, or the administrator must finish the work.
    pub notes: Vec<String>,
    /// The command to try them with.
    pub next: String,
}

/// Converts the file at `path`, whichever program it is for.
pub fn convert(path: &Path, site: &str) -> Result<Converted> {
    let name = path.display().to_string();
    let bytes =
        small_file::read_start(path).map_err(|cause| format!("cannot read {name}: {cause}"))?;
    let text = decode(&name, &bytes).map_err(|problem| problem.one_line())?;
    let converted = if text.lines().any(|line| line.starts_with("summary_fields:")) {
        tagged::read(&text).and_then(|config| apel::convert(&config, site, fairsync_model::now()))
    } else {
        let config = untagged(&name, &text)?;
        match collector::Kind::of(&config) {
            Some(kind) => collector::convert(kind, &config, site),
            None => priority::convert(&config, site),
        }
    };
    converted.map_err(|why| format!("{name}: {why}"))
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
