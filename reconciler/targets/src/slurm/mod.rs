//! Slurm, through `scontrol` and `sacctmgr`. An observation takes at most five calls.

mod config;
pub mod parse;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use fairsync_model::{ClusterKind, ClusterSnapshot, Reading, UNLIMITED, Value};

use crate::process::Runner;
use crate::{Scope, Target, Write};
pub use config::Config;

const FACTOR: &str = "partition.priority_job_factor";
const TIER: &str = "partition.priority_tier";
const FAIRSHARE: &str = "account.fairshare";
const MAX_CORES: &str = "account.max_cores";
const QOS: &str = "qos.priority";

const PARENT: &str = "parent";

/// Each of these would send a client to another cluster, or change what it prints.
const MISLEADING_VARIABLES: [&str; 9] = [
    "SLURM_CLUSTERS",
    "SLURM_JSON",
    "SLURM_YAML",
    "SCONTROL_FEDERATION",
    "SCONTROL_SIBLING",
    "SINFO_FEDERATION",
    "SINFO_FORMAT",
    "SINFO_PARTITION",
    "SINFO_SORT",
];

pub struct Slurm {
    runner: Runner,
    expected_name: Option<String>,
}

type Values = BTreeMap<String, Value>;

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

    async fn run(&self, program: &str, arguments: &[&str]) -> Result<String, String> {
        Ok(self.runner.run(program, arguments).await?)
    }

    async fn config(&self) -> Result<Config, String> {
        let config = Config::parse(&self.run("scontrol", &["show", "config"]).await?)?;
        match &self.expected_name {
            Some(expected) if !expected.eq_ignore_ascii_case(&config.cluster) => Err(format!(
                "the controller calls itself `{}`, and the host config expects `{expected}`; check slurm_conf",
                config.cluster
            )),
            _ => Ok(config),
        }
    }

    /// The output of a call, if one of `settings` needs it.
    async fn read(
        &self,
        scope: &Scope,
        settings: &[&str],
        program: &str,
        arguments: &[&str],
    ) -> Result<String, String> {
        if settings.iter().any(|setting| scope.settings.contains(*setting)) {
            return self.run(program, arguments).await;
        }
        Ok(String::new())
    }

    async fn pool_cores(&self, scope: &Scope) -> Option<i64> {
        if !scope.pool {
            return None;
        }
        let nodes = self.run("sinfo", &["--all", "--noheader", "--Node", "--format=%N|%C"]).await;
        nodes
            .and_then(|nodes| parse::usable_cores(&nodes))
            .inspect_err(|error| tracing::warn!("{error}"))
            .ok()
    }

    async fn admin_level(&self) -> Result<(String, String), String> {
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
impl Target for Slurm {
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        let config = match self.config().await {
            Ok(config) => config,
            Err(error) => return ClusterSnapshot::failed(error),
        };
        let cluster = format!("cluster={}", config.cluster);
        let format = "format=Cluster,Account,User,Partition,ParentName,Fairshare,GrpTRES";
        let show_accounts = ["-nP", "show", "assoc", &cluster, format];
        let (partitions, accounts, qos, pool_cores) = tokio::join!(
            self.read(scope, &[FACTOR, TIER], "scontrol", &["-a", "-o", "show", "partition"]),
            self.read(scope, &[FAIRSHARE, MAX_CORES], "sacctmgr", &show_accounts),
            self.read(scope, &[QOS], "sacctmgr", &["-nP", "show", "qos", "format=Name,Priority"]),
            self.pool_cores(scope),
        );
        let values = |setting: &str| match setting {
            FACTOR => parse::partitions(partitions.as_ref()?, "PriorityJobFactor"),
            TIER => parse::partitions(partitions.as_ref()?, "PriorityTier"),
            FAIRSHARE => parse::fairshares(accounts.as_ref()?, &config.cluster),
            MAX_CORES => parse::core_limits(accounts.as_ref()?, &config.cluster),
            QOS => parse::qos_priorities(qos.as_ref()?),
            _ => Err(format!("Slurm has no setting {setting}")),
        };
        let reading = |setting: &String| {
            let values = values(setting);
            let reading = Reading {
                error: values.as_ref().err().cloned(),
                values: values.unwrap_or_default(),
                no_effect: config.defeats(setting),
                relative: config.is_relative(setting),
                ..Reading::default()
            };
            (setting.clone(), reading)
        };
        let settings = scope.settings.iter().map(reading).collect();
        ClusterSnapshot {
            identity: Some(config.cluster),
            settings,
            pool_cores,
            ..ClusterSnapshot::default()
        }
    }

    async fn write(&self, before: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>> {
        let cluster = before.identity.as_deref().unwrap_or_default();
        self.runner.run_each(writes.iter().map(|write| command(cluster, write)).collect()).await
    }

    async fn check_rights(&self, _: &ClusterSnapshot, setting: &str) -> Result<(), String> {
        let needed = if setting.starts_with("account.") { "Operator" } else { "Administrator" };
        match self.admin_level().await? {
            (_, level) if level == "Administrator" || level == needed => Ok(()),
            (user, _) => Err(format!(
                "the user {user} may not change it; run `sacctmgr modify user {user} set adminlevel={needed}`"
            )),
        }
    }
}

/// Slurm alters values that are out of range and exits 0, so they are refused here.
fn command(cluster: &str, Write { setting, object, value }: &Write) -> Result<Vec<String>, String> {
    ClusterKind::Slurm.check_object(object)?;
    ClusterKind::Slurm.check_object(cluster).map_err(|_| "the cluster's name is not known")?;
    let spec = ClusterKind::Slurm
        .spec(setting)
        .ok_or_else(|| format!("Slurm has no setting {setting}"))?;
    let text = match (setting.as_str(), value) {
        (_, Value::Number(number)) if spec.accepts(*number) => number.to_string(),
        (FAIRSHARE, Value::Word(word)) if word == PARENT => PARENT.to_owned(),
        (MAX_CORES, Value::Word(word)) if word == UNLIMITED => "-1".to_owned(),
        _ => return Err(format!("Slurm does not accept {value} for {setting}")),
    };
    // Without `cluster=`, sacctmgr would change the account on every cluster. A QOS has no cluster.
    let account = format!("sacctmgr -i modify account where name={object} cluster={cluster} set");
    let line = match setting.as_str() {
        FACTOR => format!("scontrol update PartitionName={object} PriorityJobFactor={text}"),
        TIER => format!("scontrol update PartitionName={object} PriorityTier={text}"),
        FAIRSHARE => format!("{account} fairshare={text}"),
        MAX_CORES => format!("{account} GrpTRES=cpu={text}"),
        _ => format!("sacctmgr -i modify qos where name={object} set priority={text}"),
    };
    // The checks above leave no space in any name.
    Ok(line.split(' ').map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(setting: &str, object: &str, value: &str) -> Result<String, String> {
        let write =
            Write { setting: setting.into(), object: object.into(), value: Value::parse(value) };
        command("lab", &write).map(|words| words.join(" "))
    }

    #[test]
    fn an_account_is_changed_on_one_cluster_only() {
        assert_eq!(
            line(MAX_CORES, "atlas", "unlimited").unwrap(),
            "sacctmgr -i modify account where name=atlas cluster=lab set GrpTRES=cpu=-1"
        );
    }

    #[test]
    fn what_slurm_would_misread_is_never_sent() {
        for (setting, object, value) in [
            (FACTOR, "a", "65534"),
            (FAIRSHARE, "a", "2147483647"),
            (FAIRSHARE, "a", "1.5"),
            (QOS, "a", "-1"),
            (QOS, "a", "parent"),
            (FAIRSHARE, "a,b", "1"),
            (FAIRSHARE, "a cluster=x", "1"),
            (TIER, "", "1"),
        ] {
            assert!(line(setting, object, value).is_err(), "{setting} {object} {value}");
        }
    }
}
