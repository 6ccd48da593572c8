//! The stretch of time that plots and history cover.

use fairsync_model::{Span, Time, parse_time, stamp};

const DEFAULT: Span = Span::days(30);

#[derive(Clone, Copy)]
pub struct Range {
    pub from: Time,
    pub to: Time,
    /// Its length, if it moves with the present.
    pub(super) last: Option<Span>,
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
}
