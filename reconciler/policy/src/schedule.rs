//! Periods, and the time that a grant of core-hours must last.

use std::fmt;
use std::ops::Range;

use chrono::{Datelike, Months};
use fairsync_model::{Span, Time, stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    Once { start: Time, end: Time },
    Repeating { start: Time, every: Period, end: Option<Time> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Months(u32),
    Span(Span),
}

impl Period {
    /// Counted from `start`, so that a short month does not shift the later ones.
    pub(crate) fn nth(self, start: Time, count: i64) -> Time {
        let time = match self {
            Self::Months(months) => {
                let months = u32::try_from(count.abs() * i64::from(months)).ok().map(Months::new);
                let shift =
                    if count < 0 { Time::checked_sub_months } else { Time::checked_add_months };
                months.and_then(|months| shift(start, months))
            }
            Self::Span(span) => Time::from_timestamp(start.timestamp() + count * span.seconds(), 0),
        };
        time.unwrap_or(Time::MAX_UTC)
    }

    /// The period that holds `at`, or the first one.
    pub fn around(self, start: Time, at: Time) -> Range<Time> {
        self.holding(start, at.max(start))
    }

    /// The period that holds `at`, be that before `start`.
    pub fn holding(self, start: Time, at: Time) -> Range<Time> {
        let count = self.count(start, at);
        self.nth(start, count)..self.nth(start, count + 1)
    }

    /// How many whole periods lie between the two.
    pub(crate) fn count(self, start: Time, at: Time) -> i64 {
        let guess = match self {
            Self::Months(months) => {
                let number = |time: Time| i64::from(time.year()) * 12 + i64::from(time.month());
                (number(at) - number(start)).div_euclid(months.into())
            }
            Self::Span(span) => (at - start).num_seconds().div_euclid(span.seconds()),
        };
        guess - i64::from(self.nth(start, guess) > at)
    }
}

impl std::str::FromStr for Period {
    type Err = String;

    /// Whole months and years follow the calendar.
    fn from_str(text: &str) -> Result<Self, String> {
        let months =
            |unit, months| text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(months);
        match text {
            "month" => Ok(Self::Months(1)),
            "quarter" => Ok(Self::Months(3)),
            "year" => Ok(Self::Months(12)),
            _ => text.parse().map(|span| {
                months("mo", 1).or(months("y", 12)).map_or(Self::Span(span), Self::Months)
            }),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Months(1) => f.write_str("month"),
            Self::Months(3) => f.write_str("quarter"),
            Self::Months(12) => f.write_str("year"),
            Self::Months(months) => write!(f, "period of {months} months"),
            Self::Span(span) => write!(f, "period of {span}"),
        }
    }
}

impl Schedule {
    /// The period that holds `at`, else the nearest one.
    pub fn period(self, at: Time) -> Range<Time> {
        match self {
            Self::Once { start, end } => start..end,
            Self::Repeating { start, every, end } => {
                every.around(start, end.map_or(at, |end| at.min(end - Span::SECOND.delta())))
            }
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, end) = match *self {
            Self::Once { start, end } => (start, Some(end)),
            Self::Repeating { start, every, end } => {
                match every {
                    Period::Months(1) => f.write_str("every month ")?,
                    Period::Months(months) => write!(f, "every {months} months ")?,
                    Period::Span(span) => write!(f, "every {span} ")?,
                }
                (start, end)
            }
        };
        write!(f, "from {}", stamp(start))?;
        end.map_or(Ok(()), |end| write!(f, " to {}", stamp(end)))
    }
}

#[cfg(test)]
mod tests {
    use fairsync_model::parse_time;

    use super::*;

    #[test]
    fn months_follow_the_calendar_and_do_not_drift() {
        let day = |text| parse_time(text).unwrap();
        let every = Period::Months(1);
        let schedule =
            Schedule::Repeating { start: day("2028-01-31"), every, end: Some(day("2029-01-31")) };
        for (at, from, to) in [
            ("2020-06-01", "2028-01-31", "2028-02-29"),
            ("2028-02-28", "2028-01-31", "2028-02-29"),
            ("2028-02-29", "2028-02-29", "2028-03-31"),
            ("2028-03-30", "2028-02-29", "2028-03-31"),
            ("2029-01-31", "2028-12-31", "2029-01-31"),
        ] {
            assert_eq!(schedule.period(day(at)), day(from)..day(to), "{at}");
        }
    }
}
