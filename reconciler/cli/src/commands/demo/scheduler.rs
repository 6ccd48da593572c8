//! A stand-in for Slurm, which holds its values in memory.

use std::sync::Arc;

use async_trait::async_trait;
use fairsync_engine::Clusters;
use fairsync_model::{ClusterKind, ClusterSnapshot, Reading, SlurmSetting, State, Value};
use fairsync_targets::{Scope, Target, Write};
use tokio::sync::watch;

const CLUSTER: &str = "atlas-bfg";
const CORES: i64 = 3_400;
/// Every object exists, and has this value until it is written.
const UNTOUCHED: i64 = 16_384;

#[derive(Default)]
pub struct Scheduler {
    written: watch::Sender<ClusterSnapshot>,
}

impl Scheduler {
    /// Whatever a policy names, this is the only cluster that it can reach.
    pub fn clusters(self: &Arc<Self>) -> Clusters {
        Clusters::only(CLUSTER, ClusterKind::Slurm, self.clone())
    }

    /// Forgets what was written, as Slurm does with a partition's values.
    pub fn restart(&self) {
        self.written.send_replace(ClusterSnapshot::default());
    }

    /// Takes the values that an earlier demo left it with.
    pub fn restore(&self, state: &State) {
        for (key, owned) in state.owned.iter().filter(|(key, _)| key.cluster == CLUSTER) {
            self.set(&key.setting, &key.object, &owned.applied);
        }
    }

    fn set(&self, setting: &str, object: &str, value: &Value) {
        self.written.send_modify(|cluster| cluster.set(setting, object, value.clone()));
    }
}

#[async_trait]
impl Target for Scheduler {
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        let written = self.written.borrow();
        let read = |setting: &String| Reading {
            relative: matches!(
                SlurmSetting::named(setting),
                Some(SlurmSetting::JobFactor | SlurmSetting::QosPriority)
            ),
            unlisted: Some(Value::whole(UNTOUCHED)),
            ..written.settings.get(setting).cloned().unwrap_or_default()
        };
        ClusterSnapshot {
            settings: scope.settings.iter().map(|name| (name.clone(), read(name))).collect(),
            pool_cores: Some(CORES),
            ..ClusterSnapshot::default()
        }
    }

    async fn write(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>> {
        writes.iter().for_each(|write| self.set(&write.setting, &write.object, &write.value));
        vec![Ok(()); writes.len()]
    }

    async fn check_rights(&self, _: &ClusterSnapshot, _: &str) -> Result<(), String> {
        Ok(())
    }
}
