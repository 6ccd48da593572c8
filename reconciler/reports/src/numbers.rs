//! Figures as people read them in a table.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, MILLION};

/// To hundredths, and from 100 on to whole numbers.
pub fn rounded(number: Decimal) -> String {
    let millionths = number.millionths();
    let grain = if millionths >= 100 * MILLION { MILLION } else { MILLION / 100 };
    grouped(Decimal::from_millionths(millionths.saturating_add(grain / 2) / grain * grain))
}

/// A difference of percentages, with its sign unless it rounds to nothing.
pub fn points(difference: f64) -> String {
    if difference.abs() < 0.05 { "0.0".to_owned() } else { format!("{difference:+.1}") }
}

/// Of a percentage: one, and more where two digits need them.
pub fn decimals(percent: f64) -> usize {
    if percent > 0.0 { (1.0 - percent.log10().floor()).clamp(1.0, 6.0) as usize } else { 1 }
}

pub fn percent(fraction: f64) -> String {
    format!("{:.*}%", decimals(fraction * 100.0), fraction * 100.0)
}
