//! COBalD's pools. Nothing is sent to them: each one's decorator pulls its limit from the daemon.

use async_trait::async_trait;
use fairsync_model::{ClusterSnapshot, Reading};

use crate::{Scope, Target, Write};

pub struct Cobald;

#[async_trait]
impl Target for Cobald {
    /// The planner fills the readings from the state.
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        let settings = scope.settings.iter().map(|name| (name.clone(), Reading::default()));
        ClusterSnapshot { settings: settings.collect(), ..ClusterSnapshot::default() }
    }

    async fn write(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>> {
        writes.iter().map(|write| Err(format!("{} is pulled, never sent", write.setting))).collect()
    }

    async fn check_rights(&self, _: &ClusterSnapshot, _: &str) -> Result<(), String> {
        Ok(())
    }
}
