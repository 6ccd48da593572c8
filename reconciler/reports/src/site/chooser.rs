//! The links and the form by which a reader chooses a range.

use maud::html;

use super::{Range, links};
use crate::html::Markup;

const OFFERED: [&str; 5] = ["1d", "7d", "30d", "90d", "365d"];

pub fn chooser(range: &Range, group: Option<&str>) -> Markup {
    let chosen = range.last.map(|length| length.to_string());
    let end = range.last.is_none().then(|| range.to.date_naive().to_string());
    html! { .chooser {
        nav aria-label="Range" { @for length in OFFERED {
            @if chosen.as_deref() == Some(length) { strong aria-current="true" { (length) } }
            @else { a href=(links::plots(group, length)) { (length) } }
        } }
        form action=(if group.is_some() { "group#plots" } else { "./#plots" }) {
            @if let Some(name) = group { input type="hidden" name="name" value=(name); }
            label { "From " input type="date" name="from" value=(range.from.date_naive()); }
            label { "to " input type="date" name="to" value=[end]; }
            button { "Show" }
        }
    } }
}
