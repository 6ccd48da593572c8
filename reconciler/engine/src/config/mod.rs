//! The administrator's file: connections, credentials, and what a policy may touch.

mod alerts;
mod apel;
mod clusters;
mod collectors;
mod csv2;
mod http;
mod masking;
mod openstack;
mod report;
mod secret;
mod server;
mod source;
mod storage;
mod syntax;
mod throttling;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fairsync_model::{Mode, Span};
use fairsync_policy::Diagnostic;
use fairsync_policy::document::{self, Document, Duration, Schema, Text};

pub use alerts::{Alerts, Mail};
pub use apel::Apel;
pub use collectors::Collector;
pub use http::{Account, Auth, Http, Proof, Tls};
pub use report::WeeklyReport;
pub use secret::Secret;
pub use storage::Retention;
pub use throttling::Throttle;

use crate::remote::Peers;
use crate::source::{Watch, decode};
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

struct Checker {
    document: Document,
    /// Relative paths start at the file's directory, wherever the command is run.
    base: PathBuf,
    cluster_secrets: Vec<(String, Secret)>,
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
        let mut checker = Checker { document, base, cluster_secrets: Vec::new() };
        let config = file.map(|file| checker.config(&file));
        checker.document.diagnostics.extend(secret::pasted_key(&name, &text));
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

impl Checker {
    fn config(&mut self, file: &HostFile) -> HostConfig {
        let root = document::Path::root();
        let state_dir = self.state_dir(file);
        let ledger = self.own_ledger(file, &state_dir);
        let peers = self.peers(file);
        let retention = file.retention.as_ref().and_then(|spec| self.retention(spec));
        let policy = file.policy.as_ref().and_then(|spec| self.source(spec, &state_dir));
        if file.apel.is_some() && !self.document.mentions(&root.at("policy")) {
            let message = "without `policy` the daemon has no mapping, and publishes nothing";
            self.document.warn(
                &root.at("apel"),
                message,
                "add it, or run `fairsync apel --policy DIR`",
            );
        }
        HostConfig {
            site: file.site.as_deref().unwrap_or_default().to_owned(),
            ledger,
            peers,
            collectors: self.collectors(&file.collectors),
            throttling: self.throttling(file),
            retention,
            state_dir,
            policy,
            interval: self.span(&file.interval, &root.at("interval"), 3_600),
            drift_interval: self.span(&file.drift_interval, &root.at("drift_interval"), 60),
            mode: file.mode.unwrap_or_default(),
            http: file.http.as_ref().and_then(|spec| self.http(spec)),
            clusters: self.clusters(&file.clusters),
            cluster_secrets: std::mem::take(&mut self.cluster_secrets),
            alerts: self.alerts(&file.alerts),
            publish: file.publish.as_ref().and_then(|spec| {
                Some(Publish {
                    file: self.path(&spec.file)?,
                    keys: spec.keys.iter().map(|key| key.0.clone()).collect(),
                })
            }),
            report: file.report.as_ref().map(|spec| self.weekly_report(spec)),
            apel: file.apel.as_ref().and_then(|spec| self.apel(spec)),
            warnings: Vec::new(),
        }
    }

    fn path(&self, text: &Option<Text>) -> Option<PathBuf> {
        text.as_ref().map(|text| self.base.join(&text.0))
    }

    fn span(
        &mut self,
        found: &Option<Duration>,
        path: &document::Path,
        default_seconds: u32,
    ) -> Span {
        Duration::read(found.as_ref(), &mut self.document, path)
            .unwrap_or(Span::from_seconds(default_seconds))
    }

    /// Reports each of `keys` under `path` that is there, although nothing would use it.
    fn forbid(&mut self, path: &document::Path, keys: &[&str], because: &str) {
        for key in self.document.keys(path).iter().filter(|key| keys.contains(&key.as_str())) {
            self.document.key_error(
                &path.at(key),
                format!("`{key}` has no meaning {because}"),
                "remove it",
            );
        }
    }
}
