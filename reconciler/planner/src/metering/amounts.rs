//! Amounts of usage, scored and weighted.

use fairsync_model::{Decimal, Lack, MILLION};
use fairsync_policy::{Metering, Source};
use num_bigint::BigUint;

use crate::exact::{big, ratio, round};

/// Units of a weighted sum in one amount-second: millionths of usage times millionths of weight.
pub const SCALE: i128 = MILLION * MILLION;

/// From millionths to units of 1/[`SCALE`].
pub fn weighted(amount: &BigUint, source: &Source) -> BigUint {
    amount * big(source.weight.millionths())
}

pub fn in_seconds(weighted: &BigUint) -> Decimal {
    ratio(weighted, &big(SCALE))
}

/// The amount with default scores applied, or nothing if it cannot be measured.
pub fn scored(metering: &Metering, lack: Option<Lack>, amount: i128) -> Option<BigUint> {
    let missing = match lack {
        None => 0,
        Some(Lack::Scores(missing)) => missing,
        Some(_) => return None,
    };
    let defaults = metering.default_scores.iter().enumerate();
    defaults
        .filter(|(index, _)| missing >> index & 1 == 1)
        .try_fold(big(amount), |sum, (_, score)| {
            Some(round(&(sum * big((*score)?.millionths())), &big(MILLION)))
        })
}
