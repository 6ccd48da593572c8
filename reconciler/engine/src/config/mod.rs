//! The administrator's file: connections, credentials, and what a policy may touch.

mod alerts;
mod apel;
mod clusters;
mod collectors;
mod http;
mod masking;
mod report;
mod storage;
mod syntax;
mod throttling;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fairsync_base::config::Checker;
use fairsync_collectors::live;
use fairsync_model::{Mode, Span};
use fairsync_policy::Diagnostic;
use fairsync_yaml::{self as document, Document, Schema, decode};

pub use alerts::{Alerts, Mail};
pub use apel::Apel;
pub use collectors::Collector;
pub use fairsync_base::Secret;
pub use http::{Account, Auth, Caller, Http, Parts, Proof, Proxy, Tls};
pub use report::WeeklyReport;
pub use storage::Retention;
pub use throttling::Throttle;

use crate::remote::Peers;
use crate::source::Watch;
use crate::{Clusters, Error, Result, small_file};
use syntax::HostFile;

#[derive(Clone)]
pub struct HostConfig {
    pub site: String,
    /// Holds the state and the journal, and all records that are not a peer's.
    pub ledger: String,
    pub peers: Peers,
    pub collectors: Vec<Collector>,
    pub throttling: Vec<Throttle>,
    pub retention: Option<Retention>,
    pub state_dir: PathBuf,
    pub policy: Option<Watch>,
    pub interval: Span,
    pub drift_interval: Span,
    pub mode: Mode,
    pub http: Option<Http>,
    pub clusters: Clusters,
    /// The secrets that clusters log in with, each with what `doctor` calls it.
    pub cluster_secrets: Vec<(String, Secret)>,
    pub alerts: Alerts,
    pub publish: Option<Publish>,
    pub report: Option<WeeklyReport>,
    pub apel: Option<Apel>,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone)]
pub struct Publish {
    pub file: PathBuf,
    pub keys: Vec<String>,
}

/// The JSON Schema of the host config.
pub fn schema() -> serde_json::Value {
    document::schema_for::<HostFile>()
}

impl HostConfig {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &small_file::read_start(path).map_err(Error::reading(path))?)
    }

    /// Checks `bytes` as the content of `path`. Nothing that they name is opened.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<HostFile>);
        let name = path.display().to_string();
        let text = decode(&name, bytes).map_err(|problem| invalid(vec![*problem], ""))?;
        let (document, file) = Document::read::<HostFile>(&name, &text, &SCHEMA);
        let base = std::path::absolute(path).map_err(Error::reading(path))?;
        let base = base.parent().unwrap_or(&base).to_owned();
        let mut checker = Checker { document, base };
        let config = file.map(|file| config(&mut checker, &file));
        checker.document.diagnostics.extend(masking::pasted_key(&name, &text));
        match config {
            Some(config) if !checker.document.has_errors() => {
                let mut warnings = checker.document.diagnostics;
                masking::mask(&mut warnings, &text);
                Ok(Self { warnings, ..config })
            }
            _ => Err(invalid(checker.document.diagnostics, &text)),
        }
    }
}

fn invalid(mut diagnostics: Vec<Diagnostic>, text: &str) -> Error {
    diagnostics.sort_by(|a, b| a.place.cmp(&b.place));
    masking::mask(&mut diagnostics, text);
    Error::Config(diagnostics)
}

fn config(checker: &mut Checker, file: &HostFile) -> HostConfig {
    let (root, mut cluster_secrets) = (document::Path::root(), Vec::new());
    let state_dir = storage::state_dir(checker, file);
    let ledger = storage::own_ledger(checker, file, &state_dir);
    let peers = storage::peers(checker, file);
    let retention = file.retention.as_ref().and_then(|spec| storage::retention(checker, spec));
    let policy = file
        .policy
        .as_ref()
        .and_then(|spec| fairsync_sources::config::watch(checker, spec, &state_dir));
    if file.apel.is_some() && !checker.document.mentions(&root.at("policy")) {
        let message = "without `policy` the daemon has no mapping, and publishes nothing";
        checker.document.warn(
            &root.at("apel"),
            message,
            "add it, or run `fairsync apel --policy DIR`",
        );
    }
    HostConfig {
        site: file.site.as_deref().unwrap_or_default().to_owned(),
        ledger,
        peers,
        collectors: live::configure(checker, &file.collectors)
            .into_iter()
            .map(Into::into)
            .collect(),
        throttling: throttling::throttling(checker, &file.throttling, file.ledger.as_ref()),
        retention,
        state_dir,
        policy,
        interval: checker.span(&file.interval, &root.at("interval"), 3_600),
        drift_interval: checker.span(&file.drift_interval, &root.at("drift_interval"), 60),
        mode: file.mode.unwrap_or_default(),
        http: file.http.as_ref().and_then(|spec| http::http(checker, spec)),
        clusters: clusters::clusters(checker, &file.clusters, &mut cluster_secrets),
        cluster_secrets,
        alerts: alerts::alerts(checker, &file.alerts),
        publish: file.publish.as_ref().and_then(|spec| {
            Some(Publish {
                file: checker.path(&spec.file)?,
                keys: spec.keys.iter().map(|key| key.0.clone()).collect(),
            })
        }),
        report: file.report.as_ref().map(|spec| report::weekly_report(checker, spec)),
        apel: file.apel.as_ref().and_then(|spec| apel::apel(checker, spec)),
        warnings: Vec::new(),
    }
}
