//! Where records and state are kept: `ledger`, `state_dir` and `retention`.

use std::path::PathBuf;

use fairsync_model::Span;
use fairsync_yaml::{Duration, Path};

use super::syntax::{HostFile, RetentionSpec};
use crate::remote::Peers;
use fairsync_base::config::Checker;
use fairsync_base::web;

#[derive(Clone)]
pub struct Retention {
    pub keep: Span,
    pub archive: PathBuf,
}

fn ledger_file(checker: &Checker, file: &HostFile) -> Option<PathBuf> {
    let location = file.ledger.as_ref()?.local()?;
    (!location.contains("://")).then(|| checker.base.join(location))
}

pub(super) fn state_dir(checker: &mut Checker, file: &HostFile) -> PathBuf {
    let beside_ledger = || Some(ledger_file(checker, file)?.parent()?.to_owned());
    let directory = checker.path(&file.state_dir).or_else(beside_ledger);
    if directory.is_none() && file.ledger.is_some() {
        let path = Path::root().at("ledger");
        checker.document.error(&path, "this ledger has no directory", "add `state_dir`");
    }
    directory.unwrap_or_default()
}

/// A host whose records are on a server still needs a ledger for its state and its journal.
pub(super) fn own_ledger(
    checker: &mut Checker,
    file: &HostFile,
    state_dir: &std::path::Path,
) -> String {
    let Some(location) = file.ledger.as_ref().and_then(|spec| spec.local()) else {
        return state_dir.join("state.db").display().to_string();
    };
    if web::has_password(location) {
        let hint = "put it in ~/.pgpass or PGPASSWORD";
        checker.document.warn(&Path::root().at("ledger"), "the URL holds a password", hint);
    }
    ledger_file(checker, file).map_or(location.to_owned(), |path| path.display().to_string())
}

pub(super) fn peers(checker: &mut Checker, file: &HostFile) -> Peers {
    let root = Path::root();
    let server = file.ledger.as_ref().filter(|spec| spec.local().is_none());
    let all = server.and_then(|spec| checker.endpoint(spec, &root.at("ledger"))).map(Into::into);
    let by_cluster = file.clusters.iter().filter_map(|(name, spec)| {
        let path = root.at("clusters").at(name).at("ledger");
        Some((name.clone(), checker.endpoint(spec.ledger.as_ref()?, &path)?.into()))
    });
    Peers { by_cluster: by_cluster.collect(), all }
}

pub(super) fn retention(checker: &mut Checker, spec: &RetentionSpec) -> Option<Retention> {
    let path = Path::root().at("retention").at("keep");
    let keep = Duration::read(spec.keep.as_ref(), &mut checker.document, &path)?;
    Some(Retention { keep, archive: checker.path(&spec.archive)? })
}
