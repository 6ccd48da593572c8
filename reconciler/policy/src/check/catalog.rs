//! The clusters of all sites.

use std::collections::BTreeMap;

use fairsync_model::ClusterKind;

use crate::document::Document;
use crate::{Diagnostic, Place, Source, did_you_mean};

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

    /// Whether it is sure which clusters the site has.
    pub(super) fn may_tell(&self, site: &str) -> bool {
        !self.incomplete || self.sites.contains_key(site)
    }

    /// Finds `site/cluster`, or a `cluster` of `own_site`, and reports it at `place` if there is none.
    pub(super) fn cluster(
        &self,
        document: &mut Document,
        place: Place,
        own_site: &str,
        name: &str,
    ) -> Option<&Cluster> {
        let (site, cluster) = name.split_once('/').unwrap_or((own_site, name));
        let sites = &self.sites;
        let (message, hint) = match sites.get(site).map(|all| (all, all.get(cluster))) {
            Some((_, Some(found))) => return Some(found),
            _ if document.is_full() => return None,
            Some((all, None)) => (
                format!("unknown cluster `{name}`"),
                did_you_mean(cluster, all.keys().map(String::as_str)),
            ),
            None if self.incomplete => (
                format!("unknown site `{site}` in `{name}`"),
                "it may be in a file that cannot be read; mend that first".to_owned(),
            ),
            None => (
                format!("unknown site `{site}` in `{name}`"),
                did_you_mean(site, sites.keys().map(String::as_str)),
            ),
        };
        document.report(Diagnostic::error(place, message, hint));
        None
    }
}
