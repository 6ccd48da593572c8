//! The daemon's pages. Every number comes from a recorded plan, and links to its explanation.

mod chooser;
mod explanation;
mod health;
mod links;
mod moment;
mod plots;
mod range;
mod tables;
mod words;

use fairsync_model::{JournalEntry, stamp};
use maud::html;

pub use explanation::explanation;
pub use moment::{Moment, Share};
pub use plots::plotted_groups;
pub use range::Range;

use crate::html::{Markup, list, page, text};
use crate::status::Report;
use tables::Audience;

/// What happened in a range of time.
pub struct Past {
    pub range: Range,
    /// A sample of the recorded plans, oldest first.
    pub moments: Vec<Moment>,
    /// The time for reading ran out, so the oldest are missing.
    pub is_cut_short: bool,
    /// The newest changes, newest first.
    pub changes: Vec<JournalEntry>,
    pub has_more_changes: bool,
}

/// What the instance that serves a page does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    Reconciles,
    StandsBy,
    KeepsRecords,
}

pub fn front(report: &Report, duty: Duty, now: Option<&Moment>, past: &Past) -> String {
    let body = html! {
        (health::problems(report, duty, now.is_some()))
        (sections(vec![
            ("state", "Revision and state", health::state(report)),
            ("shares", "Shares", now.map(|now| tables::shares(now, Audience::Readers)).unwrap_or_default()),
            ("values", "Values", now.map(tables::values).unwrap_or_default()),
            ("limits", "Limits", now.map(|now| tables::figures(now, Audience::Readers)).unwrap_or_default()),
            ("plots", "Over time", now.map(|now| plots::all_groups(now, past)).unwrap_or_default()),
            ("history", "History", now.map(|_| tables::history(past)).unwrap_or_default()),
            ("collectors", "Collectors", health::freshness(report)),
        ]))
    };
    page(&format!("fairsync at {}", report.status.site), body)
}

/// The moments hold this group alone.
pub fn group(name: &str, problems: usize, now: &Moment, past: &Past) -> String {
    let body = html! {
        p { a href=(links::front(&past.range)) { "← All of " (text(&now.plan.site)) } }
        @if problems > 0 {
            p.alert { "The site has " a href="./" { (fairsync_model::text::count(problems, "problem")) } "." }
        }
        (sections(vec![
            ("shares", "Shares", tables::shares(now, Audience::Readers)),
            ("values", "Values", tables::values(now)),
            ("limits", "Limits", tables::figures(now, Audience::Readers)),
            ("plots", "Over time", plots::one_group(name, now, past)),
            ("history", "History", tables::history(past)),
        ]))
    };
    page(&format!("Group {name}"), body)
}

/// Group totals alone. Nothing here prints a reason, a cluster, an object or a revision.
pub fn public(site: &str, now: Option<&Moment>) -> String {
    let body = html! {
        @if let Some(now) = now {
            p.dim { "As of " (stamp(now.plan.at)) "." }
            (tables::shares(now, Audience::Public))
            (tables::figures(now, Audience::Public))
            @if now.shares.is_empty() && now.plan.settings.iter().all(|s| s.figures.is_empty()) {
                p { "This site's rules keep no totals." }
            }
        } @else {
            p { "There are no figures yet." }
        }
    };
    page(&format!("Shares at {site}"), body)
}

/// Why a page cannot be shown.
pub fn notice(title: &str, reasons: &[String]) -> String {
    page(title, html! { (list(reasons)) p { a href="./" { "To the status page" } } })
}

/// Each has an id, a title and a body. Empty ones are left out.
fn sections(mut sections: Vec<(&str, &str, Markup)>) -> Markup {
    sections.retain(|(_, _, body)| !body.0.is_empty());
    html! {
        nav { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } } }
        @for (id, title, body) in &sections { h2 id=(id) { (title) } (body) }
    }
}
