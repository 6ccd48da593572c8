//! The OpenStack projects of a host's clusters.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::Value;
use fairsync_targets::openstack::Keys;
pub use fairsync_targets::openstack::{Cloud, CloudEntry, Project, Service};

use crate::remote::Endpoint;

/// [`fairsync_targets::openstack::Login`], with this crate's [`Endpoint`].
#[derive(PartialEq)]
pub struct Login {
    pub keystone: Endpoint,
    pub body: serde_json::Value,
}

impl Login {
    pub fn new(keys: &Keys) -> Result<Self, String> {
        let login = fairsync_targets::openstack::Login::new(keys)?;
        Ok(Self { keystone: login.keystone.into(), body: login.body })
    }
}

/// [`fairsync_targets::openstack::properties`], with a fault as its message.
pub async fn properties(
    project: Option<&Project>,
    names: Option<&BTreeSet<String>>,
) -> Result<BTreeMap<String, Value>, String> {
    Ok(fairsync_targets::openstack::properties(project, names).await?)
}

/// What `doctor` says about them.
pub mod checks {
    use std::collections::BTreeSet;

    use fairsync_base::findings::Findings;
    use fairsync_model::Snapshot;
    use fairsync_policy::Policy;
    use fairsync_targets::openstack::checks::{login, property};

    use crate::Clusters;

    /// Logs in to every cloud of the host config, whether or not a rule needs it yet.
    pub async fn logins(clusters: &Clusters, findings: &mut Findings) {
        for (cluster, connection) in clusters.configured() {
            if let Some(project) = &connection.openstack {
                login(cluster, project, findings).await;
            }
        }
    }

    /// Checks each property that a rule reads.
    pub fn properties(policy: &Policy, snapshot: &Snapshot, findings: &mut Findings) {
        let read = policy.rules.iter().filter_map(|rule| Some((&rule.cluster, rule.property()?)));
        for (cluster, name) in read.collect::<BTreeSet<_>>() {
            if let Some(seen) = snapshot.clusters.get(cluster) {
                property(cluster, name, seen, findings);
            }
        }
    }
}
