//! What a policy will deliver: jobs on models of the schedulers, in a closed loop with the planner.
//!
//! Fill a [`Workload`], describe each [`Cluster`], and run a [`Simulation`]. It is deterministic,
//! and does no I/O.

mod cluster;
mod control;
mod judge;
mod outcome;
mod run;
mod scene;
mod schedulers;
mod simulation;
mod sums;
mod workload;

pub use cluster::{Cluster, Multifactor, Resources};
pub use outcome::{ClusterOutcome, GroupOutcome, Outcome};
pub use simulation::Simulation;
pub use workload::{Job, Workload};
