//! A site's clusters, and references to those of any site.

use std::sync::Arc;

use fairsync_model::{ClusterKind, Decimal, SITE_ID};

use super::catalog::Cluster;
use super::checker::NO_SLASH;
use super::matches::matcher;
use super::prices::tariff;
use super::{Catalog, Checker};
use crate::document::{Document, Duration, Path};
use crate::syntax::SiteFile;
use crate::{Matcher, Place, Source};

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
            let kind = spec.and_then(|spec| spec.kind);
            let source = Source {
                matcher: match spec.and_then(|spec| spec.matches.as_ref()) {
                    Some(matches) => matcher(document, &path.at("match"), matches),
                    None => Matcher::equals(SITE_ID, &name),
                },
                weight: spec.and_then(|spec| spec.weight).map_or(Decimal::ONE, |weight| weight.0),
                max_open: Duration::read(max_open, document, &path.at("max_open"))
                    .unwrap_or(Source::DEFAULT_MAX_OPEN),
                tariff: spec.and_then(|spec| tariff(document, &path, spec)).map(Arc::new),
                is_htcondor: kind == Some(ClusterKind::Htcondor),
                name: name.clone(),
            };
            clusters.insert(name, Cluster { source, kind });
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
        self.catalog.cluster(self.document, place, self.site, name)
    }

    /// One of this site's clusters, if there is one of that name.
    pub fn own_source(&self, name: &str) -> Option<Source> {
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
