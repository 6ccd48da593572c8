//! The stretch of time that plots and history cover.

use chrono::NaiveDate;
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
    /// The last 30 days.
    pub fn up_to(now: Time) -> Self {
        Self { from: now - DEFAULT.delta(), to: now, last: Some(DEFAULT) }
    }

    /// A date as `to` includes its day.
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
        let to = to.map_or(Ok(now), Self::end_of)?.min(now);
        let from = from.map_or(Ok((to - length.delta()).max(Time::UNIX_EPOCH)), parse_time)?;
        if from >= to {
            return Err("the range must begin in the past, and before it ends".to_owned());
        }
        Ok(Self { from, to, last })
    }

    /// A time as it is, and of a date the last second.
    pub fn end_of(text: &str) -> Result<Time, String> {
        let rest_of_day = text.parse::<NaiveDate>().map_or(0, |_| 86_399);
        Ok(parse_time(text)? + chrono::TimeDelta::seconds(rest_of_day))
    }

    /// Nothing for the default.
    pub(super) fn query(&self) -> Vec<(&'static str, String)> {
        match self.last {
            Some(DEFAULT) => Vec::new(),
            Some(length) => vec![("range", length.to_string())],
            None => vec![("from", stamp(self.from)), ("to", stamp(self.to))],
        }
    }
}
