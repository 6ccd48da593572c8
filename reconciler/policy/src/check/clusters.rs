//! A site's clusters, and references to those of any site.

use fairsync_model::{Decimal, SITE_ID};

use super::catalog::Cluster;
use super::checker::NO_SLASH;
use super::groups::matcher;
use super::{Catalog, Checker};
use crate::document::{Document, Duration, Path};
use crate::syntax::SiteFile;
use crate::{Diagnostic, Matcher, Place, Source, did_you_mean};

impl Catalog {
    pub fn add(&mut self, document: &mut Document, file: &SiteFile) {
        let site = file.site.as_deref().unwrap_or_default();
        let clusters = self.sites.entry(site.to_owned()).or_default();
        let section = Path::root().at("clusters");
        for name in document.keys(&section) {
            let path = section.at(&name);
            let spec = file.clusters.get(&name);
            if name.contains('/') {
                document.key_error(
                    &path,
                    format!("the cluster name `{name}` holds a `/`"),
                    NO_SLASH,
                );
            }
            let max_open = spec.and_then(|spec| spec.max_open.as_ref());
            let source = Source {
                matcher: match spec.and_then(|spec| spec.matches.as_ref()) {
                    Some(matches) => matcher(document, &path.at("match"), matches),
                    None => Matcher::equals(SITE_ID, &name),
                },
                weight: spec.and_then(|spec| spec.weight).map_or(Decimal::ONE, |weight| weight.0),
                max_open: Duration::read(max_open, document, &path.at("max_open"))
                    .unwrap_or(Source::DEFAULT_MAX_OPEN),
                name: name.clone(),
            };
            clusters.insert(name, Cluster { source, kind: spec.and_then(|spec| spec.kind) });
        }
    }
}

impl<'a> Checker<'a> {
    /// `name` without this site's own prefix.
    pub(super) fn local_name<'n>(&self, name: &'n str) -> &'n str {
        name.strip_prefix(self.site).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name)
    }

    /// Finds `cluster` or `site/cluster`, and reports it at `place` if there is none.
    pub(super) fn cluster(&mut self, place: Place, name: &str) -> Option<&'a Cluster> {
        let (site, cluster) = name.split_once('/').unwrap_or((self.site, name));
        let sites = &self.catalog.sites;
        let (message, hint) = match sites.get(site).map(|all| (all, all.get(cluster))) {
            Some((_, Some(found))) => return Some(found),
            _ if self.document.is_full() => return None,
            Some((all, None)) => (
                format!("unknown cluster `{name}`"),
                did_you_mean(cluster, all.keys().map(String::as_str)),
            ),
            None if self.catalog.incomplete => (
                format!("unknown site `{site}` in `{name}`"),
                "it may be in a file that cannot be read; mend that first".to_owned(),
            ),
            None => (
                format!("unknown site `{site}` in `{name}`"),
                did_you_mean(site, sites.keys().map(String::as_str)),
            ),
        };
        self.document.report(Diagnostic::error(place, message, hint));
        None
    }

    /// One of this site's clusters, if there is one of that name.
    pub(super) fn own_source(&self, name: &str) -> Option<Source> {
        self.catalog.source(self.site, self.local_name(name)).cloned()
    }

    /// The clusters of a list, as sources of usage.
    pub fn sources<N: std::ops::Deref<Target = str>>(
        &mut self,
        path: &Path,
        names: &[N],
    ) -> Option<Vec<Source>> {
        let found: Vec<Option<Source>> = (names.iter().enumerate())
            .map(|(index, name)| {
                let cluster = self.cluster(self.document.place(&path.at(index)), name)?;
                let name = self.local_name(name);
                self.needs.extend(name.split_once('/').map(|(site, _)| site.to_owned()));
                Some(Source { name: name.to_owned(), ..cluster.source.clone() })
            })
            .collect();
        found.into_iter().collect()
    }
}
