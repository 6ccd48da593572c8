//! Values and spans that go by date.

use std::collections::BTreeSet;
use std::fmt;

use fairsync_model::{Decimal, Time, day_or_stamp};

/// A number that holds from each of its dates until the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dated(pub(crate) Vec<(Time, Decimal)>);

/// When a group or an override is in force. `until` is the first moment after that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lifetime {
    pub from: Option<Time>,
    pub until: Option<Time>,
}

impl Dated {
    pub fn always(value: Decimal) -> Self {
        Self(vec![(Time::MIN_UTC, value)])
    }

    /// As a share or a pledge is read: 0 before the first date.
    pub fn at(&self, time: Time) -> Decimal {
        self.latest(time).unwrap_or_default()
    }

    /// As a price is read: the first one holds before its date too.
    pub fn at_or_first(&self, time: Time) -> Decimal {
        self.latest(time).or(self.0.first().map(|&(_, value)| value)).unwrap_or_default()
    }

    fn latest(&self, time: Time) -> Option<Decimal> {
        let passed = self.0.partition_point(|&(date, _)| date <= time);
        Some(self.0.get(passed.checked_sub(1)?)?.1)
    }

    /// Each date, and the value from then on.
    pub fn changes(&self) -> impl Iterator<Item = (Time, Decimal)> {
        self.0.iter().copied().filter(|&(date, _)| date > Time::MIN_UTC)
    }

    pub fn dates(&self) -> impl Iterator<Item = Time> {
        self.changes().map(|(date, _)| date)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Decimal> {
        self.0.iter().map(|&(_, value)| value)
    }

    /// What `value` gives from the beginning of time, and from each of `dates`.
    pub(crate) fn following(dates: BTreeSet<Time>, value: impl Fn(Time) -> Decimal) -> Self {
        let times = [Time::MIN_UTC].into_iter().chain(dates);
        Self(times.map(|time| (time, value(time))).collect())
    }
}

impl fmt::Display for Dated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.0.iter().map(|&(date, value)| match date == Time::MIN_UTC {
            true => value.to_string(),
            false => format!("{value} from {}", day_or_stamp(date)),
        });
        f.write_str(&steps.collect::<Vec<_>>().join(", "))
    }
}

impl Lifetime {
    pub fn holds(self, time: Time) -> bool {
        self.from.is_none_or(|from| from <= time) && self.until.is_none_or(|until| time < until)
    }

    pub fn dates(self) -> impl Iterator<Item = Time> {
        self.from.into_iter().chain(self.until)
    }

    /// The time that both are in force.
    pub(crate) fn within(self, other: Self) -> Self {
        let until = self.until.into_iter().chain(other.until).min();
        Self { from: self.from.max(other.from), until }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.from.zip(self.until).is_some_and(|(from, until)| until <= from)
    }

    /// Why it is not in force at `time`, if it is not.
    pub fn absence(self, time: Time) -> Option<String> {
        match (self.from, self.until) {
            (_, Some(until)) if until <= time => Some(format!("ended at {}", day_or_stamp(until))),
            (Some(from), _) if time < from => Some(format!("begins at {}", day_or_stamp(from))),
            _ => None,
        }
    }
}
