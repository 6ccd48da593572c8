//! Amounts of usage, scored and weighted.

use fairsync_model::{Decimal, Lack, MILLION, UsageQuery};
use fairsync_policy::Source;
use num_bigint::BigUint;

use crate::exact::{big, ratio, round};
use crate::terms::Term;

/// Units of a weighted sum in one amount-second: millionths of usage times millionths of weight.
pub const SCALE: i128 = MILLION * MILLION;

/// From millionths to units of 1/[`SCALE`].
pub fn weighted(amount: &BigUint, source: &Source) -> BigUint {
    amount * big(source.weight.millionths())
}

pub fn in_seconds(weighted: &BigUint) -> Decimal {
    ratio(weighted, &big(SCALE))
}

/// The steady rate that gives an amount, in millionths, over the window of `query`.
pub fn mean_rate(amount: &BigUint, query: &UsageQuery) -> Decimal {
    ratio(amount, &big(query.accrued(MILLION, query.from.timestamp(), query.to.timestamp())))
}

/// The amount with default scores applied, or nothing if it cannot be measured.
pub fn scored(term: &Term, lack: Option<Lack>, amount: i128) -> Option<BigUint> {
    let missing = match lack {
        None => 0,
        Some(Lack::Scores(missing)) => missing,
        // A priced component that a record lacks costs nothing.
        Some(Lack::Component(_)) if term.rate.is_some() => return Some(BigUint::ZERO),
        Some(_) => return None,
    };
    let defaults = term.default_scores.iter().enumerate();
    defaults
        .filter(|(index, _)| missing >> index & 1 == 1)
        .try_fold(big(amount), |sum, (_, score)| {
            Some(round(&(sum * big((*score)?.millionths())), &big(MILLION)))
        })
}
