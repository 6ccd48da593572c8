//! Instants and lengths of time.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub type Time = DateTime<Utc>;

/// Within the years 1970 to 9999.
pub(crate) fn is_in_range(time: Time) -> bool {
    (0..=253_402_300_799).contains(&time.timestamp())
}

/// Reads RFC 3339, or a date, which means its midnight in UTC.
pub fn parse_time(text: &str) -> Result<Time, String> {
    DateTime::parse_from_rfc3339(text)
        .map(|time| time.to_utc())
        .or_else(|_| {
            NaiveDate::parse_from_str(text, "%Y-%m-%d")
                .map(|date| date.and_time(NaiveTime::MIN).and_utc())
        })
        .ok()
        .filter(|&time| is_in_range(time))
        .ok_or_else(|| {
            format!(
                "`{text}` is not a time; write 2027-03-01 or, with a zone, 2027-03-01T12:00:00Z"
            )
        })
}

/// The present, in the whole seconds that usage is counted in. The planner never calls it.
pub fn now() -> Time {
    chrono::SubsecRound::trunc_subsecs(Utc::now(), 0)
}

/// The form in which times are shown: UTC, whole seconds.
pub fn stamp(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// A date alone for midnight in UTC, as a policy writes it.
pub fn day_or_stamp(time: Time) -> String {
    if time.time() == NaiveTime::MIN { time.date_naive().to_string() } else { stamp(time) }
}

/// A length of time in whole seconds, written like `14d` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(u32);

/// Months and years have a fixed length here; only a rule's `period` follows the calendar.
const UNITS: [(&str, u32); 7] = [
    ("y", 365 * 86_400),
    ("mo", 30 * 86_400),
    ("w", 604_800),
    ("d", 86_400),
    ("h", 3_600),
    ("m", 60),
    ("s", 1),
];

impl Span {
    pub const SECOND: Self = Self(1);
    pub const HOUR: Self = Self(3_600);
    const LONGEST: u32 = 36_500 * 86_400;

    pub const fn from_seconds(seconds: u32) -> Self {
        Self(seconds)
    }

    pub const fn days(days: u32) -> Self {
        Self(days * 86_400)
    }

    /// The time from `earlier` to `later`, cut to its two largest units, for people to read.
    pub fn roughly(earlier: Time, later: Time) -> Self {
        let seconds = (later - earlier).num_seconds().clamp(0, Self::LONGEST.into()) as u32;
        let grain = match seconds {
            86_400.. => 3_600,
            3_600.. => 60,
            _ => 1,
        };
        Self(seconds - seconds % grain)
    }

    pub const fn seconds(self) -> i64 {
        self.0 as i64
    }

    pub fn delta(self) -> TimeDelta {
        TimeDelta::seconds(self.seconds())
    }

    pub const fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0 as u64)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || {
            format!(
                "`{text}` is not a duration; write a whole number and a unit, such as 1y, 6mo, 14d, 2h or 90s"
            )
        };
        let mut seconds = 0_u64;
        let mut rest = text;
        while !rest.is_empty() {
            let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            let count = &rest[..rest.len() - after.len()];
            let found =
                UNITS.iter().find_map(|&(name, unit)| Some((after.strip_prefix(name)?, unit)));
            let unit;
            (rest, unit) = found.ok_or_else(malformed)?;
            let count: u32 = count.parse().map_err(|_| malformed())?;
            seconds = seconds.saturating_add(u64::from(count) * u64::from(unit));
        }
        match u32::try_from(seconds) {
            Ok(seconds @ 1..=Self::LONGEST) => Ok(Self(seconds)),
            _ => Err(format!("the duration `{text}` is not between 1s and 36500d")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut left = self.0;
        // Units above the day are read but not written: 14d and 90d are exact to every reader.
        for (letter, unit) in &UNITS[3..] {
            if left >= *unit {
                write!(f, "{}{letter}", left / unit)?;
                left %= unit;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        for (text, shown) in [
            ("14d", "14d"),
            ("2w", "14d"),
            ("90m", "1h30m"),
            ("1d1s", "1d1s"),
            ("1y6mo1m", "545d1m"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), shown);
        }
        for text in ["", "14", "d", "1.5h", "-1d", "0s", "1h30", "99999999d", "1é"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_of_day_needs_a_zone() {
        assert_eq!(stamp(parse_time("2027-03-01").unwrap()), "2027-03-01T00:00:00Z");
        assert_eq!(stamp(parse_time("2027-03-01T01:00:00+01:00").unwrap()), "2027-03-01T00:00:00Z");
        assert!(parse_time("2027-03-01T01:00:00").is_err());
    }
}
