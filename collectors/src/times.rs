//! Times as dumps and spreadsheets spell them. What could mean two things is never guessed.

use chrono::{DateTime, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use fairsync_model::Time;
use fairsync_model::text::excerpt;

use crate::Options;

/// How to read `01/02/2026`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// The instants that a text may mean: two in the hour that a clock change repeats.
#[derive(Clone, Copy, Debug)]
pub struct Moment([Time; 2]);

impl Moment {
    pub fn earliest(self) -> Time {
        self.0[0]
    }

    /// The first of its instants that is not before `time`.
    pub fn not_before(self, time: Time) -> Option<Time> {
        self.0.into_iter().find(|instant| *instant >= time)
    }
}

/// The meta `submit_time` for a cell, unless that is no time. No usage depends on it.
pub fn submit_time(text: &str, options: &Options) -> Option<String> {
    parse(text, options).ok().map(|moment| fairsync_model::stamp(moment.earliest()))
}

pub fn parse(text: &str, options: &Options) -> Result<Moment, String> {
    let exact = |time: Time| Ok(Moment([time; 2]));
    let shown = || excerpt(text, 40);
    // The usual spelling first, since trying the others takes ten times as long.
    let usual = DateTime::parse_from_rfc3339(text).ok().filter(|time| time.timestamp() > 86_400);
    if let Some(time) = usual.map(|time| time.to_utc()).or_else(|| epoch(text)) {
        return exact(time);
    }
    let unknown = || {
        format!(
            "`{}` is not a time; write it like 2026-01-15T10:00:00Z, or as epoch seconds",
            shown()
        )
    };
    let (date, rest) = date(text, options.date_order)?.ok_or_else(unknown)?;
    let rest = rest.trim_start_matches(['T', 't', ',', ' ']);
    let (clock, zone) = clock(rest).ok_or_else(unknown)?;
    let local = NaiveDateTime::new(date, clock);
    match zone.trim() {
        "" => match options.timezone.unwrap_or(Tz::UTC).from_local_datetime(&local) {
            MappedLocalTime::Single(time) => exact(time.to_utc()),
            MappedLocalTime::Ambiguous(early, late) => Ok(Moment([early.to_utc(), late.to_utc()])),
            MappedLocalTime::None => {
                Err(format!("a clock change skipped `{}` in that zone; check --timezone", shown()))
            }
        },
        "Z" | "z" | "UTC" | "GMT" => exact(local.and_utc()),
        offset => {
            let parsed =
                DateTime::parse_from_str(&format!("{local} {offset}"), "%Y-%m-%d %H:%M:%S%.f %#z");
            exact(parsed.map_err(|_| unknown())?.to_utc())
        }
    }
}

/// Nine or ten digits are seconds, from 1973 on, and thirteen are milliseconds.
fn epoch(text: &str) -> Option<Time> {
    let micros = text.parse::<fairsync_model::Decimal>().ok()?.millionths();
    match text.find('.').unwrap_or(text.len()) {
        9 | 10 => Time::from_timestamp_micros(micros.try_into().ok()?),
        13 => Time::from_timestamp_micros((micros / 1_000).try_into().ok()?),
        _ => None,
    }
}

fn date(text: &str, order: Option<DateOrder>) -> Result<Option<(NaiveDate, &str)>, String> {
    // `%Y` would take the 26 of 15.01.26 for the year 26.
    let read = |format| {
        NaiveDate::parse_and_remainder(text, format)
            .ok()
            .filter(|(date, _)| (1970..=9999).contains(&chrono::Datelike::year(date)))
    };
    let plain =
        ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%b-%Y", "%B %d, %Y"];
    if let Some(found) = plain.into_iter().find_map(read) {
        return Ok(Some(found));
    }
    let day_first = read("%d/%m/%Y").or_else(|| read("%d-%m-%Y"));
    let month_first = read("%m/%d/%Y").or_else(|| read("%m-%d-%Y"));
    match (order, day_first, month_first) {
        (Some(DateOrder::DayFirst), found, _) | (Some(DateOrder::MonthFirst), _, found) => {
            Ok(found)
        }
        (None, Some(one), Some(other)) if one != other => Err(format!(
            "`{}` may put the day or the month first; say which with --date-order dmy or mdy",
            excerpt(text, 40)
        )),
        (None, one, other) => Ok(one.or(other)),
    }
}

fn clock(text: &str) -> Option<(NaiveTime, &str)> {
    if text.is_empty() {
        return Some((NaiveTime::MIN, ""));
    }
    let formats = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
    formats.into_iter().find_map(|format| NaiveTime::parse_and_remainder(text, format).ok())
}

/// When a run started and stopped. A known length decides the stop, and which of two possible
/// starts is meant.
pub fn run(
    start: Moment,
    end: Option<Moment>,
    elapsed: Option<i64>,
) -> Result<(Time, Option<Time>), String> {
    let Some(end) = end else { return Ok((start.0[0], None)) };
    let mut pairs: Vec<(Time, Time)> =
        start.0.iter().flat_map(|&s| end.0.map(|e| (s, e))).collect();
    pairs.sort_by_key(|&(start, end)| (end - start, start));
    pairs.dedup();
    let least = TimeDelta::seconds(elapsed.unwrap_or(0));
    let possible: Vec<_> =
        pairs.iter().copied().filter(|&(start, end)| end - start >= least).collect();
    let (start, end) = possible.first().copied().unwrap_or(pairs[pairs.len() - 1]);
    match elapsed {
        Some(_) => Ok((start, Some(start + least))),
        None if possible.len() < 2 => Ok((start, Some(end))),
        None => Err("a clock change repeated this hour, so the run's length is unclear; give times in UTC or with an offset, or add sacct's Elapsed column".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_time_gives_that_time() {
        let expected = fairsync_model::parse_time("2026-01-15T14:30:00Z").unwrap();
        for text in [
            "2026-01-15T14:30:00Z",
            "2026-01-15 14:30",
            "2026-01-15 15:30:00+01:00",
            "2026-01-15 15:30:00+01",
            "2026-01-15T15:30:00.000+0100",
            "2026-01-15 14:30:00 UTC",
            "2026/01/15 14:30:00",
            "15.01.2026 14:30",
            "15/01/2026 14:30",
            "1/15/2026 2:30 PM",
            "15 Jan 2026 14:30",
            "Jan 15, 2026, 2:30:00 PM",
            "1768487400",
            "1768487400.0",
            "1768487400000",
        ] {
            assert_eq!(parse(text, &Options::default()).unwrap().0, [expected; 2], "{text}");
        }
    }

    #[test]
    fn unclear_times_are_refused() {
        for text in [
            "01/02/2026 10:00",
            "15.01.26",
            "46037.5",
            "0",
            "10:00",
            "2026-01-15 14:30 CET",
            "2026-02-30",
            "+262142-12-31",
        ] {
            assert!(parse(text, &Options::default()).is_err(), "{text}");
        }
        let options = Options { date_order: Some(DateOrder::DayFirst), ..Options::default() };
        assert_eq!(
            fairsync_model::stamp(parse("01/02/2026", &options).unwrap().0[0]),
            "2026-02-01T00:00:00Z"
        );
    }
}
