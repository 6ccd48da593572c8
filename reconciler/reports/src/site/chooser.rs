//! The links and forms by which a reader chooses a range, a day or a group.

use chrono::NaiveDate;
use maud::html;

use super::links::{self, Query};
use super::{Place, Visit};
use crate::html::Markup;

const OFFERED: [&str; 5] = ["1d", "7d", "30d", "90d", "365d"];

pub fn hidden(query: Query) -> Markup {
    html! { @for (key, value) in query { input type="hidden" name=(key) value=(value); } }
}

/// It leads back to the element `anchor` of the same page.
pub fn range(visit: &Visit, anchor: &str) -> Markup {
    let range = &visit.range;
    let chosen = range.last.map(|length| length.to_string());
    let end = range.last.is_none().then(|| range.to.date_naive().to_string());
    let over = |length: &str| {
        let query = [links::subject(visit), vec![("range", length.to_owned())]].concat();
        format!("{}#{anchor}", links::address(visit.place, query))
    };
    html! { .chooser {
        nav aria-label="Range" { @for length in OFFERED {
            @if chosen.as_deref() == Some(length) { strong aria-current="true" { (length) } }
            @else { a href=(over(length)) { (length) } }
        } }
        form #range action={ (links::path(visit.place)) "#" (anchor) } {
            (hidden(links::subject(visit)))
            label { "From " input type="date" name="from" value=(range.from.date_naive()); }
            label { "through " input type="date" name="to" value=[end]; }
            button { "Show" }
        }
    } }
}

pub fn day(group: &str, day: Option<NaiveDate>) -> Markup {
    html! { .chooser { form #day action=(links::path(Place::Explanation)) {
        input type="hidden" name="group" value=(group);
        label { "The last plan of (UTC) " input type="date" name="at" value=[day]; }
        button { "Explain" }
    } } }
}

pub fn search(visit: &Visit) -> Markup {
    html! { form #search role="search" action=(links::path(Place::Front)) {
        (hidden(visit.range.query()))
        input type="search" name="q" value=[&visit.search] placeholder="Name of a group" aria-label="Name of a group";
        " " button { "Find" }
    } }
}
