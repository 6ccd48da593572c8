//! Plans and usage, rendered for people and for programs.
//!
//! Terminal text always carries colour codes; the caller strips them where they are not wanted.

pub mod annotations;
pub mod apel;
pub mod backtest;
mod csv;
pub mod delivery;
mod document;
mod document_html;
mod entitlement;
pub mod explain;
mod flow;
pub mod history;
pub mod html;
mod numbers;
mod objects;
pub mod plan;
pub mod review;
pub mod simulation;
pub mod site;
pub mod statement;
pub mod status;
pub mod table;
pub mod usage;
pub mod utilization;

use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
const WAITING: Style = AnsiColor::Cyan.on_default();

/// `text` in a style, with any control character in it spelled out.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", fairsync_model::text::printable(text))
}

fn warnings(warnings: &[String]) -> String {
    let line = |warning: &String| {
        format!("{} {}\n", paint(NOTICE.bold(), "Warning:"), paint(Style::new(), warning))
    };
    let lines: String = warnings.iter().map(line).collect();
    if lines.is_empty() { lines } else { lines + "\n" }
}
