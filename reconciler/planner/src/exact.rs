//! Arithmetic on integers of any size, so that nothing is rounded before the last step.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, MILLION};
use num_bigint::BigUint;
use num_traits::{ToPrimitive, Zero};

/// Nothing that the planner multiplies is negative.
pub fn big(number: i128) -> BigUint {
    BigUint::from(number.max(0).unsigned_abs())
}

pub fn small(number: &BigUint) -> i128 {
    number.to_i128().unwrap_or(i128::MAX)
}

/// `numerator / denominator`, rounded half up; 0 if the denominator is.
pub fn round(numerator: &BigUint, denominator: &BigUint) -> BigUint {
    if denominator.is_zero() {
        return BigUint::zero();
    }
    (numerator * 2_u8 + denominator) / (denominator * 2_u8)
}

/// `numerator / denominator` to the nearest millionth.
pub fn ratio(numerator: &BigUint, denominator: &BigUint) -> Decimal {
    Decimal::from_millionths(small(&round(&(numerator * big(MILLION)), denominator)))
}

/// To millionths, and a small one to six digits, since a reader may divide by it.
pub fn show_ratio(numerator: &BigUint, denominator: &BigUint) -> String {
    const MOST_PLACES: u32 = 18;
    let at = |places: u32| small(&round(&(numerator * 10_u64.pow(places)), denominator));
    match (6..=MOST_PLACES).find(|&places| at(places) >= MILLION / 10) {
        Some(6) | None => grouped(ratio(numerator, denominator)),
        Some(places) => {
            let digits = format!("0.{:0>1$}", at(places), places as usize);
            digits.trim_end_matches('0').to_owned()
        }
    }
}

/// `25.0%`.
pub fn percent(part: &BigUint, whole: &BigUint) -> String {
    let tenths = small(&round(&(part * 1_000_u16), whole));
    format!("{}.{}%", tenths / 10, tenths % 10)
}
