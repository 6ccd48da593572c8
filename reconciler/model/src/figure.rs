//! The numbers behind a value that are worth a metric and a plot of their own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Decimal;

pub type Figures = BTreeMap<Figure, Decimal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    OwnedCores,
    SharedCores,
    SharingRate,
    RunningCores,
    IdleCores,
    CapacityCores,
    HeadroomCores,
    BudgetSpentCoreHours,
    BudgetLeftCoreHours,
    /// In seconds since 1970.
    BudgetProjectedEnd,
    EnforcedCores,
    DemandedCores,
}

impl Figure {
    /// Its name as a metric, and what it is.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::OwnedCores => ("owned_cores", "The cores of a group's nodes that are up."),
            Self::SharedCores => ("shared_cores", "The cores that a group opens to guests."),
            Self::SharingRate => {
                ("sharing_rate", "The part of its cores that a group is to share.")
            }
            Self::RunningCores => ("running_cores", "The cores of a group's running jobs."),
            Self::IdleCores => ("idle_cores", "The cores that a group's waiting jobs ask for."),
            Self::CapacityCores => ("capacity_cores", "The capacity that a softmax starts from."),
            Self::HeadroomCores => ("headroom_cores", "How much less each next group gets."),
            Self::EnforcedCores => ("enforced_cores", "The limit that a pool says it enforces."),
            Self::DemandedCores => ("demanded_cores", "What a pool's controller asks for."),
            Self::BudgetSpentCoreHours => ("budget_spent_core_hours", "Spent of a group's grant."),
            Self::BudgetLeftCoreHours => ("budget_left_core_hours", "Left of a group's grant."),
            Self::BudgetProjectedEnd => (
                "budget_projected_end_timestamp_seconds",
                "When a grant would be spent, at the average pace so far.",
            ),
        }
    }
}
