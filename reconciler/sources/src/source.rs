//! A directory or a git remote, and when to look at it.

use std::fmt;
use std::path::PathBuf;

use fairsync_base::Secret;
use fairsync_model::Span;

use crate::git::GitSource;
use crate::{Fetched, directory};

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
        git.fetch_once().await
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
