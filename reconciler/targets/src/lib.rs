//! The systems that a policy governs. A target observes and writes; it decides nothing.

pub mod cobald;
pub mod command;
pub mod csv2;
pub mod htcondor;
pub mod slurm;

use std::collections::BTreeSet;

use async_trait::async_trait;
pub use fairsync_base::process;
use fairsync_model::{ClusterSnapshot, Value};

/// What to observe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub settings: BTreeSet<String>,
    /// The number of cores is needed too.
    pub pool: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub setting: String,
    pub object: String,
    pub value: Value,
}

#[async_trait]
pub trait Target: Send + Sync {
    /// Reads the settings of all objects. Failures are part of the snapshot.
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot;

    /// Sends each write, and says which were refused. Success proves nothing: only a read-back does.
    /// `before` is the observation that the writes were planned on.
    async fn write(&self, before: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>>;

    /// Whether this user could write `setting`, as far as can be told without changing anything.
    async fn check_rights(&self, before: &ClusterSnapshot, setting: &str) -> Result<(), String>;
}
