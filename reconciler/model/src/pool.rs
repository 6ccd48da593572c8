//! What a COBalD pool says of the limit that it pulls.

use serde::{Deserialize, Serialize};

use crate::{Decimal, Figure, PlannedSetting, Time, Value};

/// It holds only numbers, so its size is bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enforcement {
    pub max_cores: u32,
    /// The cores that the controller last asked for.
    pub demand: u32,
    /// Seconds between reports.
    pub interval: u32,
}

impl Enforcement {
    /// So that no report vouches for a pool for long.
    pub const LONGEST_INTERVAL: u32 = 3_600;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolReport {
    /// By the daemon's clock.
    pub at: Time,
    #[serde(flatten)]
    pub enforcement: Enforcement,
}

impl PoolReport {
    /// Three reports in a row are missing.
    pub fn is_stale(&self, at: Time) -> bool {
        (at - self.at).num_seconds() > 3 * i64::from(self.enforcement.interval) + 5
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PoolStatus {
    pub cluster: String,
    pub pool: String,
    pub limit: Value,
    pub report: Option<PoolReport>,
}

impl PlannedSetting {
    /// Takes in the last report of this setting's pool.
    pub fn note_report(&mut self, report: Option<PoolReport>, at: Time) {
        let current = report.filter(|report| !report.is_stale(at)).map(|report| report.enforcement);
        let cores = |count: u32| Decimal::whole(count.into());
        if let Some(Enforcement { max_cores, demand, .. }) = current {
            self.figures.insert(Figure::EnforcedCores, cores(max_cores));
            self.figures.insert(Figure::DemandedCores, cores(demand));
        }
        let limit = self.standing().and_then(Value::number);
        if limit.is_some() && limit != current.map(|current| cores(current.max_cores)) {
            self.lagging = vec![self.object.clone()];
        }
    }
}
