//! The spellings of sacct's numbers.

use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, MILLION};

use crate::table;

/// `[D-]HH:MM:SS`, `MM:SS.mmm` or plain seconds.
pub fn milliseconds(text: &str) -> Option<i64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts: Vec<&str> = clock.rsplit(':').collect();
    let terms = parts.iter().zip([1, 60, 3_600]).chain([(&days, 86_400)]);
    let sum = terms.into_iter().try_fold(0_i128, |sum, (part, seconds)| {
        let part = part.parse::<Decimal>().ok().filter(|part| *part >= Decimal::ZERO)?;
        sum.checked_add(part.millionths().checked_mul(seconds)? / 1_000)
    });
    i64::try_from(sum.filter(|_| parts.len() <= 3)?).ok()
}

/// Without `--noconvert`, sacct prints 2048 as `2K`, 1536 as `1.50K`, and 1500 as an inexact `1.46K`.
pub fn count(text: &str) -> Result<i64, String> {
    let Some((number, shift)) = with_unit(text) else {
        return table::whole(text, "the number of CPUs");
    };
    let exact = Some(number).filter(|number| number.millionths() % (MILLION / 2) == 0);
    exact.and_then(|number| i64::try_from(scaled(number, shift)?).ok()).ok_or_else(|| {
        format!(
            "the number of CPUs, `{}`, is rounded; run sacct with --noconvert",
            excerpt(text, 40)
        )
    })
}

/// A step's peak in MiB, as if each task were as large as the largest. MaxRSS without a unit is bytes.
pub fn step_peak(max_rss: &str, tasks: &str) -> Option<i64> {
    let largest = size(max_rss, 0)? / 1_024;
    let all = largest.checked_mul(count(tasks).ok()?.into())?.checked_add(1_023)?;
    i64::try_from(all / 1_024).ok().filter(|&peak| peak > 0)
}

/// Of a size that is in MiB unless it has a unit.
pub fn mebibytes(text: &str) -> Option<i64> {
    i64::try_from((size(text, 20)? + (1 << 19)) >> 20).ok()
}

/// In bytes. A number without a unit is in units of 2 to the `bare`.
fn size(text: &str, bare: u32) -> Option<i128> {
    let (number, shift) = with_unit(text).or_else(|| Some((text.parse().ok()?, bare)))?;
    scaled(number, shift)
}

fn with_unit(text: &str) -> Option<(Decimal, u32)> {
    let mut units = ['K', 'M', 'G', 'T', 'P'].into_iter().zip([10, 20, 30, 40, 50]);
    units.find_map(|(unit, shift)| Some((text.strip_suffix(unit)?.parse().ok()?, shift)))
}

fn scaled(number: Decimal, shift: u32) -> Option<i128> {
    let product = number.millionths().checked_mul(1 << shift)?;
    (product >= 0).then_some(product / MILLION)
}
