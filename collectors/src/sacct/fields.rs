//! The spellings of sacct's numbers.

use fairsync_model::text::excerpt;
use fairsync_model::{Component, Decimal, MILLION};

use crate::table;

/// A century, in milliseconds.
const LONGEST: i128 = 100 * 366 * 86_400_000;

/// `[D-]HH:MM:SS`, `MM:SS.mmm` or plain seconds.
pub fn milliseconds(text: &str, what: &str) -> Result<i64, String> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts: Vec<&str> = clock.rsplit(':').collect();
    let terms = parts.iter().zip([1, 60, 3_600]).chain([(&days, 86_400)]);
    let sum = terms.into_iter().try_fold(0_i128, |sum, (part, seconds)| {
        let part = part.parse::<Decimal>().ok().filter(|part| *part >= Decimal::ZERO)?;
        sum.checked_add(part.millionths().checked_mul(seconds)? / 1_000)
    });
    sum.filter(|&sum| parts.len() <= 3 && sum <= LONGEST)
        .map(|sum| sum as i64)
        .ok_or_else(|| format!("{what} `{}` is not a duration like 1-02:03:04", excerpt(text, 40)))
}

/// Without `--noconvert`, sacct prints 2048 cores as `2K`, and 1500 as an inexact `1.46K`.
pub fn count(text: &str) -> Result<i64, String> {
    let Some(kilo) = text.strip_suffix('K') else {
        return table::whole(text, "the number of CPUs");
    };
    let exact = kilo.parse::<u32>().map(|kilo| i64::from(kilo) * 1_024);
    exact.map_err(|_| {
        format!(
            "the number of CPUs, `{}`, is rounded; run sacct with --noconvert",
            excerpt(text, 40)
        )
    })
}

/// Memory in MiB and GPUs, from `cpu=2,gres/gpu=1,mem=1500M`.
pub fn resources(tres: &str) -> impl Iterator<Item = Component> {
    let find =
        |key: &str| tres.split(',').find_map(|entry| entry.strip_prefix(key)?.strip_prefix('='));
    let memory =
        find("mem").and_then(mebibytes).map(|amount| Component::unscored("Memory", amount));
    let gpus = find("gres/gpu").and_then(|text| text.parse::<u32>().ok());
    memory.into_iter().chain(gpus.map(|amount| Component::unscored("GPUs", amount.into())))
}

/// A step's peak in MiB, as if each task were as large as the largest. MaxRSS without a unit is bytes.
pub fn step_peak(max_rss: &str, tasks: &str) -> Option<i64> {
    let largest =
        max_rss.parse::<i128>().ok().map(|bytes| bytes / 1_024).or_else(|| kibibytes(max_rss))?;
    let all = largest.checked_mul(count(tasks).ok()?.into())?.checked_add(1_023)?;
    i64::try_from(all / 1_024).ok().filter(|&peak| peak > 0)
}

fn mebibytes(text: &str) -> Option<i64> {
    i64::try_from((kibibytes(text)? + 512) / 1_024).ok().filter(|&amount| amount >= 0)
}

fn kibibytes(text: &str) -> Option<i128> {
    let units = [('K', 0), ('M', 10), ('G', 20), ('T', 30), ('P', 40)];
    let found = units.into_iter().find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)));
    let (number, shift) = found.unwrap_or((text, 10));
    Some(number.parse::<Decimal>().ok()?.millionths().checked_mul(1 << shift)? / MILLION)
}
