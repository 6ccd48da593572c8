//! HTCondor, through its tools and one drop-in file of the negotiator's config.

mod clients;
mod config;
mod drop_in;
mod knob;
mod pool;
mod quotas;
mod update;

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use fairsync_model::text::some_of;
use fairsync_model::{ClusterSnapshot, Reading, SHARED_GROUPS};

use crate::process::{Runner, find_program};
use crate::{Scope, Target, Write};
use clients::Clients;
pub use clients::busy_groups;
pub use config::Config;
pub use drop_in::DropIn;
pub use knob::Knob;
pub use pool::{Slots, add_jobs};
use quotas::Quotas;
use update::Change;

const GROUP_NAMES: &str = "GROUP_NAMES";
const LEFTOVERS: &str = "CLAIM_PARTITIONABLE_LEFTOVERS";
/// The value of a group that has none.
const UNSET: &str = "unset";

/// The attributes in which a startd advertises its groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeAttributes {
    pub owning: String,
    pub shared: String,
}

impl Default for NodeAttributes {
    fn default() -> Self {
        Self { owning: "FAIRSYNC_OWNING_GROUPS".into(), shared: "FAIRSYNC_SHARED_GROUPS".into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Without it nothing can be written.
    pub drop_in: Option<PathBuf>,
    /// Without it the tools find their own.
    pub condor_config: Option<PathBuf>,
    pub node_attributes: NodeAttributes,
}

pub struct Htcondor {
    runner: Runner,
    setup: Setup,
}

impl Htcondor {
    pub fn new(setup: Setup, time_limit: Duration) -> Self {
        let mut runner = Runner::new(time_limit);
        if let Some(root) = &setup.condor_config {
            runner = clients::reading(&runner, root);
        }
        Self { runner, setup }
    }

    fn drop_in(&self) -> Result<&Path, String> {
        self.setup.drop_in.as_deref().ok_or_else(|| {
            "fairsync needs a config file of its own to write to; give --config, with `drop_in` for this cluster".to_owned()
        })
    }

    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, String> {
        let clients = Clients::open(self).await?;
        let sharing = scope.settings.contains(SHARED_GROUPS);
        let of_groups: Vec<_> = scope.settings.iter().filter(|s| *s != SHARED_GROUPS).collect();
        let (quotas, slots, demand) = tokio::join!(
            when(!of_groups.is_empty(), Quotas::read(&clients, self.setup.drop_in.as_deref())),
            Slots::read(&clients, &self.setup.node_attributes),
            when(sharing, pool::demand(&clients)),
        );
        let collector = clients.files.get("COLLECTOR_HOST").map(|entry| entry.text.clone());
        let mut snapshot = ClusterSnapshot { identity: collector, ..ClusterSnapshot::default() };
        match quotas {
            Some(Err(error)) if !sharing => return Err(error),
            Some(Err(error)) => {
                let readings =
                    of_groups.into_iter().map(|s| (s.clone(), Reading::failed(error.clone())));
                snapshot.settings.extend(readings);
            }
            Some(Ok(quotas)) => {
                let is_split = slots.as_ref().is_ok_and(|slots| slots.any_partitionable);
                let no_effect = when(is_split, overrun(&clients, &quotas.running)).await.flatten();
                for setting in of_groups {
                    let reading =
                        Knob::of_setting(setting).map_or_else(Reading::failed, |knob| Reading {
                            no_effect: no_effect.clone().filter(|_| knob != Knob::Surplus),
                            ..quotas.reading(knob)
                        });
                    snapshot.settings.insert(setting.clone(), reading);
                }
            }
            None => {}
        }
        if scope.pool {
            let slots = slots.as_ref().inspect_err(|error| tracing::warn!("{error}"));
            snapshot.pool_cores = slots.ok().and_then(Slots::cores);
        }
        if let Some(demand) = demand {
            snapshot.demand = demand.inspect_err(|error| tracing::warn!("{error}")).ok();
            let mut reading = Reading::default();
            match slots {
                Ok(slots) => snapshot.nodes = slots.nodes,
                Err(error) => reading.error = Some(error),
            }
            snapshot.settings.insert(SHARED_GROUPS.to_owned(), reading);
        }
        Ok(snapshot)
    }
}

/// Why quotas do not hold on partitionable slots, if they do not.
async fn overrun(clients: &Clients, negotiator: &Config) -> Option<String> {
    let schedds = pool::greedy_schedds(clients, negotiator).await;
    (!schedds.is_empty()).then(|| {
        format!(
            "after one match a schedd fills a partitionable slot, whatever the quota; set {LEFTOVERS} = false on {}",
            some_of(&schedds)
        )
    })
}

async fn when<T>(is_needed: bool, work: impl Future<Output = T>) -> Option<T> {
    if is_needed { Some(work.await) } else { None }
}

#[async_trait]
impl Target for Htcondor {
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        self.snapshot(scope).await.unwrap_or_else(ClusterSnapshot::failed)
    }

    async fn write(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>> {
        let changes: Vec<_> = writes.iter().map(Change::of).collect();
        let sound: Vec<&Change> = changes.iter().flatten().collect();
        let applying = async { update::apply(self, self.drop_in()?, &sound).await };
        let outcome = when(!sound.is_empty(), applying).await.unwrap_or(Ok(()));
        changes.into_iter().map(|change| change.and(outcome.clone())).collect()
    }

    async fn check_rights(&self, _: &ClusterSnapshot, setting: &str) -> Result<(), String> {
        // Workers fetch that one themselves.
        if setting == SHARED_GROUPS {
            return Ok(());
        }
        let (path, clients) = (self.drop_in()?, Clients::open(self).await?);
        drop_in::stage_beside(path, "")?;
        let directories =
            clients.run("condor_config_val", &["-negotiator", "LOCAL_CONFIG_DIR"]).await?;
        let is_ours = |directory: &str| {
            Path::new(directory).canonicalize().ok()
                == path.parent().and_then(|own| own.canonicalize().ok())
        };
        if !config::names(&directories).any(is_ours) {
            return Err(format!(
                "the negotiator does not read {}; put `drop_in` in its LOCAL_CONFIG_DIR, {}",
                path.display(),
                directories.trim()
            ));
        }
        find_program("condor_reconfig")?;
        let ping = clients.run("condor_ping", &["-type", "negotiator", "ADMINISTRATOR"]).await;
        ping.map(drop).map_err(|why| {
            format!(
                "this user may not reconfigure the negotiator; add it to ALLOW_ADMINISTRATOR. {why}"
            )
        })
    }
}
