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
    /// Like the next, a fraction of all that the rule's groups consumed.
    Due,
    Delivered,
    /// Below 0 for a group that has had more than its due.
    OwedHours,
}

impl Figure {
    /// Those that are plotted for all groups at once.
    pub const MAIN: [Self; 3] = [Self::SharedCores, Self::BudgetLeftCoreHours, Self::EnforcedCores];

    /// The plots of one group: each one's title, and its lines.
    pub const CHARTS: &[(&str, &[Self])] = &[
        (
            "Cores in the pool",
            &[Self::OwnedCores, Self::SharedCores, Self::RunningCores, Self::IdleCores],
        ),
        ("Sharing rate, from 0 to 1", &[Self::SharingRate]),
        ("Cores of the cloud", &[Self::CapacityCores, Self::HeadroomCores]),
        ("Budget", &[Self::BudgetSpentCoreHours, Self::BudgetLeftCoreHours]),
        ("What the pool reports", &[Self::EnforcedCores, Self::DemandedCores]),
        ("Due and delivered, from 0 to 1", &[Self::Due, Self::Delivered]),
    ];

    /// What a table or a plot calls it.
    pub fn label(self) -> &'static str {
        match self {
            Self::OwnedCores => "Owned cores",
            Self::SharedCores => "Shared cores",
            Self::SharingRate => "Sharing rate",
            Self::RunningCores => "Running cores",
            Self::IdleCores => "Waiting cores",
            Self::CapacityCores => "Capacity",
            Self::HeadroomCores => "Headroom",
            Self::BudgetSpentCoreHours => "Core-hours spent",
            Self::BudgetLeftCoreHours => "Core-hours left",
            Self::BudgetProjectedEnd => "At this pace, spent by",
            Self::EnforcedCores => "Enforced cores",
            Self::DemandedCores => "Demanded cores",
            Self::Due => "Due",
            Self::Delivered => "Delivered",
            Self::OwedHours => "Hours owed",
        }
    }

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
            Self::Due => ("due_share", "The part of all usage that a group is due."),
            Self::Delivered => ("delivered_share", "The part of all usage that a group got."),
            Self::OwedHours => {
                ("owed_hours", "What a group is due among its siblings, less what it got.")
            }
            Self::BudgetSpentCoreHours => ("budget_spent_core_hours", "Spent of a group's grant."),
            Self::BudgetLeftCoreHours => ("budget_left_core_hours", "Left of a group's grant."),
            Self::BudgetProjectedEnd => (
                "budget_projected_end_timestamp_seconds",
                "When a grant would be spent, at the average pace so far.",
            ),
        }
    }
}
