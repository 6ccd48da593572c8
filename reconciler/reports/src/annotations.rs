//! Diagnostics in the forms that forges show beside a merge request's diff.

use std::collections::HashMap;

use fairsync_policy::{Diagnostic, Place, digest};
use serde_json::{Value, json};

fn sentence(diagnostic: &Diagnostic) -> String {
    let other = diagnostic
        .other
        .as_ref()
        .map(|other| format!(" (the other one is at {}:{})", other.file, other.line));
    format!("{}{}; {}", diagnostic.message, other.unwrap_or_default(), diagnostic.hint)
}

/// GitHub Actions workflow commands.
pub fn github(diagnostics: &[Diagnostic]) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let command = |diagnostic: &Diagnostic| {
        let Place { file, line, column, length, .. } = &diagnostic.place;
        let level = if diagnostic.is_error() { "error" } else { "warning" };
        let (file, end) =
            (data(file).replace(':', "%3A").replace(',', "%2C"), column + length.saturating_sub(1));
        format!(
            "::{level} file={file},line={line},col={column},endColumn={end},title=fairsync::{}\n",
            data(&sentence(diagnostic))
        )
    };
    diagnostics.iter().map(command).collect()
}

/// A GitLab code quality report.
pub fn gitlab(diagnostics: &[Diagnostic]) -> Value {
    let mut seen = HashMap::<String, u32>::new();
    let finding = |diagnostic: &Diagnostic| {
        let Place { file, line, text, .. } = &diagnostic.place;
        // It leaves out the line's number, so that a finding which merely moves is not new.
        let identity = digest([file, text, &diagnostic.message]);
        let occurrence = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        json!({
            "description": sentence(diagnostic),
            "check_name": "fairsync validate",
            "fingerprint": digest([identity, occurrence.to_string()]),
            "severity": if diagnostic.is_error() { "blocker" } else { "minor" },
            "location": {"path": file, "lines": {"begin": line}},
        })
    };
    diagnostics.iter().map(finding).collect()
}
