//! The journal, oldest first.

use anstyle::Style;
use fairsync_model::text::short;
use fairsync_model::{JournalEntry, Outcome, stamp};

use crate::plan::shown;
use crate::table::Table;
use crate::{BAD, BOLD, NOTICE};

pub fn text(entries: &[JournalEntry]) -> String {
    if entries.is_empty() {
        return "No entry matches.\n".to_owned();
    }
    let mut table = Table::new("llllrlrllll");
    table.row(
        BOLD,
        ["Time", "Cause", "Group", "Setting", "Old", "", "New", "Outcome", "Policy", "By", "Why"],
    );
    for entry in entries {
        let style = match entry.outcome {
            Outcome::Failed => BAD,
            Outcome::Pending => NOTICE,
            _ => Style::new(),
        };
        let (arrow, new) = entry.new.as_ref().map_or(("", String::new()), |new| ("→", new.brief()));
        table.row(
            style,
            [
                &*stamp(entry.time),
                entry.cause.name(),
                &entry.group,
                &entry.key().to_string(),
                &shown(entry.old.as_ref()),
                arrow,
                &new,
                entry.outcome.name(),
                short(&entry.revision),
                responsible(entry).unwrap_or("-"),
                entry.error.as_ref().unwrap_or(&entry.reason),
            ],
        );
    }
    table.render("")
}

/// The operator, or else the revision's author without their address.
pub(crate) fn responsible(entry: &JournalEntry) -> Option<&str> {
    entry.operator.as_deref().or_else(|| entry.author.as_deref()?.split(" <").next())
}
