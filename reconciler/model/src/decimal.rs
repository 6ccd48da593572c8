//! Exact numbers with six decimal places.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

/// Millionths in one unit.
pub const MILLION: i128 = 1_000_000;

/// A number held in whole millionths, so that sums do not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal(i128);

impl Decimal {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(MILLION);

    pub const fn from_millionths(millionths: i128) -> Self {
        Self(millionths)
    }

    pub const fn whole(units: i64) -> Self {
        Self(units as i128 * MILLION)
    }

    pub const fn millionths(self) -> i128 {
        self.0
    }

    pub const fn is_whole(self) -> bool {
        self.0 % MILLION == 0
    }

    /// The nearest whole number. A half rounds up.
    pub const fn rounded(self) -> i128 {
        self.0.div_euclid(MILLION) + (self.0.rem_euclid(MILLION) >= MILLION / 2) as i128
    }

    /// The largest multiple of `step` millionths that is not above it.
    pub const fn rounded_down(self, step: i128) -> Self {
        Self(self.0 - self.0.rem_euclid(step))
    }

    /// The nearest millionth to the float's shortest decimal form, which is what its author typed.
    pub fn from_f64(value: f64) -> Option<Self> {
        // Up to 15 digits, a decimal that gives this float back is the one that it prints as.
        let millionths = (value * MILLION as f64).round();
        if millionths.abs() < 1e15 && millionths / MILLION as f64 == value {
            return Some(Self((millionths as i64).into()));
        }
        value.to_string().parse().ok()
    }

    /// Reads plain notation exactly, and also the exponents that other programs print.
    pub fn from_any_notation(text: &str) -> Option<Self> {
        text.parse().ok().or_else(|| Self::from_f64(text.parse().ok()?))
    }

    /// Reads a quantity of Kubernetes, such as `500m`, `2k`, `1.5Gi` or `129e6`.
    pub fn from_quantity(text: &str) -> Option<Self> {
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
        let binary = binary.map(|(unit, power)| (unit, 1_i128 << (10 * power), 1));
        let large = ["k", "M", "G", "T", "P", "E"].into_iter().zip(1..);
        let large = large.map(|(unit, power)| (unit, 1_000_i128.pow(power), 1));
        let small = ["", "m", "u", "n"].into_iter().zip(0..);
        let small = small.map(|(unit, power)| (unit, 1, 1_000_i128.pow(power)));
        binary.chain(large).chain(small).find_map(|(unit, times, over)| {
            let number = Self::from_any_notation(text.strip_suffix(unit)?)?;
            Some(Self(number.0.checked_mul(times)? / over))
        })
    }

    /// Over `divisor`, to the nearest millionth.
    pub const fn divided(self, divisor: i128) -> Self {
        Self(self.0.saturating_add(divisor / 2).div_euclid(divisor))
    }

    /// For display and metrics only.
    pub fn to_f64(self) -> f64 {
        self.0 as f64 / MILLION as f64
    }
}

impl FromStr for Decimal {
    type Err = String;

    /// Reads plain decimal notation. A seventh decimal place rounds half away from zero.
    fn from_str(text: &str) -> Result<Self, String> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (units, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = || units.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return Err(format!("`{text}` is not a number"));
        }
        let rounds_up = fraction.as_bytes().get(6).is_some_and(|&digit| digit >= b'5');
        let magnitude = format!("{units}{fraction:0<6.6}")
            .parse::<i128>()
            .ok()
            .and_then(|millionths| millionths.checked_add(rounds_up.into()))
            .ok_or_else(|| format!("`{text}` is too large"))?;
        Ok(Self(if unsigned.len() < text.len() { -magnitude } else { magnitude }))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let (units, fraction) = ((self.0 / MILLION).abs(), (self.0 % MILLION).abs());
        let text = format!("{sign}{units}.{fraction:06}");
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A float would lose digits of a large sum.
        RawValue::from_string(self.to_string()).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        raw.get().parse().or_else(|problem| {
            // JSON writers put small and large numbers in exponent form.
            raw.get().parse().ok().and_then(Self::from_f64).ok_or(de::Error::custom(problem))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_to_the_nearest_millionth() {
        for (text, millionths) in
            [("0", 0), ("12.5", 12_500_000), (".5", 500_000), ("-0.25", -250_000), ("0.0000005", 1)]
        {
            assert_eq!(text.parse(), Ok(Decimal(millionths)), "{text}");
        }
        for text in ["", "-", ".", "1k", "1.2.3", "NaN", "inf", &"9".repeat(40)] {
            assert!(text.parse::<Decimal>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_half_rounds_up_on_both_sides_of_zero() {
        for (text, whole) in [("0.499999", 0), ("0.5", 1), ("-0.5", 0), ("-0.6", -1), ("-1", -1)] {
            assert_eq!(text.parse::<Decimal>().unwrap().rounded(), whole, "{text}");
        }
        assert_eq!(Decimal(i128::MAX).rounded(), i128::MAX / MILLION);
    }

    #[test]
    fn a_float_is_read_as_it_prints() {
        let near = |n: i64| [n as f64 / 1e6, n as f64 / 7e6, (n as f64 / 1e6).next_up()];
        let sizes = (0..19).flat_map(|power| (-50..50).map(move |step| 10_i64.pow(power) + step));
        for value in sizes.flat_map(near).chain([0.000_000_5, f64::NAN, f64::INFINITY, 1e300]) {
            assert_eq!(Decimal::from_f64(value), value.to_string().parse().ok(), "{value}");
        }
    }

    #[test]
    fn json_keeps_every_digit() {
        for text in ["0", "100", "-0.5", "0.000001", "123456789012345678901234.000001"] {
            let number: Decimal = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_string(&number).unwrap(), text);
        }
        assert_eq!(serde_json::from_str::<Decimal>("1e-6").unwrap(), Decimal(1));
    }
}
