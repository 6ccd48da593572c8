//! Observing a pool, and checking who may change it.

use std::path::Path;

use async_trait::async_trait;
use fairsync_model::text::some_of;
use fairsync_model::{
    ClusterKind, ClusterSnapshot, Fault, HtcondorSetting, Reading, SHARED_GROUPS,
};

use super::clients::Clients;
use super::config::{self, Config, LEFTOVERS};
use super::drop_in;
use super::knob::Knob;
use super::pool::{self, Slots};
use super::quotas::Quotas;
use super::setup::Htcondor;
use super::update::{self, Change};
use crate::process::find_program;
use crate::target::Driver;
use crate::{Scope, Write};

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

impl Htcondor {
    /// The directory of config files that the negotiator reads last, if it reads any.
    pub async fn config_directory(&self) -> Option<String> {
        let asked = self.runner.run("condor_config_val", &["-negotiator", "LOCAL_CONFIG_DIR"]);
        let directories = asked.await.ok()?;
        config::names(&directories).filter(|name| name.starts_with('/')).last().map(str::to_owned)
    }
}

#[async_trait]
impl Driver for Htcondor {
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault> {
        let clients = Clients::open(self).await?;
        let (of_nodes, of_groups): (Vec<_>, Vec<_>) = (scope.settings.iter())
            .partition(|name| HtcondorSetting::named(name) == Some(HtcondorSetting::SharedGroups));
        let sharing = !of_nodes.is_empty();
        let (quotas, slots) = tokio::join!(
            when(!of_groups.is_empty(), Quotas::read(&clients, self.setup.drop_in.as_deref())),
            Slots::read(&clients, &self.setup.node_attributes),
        );
        let collector = clients.files.get("COLLECTOR_HOST").map(|entry| entry.text.clone());
        let mut snapshot = ClusterSnapshot { identity: collector, ..ClusterSnapshot::default() };
        match quotas {
            Some(Err(error)) if !sharing => return Err(error),
            Some(Err(error)) => {
                let readings =
                    of_groups.into_iter().map(|s| (s.clone(), Reading::from(error.clone())));
                snapshot.settings.extend(readings);
            }
            Some(Ok(quotas)) => {
                let is_split = slots.as_ref().is_ok_and(|slots| slots.any_partitionable);
                let no_effect = when(is_split, overrun(&clients, &quotas.running)).await.flatten();
                for setting in of_groups {
                    let reading = Knob::of_setting(setting)
                        .map_err(Fault::misconfigured)
                        .map_or_else(Reading::from, |knob| Reading {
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
        if sharing || scope.demand {
            let known =
                snapshot.settings.values().flat_map(|reading| reading.values.keys().cloned());
            let demand = pool::demand(&clients, &known.collect()).await;
            snapshot.demand = demand.inspect_err(|error| tracing::warn!("{error}")).ok();
        }
        if sharing {
            let mut reading = Reading::default();
            match slots {
                Ok(slots) => snapshot.nodes = slots.nodes,
                Err(error) => reading = error.into(),
            }
            snapshot.settings.insert(SHARED_GROUPS.to_owned(), reading);
        }
        Ok(snapshot)
    }

    async fn send(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>> {
        let changes: Vec<_> = writes.iter().map(Change::of).collect();
        let sound: Vec<&Change> = changes.iter().flatten().collect();
        let applying = async { update::apply(self, self.drop_in()?, &sound).await };
        let outcome = when(!sound.is_empty(), applying).await.unwrap_or(Ok(()));
        changes.into_iter().map(|change| change.and(outcome.clone())).collect()
    }

    async fn may_write(&self, _: &ClusterSnapshot, setting: &str) -> Result<(), Fault> {
        if ClusterKind::Htcondor.pulls(setting) {
            return Ok(());
        }
        let (path, clients) = (self.drop_in()?, Clients::open(self).await?);
        drop_in::stage_beside(path, "").map_err(Fault::misconfigured)?;
        let directories =
            clients.run("condor_config_val", &["-negotiator", "LOCAL_CONFIG_DIR"]).await?;
        let is_ours = |directory: &str| {
            Path::new(directory).canonicalize().ok()
                == path.parent().and_then(|own| own.canonicalize().ok())
        };
        if !config::names(&directories).any(is_ours) {
            return Err(Fault::misconfigured(format!(
                "the negotiator does not read {}; put `drop_in` in its LOCAL_CONFIG_DIR, {}",
                path.display(),
                directories.trim()
            )));
        }
        find_program("condor_reconfig").map_err(Fault::misconfigured)?;
        let ping = clients.run("condor_ping", &["-type", "negotiator", "ADMINISTRATOR"]).await;
        ping.map(drop).map_err(|fault| {
            fault.reworded(|why| {
            format!(
                "this user may not reconfigure the negotiator; add it to ALLOW_ADMINISTRATOR. {why}"
            )
        })
        })
    }
}
