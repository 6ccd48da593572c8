//! Where records and state are kept: `ledger`, `state_dir` and `retention`.

use std::path::PathBuf;

use fairsync_model::Span;
use fairsync_policy::document::{Duration, Path};

use super::syntax::{HostFile, RetentionSpec};
use super::{Checker, secret};
use crate::remote::Peers;

#[derive(Clone)]
pub struct Retention {
    pub keep: Span,
    pub archive: PathBuf,
}

impl Checker {
    fn ledger_file(&self, file: &HostFile) -> Option<PathBuf> {
        let location = file.ledger.as_ref()?.local()?;
        (!location.contains("://")).then(|| self.base.join(location))
    }

    pub(super) fn state_dir(&mut self, file: &HostFile) -> PathBuf {
        let beside_ledger = || Some(self.ledger_file(file)?.parent()?.to_owned());
        let directory = self.path(&file.state_dir).or_else(beside_ledger);
        if directory.is_none() && file.ledger.is_some() {
            let path = Path::root().at("ledger");
            self.document.error(&path, "this ledger has no directory", "add `state_dir`");
        }
        directory.unwrap_or_default()
    }

    /// A host whose records are on a server still needs a ledger for its state and its journal.
    pub(super) fn own_ledger(&mut self, file: &HostFile, state_dir: &std::path::Path) -> String {
        let Some(location) = file.ledger.as_ref().and_then(|spec| spec.local()) else {
            return state_dir.join("state.db").display().to_string();
        };
        if secret::has_password(location) {
            let hint = "put it in ~/.pgpass or PGPASSWORD";
            self.document.warn(&Path::root().at("ledger"), "the URL holds a password", hint);
        }
        self.ledger_file(file).map_or(location.to_owned(), |path| path.display().to_string())
    }

    pub(super) fn peers(&mut self, file: &HostFile) -> Peers {
        let root = Path::root();
        let server = file.ledger.as_ref().filter(|spec| spec.local().is_none());
        let all = server.and_then(|spec| self.endpoint(spec, &root.at("ledger")));
        let by_cluster = file.clusters.iter().filter_map(|(name, spec)| {
            let path = root.at("clusters").at(name).at("ledger");
            Some((name.clone(), self.endpoint(spec.ledger.as_ref()?, &path)?))
        });
        Peers { by_cluster: by_cluster.collect(), all }
    }

    pub(super) fn retention(&mut self, spec: &RetentionSpec) -> Option<Retention> {
        let path = Path::root().at("retention").at("keep");
        let keep = Duration::read(spec.keep.as_ref(), &mut self.document, &path)?;
        Some(Retention { keep, archive: self.path(&spec.archive)? })
    }
}
