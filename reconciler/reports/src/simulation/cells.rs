//! A simulation's figures as people read them.

use fairsync_model::{Span, Time};
use fairsync_simulator::GroupOutcome;

/// What makes a group large: its due, or what it got.
pub fn size(group: &GroupOutcome) -> f64 {
    group.delivered.unwrap_or(0.0).max(group.due.unwrap_or(0.0))
}

/// Cut to its two largest units.
pub fn duration(seconds: i64) -> String {
    let later = Time::from_timestamp(seconds.abs(), 0).unwrap_or_default();
    Span::roughly(Time::UNIX_EPOCH, later).to_string()
}

pub fn signed_duration(seconds: i64) -> String {
    ["-", "", "+"][(seconds.signum() + 1) as usize].to_owned() + &duration(seconds)
}

/// One of a group's waits, marked if jobs that had not started make it a lower bound.
pub fn wait(group: &GroupOutcome, seconds: i64) -> String {
    let is_bound = group.waits_exact_below_seconds.is_some_and(|exact| seconds >= exact);
    format!("{}{}", if is_bound { "≥" } else { "" }, duration(seconds))
}
