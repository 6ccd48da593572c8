//! Calling HTCondor's tools, even while the drop-in is broken.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fairsync_base::whole_file::Draft;
use fairsync_model::Fault;

use super::config::Config;
use super::drop_in;
use super::setup::{Htcondor, reading};
use crate::process::Runner;

/// A daemon takes no anchors or brackets here.
const OF_INTEREST: &str = "GROUP_NAMES|GROUP_QUOTA_|GROUP_ACCEPT_SURPLUS|\
    CLAIM_PARTITIONABLE_LEFTOVERS|COLLECTOR_HOST|UID_DOMAIN";
/// It always has a value, and is printed after the groups' names.
const LAST: &str = "UID_DOMAIN";
/// Where the tools look without `CONDOR_CONFIG`.
const USUAL_ROOTS: [&str; 2] = ["/etc/condor/condor_config", "/usr/local/etc/condor_config"];

pub struct Clients {
    runner: Runner,
    /// What a negotiator would read from this host's files now.
    pub files: Config,
    /// A root config that passes over the drop-in.
    _detour: Option<Draft>,
}

impl Clients {
    /// A syntax error stops every tool on the host. If it is in the drop-in they are run without
    /// that file, or it could never be repaired.
    pub async fn open(pool: &Htcondor) -> Result<Self, Fault> {
        let failure = match Self::with(pool.runner.clone(), None).await {
            Err(failure) => failure,
            opened => return opened,
        };
        let Some(detour) = detour(pool) else { return Err(failure) };
        Self::with(reading(&pool.runner, detour.path()), Some(detour)).await.or(Err(failure))
    }

    pub async fn with(runner: Runner, detour: Option<Draft>) -> Result<Self, Fault> {
        let mut clients = Self { runner, files: Config::default(), _detour: detour };
        clients.files = clients.dump(&["-subsystem", "negotiator"]).await?;
        Ok(clients)
    }

    pub async fn run(&self, program: &str, arguments: &[&str]) -> Result<String, Fault> {
        Ok(self.runner.run(program, arguments).await?)
    }

    async fn dump(&self, whose: &[&str]) -> Result<Config, Fault> {
        let arguments = [whose, &["-dump", "-verbose", OF_INTEREST]].concat();
        Config::parse(&self.run("condor_config_val", &arguments).await?).map_err(Fault::refused)
    }

    /// What the running negotiator believes.
    pub async fn negotiator(&self) -> Result<Config, Fault> {
        // When the daemon dies during the call, the tool prints what it has and exits 0.
        let config = self.dump(&["-negotiator"]).await.and_then(|config| match config.get(LAST) {
            Some(_) => Ok(config),
            None => Err(Fault::passing("`condor_config_val` was cut off")),
        });
        config.map_err(|why| {
            Fault::passing(format!("the negotiator does not answer; is it running? {why}"))
        })
    }

    pub async fn reconfigure(&self) -> Result<(), Fault> {
        self.run("condor_reconfig", &["-daemon", "negotiator"]).await.map(drop)
    }

    /// The groups, in lower case, that had running or waiting jobs at the last negotiation.
    pub async fn busy_groups(&self) -> Result<BTreeSet<String>, Fault> {
        let columns = ["Name", "WeightedResourcesUsed", "Requested"];
        let arguments = [&["-negotiator", "-allusers", "-af:t"], &columns[..]].concat();
        Ok(busy_groups(&self.run("condor_userprio", &arguments).await?))
    }

    pub async fn schedds(&self) -> Result<BTreeSet<String>, Fault> {
        let names = self.run("condor_status", &["-schedd", "-af", "Name"]).await?;
        Ok(names.lines().filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }
}

/// The names, in lower case, on the rows of `condor_userprio` with an amount above 0.
pub fn busy_groups(rows: &str) -> BTreeSet<String> {
    let busy = rows.lines().filter_map(|line| {
        let (name, amounts) = line.split_once('\t')?;
        let is_some = |amount: &str| amount.parse::<f64>().is_ok_and(|amount| amount > 0.0);
        amounts.split('\t').any(is_some).then(|| name.to_lowercase())
    });
    busy.collect()
}

fn detour(pool: &Htcondor) -> Option<Draft> {
    let name = pool.setup.drop_in.as_ref()?.file_name()?.to_str()?;
    let named = pool.setup.condor_config.clone();
    let root = named
        .or_else(|| std::env::var_os("CONDOR_CONFIG").map(PathBuf::from))
        .or_else(|| USUAL_ROOTS.iter().map(PathBuf::from).find(|root| root.exists()))?;
    let root = std::path::absolute(root).ok()?;
    let exclude = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP";
    let text = format!(
        "CONFIG_ROOT = {}\ninclude : {}\n{exclude} = $({exclude})|^\\Q{name}\\E$\n",
        root.parent()?.display(),
        root.display()
    );
    drop_in::stage(&std::env::temp_dir(), &text).ok()
}
