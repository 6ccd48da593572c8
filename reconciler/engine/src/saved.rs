//! The file that `fairsync snapshot` writes, for planning elsewhere.

use std::io::Read;
use std::path::Path;

use fairsync_ledger::Ledger;
use fairsync_model::{Snapshot, State, Time};
use fairsync_policy::Policy;
use serde::{Deserialize, Serialize};

use crate::clusters::Survey;
use crate::{Clusters, Error, Result};

const FORMAT: u32 = 1;
const LARGEST: u64 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct SavedSnapshot {
    format: u32,
    pub site: String,
    pub snapshot: Snapshot,
    /// Absent when it was taken without a ledger.
    pub state: Option<State>,
}

impl SavedSnapshot {
    /// Observes more than the policy needs today, so that a changed one can be planned on it too.
    pub async fn take(
        clusters: &Clusters,
        ledger: Option<&Ledger>,
        policy: &Policy,
        at: Time,
    ) -> Result<Self> {
        let state = match ledger {
            Some(ledger) => Some(ledger.state(&policy.site).await?),
            None => None,
        };
        let survey = Survey::of(policy, state.as_ref().unwrap_or(&State::default())).widen(policy);
        let snapshot = clusters.observe(&survey, at).await;
        Ok(Self { format: FORMAT, site: policy.site.clone(), snapshot, state })
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let mut text = String::new();
        let file = std::fs::File::open(path).map_err(Error::reading(path))?;
        file.take(LARGEST).read_to_string(&mut text).map_err(Error::reading(path))?;
        let text = text.trim_start_matches('\u{feff}');
        let foreign = |cause| {
            let limit = LARGEST >> 20;
            Error::Other(format!(
                "{} is not a snapshot of at most {limit} MiB ({cause}); make one with `fairsync snapshot`",
                path.display()
            ))
        };
        match serde_json::from_str::<Versioned>(text).map_err(foreign)?.format {
            ..=FORMAT => serde_json::from_str(text).map_err(foreign),
            newer => Err(Error::Other(format!(
                "{} has format {newer}; upgrade fairsync to read it",
                path.display()
            ))),
        }
    }
}
