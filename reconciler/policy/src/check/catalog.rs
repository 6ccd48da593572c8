//! The clusters of all sites.

use std::collections::BTreeMap;

use fairsync_model::ClusterKind;

use crate::Source;

pub(super) struct Cluster {
    pub source: Source,
    pub kind: Option<ClusterKind>,
}

#[derive(Default)]
pub struct Catalog {
    pub(super) sites: BTreeMap<String, BTreeMap<String, Cluster>>,
    /// Some file could not be read, so a site may exist that is not listed.
    pub incomplete: bool,
}

impl Catalog {
    pub(super) fn source(&self, site: &str, cluster: &str) -> Option<&Source> {
        Some(&self.sites.get(site)?.get(cluster)?.source)
    }
}
