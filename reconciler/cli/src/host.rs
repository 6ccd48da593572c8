//! The host config, and the ledger and site that the operating commands work on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use fairsync_engine::Clusters;
use fairsync_engine::config::HostConfig;
use fairsync_ledger::{Access, Ledger};
use fairsync_model::Mode;
use fairsync_model::text::{count, some_of};
use fairsync_policy::did_you_mean;

use crate::output;

#[derive(Clone, clap::Args)]
pub struct ConfigArg {
    /// The host config, which supplies the site, policy, ledger and connections
    #[arg(long, value_name = "FILE", env = "FAIRSYNC_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    pub fn load(&self) -> Result<Option<HostConfig>> {
        self.config.as_deref().map(read).transpose()
    }

    pub fn require(&self) -> Result<HostConfig> {
        self.load()?.context("give the host config with --config")
    }
}

fn read(path: &Path) -> Result<HostConfig> {
    match HostConfig::read(path) {
        Err(fairsync_engine::Error::Config(problems)) => {
            output::diagnostics(&problems);
            bail!(
                "the host config has {}",
                count(problems.iter().filter(|problem| problem.is_error()).count(), "error")
            )
        }
        other => Ok(other?),
    }
}

pub fn clusters(config: Option<&HostConfig>) -> Clusters {
    config.map_or(Clusters::AtKeyboard, |config| config.clusters.clone())
}

/// A flag wins over the host config.
pub fn ledger_location<'a>(
    flag: Option<&'a str>,
    config: Option<&'a HostConfig>,
) -> Result<&'a str> {
    flag.or(config.map(|config| &*config.ledger)).context("give --config or --ledger")
}

/// The ledger whose records are to be read or written directly.
pub async fn open_records(
    flag: Option<&str>,
    config: &ConfigArg,
    access: Access,
) -> Result<Ledger> {
    let config = config.load()?;
    if flag.is_none() && config.as_ref().is_some_and(|config| config.peers.all.is_some()) {
        bail!("the host config's records are on a server; run this there, or give --ledger");
    }
    Ok(Ledger::open(ledger_location(flag, config.as_ref())?, access).await?)
}

pub fn refuse_in_dry_run(config: Option<&HostConfig>) -> Result<()> {
    if config.is_some_and(|config| config.mode == Mode::DryRun) {
        bail!(
            "the host config says `mode: dry-run`, so nothing is written; `plan` shows what would be"
        );
    }
    Ok(())
}

/// Which site's memory to work on.
#[derive(clap::Args)]
#[command(next_help_heading = "Site")]
pub struct SiteArgs {
    #[command(flatten)]
    pub config: ConfigArg,
    /// The ledger, in place of the host config's
    #[arg(long)]
    pub ledger: Option<String>,
    /// The site, when the ledger knows several
    #[arg(long)]
    pub site: Option<String>,
}

pub struct Opened {
    pub config: Option<HostConfig>,
    pub ledger: Ledger,
    pub site: String,
}

impl SiteArgs {
    pub async fn open(&self) -> Result<Opened> {
        let config = self.config.load()?;
        let location = ledger_location(self.ledger.as_deref(), config.as_ref())?;
        let ledger = Ledger::open(location, Access::Existing).await?;
        let mut known = ledger.sites().await?;
        known.extend(config.as_ref().map(|config| config.site.clone()));
        let site = match (&self.site, &config, &known[..]) {
            (Some(site), ..) if known.contains(site) => site.clone(),
            (Some(site), ..) => bail!(
                "the ledger knows no site `{site}`; {}",
                did_you_mean(site, known.iter().map(String::as_str))
            ),
            (None, Some(config), _) => config.site.clone(),
            (None, None, [only]) => only.clone(),
            (None, None, []) => bail!("nothing has been applied with this ledger yet"),
            (None, None, _) => {
                bail!("the ledger knows several sites; choose one with --site: {}", some_of(&known))
            }
        };
        Ok(Opened { config, ledger, site })
    }
}

/// Who is at the keyboard, for the journal.
pub fn operator() -> String {
    let named =
        ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    named.unwrap_or_else(|| match rustix::process::getuid().as_raw() {
        0 => "root".to_owned(),
        uid => format!("uid {uid}"),
    })
}
