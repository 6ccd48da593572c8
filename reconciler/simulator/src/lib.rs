//! What a policy will deliver: jobs on models of the schedulers, in a closed loop with the planner.
//!
//! Fill a [`Workload`], describe each [`Cluster`], and run a [`Simulation`]. It is deterministic,
//! and does no I/O. A [`Study`] does all that from records, and sets runs against each other.

mod agenda;
mod capacity;
mod cluster;
mod control;
mod dues;
mod judge;
mod outcome;
mod report;
mod run;
mod scene;
mod schedulers;
mod simulation;
mod study;
mod sums;
mod what_if;
mod workload;

pub use capacity::Capacity;
pub use cluster::{Cluster, Resources};
pub use fairsync_model::Multifactor;
pub use outcome::{ClusterOutcome, GroupOutcome, Outcome};
pub use report::{Miss, OwnError, Report};
pub use scene::sources;
pub use simulation::{Simulation, Stretch};
pub use study::Study;
pub use what_if::{Scale, WhatIf};
pub use workload::{Job, Workload};
