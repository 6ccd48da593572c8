//! Hours that a group is given, and when each part of them may be spent.

use std::fmt;
use std::ops::Range;

use fairsync_model::{Decimal, MILLION, Time, day_or_stamp};

use crate::Period;

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    /// For each period. Below 0, they are withdrawn from the group's other grants at `from`.
    pub hours: Decimal,
    pub from: Time,
    pub until: Option<Time>,
    pub period: Option<Period>,
    /// For how many further periods what is left of one may be spent.
    pub carry: u32,
    /// How many periods early one may be spent.
    pub borrow: u32,
    pub use_by: Option<UseBy>,
    /// The grants rule that it belongs to, if there are several.
    pub rule: Option<String>,
    pub reason: Option<String>,
}

/// The pace that a period's hours must keep. What a group is behind at a check is lost.
#[derive(Clone, Debug, PartialEq)]
pub enum UseBy {
    /// An even one, checked this often.
    Evenly(Period),
    /// By each deadline, this percentage.
    Percent(Vec<(Deadline, Decimal)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deadline {
    At(Time),
    After(Period),
}

/// One period of a grant, or all of one that has none.
#[derive(Clone, Debug)]
pub struct Instalment {
    /// From when it may be drawn on.
    pub opens: Time,
    pub begins: Time,
    /// [`Time::MAX_UTC`] if never.
    pub ends: Time,
    /// Its hours in millionths, by when they lapse. A cut is a part that lapses early.
    pub parts: Vec<(Time, i128)>,
}

impl Grant {
    pub fn is_withdrawal(&self) -> bool {
        self.hours < Decimal::ZERO
    }

    pub fn belongs_to(&self, rule: &str) -> bool {
        self.rule.as_ref().is_none_or(|own| own == rule)
    }

    /// Those that may be drawn on at some time from `first` to `last`, both included.
    pub fn instalments(&self, first: Time, last: Time) -> impl Iterator<Item = Instalment> {
        let end = self.until.unwrap_or(Time::MAX_UTC);
        let start = move |nth: i64| match self.period {
            _ if nth <= 0 => self.from,
            Some(period) => period.nth(self.from, nth).min(end),
            None => end,
        };
        let (carry, borrow) = (i64::from(self.carry), i64::from(self.borrow));
        let present = self.period.map_or(0, |period| period.count(self.from, first));
        ((present - carry).max(0)..)
            .take_while(move |&nth| {
                !self.is_withdrawal() && start(nth) < end && start(nth - borrow) <= last
            })
            .map(move |nth| {
                let ends = start(nth + 1 + carry);
                Instalment {
                    opens: start(nth - borrow),
                    begins: start(nth),
                    ends,
                    parts: self.parts(start(nth)..start(nth + 1), ends),
                }
            })
            .filter(move |instalment| instalment.ends > first)
    }

    fn parts(&self, period: Range<Time>, ends: Time) -> Vec<(Time, i128)> {
        let (all, seconds) =
            (self.hours.millionths(), |to: Time| i128::from((to - period.start).num_seconds()));
        let mut checks: Vec<(Time, i128)> = match &self.use_by {
            None => Vec::new(),
            Some(UseBy::Evenly(every)) => (1..)
                .map(|nth| every.nth(period.start, nth))
                .take_while(|&time| time < period.end)
                .map(|time| (time, all * seconds(time) / seconds(period.end)))
                .collect(),
            Some(UseBy::Percent(deadlines)) => (deadlines.iter())
                .map(|(deadline, percent)| {
                    (deadline.after(period.start), all * percent.millionths() / (100 * MILLION))
                })
                .filter(|&(time, _)| period.start < time && time < ends)
                .collect(),
        };
        checks.sort();
        let mut due = 0;
        let part = |(time, by_then): (Time, i128)| {
            let more = (by_then - due).max(0);
            due += more;
            (time, more)
        };
        checks.into_iter().chain([(ends, all)]).map(part).collect()
    }

    /// The first time after `at` at which it gives or takes anything.
    pub fn next_date(&self, at: Time) -> Option<Time> {
        let dates = self.instalments(at, at).flat_map(Instalment::dates);
        let period = self.period.map(|period| period.around(self.from, at).end);
        let period = period.filter(|&end| self.until.is_none_or(|until| end <= until));
        dates
            .chain(period)
            .chain([self.from])
            .filter(|&date| at < date && date < Time::MAX_UTC)
            .min()
    }
}

impl Instalment {
    pub fn dates(self) -> impl Iterator<Item = Time> {
        [self.opens, self.begins]
            .into_iter()
            .chain(self.parts.into_iter().map(|(lapses, _)| lapses))
    }
}

impl Deadline {
    pub(crate) fn after(self, start: Time) -> Time {
        match self {
            Self::At(time) => time,
            Self::After(period) => period.nth(start, 1),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deadline = |(deadline, percent): &(Deadline, Decimal)| match deadline {
            Deadline::At(time) => format!("{percent}% by {}", day_or_stamp(*time)),
            Deadline::After(period) => format!("{percent}% within a {period}"),
        };
        let words = [
            self.period.map(|period| format!("each {period}")),
            self.until.map(|until| format!("until {}", day_or_stamp(until))),
            (self.carry > 0).then(|| format!("carry {}", self.carry)),
            (self.borrow > 0).then(|| format!("borrow {}", self.borrow)),
            self.use_by.as_ref().map(|pace| match pace {
                UseBy::Evenly(every) => format!("an even pace, checked each {every}"),
                UseBy::Percent(all) => Vec::from_iter(all.iter().map(deadline)).join(" and "),
            }),
            self.rule.as_ref().map(|rule| format!("in rule {rule}")),
            self.reason.as_ref().map(|reason| format!("({reason})")),
        ];
        write!(f, "{} hours", self.hours)?;
        words.into_iter().flatten().try_for_each(|word| write!(f, " {word}"))
    }
}
