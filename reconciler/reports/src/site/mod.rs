//! The daemon's pages. Every number comes from a recorded plan, and leads to its explanation.

mod changes;
mod chooser;
mod explanation;
mod grants;
mod health;
mod links;
mod listing;
mod moment;
mod plots;
mod range;
mod shares;
mod tables;
mod visit;
mod words;

use fairsync_model::text::count;
use fairsync_model::{JournalEntry, now};
use maud::html;

pub use explanation::impersonal;
pub use moment::{Moment, Share};
pub use plots::plotted_groups;
pub use range::Range;
pub use visit::{Audience, Bookmark, Filter, Place, Visit};

use crate::html::{Markup, list, text};
use crate::statement::Statement;
use crate::status::Report;

/// What happened in a range of time.
pub struct Past {
    pub range: Range,
    /// A sample of the recorded plans, oldest first.
    pub moments: Vec<Moment>,
    /// The time for reading ran out, so the sample is thinner.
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

/// [`front_for`] an operator who has chosen only the range.
pub fn front(report: &Report, duty: Duty, now: Option<&Moment>, past: &Past) -> String {
    let visit = Visit::new(Place::Front, Audience::Operators, past.range);
    front_for(&visit, &report.status.site, Some((report, duty)), now, past)
}

/// Without `health`, it says nothing of how the site is run.
pub fn front_for(
    visit: &Visit,
    site: &str,
    health: Option<(&Report, Duty)>,
    now: Option<&Moment>,
    past: &Past,
) -> String {
    let of_plan = |draw: &dyn Fn(&Moment) -> Markup| now.map(draw).unwrap_or_default();
    let of_site =
        |draw: fn(&Report) -> Markup| health.map(|(all, _)| draw(all)).unwrap_or_default();
    let body = html! {
        @if let Some((report, duty)) = health { (health::problems(report, duty, now.is_some())) }
        @else if now.is_none_or(|now| now.groups().is_empty()) { p.note { "There are no figures for your groups yet." } }
        (sections(visit, [now.map(|now| of_now(visit, now)).unwrap_or_default(), vec![
            ("plots", "Over time", of_plan(&|now| plots::all_groups(visit, now, past))),
            ("history", "History", of_plan(&|_| changes::latest(visit, past))),
            ("state", "Revision and state", of_site(health::state)),
            ("collectors", "Collectors", of_site(health::freshness)),
        ]].concat()))
    };
    page(visit, &format!("fairsync at {site}"), body)
}

/// `found` holds the groups whose names have what the visit searches for.
pub fn search(visit: &Visit, found: Option<&Moment>) -> String {
    let groups = found.map_or(0, |found| found.groups().len());
    let body = html! {
        (way_up(visit))
        p { "Found " (count(groups, "group")) " with “" (text(visit.search.as_deref().unwrap_or_default())) "” in the name." }
        (sections(visit, found.map(|found| of_now(visit, found)).unwrap_or_default()))
    };
    page(visit, "Find a group", body)
}

/// [`group_for`] an operator who has chosen only the range.
pub fn group(name: &str, problems: usize, now: &Moment, past: &Past) -> String {
    let visit = Visit::new(Place::Group, Audience::Operators, past.range);
    group_for(&Visit { group: Some(name.to_owned()), ..visit }, problems, now, past)
}

/// `now` holds the visit's group, those below it and the balances above it; the past, it alone.
pub fn group_for(visit: &Visit, problems: usize, now: &Moment, past: &Past) -> String {
    let name = visit.group.as_deref().unwrap_or_default();
    let summary = [shares::summary(now, name), grants::summary(now, name)].concat();
    let body = html! {
        (way_up(visit))
        @if problems > 0 { p.alert { "The site has " a href="./" { (count(problems, "problem")) } "." } }
        .summary {
            @for sentence in &summary { p { (text(sentence)) } }
            nav {
                a href=(links::statement(name, None)) { "Statement: who used what" }
                @if now.groups().contains(name) { a href=(links::explanation(now, name, None)) { "How its numbers come about" } }
            }
        }
        (sections(visit, [of_now(visit, now), vec![
            ("plots", "Over time", plots::one_group(visit, name, now, past)),
            ("history", "History", changes::latest(visit, past)),
        ]].concat()))
    };
    page(visit, &format!("Group {name}"), body)
}

/// `moment` holds this group alone. With `only`, one rule is explained.
pub fn explanation(moment: &Moment, group: &str, only: Option<&str>) -> String {
    let visit = Visit::new(Place::Explanation, Audience::Operators, Range::up_to(now()));
    explanation_for(&Visit { group: Some(group.to_owned()), ..visit }, moment, only)
}

/// The same for the visit's group, with its day and its remarks.
pub fn explanation_for(visit: &Visit, moment: &Moment, only: Option<&str>) -> String {
    let group = visit.group.as_deref().unwrap_or_default();
    page(visit, &format!("The numbers of {group}"), explanation::body(visit, moment, group, only))
}

/// One page of changes, newest first. The next begins at `older`.
pub fn history(visit: &Visit, entries: &[JournalEntry], older: Option<Bookmark>) -> String {
    let body = html! {
        (way_up(visit))
        (chooser::range(visit, "filter"))
        (changes::section(visit, entries, older))
    };
    let whose = visit.group.as_ref().map(|group| format!(" of {group} and the groups below it"));
    page(visit, &format!("History{}", whose.unwrap_or_default()), body)
}

/// A statement, among the other pages.
pub fn statement(visit: &Visit, statement: &Statement) -> String {
    page(visit, &statement.title(), html! { (way_up(visit)) (statement.markup()) })
}

/// Group totals alone. Nothing here prints a reason, a cluster, an object or a revision.
pub fn public(site: &str, now: Option<&Moment>) -> String {
    let visit = Visit::new(Place::Front, Audience::Public, Range::up_to(fairsync_model::now()));
    let body = html! {
        @if let Some(now) = now {
            p.dim { "As of " (words::when(now.plan.at)) "." }
            (shares::section(&visit, now))
            (tables::figures(&visit, now))
            @if now.shares.is_empty() && now.plan.settings.iter().all(|s| s.figures.is_empty()) {
                p { "This site's rules keep no totals." }
            }
        } @else {
            p { "There are no figures yet." }
        }
    };
    page(&visit, &format!("Shares at {site}"), body)
}

/// Why a page cannot be shown.
pub fn notice(title: &str, reasons: &[String]) -> String {
    notice_for(&Visit::new(Place::Front, Audience::Operators, Range::up_to(now())), title, reasons)
}

/// The same, with the forms by which to ask again.
pub fn notice_for(visit: &Visit, title: &str, reasons: &[String]) -> String {
    let body = html! {
        (health::some(reasons))
        @match (visit.place, &visit.group) {
            (Place::Explanation, Some(group)) => (chooser::day(group, visit.day)),
            (Place::Front | Place::History, _) | (Place::Group, Some(_)) => (chooser::range(visit, "plots")),
            _ => {}
        }
        .bar { a href="./" { "To the status page" } (chooser::search(visit)) }
    };
    page(visit, title, body)
}

fn page(visit: &Visit, title: &str, body: Markup) -> String {
    let remarks = html! { @if !visit.remarks.is_empty() { .note { (list(&visit.remarks)) } } };
    crate::html::page(title, html! { .site { (remarks) (body) } })
}

/// An id, a title and a body.
type Section = (&'static str, &'static str, Markup);

fn of_now(visit: &Visit, now: &Moment) -> Vec<Section> {
    vec![
        ("shares", "Due and delivered", shares::section(visit, now)),
        ("grants", "Grants", grants::section(visit, now)),
        ("limits", "Limits", tables::figures(visit, now)),
        ("values", "Scheduler settings", tables::values(visit, now)),
    ]
}

/// Empty ones are left out.
fn sections(visit: &Visit, mut sections: Vec<Section>) -> Markup {
    sections.retain(|(_, _, body)| !body.0.is_empty());
    html! {
        .bar {
            nav { @for (id, title, _) in &sections { a href={ "#" (id) } { (title) } } }
            (chooser::search(visit))
        }
        @for (id, title, body) in &sections { h2 id=(id) { (title) } (body) }
    }
}

fn way_up(visit: &Visit) -> Markup {
    let own = visit.group.iter().filter(|_| visit.place != Place::Group);
    html! { p {
        a href=(links::front(&visit.range)) { "← All groups" }
        @for group in visit.above.iter().chain(own) { " / " a href=(links::group(group, &visit.range)) { (text(group)) } }
    } }
}
