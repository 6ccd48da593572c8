//! A policy in a git repository.
//!
//! Each fetch runs in a child process. That gives it a deadline, which libgit2 lacks, keeps a
//! crash or leak in it away from the daemon, and lets it have a home directory of its own.

mod checkout;
mod fetch;
mod signature;
mod transport;
mod tree;
mod trouble;

use std::path::PathBuf;

use fairsync_base::process::{Failure, Runner};
use fairsync_model::Span;
use serde::{Deserialize, Serialize};

pub use checkout::read_revision;
pub use fetch::serve;
pub use signature::trusted_keys;

use super::Fetched;
use fairsync_base::Secret;

/// The hidden command of the binary that calls [`serve`].
pub const HELPER_COMMAND: &str = "fetch-policy";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GitSource {
    pub url: String,
    pub reference: Reference,
    /// Within the repository; empty for its top.
    pub directory: String,
    pub timeout: Span,
    /// The most that one fetch may download.
    pub max_mib: u32,
    pub token: Option<Secret>,
    pub username: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub ssh_key: Option<PathBuf>,
    pub known_hosts: Option<PathBuf>,
    pub trusted_keys: Option<PathBuf>,
    /// Holds the clone, and nothing that could not be fetched again.
    pub workspace: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reference {
    DefaultBranch,
    Branch(String),
    Tag(String),
    Commit(String),
}

#[derive(Serialize, Deserialize)]
struct Request {
    source: GitSource,
    /// The revision seen before, to tell whether history was rewritten.
    previous: Option<String>,
    /// The parent's home directory.
    home: Option<PathBuf>,
    /// The clone is thrown away afterwards, so it needs no history.
    is_once: bool,
}

impl Reference {
    /// Its name on the remote.
    fn full_name(&self) -> String {
        match self {
            Self::DefaultBranch => "HEAD".to_owned(),
            Self::Branch(name) => format!("refs/heads/{name}"),
            Self::Tag(name) => format!("refs/tags/{name}"),
            Self::Commit(id) => id.clone(),
        }
    }

    pub fn is_valid(&self) -> bool {
        match self {
            Self::Commit(id) => id.len() == 40 && id.bytes().all(|digit| digit.is_ascii_hexdigit()),
            _ => git2::Reference::is_valid_name(&self.full_name()),
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::DefaultBranch => f.write_str("default branch"),
            Self::Branch(name) => write!(f, "branch {name}"),
            Self::Tag(name) => write!(f, "tag {name}"),
            Self::Commit(id) => write!(f, "commit {id}"),
        }
    }
}

impl GitSource {
    /// The URL without its user, where some people put a token.
    pub fn shown_url(&self) -> String {
        fairsync_base::web::shown(&self.url)
    }

    pub async fn fetch(&self, previous: Option<&str>) -> Result<Fetched, String> {
        self.ask(previous, false).await
    }

    /// Fetches as little as it can, into a clone that is then thrown away.
    pub(crate) async fn fetch_once(&self) -> Result<Fetched, String> {
        let workspace = tempfile::TempDir::with_prefix("fairsync-")
            .map_err(|cause| format!("cannot make a temporary clone: {cause}"))?;
        Self { workspace: workspace.path().to_owned(), ..self.clone() }.ask(None, true).await
    }

    async fn ask(&self, previous: Option<&str>, is_once: bool) -> Result<Fetched, String> {
        let request = Request {
            is_once,
            source: self.clone(),
            previous: previous.map(str::to_owned),
            home: std::env::home_dir(),
        };
        let request = serde_json::to_vec(&request).map_err(|error| error.to_string())?;
        let mut runner = Runner::new(self.timeout.duration());
        runner.environment.push(("HOME".into(), Some(self.workspace.clone().into())));
        runner.environment.push(("XDG_CONFIG_HOME".into(), None));
        runner
            .environment
            .extend(self.ca_file.iter().map(|file| ("SSL_CERT_FILE".into(), Some(file.into()))));
        // This path stays good when an upgrade has replaced the binary on disk.
        match runner.feed("/proc/self/exe", &[HELPER_COMMAND], &request).await {
            Ok(reply) => serde_json::from_str(&reply)
                .map_err(|error| format!("the fetch gave no clear result: {error}"))?,
            Err(Failure::TimedOut { .. }) => {
                Err(format!("{} did not answer within {}", self.shown_url(), self.timeout))
            }
            Err(failure) => Err(format!("the fetch broke off: {failure}")),
        }
    }
}
