//! What APEL may hold of a month, as the ledger remembers it.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_ledger::Ledger;
use fairsync_model::Time;
use fairsync_policy::Source;
use serde::{Deserialize, Serialize};

use crate::job::JobRow;
use crate::tally::Day;
use crate::{Key, Month, Result, Totals};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sent {
    /// The policy whose mapping the month is reported under.
    pub revision: String,
    /// The directory that it went to, if that is known.
    pub queue: Option<String>,
    /// By GOCDB name.
    pub sites: BTreeMap<String, SentSite>,
}

/// Keys are noted before they are sent, so that none is ever at APEL and unknown here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SentSite {
    /// Each by its name and by its match, since either may change alone.
    pub clusters: BTreeSet<String>,
    /// The summaries that may not be 0.
    pub keys: BTreeSet<Key>,
    /// Likewise for the sync records. An empty name stands for none.
    pub submit_hosts: BTreeSet<String>,
    pub(crate) days: BTreeMap<i64, Day>,
    /// By day, the rows of its individual jobs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) rows: BTreeMap<i64, BTreeSet<JobRow>>,
    /// Of all its messages, once they are in the queue.
    pub digest: Option<String>,
    pub time: Option<Time>,
    pub by_vo: BTreeMap<String, Totals>,
}

impl Sent {
    /// What went to the host's own queue. `site` is the policy's.
    pub async fn load(ledger: &Ledger, site: &str, month: Month) -> Result<Option<Self>> {
        Ok(ledger.document(site, &Self::name(month)).await?)
    }

    pub async fn store(&self, ledger: &Ledger, site: &str, month: Month) -> Result<()> {
        Ok(ledger.put_document(site, &Self::name(month), self).await?)
    }

    pub(crate) fn name(month: Month) -> String {
        format!("apel {month}")
    }
}

impl SentSite {
    pub(crate) fn is_blank(&self) -> bool {
        self.keys.is_empty() && self.submit_hosts.is_empty() && self.days.is_empty()
    }
}

/// What a cluster is recognised by.
pub(crate) fn marks(cluster: &Source) -> [String; 2] {
    [cluster.name.clone(), format!("/{}", cluster.matcher)]
}
