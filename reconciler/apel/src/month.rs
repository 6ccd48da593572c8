//! A calendar month in UTC. A job counts wholly in the month of its end.

use std::fmt;
use std::str::FromStr;

use chrono::{Datelike, NaiveDate, NaiveTime};
use fairsync_model::Time;
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Month {
    pub year: i32,
    pub number: u32,
}

impl Month {
    pub fn of(time: Time) -> Self {
        Self { year: time.year(), number: time.month() }
    }

    pub fn next(self) -> Self {
        Self { year: self.year + i32::from(self.number == 12), number: self.number % 12 + 1 }
    }

    pub fn start(self) -> Time {
        let first = NaiveDate::from_ymd_opt(self.year, self.number, 1);
        first.map_or(Time::MAX_UTC, |day| day.and_time(NaiveTime::MIN).and_utc())
    }

    /// This month and those after it, up to and with `last`.
    pub fn through(self, last: Self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |month| Some(month.next()))
            .take_while(move |&m| m <= last)
    }
}

impl FromStr for Month {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let first = fairsync_model::parse_time(&format!("{text}-01"));
        first.map(Self::of).map_err(|_| format!("`{text}` is not a month; write 2026-05"))
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:02}", self.year, self.number)
    }
}

impl Serialize for Month {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
