//! COBalD's pools. Nothing is sent to them: each one's decorator pulls its limit from the daemon.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fairsync_model::{ClusterSnapshot, Fault, Reading};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::section::HostKeys;
use crate::target::Driver;
use crate::{Scope, Section, Target, Write};

pub struct Cobald;

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct Keys {}

impl HostKeys for Keys {
    fn build(self, _: Section) -> Arc<dyn Target> {
        Arc::new(Cobald)
    }

    fn without_config(_: Duration) -> Option<Arc<dyn Target>> {
        Some(Arc::new(Cobald))
    }
}

#[async_trait]
impl Driver for Cobald {
    /// The planner fills the readings from the state.
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault> {
        let settings = scope.settings.iter().map(|name| (name.clone(), Reading::default()));
        Ok(ClusterSnapshot { settings: settings.collect(), ..ClusterSnapshot::default() })
    }

    async fn send(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>> {
        writes
            .iter()
            .map(|write| Err(Fault::refused(format!("{} is pulled, never sent", write.setting))))
            .collect()
    }

    async fn may_write(&self, _: &ClusterSnapshot, _: &str) -> Result<(), Fault> {
        Ok(())
    }
}
