//! Where a command's usage comes from: a ledger, a server, or files of records.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use fairsync_engine::config::HostConfig;
use fairsync_engine::remote::{Endpoint, Peers, SiteState};
use fairsync_engine::web;
use fairsync_ledger::{Access, Ledger, OnClash};
use fairsync_model::Record;
use fairsync_policy::Policy;

use crate::output;
use crate::records::{self, Counts, Reading};

const NO_LEDGER: &str = "give --config, --ledger or --records";

#[derive(clap::Args)]
#[command(next_help_heading = "Usage data")]
pub struct DataArgs {
    /// The ledger: the path of a SQLite file, a postgres:// URL, or the URL of a fairsync or AUDITOR
    #[arg(long)]
    pub ledger: Option<String>,
    /// Read records from a file, in any format that `import` takes; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "ledger")]
    pub records: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl DataArgs {
    fn location<'a>(&'a self, config: Option<&'a HostConfig>) -> Option<&'a String> {
        self.ledger
            .as_ref()
            .or(config.filter(|_| self.records.is_empty()).map(|config| &config.ledger))
    }

    /// The servers that hold usage. A flag takes the place of the host's own ledger.
    pub fn peers(&self, config: Option<&HostConfig>) -> Peers {
        let mut peers = config.map(|config| config.peers.clone()).unwrap_or_default();
        if self.ledger.is_some() || !self.records.is_empty() {
            peers.all = self
                .ledger
                .as_deref()
                .filter(|location| web::is_url(location))
                .map(Endpoint::from_url);
        }
        peers
    }

    /// The ledger, or one that holds the given files of records, or a server's state.
    pub async fn open_if_given(&self, config: Option<&HostConfig>) -> Result<Option<Ledger>> {
        if let Some(server) = self.peers(config).all {
            return own_or_servers_state(config, &server).await.map(Some);
        }
        if let Some(location) = self.location(config) {
            return Ok(Some(Ledger::open(location, Access::Existing).await?));
        }
        if self.records.is_empty() {
            return Ok(None);
        }
        let ledger = Ledger::scratch().await?;
        let counts = records::import(&ledger, &self.records, &self.reading, OnClash::Keep).await?;
        warn_of_skipped(&counts);
        Ok(Some(ledger))
    }

    /// Whether all usage is in files that need no ledger, and `visit` has been shown all of it.
    pub fn scan(&self, config: Option<&HostConfig>, visit: impl FnMut(&Record)) -> bool {
        !self.records.is_empty()
            && self.peers(config).by_cluster.is_empty()
            && records::scan(&self.records, &self.reading, visit).inspect(warn_of_skipped).is_some()
    }

    pub async fn require(&self, config: Option<&HostConfig>) -> Result<Ledger> {
        self.open_if_given(config).await?.context(NO_LEDGER)
    }

    /// A mistyped path must not pass for a ledger with no usage, so it may be missing only for a
    /// policy that reads none.
    pub(super) async fn open(
        &self,
        config: Option<&HostConfig>,
        policy: &Policy,
        access: Access,
    ) -> Result<Option<Ledger>> {
        let may_be_missing = !policy.needs_usage() && self.peers(config).all.is_none();
        match self.location(config) {
            Some(location) if may_be_missing => open_if_there(location, access).await,
            _ => self.open_if_given(config).await,
        }
    }
}

fn warn_of_skipped(counts: &Counts) {
    counts.skipped.iter().for_each(|skipped| output::warn(&format!("skipped {skipped}")));
}

/// An empty ledger stands in for none, but only where no usage is read from it.
pub async fn or_empty(given: Option<Ledger>, needs_usage: bool) -> Result<Ledger> {
    match given {
        Some(ledger) => Ok(ledger),
        None if needs_usage => bail!("the policy reads usage; {NO_LEDGER}"),
        None => Ok(Ledger::scratch().await?),
    }
}

/// The host's own ledger if it has one, or else one that holds the server's state alone.
async fn own_or_servers_state(config: Option<&HostConfig>, server: &Endpoint) -> Result<Ledger> {
    if let Some(config) = config
        && let Some(own) = open_if_there(&config.ledger, Access::Existing).await?
    {
        return Ok(own);
    }
    let ledger = Ledger::scratch().await?;
    if let Some(SiteState { site, state }) = server.state().await.map_err(anyhow::Error::msg)? {
        let mut change = ledger.change_state(&site).await?;
        change.state = state;
        change.commit().await?;
    }
    Ok(ledger)
}

pub(super) async fn open_if_there(location: &str, access: Access) -> Result<Option<Ledger>> {
    match Ledger::open(location, access).await {
        Err(fairsync_ledger::Error::Missing(_)) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}
