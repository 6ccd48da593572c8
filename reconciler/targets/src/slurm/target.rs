//! Observing a cluster, and checking who may change it.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use fairsync_model::SlurmSetting::{
    self, AccountPriority, AccountQos, Fairshare, JobFactor, MaxCores, QosPriority, Tier,
};
use fairsync_model::accounts::{ACCOUNTS, Inventory, PlannedObject};
use fairsync_model::{ClusterKind, ClusterSnapshot, Fault, Reading};

use super::config::Config;
use super::update::{command, setting_named};
use super::{accounts, parse};
use crate::process::Runner;
use crate::target::Driver;
use crate::{Scope, Write};

/// Each of these would send a client to another cluster, or change what it prints.
const MISLEADING_VARIABLES: [&str; 16] = [
    "SLURM_CLUSTERS",
    "SLURM_JSON",
    "SLURM_YAML",
    "SCONTROL_FEDERATION",
    "SCONTROL_SIBLING",
    "SINFO_FEDERATION",
    "SINFO_FORMAT",
    "SINFO_PARTITION",
    "SINFO_SORT",
    "SQUEUE_ACCOUNT",
    "SQUEUE_FORMAT2",
    "SQUEUE_LICENSES",
    "SQUEUE_NAMES",
    "SQUEUE_PARTITION",
    "SQUEUE_QOS",
    "SQUEUE_USERS",
];

pub struct Slurm {
    runner: Runner,
    expected_name: Option<String>,
}

impl Slurm {
    /// Without `slurm_conf` the clients find their own. With `expected_name`, a controller of any
    /// other ClusterName is an error.
    pub fn new(
        slurm_conf: Option<&Path>,
        expected_name: Option<String>,
        time_limit: Duration,
    ) -> Self {
        let mut runner = Runner::new(time_limit);
        runner.environment.extend(MISLEADING_VARIABLES.map(|name| (name.into(), None)));
        runner.environment.extend(slurm_conf.map(|path| ("SLURM_CONF".into(), Some(path.into()))));
        Self { runner, expected_name }
    }

    pub(super) async fn run(&self, program: &str, arguments: &[&str]) -> Result<String, Fault> {
        Ok(self.runner.run(program, arguments).await?)
    }

    pub(super) async fn config(&self) -> Result<Config, Fault> {
        let config = Config::parse(&self.run("scontrol", &["show", "config"]).await?)
            .map_err(Fault::refused)?;
        match &self.expected_name {
            Some(expected) if !expected.eq_ignore_ascii_case(&config.cluster) => {
                Err(Fault::misconfigured(format!(
                    "the controller calls itself `{}`, and the host config expects `{expected}`; check slurm_conf",
                    config.cluster
                )))
            }
            _ => Ok(config),
        }
    }

    /// The output of a call, if one of `settings` needs it.
    async fn read(
        &self,
        scope: &Scope,
        settings: &[SlurmSetting],
        program: &str,
        arguments: &[&str],
    ) -> Result<String, Fault> {
        if settings.iter().any(|setting| scope.settings.contains(setting.name())) {
            return self.run(program, arguments).await;
        }
        Ok(String::new())
    }

    /// What no setting is read from, so that a failure is logged and fails none.
    async fn extra<T>(
        &self,
        is_wanted: bool,
        call: &[&str],
        parse: fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        let (program, arguments) = call.split_first().filter(|_| is_wanted)?;
        let printed = self.run(program, arguments).await;
        let read = printed.and_then(|text| parse(&text).map_err(Fault::refused));
        read.inspect_err(|error| tracing::warn!("{error}")).ok()
    }

    async fn admin_level(&self) -> Result<(String, String), Fault> {
        let user = self.run("id", &["-un"]).await?.trim().to_owned();
        if user == "root" || self.config().await?.slurm_user() == user {
            return Ok((user, "Administrator".to_owned()));
        }
        let level = self
            .run("sacctmgr", &["-nP", "show", "user", &format!("name={user}"), "format=AdminLevel"])
            .await?;
        Ok((user, level.trim().to_owned()))
    }
}

#[async_trait]
impl Driver for Slurm {
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault> {
        let config = self.config().await?;
        let cluster = format!("cluster={}", config.cluster);
        let format = "format=Cluster,Account,User,Partition,ParentName,Fairshare,GrpTRES";
        let show_accounts = ["-nP", "show", "assoc", &cluster, format];
        let format = "format=Cluster,Account,User,Partition,ParentName,Priority,GrpTRES";
        let show_priorities = ["-nP", "show", "assoc", &cluster, format, "WOPLimits"];
        let format = "format=Cluster,Account,User,Partition,ParentName,QOS,DefaultQOS";
        let show_qos = ["-nP", "show", "assoc", &cluster, format, "WOPLimits", "WithRawQOSLevel"];
        // Under `fed_display`, only `--local` keeps the federation's other clusters out.
        let format = "--Format=NodeList:|,CPUsState:|,StateComplete:";
        let show_nodes = ["sinfo", "--local", "--all", "--noheader", "--Node", format];
        let show_jobs =
            ["squeue", "--local", "--all", "--noheader", "--states=PD,R", "--format=%a|%t|%C|%r"];
        let show_usage = ["sshare", "-nP", "--all", "--format=Account,User,RawUsage"];
        let needs_usage = scope.demand && scope.settings.contains(Fairshare.name());
        let inventory = async {
            let seen =
                accounts::observe(&self.runner, &config.cluster, scope.accounts.as_ref()?).await;
            Some(seen.map(|seen| Inventory { no_effect: config.defeats(MaxCores.name()), ..seen }))
        };
        let (inventory, partitions, accounts, qos, priorities, own_qos, pool_cores, queue, usage) = tokio::join!(
            inventory,
            self.read(scope, &[JobFactor, Tier], "scontrol", &["-a", "-o", "show", "partition"]),
            self.read(scope, &[Fairshare, MaxCores], "sacctmgr", &show_accounts),
            self.read(
                scope,
                &[QosPriority],
                "sacctmgr",
                &["-nP", "show", "qos", "format=Name,Priority"]
            ),
            self.read(scope, &[AccountPriority], "sacctmgr", &show_priorities),
            self.read(scope, &[AccountQos], "sacctmgr", &show_qos),
            self.extra(scope.pool, &show_nodes, parse::usable_cores),
            self.extra(scope.demand, &show_jobs, |text| Ok((
                parse::demand(text)?,
                parse::reasons(text)
            ))),
            self.extra(needs_usage, &show_usage, parse::raw_usage),
        );
        let values = |name: &str| {
            let parsed = match setting_named(name)? {
                JobFactor => parse::partitions(printed(&partitions)?, "PriorityJobFactor"),
                Tier => parse::partitions(printed(&partitions)?, "PriorityTier"),
                Fairshare => parse::fairshares(printed(&accounts)?, &config.cluster),
                MaxCores => parse::core_limits(printed(&accounts)?, &config.cluster),
                AccountPriority => {
                    parse::account_priorities(printed(&priorities)?, &config.cluster)
                }
                AccountQos => parse::account_qos(printed(&own_qos)?, &config.cluster),
                QosPriority => parse::qos_priorities(printed(&qos)?),
            };
            parsed.map_err(Fault::refused)
        };
        let parents = |name: &str| match SlurmSetting::named(name) {
            Some(Fairshare | MaxCores) => {
                parse::parents(accounts.as_deref().ok()?, &config.cluster).ok()
            }
            Some(AccountQos) => parse::parents(own_qos.as_deref().ok()?, &config.cluster).ok(),
            _ => None,
        };
        let (demand, waiting) = queue.unzip();
        let reading = |name: &String| {
            let read = |values| Reading { values, ..Reading::default() };
            let reading = Reading {
                no_effect: config.defeats(name),
                usage: usage.clone().filter(|_| name == Fairshare.name()).unwrap_or_default(),
                relative: config.is_relative(name),
                parents: parents(name).unwrap_or_default(),
                ..values(name).map_or_else(Reading::from, read)
            };
            (name.clone(), reading)
        };
        let settings = scope.settings.iter().map(reading).collect();
        Ok(ClusterSnapshot {
            multifactor: config.multifactor(),
            identity: Some(config.cluster),
            settings,
            accounts: inventory,
            pool_cores,
            demand,
            waiting: waiting.unwrap_or_default(),
            ..ClusterSnapshot::default()
        })
    }

    async fn send(&self, before: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>> {
        let cluster = before.identity.as_deref().unwrap_or_default();
        self.runner.try_each(writes.iter().map(|write| command(cluster, write)).collect()).await
    }

    async fn alter(
        &self,
        before: &ClusterSnapshot,
        changes: &[&PlannedObject],
    ) -> Vec<Result<(), Fault>> {
        let cluster =
            before.identity.as_deref().filter(|name| ClusterKind::Slurm.check_object(name).is_ok());
        match cluster.zip(before.accounts.iter().flatten().next()) {
            Some((cluster, seen)) => accounts::send(&self.runner, cluster, seen, changes).await,
            None => {
                vec![Err(Fault::passing("the cluster's accounts were not observed")); changes.len()]
            }
        }
    }

    async fn may_write(&self, _: &ClusterSnapshot, setting: &str) -> Result<(), Fault> {
        let setting = if setting == ACCOUNTS { Fairshare.name() } else { setting };
        let needed = match setting_named(setting)? {
            Fairshare | MaxCores | AccountPriority | AccountQos => "Operator",
            JobFactor | Tier | QosPriority => "Administrator",
        };
        match self.admin_level().await? {
            (_, level) if level == "Administrator" || level == needed => Ok(()),
            (user, _) => Err(Fault::misconfigured(format!(
                "the user {user} may not change it; run `sacctmgr modify user {user} set adminlevel={needed}`"
            ))),
        }
    }
}

/// The output of a call that several settings share.
fn printed(call: &Result<String, Fault>) -> Result<&str, Fault> {
    call.as_deref().map_err(Fault::clone)
}
