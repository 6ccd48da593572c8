//! How the daemon reaches a simulated Slurm: it reads and writes values in memory.

use async_trait::async_trait;
use fairsync_model::{ClusterSnapshot, Reading, SlurmSetting, UNLIMITED, Value};
use fairsync_targets::{Scope, Target, Write};
use tokio::sync::watch;

#[derive(Default)]
pub struct Simulated(watch::Sender<ClusterSnapshot>);

impl Simulated {
    pub fn values(&self) -> ClusterSnapshot {
        self.0.borrow().clone()
    }

    pub fn set(&self, setting: &str, object: &str, value: &Value) {
        self.0.send_modify(|cluster| cluster.set(setting, object, value.clone()));
    }

    /// Takes the queue and the usage that a simulation ended with. The values may be newer.
    pub fn show(&self, seen: ClusterSnapshot) {
        self.0.send_modify(|cluster| {
            (cluster.pool_cores, cluster.demand) = (seen.pool_cores, seen.demand);
            for (setting, reading) in seen.settings {
                cluster.settings.entry(setting).or_default().usage = reading.usage;
            }
        });
    }
}

#[async_trait]
impl Target for Simulated {
    /// Every object exists, with Slurm's default until it is written.
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        let all = self.values();
        let read = |name: &String| {
            let setting = SlurmSetting::named(name);
            let is_limit = setting == Some(SlurmSetting::MaxCores);
            let reading = Reading {
                relative: matches!(
                    setting,
                    Some(SlurmSetting::JobFactor | SlurmSetting::QosPriority)
                ),
                unlisted: Some(if is_limit { Value::parse(UNLIMITED) } else { Value::whole(1) }),
                ..all.settings.get(name).cloned().unwrap_or_default()
            };
            (name.clone(), reading)
        };
        ClusterSnapshot { settings: scope.settings.iter().map(read).collect(), ..all }
    }

    async fn write(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>> {
        writes.iter().for_each(|write| self.set(&write.setting, &write.object, &write.value));
        vec![Ok(()); writes.len()]
    }

    async fn check_rights(&self, _: &ClusterSnapshot, _: &str) -> Result<(), String> {
        Ok(())
    }
}
