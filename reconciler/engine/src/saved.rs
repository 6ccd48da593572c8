//! The file that a site publishes, for planning elsewhere: observation, state and usage.

use std::path::Path;
use std::time::Duration;

use fairsync_ledger::Ledger;
use fairsync_model::accounts::{Claims, Inventory};
use fairsync_model::{Snapshot, State, Suspension, Time};
use fairsync_policy::Policy;
use serde::{Deserialize, Serialize};

use crate::published::PublishedUsage;
use crate::survey::Survey;
use crate::{Clusters, Error, Result, small_file, web};
use fairsync_base::web::Endpoint;
use fairsync_base::whole_file::{self, Access};

const FORMAT: u32 = 1;
const LARGEST: usize = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedSnapshot {
    format: u32,
    pub site: String,
    pub snapshot: Snapshot,
    /// Absent when it was taken without a ledger, as is `usage`.
    pub state: Option<State>,
    #[serde(default)]
    pub usage: Option<PublishedUsage>,
}

impl SavedSnapshot {
    /// Takes more than the policy needs today, so that a changed one can be planned on it too.
    /// `open_keys` are further meta keys whose values may be published.
    pub async fn take(
        clusters: &Clusters,
        ledger: Option<&Ledger>,
        peers: &crate::remote::Peers,
        policy: &Policy,
        open_keys: &[String],
        at: Time,
    ) -> Result<Self> {
        let (state, usage) = match ledger {
            Some(ledger) => {
                let usage = PublishedUsage::take(ledger, peers, policy, open_keys, at).await?;
                (Some(without_names(ledger.state(&policy.site).await?)), Some(usage))
            }
            None => (None, None),
        };
        let survey =
            Survey::of(policy, state.as_ref().unwrap_or(&State::default())).widen(policy, clusters);
        let mut snapshot = clusters.observe(&survey, at).await;
        let inventories =
            snapshot.clusters.values_mut().flat_map(|one| one.accounts.iter_mut().flatten());
        inventories.for_each(Inventory::drop_names);
        for key in policy.rules.iter().filter_map(|rule| Some(rule.key(rule.members.first()?))) {
            let reading = snapshot.reading(&key);
            reading.map_err(|error| Error::Other(format!("{error}; no snapshot was written")))?;
        }
        Ok(Self { format: FORMAT, site: policy.site.clone(), snapshot, state, usage })
    }

    /// Replaces the file in one step, since a web server may be reading it.
    pub fn write(&self, path: &Path) -> Result<()> {
        let replace = || -> std::io::Result<()> {
            let json = serde_json::to_string(self)? + "\n";
            whole_file::write(path, Access::Usual, json.as_bytes())
        };
        replace().map_err(|cause| Error::Other(format!("cannot write {}: {cause}", path.display())))
    }

    /// Reads a path, or an http(s) URL with the credentials in the environment.
    pub async fn read(location: &str) -> Result<Self> {
        let name = web::shown(location);
        let bytes = if web::is_url(location) {
            download(location).await
        } else {
            small_file::read_within(Path::new(location), LARGEST).map_err(|cause| cause.to_string())
        };
        let bytes = bytes.map_err(|why| Error::Other(format!("cannot read {name}: {why}")))?;
        Self::parse(&name, &bytes)
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let foreign = |cause| {
            Error::Other(format!(
                "{name} is not a snapshot ({cause}); make one with `fairsync snapshot`"
            ))
        };
        match serde_json::from_slice::<Versioned>(text).map_err(foreign)?.format {
            ..=FORMAT => serde_json::from_slice(text).map_err(foreign),
            newer => {
                Err(Error::Other(format!("{name} has format {newer}; upgrade fairsync to read it")))
            }
        }
    }
}

/// Who suspended what, and why, is the site's own business, as are its members.
pub fn without_names(mut state: State) -> State {
    state.accounts.values_mut().for_each(Claims::drop_names);
    let blank = |order| Suspension {
        by: "an operator".to_owned(),
        reason: "see `fairsync status`".to_owned(),
        ..order
    };
    State {
        suspensions: state.suspensions.into_iter().map(blank).collect(),
        resumed: Vec::new(),
        ..state
    }
}

async fn download(url: &str) -> Result<Vec<u8>, String> {
    let endpoint =
        Endpoint { time_limit: Some(Duration::from_secs(120)), ..Endpoint::from_url(url) };
    let response = endpoint.request(reqwest::Method::GET, "")?.send().await;
    web::body(
        response.and_then(reqwest::Response::error_for_status).map_err(web::describe)?,
        LARGEST,
    )
    .await
}
