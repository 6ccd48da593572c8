//! The history: what was written, newest first.

use fairsync_model::text::{excerpt, short};
use fairsync_model::{Cause, JournalEntry, stamp};
use maud::html;

use super::chooser::hidden;
use super::listing::Row;
use super::words::{value, when};
use super::{Audience, Bookmark, Filter, Past, Place, Visit, links};
use crate::history::responsible;
use crate::html::{Markup, prose, table, text};

/// For the foot of another page.
pub fn latest(visit: &Visit, past: &Past) -> Markup {
    let all = Visit { place: Place::History, search: None, ..visit.clone() };
    html! {
        (filter(&all))
        (rows(visit, &past.changes, past.has_more_changes))
        @if past.has_more_changes { p { a href=(links::again(&all, Vec::new())) { "All changes in this range" } } }
    }
}

/// One page of them. The next begins at `older`.
pub fn section(visit: &Visit, changes: &[JournalEntry], older: Option<Bookmark>) -> Markup {
    let from = |Bookmark { time, skip }| {
        links::again(visit, vec![("before", stamp(time)), ("skip", skip.to_string())])
    };
    html! {
        (filter(visit))
        (rows(visit, changes, older.is_some()))
        p.pager {
            @if visit.filter.start.is_some() { a href=(links::again(visit, Vec::new())) { "Newest" } " " }
            @if let Some(older) = older { a href=(from(older)) rel="next" { "Older" } }
        }
    }
}

fn filter(visit: &Visit) -> Markup {
    let Filter { rule, cause, outcome, .. } = &visit.filter;
    let select = |name: &str, all: &[&str], chosen: Option<&str>| {
        html! { select name=(name) {
            option value="" { "any" }
            @for &one in all { option selected[chosen == Some(one)] { (one) } }
        } }
    };
    html! { .chooser { form #filter action=(links::path(Place::History)) {
        (hidden(visit.range.query()))
        label { "Group " input name="group" size="14" value=[&visit.group]; }
        label { "Rule " input name="rule" size="10" value=[rule]; }
        label { "Cause " (select("cause", &Cause::ALL.map(Cause::name), cause.map(Cause::name))) }
        label { "Outcome " (select("outcome", &Filter::OUTCOMES.map(|one| one.name()), outcome.map(|one| one.name()))) }
        button { "Filter" }
    } } }
}

fn rows(visit: &Visit, changes: &[JournalEntry], has_more: bool) -> Markup {
    let names_people = visit.audience == Audience::Operators;
    let row = |entry: &JournalEntry| {
        let new = text(&entry.new.as_ref().map_or("none".to_owned(), |new| value(Some(new))));
        let by = responsible(entry).filter(|_| names_people).map(|name| format!(", {name}"));
        let why = excerpt(entry.error.as_ref().unwrap_or(&entry.reason), 240);
        vec![
            html! { span.whole { (entry.time.format("%Y-%m-%d %H:%M")) } },
            Row::alone(&entry.group).name(visit),
            text(&value(entry.old.as_ref())),
            // A rollback follows no plan, so its reason is all that there is to say.
            html! { @if entry.cause == Cause::Rollback { (new) } @else { a href=(links::change(entry)) { (new) } } },
            text(entry.outcome.name()),
            text(entry.cause.name()),
            prose(&format!("{} on {}: {why}", entry.rule, entry.cluster)),
            text(&format!("{}{}", short(&entry.revision), by.unwrap_or_default())),
        ]
    };
    let header = ["Time (UTC)", "Group", "Old", "New", "Outcome", "Cause", "Why", "Revision"];
    let (from, to) = (when(visit.range.from), when(visit.range.to));
    html! {
        @if !changes.is_empty() {
            (table(&format!("Changes from {from} to {to}, newest first"), "llrrllll", &header, &Vec::from_iter(changes.iter().map(row))))
        }
        @else if has_more { p { "None was found so far, and older changes are still to be searched." } }
        @else { p { "No such change was made from " (from) " to " (to) "." } }
    }
}
