use fairsync_model::InvalidRecord;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the ledger {name}: {cause}")]
    Open { name: String, cause: Box<Error> },
    #[error("there is no ledger at {0}; check the path, or create one with `fairsync import`")]
    Missing(String),
    #[error("this needs the path of a SQLite file or a postgres:// URL, and not {0}://")]
    Scheme(String),
    #[error("this database is not a fairsync ledger; choose another path")]
    Foreign,
    #[error(
        "the ledger has format {found}, and this release reads up to {known}; upgrade fairsync"
    )]
    Newer { found: i64, known: i64 },
    #[error(
        "the ledger {0} cannot be written; run as its owner, who also needs its directory, on a file system that is not read-only"
    )]
    ReadOnly(String),
    #[error(
        "another fairsync is applying the policy of {site}, and did not finish within {seconds} s"
    )]
    Locked { site: String, seconds: u64 },
    #[error("an import is running, and no other records go in until it has ended")]
    Importing,
    #[error("the record `{id}` is not valid: {cause}")]
    Record { id: String, cause: InvalidRecord },
    #[error("records that stopped by {} were moved to the archive, so usage before then is not known", fairsync_model::stamp(*.0))]
    Pruned(fairsync_model::Time),
    #[error("the ledger is damaged ({0}); restore it from a backup")]
    Damaged(String),
    #[error("{0}")]
    Database(String),
    #[error("{what}: {cause}")]
    Io { what: String, cause: std::io::Error },
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl Error {
    pub(crate) fn io(what: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { what: what.into(), cause }
    }
}
