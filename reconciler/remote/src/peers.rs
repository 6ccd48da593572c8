//! Which ledger has the records of which cluster.

use std::collections::BTreeMap;

use super::Endpoint;

/// The ledgers that hold a host's usage, where that is not its own.
#[derive(Clone, Debug, Default)]
pub struct Peers {
    pub all: Option<Endpoint>,
    pub by_cluster: BTreeMap<String, Endpoint>,
}

impl Peers {
    /// For work that needs the records themselves, and would take none for no usage.
    pub fn check_local<'a>(
        &self,
        mut clusters: impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        match clusters.find_map(|cluster| Some((cluster, self.of(cluster)?))) {
            Some((cluster, peer)) => Err(format!(
                "the records of {cluster} are in another ledger, {}; run this there, or copy them with `fairsync migrate records`",
                peer.name()
            )),
            None => Ok(()),
        }
    }

    /// Likewise for all of a site's records, those of no cluster too.
    pub fn check_all_local(&self, policy: &fairsync_policy::Policy) -> Result<(), String> {
        let own = policy.clusters.iter().map(|cluster| &*cluster.source.name);
        self.check_local(own.chain(self.all.as_ref().map(|_| "the site")))
    }

    pub fn of(&self, cluster: &str) -> Option<&Endpoint> {
        self.by_cluster.get(cluster).or(self.all.as_ref())
    }
}
