//! Why the daemon ends.

use fairsync_engine::ledger;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
    #[error("{what}: {cause}")]
    Io { what: String, cause: std::io::Error },
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn io(what: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { what: what.into(), cause }
    }
}

pub fn crashed(error: Option<tokio::task::JoinError>) -> Error {
    Error::Other(format!(
        "a part of the daemon ended unexpectedly{}",
        error.map(|error| format!(": {error}")).unwrap_or_default()
    ))
}
