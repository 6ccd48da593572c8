//! An object's fields. They have sacctmgr's names, and each value has one spelling.

use std::collections::BTreeMap;

use crate::{Decimal, MILLION, Span};

/// A limit on TRES is one field for each, such as `GrpTRES.cpu`. What is not set has no entry.
pub type Fields = BTreeMap<String, String>;

pub const PARENT: &str = "Parent";
pub const DESCRIPTION: &str = "Description";
pub const SHARE: &str = "Fairshare";
pub const QOS: &str = "QOS";
pub const DEFAULT_QOS: &str = "DefaultQOS";
pub const DEFAULT_ACCOUNT: &str = "DefaultAccount";
/// At 0 it refuses new jobs, and leaves queued and running ones alone.
pub const CLOSING: &str = "GrpSubmitJobs";

pub const LIMITS: [&str; 15] = [
    "GrpTRES",
    "GrpTRESMins",
    "GrpTRESRunMins",
    "GrpJobs",
    "GrpJobsAccrue",
    CLOSING,
    "GrpWall",
    "MaxTRES",
    "MaxTRESPerNode",
    "MaxTRESMins",
    "MaxTRESRunMins",
    "MaxJobs",
    "MaxJobsAccrue",
    "MaxSubmitJobs",
    "MaxWall",
];

/// Slurm keeps the numbers above it for "unset" and "unlimited".
const LARGEST_COUNT: u64 = i32::MAX as u64 - 1;

/// Whether the limit takes a list of TRES.
pub fn is_by_tres(limit: &str) -> bool {
    limit.contains("TRES")
}

/// A limit's value, from any spelling that Slurm prints or people write. Nothing if it is none.
pub fn limit(field: &str, text: &str) -> Option<String> {
    let text = text.trim();
    match field.split_once('.') {
        Some((_, tres)) if tres == "mem" || tres.starts_with("bb/") => {
            let mebibytes = scaled(text, "MGTP")?;
            let whole = |&power: &usize| mebibytes > 0 && mebibytes % (1 << (10 * power)) == 0;
            let power = (1..4).rev().find(whole).unwrap_or(0);
            Some(format!("{}{}", mebibytes >> (10 * power), &"MGTP"[power..=power]))
        }
        Some(_) => scaled(text, " KMGTP").map(|count| count.to_string()),
        None if field.ends_with("Wall") => {
            let minutes = minutes(text).filter(|&minutes| minutes <= LARGEST_COUNT / 60)?;
            let days = Some(minutes / 1_440).filter(|&days| days > 0);
            let days = days.map(|days| format!("{days}-")).unwrap_or_default();
            Some(format!("{days}{:02}:{:02}:00", minutes / 60 % 24, minutes % 60))
        }
        None => {
            text.parse().ok().filter(|&count: &u64| count <= LARGEST_COUNT).map(|n| n.to_string())
        }
    }
}

/// In the first of `units`, each of which is 1,024 times the one before.
fn scaled(text: &str, units: &str) -> Option<u64> {
    let upper = text.to_ascii_uppercase();
    let digits = upper.trim_end_matches(char::is_alphabetic);
    let power = match upper[digits.len()..].trim_end_matches("IB").trim_end_matches('B') {
        "" => 0,
        unit => units.find(unit).filter(|_| unit.len() == 1)?,
    };
    let millionths =
        digits.trim().parse::<Decimal>().ok()?.millionths().checked_mul(1 << (10 * power))?;
    let whole = i64::try_from(millionths / MILLION).ok().filter(|_| millionths % MILLION == 0)?;
    whole.try_into().ok()
}

/// From minutes, a duration such as `2d`, or `[days-]hours:minutes:seconds`.
fn minutes(text: &str) -> Option<u64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let number = |part: &str| part.parse::<u32>().ok().map(u64::from);
    let seconds = match clock.split(':').collect::<Vec<_>>()[..] {
        [hours, minutes, seconds] => {
            ((number(days)? * 24 + number(hours)?) * 60 + number(minutes)?) * 60 + number(seconds)?
        }
        _ => match number(text) {
            Some(minutes) => minutes * 60,
            None => text.parse::<Span>().ok()?.seconds().try_into().ok()?,
        },
    };
    (seconds % 60 == 0).then_some(seconds / 60)
}

/// A description as Slurm stores it, or the character that sacctmgr would read as syntax.
pub fn description(text: &str) -> Result<String, char> {
    match text.trim().chars().find(|c| c.is_control() || "\"\\|;#".contains(*c)) {
        Some(syntax) => Err(syntax),
        None => Ok(text.trim().to_ascii_lowercase().replace('\'', "`")),
    }
}

/// A list of QOS, in one order.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.into_iter().map(str::to_ascii_lowercase).collect();
    names.sort();
    names.dedup();
    names.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_has_one_spelling() {
        for (field, spellings, value) in [
            ("GrpTRES.mem", &["2048", "2G", "2gb", "2 GiB", "2048M"][..], "2G"),
            ("GrpTRES.mem", &["1.5G", "1536"], "1536M"),
            ("GrpTRES.mem", &["0"], "0M"),
            ("GrpTRES.cpu", &["2048", "2K"], "2048"),
            ("MaxWall", &["2d", "48:00:00", "2-00:00:00", "2880"], "2-00:00:00"),
            ("GrpWall", &["1h30m", "01:30:00", "90"], "01:30:00"),
        ] {
            for text in spellings {
                assert_eq!(limit(field, text).as_deref(), Some(value), "{field} {text}");
            }
        }
    }

    #[test]
    fn what_slurm_would_round_or_misread_is_no_limit() {
        for (field, text) in [
            ("GrpTRES.cpu", "1.5"),
            ("GrpTRES.cpu", "-1"),
            ("GrpTRES.mem", "2X"),
            ("GrpTRES.mem", "2MG"),
            ("MaxWall", "90s"),
            ("MaxWall", "12:00"),
            ("MaxJobs", "4294967295"),
            ("MaxJobs", "1 x=2"),
        ] {
            assert_eq!(limit(field, text), None, "{field} {text}");
        }
    }
}
