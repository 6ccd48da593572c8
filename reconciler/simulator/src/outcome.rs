//! What a run delivered. Fractions are from 0 to 1, and a figure that is absent is not known.

use indexmap::IndexMap;
use serde::Serialize;

use crate::Resources;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Outcome {
    /// How many were submitted in the span that is judged.
    pub jobs: usize,
    /// In the order of the tree. A parent's figures include those of all below it.
    pub groups: IndexMap<String, GroupOutcome>,
    /// The fraction of all charge that went to jobs of no group.
    pub unassigned: Option<f64>,
    /// Those that were simulated.
    pub clusters: IndexMap<String, ClusterOutcome>,
    /// What the figures leave out.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct GroupOutcome {
    pub parent: Option<String>,
    /// Its fraction of all charge, if every group had work everywhere.
    pub due: Option<f64>,
    /// Its fraction of all charge.
    pub delivered: Option<f64>,
    /// The same for each of the equal parts of the span.
    pub delivered_over_time: Vec<Option<f64>>,
    /// By cluster.
    pub charge_hours: IndexMap<String, f64>,
    /// The fraction of the simulated clusters' cores that it held.
    pub utilization: Option<f64>,
    pub jobs: usize,
    /// Those of them that had not started at the end. They count with their wait so far.
    pub waiting: usize,
    /// Its further jobs, which do not fit their cluster and are in no figure.
    pub too_large: usize,
    pub wait_median_seconds: Option<i64>,
    pub wait_p95_seconds: Option<i64>,
    /// The shortest wait of a job that had not started. Longer waits are lower bounds.
    pub waits_exact_below_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClusterOutcome {
    #[serde(flatten)]
    pub capacity: Resources,
    /// The fraction of its cores that were held.
    pub utilization: Option<f64>,
    /// The same for each of the equal parts of the span.
    pub utilization_over_time: Vec<Option<f64>>,
}
