//! A policy replayed over recorded history.

use serde::Serialize;

use crate::{Decimal, Span, Time};

/// What one group is due and what it got, in a rule's window. Absent figures are not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Standing {
    /// Weighted amount-seconds.
    pub contributed: Option<Decimal>,
    pub consumed: Option<Decimal>,
    /// Its fraction of all contributions, or of the declared shares.
    pub contributed_share: Option<Decimal>,
    pub consumed_share: Option<Decimal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Backtest {
    pub site: String,
    pub step: Span,
    pub times: Vec<Time>,
    /// What a replay cannot tell.
    pub notes: Vec<String>,
    /// What differs from the base, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    pub head: Replay,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Replay>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Replay {
    pub revision: String,
    pub rules: Vec<ReplayedRule>,
    pub not_replayed: Vec<Unreplayed>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unreplayed {
    pub rule: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReplayedRule {
    pub rule: String,
    pub kind: String,
    pub cluster: String,
    pub setting: String,
    /// Of `contributed` and of `consumed`, such as `core-hours`, and the seconds in one.
    pub units: [Option<(String, i64)>; 2],
    /// At how many of the times it held, and why it first did.
    pub held_steps: usize,
    pub first_hold: Option<String>,
    pub groups: Vec<ReplayedGroup>,
}

/// Each list has an entry for each of the times.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ReplayedGroup {
    pub group: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// How often its value changed, after the first.
    pub changes: usize,
    pub values: Vec<Option<Decimal>>,
    pub standings: Vec<Standing>,
}
