//! The checked parts that rules of all kinds are made of.

use fairsync_model::{Decimal, Span, Time};

use crate::{Dated, Lifetime};

/// A group's place in a rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub group: String,
    pub object: String,
    pub limits: Bounds,
    pub overridden: Option<Override>,
    /// Overrides for other times than that of the first.
    pub more_overrides: Vec<Override>,
    /// The group's position in the policy.
    pub position: usize,
    /// The position among the members of the nearest one above it.
    pub parent: Option<usize>,
    /// Its entry under the rule's `shares`, if that goes by date.
    pub dated_share: Option<Dated>,
    /// It takes no part of its own, and its setting says so: Slurm's `Fairshare=parent`.
    pub passes_through: bool,
    /// Nothing is written for it: its value is only what its subgroups divide.
    pub only_divides: bool,
}

impl Member {
    pub fn overrides(&self) -> impl Iterator<Item = &Override> {
        self.overridden.iter().chain(&self.more_overrides)
    }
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
    pub from: Option<Time>,
}

impl Override {
    pub fn lifetime(&self) -> Lifetime {
        Lifetime { from: self.from, until: self.until }
    }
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
