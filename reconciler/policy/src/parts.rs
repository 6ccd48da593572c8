//! The checked parts that rules of all kinds are made of.

use fairsync_model::{Decimal, Span, Time};

/// A group's place in a rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub group: String,
    pub object: String,
    pub limits: Bounds,
    pub overridden: Option<Override>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub min: Option<Decimal>,
    pub max: Option<Decimal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub value: Decimal,
    pub until: Option<Time>,
    pub reason: Option<String>,
}

/// A number for each member, in their order.
pub type Shares = Vec<Decimal>;

/// How weights become values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Range {
        min: Decimal,
        max: Decimal,
        full_spread: bool,
    },
    Split(Total),
    /// The weights are the values.
    AsGiven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    Number(Decimal),
    Pool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guards {
    pub max_step: Option<Decimal>,
    pub min_change: Option<Decimal>,
    pub decrease_after: Option<Span>,
    pub stale_after: Option<Span>,
}
