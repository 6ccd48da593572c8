//! Where a policy comes from.

pub mod directory;
pub mod git;
mod loaded;

use std::fmt;
use std::path::PathBuf;

use fairsync_ledger::Ledger;
use fairsync_model::{Revision, Span};
use serde::{Deserialize, Serialize};

pub use fairsync_policy::is_policy_file;
pub(crate) use loaded::decode;
pub use loaded::{Accepted, Loaded};

use crate::config::Secret;
use git::GitSource;

const LAST_GOOD: &str = "last good revision";

#[derive(Clone, Debug)]
pub enum Source {
    Directory(PathBuf),
    Git(Box<GitSource>),
}

/// A source, and when to look at it.
#[derive(Clone, Debug)]
pub struct Watch {
    pub source: Source,
    pub poll: Span,
    pub webhook_secret: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fetched {
    pub loaded: Loaded,
    /// The previous revision, if it is no longer in the history.
    pub rewritten: Option<String>,
}

impl Source {
    /// The newest revision. `previous` is the one seen before.
    pub async fn read(&self, previous: Option<&str>) -> Result<Fetched, String> {
        match self {
            Self::Git(git) => git.fetch(previous).await,
            Self::Directory(path) => {
                let path = path.clone();
                let read = tokio::task::spawn_blocking(move || directory::read(&path)).await;
                let loaded =
                    read.map_err(|crash| crash.to_string())?.map_err(|error| error.to_string())?;
                Ok(Fetched { loaded, rewritten: None })
            }
        }
    }

    /// For a command run by hand. It clones afresh, so that whoever runs it leaves no file in the
    /// daemon's clone that the daemon could not change.
    pub async fn read_aside(&self) -> Result<Fetched, String> {
        let Self::Git(git) = self else { return self.read(None).await };
        let workspace = tempfile::TempDir::with_prefix("fairsync-")
            .map_err(|cause| format!("cannot make a temporary clone: {cause}"))?;
        GitSource { workspace: workspace.path().to_owned(), ..(**git).clone() }.fetch(None).await
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(f),
            Self::Git(git) => write!(f, "{} ({})", git.shown_url(), git.reference),
        }
    }
}

/// Keeps a valid revision's files, to go on with when the source is down or broken.
pub async fn remember_good(ledger: &Ledger, site: &str, revision: &Revision) -> crate::Result<()> {
    Ok(ledger.put_document(site, LAST_GOOD, revision).await?)
}

pub async fn last_good(ledger: &Ledger, site: &str) -> crate::Result<Option<Accepted>> {
    last_good_unless(ledger, site, "").await
}

/// The last good revision, unless it is the `known` one.
pub(crate) async fn last_good_unless(
    ledger: &Ledger,
    site: &str,
    known: &str,
) -> crate::Result<Option<Accepted>> {
    let revision: Option<Revision> = ledger.document(site, LAST_GOOD).await?;
    revision
        .filter(|revision| revision.id != known)
        .map(|revision| Loaded::from(revision).accept(Some(site)))
        .transpose()
}
