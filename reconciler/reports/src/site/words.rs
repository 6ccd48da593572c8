//! How the pages write a value, an amount and a figure.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, Figure, Time, Value};

use crate::numbers::rounded;

pub fn value(value: Option<&Value>) -> String {
    match value {
        Some(Value::Number(number)) => grouped(number),
        other => other.map_or("unknown".to_owned(), Value::brief),
    }
}

/// In the shown unit, of which one is `seconds`.
pub fn amount(amount: Decimal, seconds: i64) -> String {
    rounded(Decimal::from_millionths(amount.millionths() / i128::from(seconds)))
}

pub fn figure(figure: Figure, number: Decimal) -> String {
    match figure {
        Figure::BudgetProjectedEnd => Time::from_timestamp(number.to_f64() as i64, 0)
            .map_or("never".to_owned(), |time| time.date_naive().to_string()),
        Figure::SharingRate | Figure::Due | Figure::Delivered => {
            format!("{:.1}%", number.to_f64() * 100.0)
        }
        _ => rounded(number),
    }
}
