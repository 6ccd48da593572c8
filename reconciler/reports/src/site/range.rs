//! The stretch of time that plots and history cover.

use fairsync_model::{Span, Time, parse_time, stamp};
use maud::html;

use super::links;
use crate::html::Markup;

const DEFAULT: Span = Span::days(30);
const OFFERED: [&str; 5] = ["1d", "7d", "30d", "90d", "365d"];

#[derive(Clone, Copy)]
pub struct Range {
    pub from: Time,
    pub to: Time,
    /// Its length, if it moves with the present.
    last: Option<Span>,
}

impl Range {
    pub fn read(
        length: Option<&str>,
        from: Option<&str>,
        to: Option<&str>,
        now: Time,
    ) -> Result<Self, String> {
        if length.is_some() && from.is_some() {
            return Err("give `range` or `from`, not both".to_owned());
        }
        let length = length.map_or(Ok(DEFAULT), str::parse)?;
        let last = (from.is_none() && to.is_none()).then_some(length);
        let to = to.map_or(Ok(now), parse_time)?.min(now);
        let from = from.map_or(Ok((to - length.delta()).max(Time::UNIX_EPOCH)), parse_time)?;
        if from >= to {
            return Err("`from` must be in the past, and before `to`".to_owned());
        }
        Ok(Self { from, to, last })
    }

    pub(super) fn query(&self) -> Vec<(&'static str, String)> {
        match self.last {
            Some(length) => vec![("range", length.to_string())],
            None => vec![("from", stamp(self.from)), ("to", stamp(self.to))],
        }
    }

    pub(super) fn chooser(&self, group: Option<&str>) -> Markup {
        let chosen = self.last.map(|length| length.to_string());
        let end = self.last.is_none().then(|| self.to.date_naive().to_string());
        html! { .chooser {
            nav aria-label="Range" { @for range in OFFERED {
                @if chosen.as_deref() == Some(range) { strong aria-current="true" { (range) } }
                @else { a href=(links::plots(group, range)) { (range) } }
            } }
            form action=(if group.is_some() { "group#plots" } else { "./#plots" }) {
                @if let Some(name) = group { input type="hidden" name="name" value=(name); }
                label { "From " input type="date" name="from" value=(self.from.date_naive()); }
                label { "to " input type="date" name="to" value=[end]; }
                button { "Show" }
            }
        } }
    }
}
