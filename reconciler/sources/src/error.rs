//! Why a policy could not be had or used. The engine's operations fail in the same ways.

use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] fairsync_ledger::Error),
    #[error(transparent)]
    Policy(#[from] fairsync_policy::SiteError),
    #[error("the host config is not valid")]
    Config(Vec<fairsync_policy::Diagnostic>),
    /// The text names the cause and what to do.
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// For a file that cannot be read.
    pub fn reading(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Other(format!("cannot read {}: {cause}", path.display()))
    }
}
