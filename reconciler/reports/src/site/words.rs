//! How the pages write a value, an amount, a time and a figure.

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

/// With two digits that count, also for one group among thousands.
pub fn percent(percent: f64) -> String {
    let places = match percent {
        ..=0.0 | 1.0.. => 1,
        0.1.. => 2,
        0.01.. => 3,
        _ => 4,
    };
    format!("{percent:.places$}%")
}

/// What a group got as a percentage of what it was due, if it was due anything.
pub fn of_its_due([due, got]: [Option<f64>; 2]) -> Option<String> {
    let part = 100.0 * got? / due.filter(|&due| due > 0.0)?;
    Some(format!("{}%", grouped(part.round())))
}

pub fn day(time: Time) -> String {
    time.format("%-d %b %Y").to_string()
}

pub fn when(time: Time) -> String {
    time.format("%-d %b %Y, %H:%M UTC").to_string()
}

pub fn figure(figure: Figure, number: Decimal) -> String {
    match figure {
        Figure::BudgetProjectedEnd => {
            Time::from_timestamp(number.to_f64() as i64, 0).map_or("never".to_owned(), day)
        }
        Figure::SharingRate | Figure::Due | Figure::Delivered => percent(number.to_f64() * 100.0),
        _ => rounded(number),
    }
}
