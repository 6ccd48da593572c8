//! Everything that is particular to one database.

mod postgres;
mod sqlite;

use sqlx::AnyPool;

use crate::{Error, Result};
use postgres::Postgres;
use sqlite::Sqlite;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Make the ledger if there is none.
    Create,
    /// It must exist. It is written if its permissions allow.
    Existing,
    ReadOnly,
}

#[derive(Clone)]
pub enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

/// The statements that databases spell differently.
pub struct Dialect {
    /// The schema, one script a format version. A released script never changes. One that changes
    /// sums must first raise the version in `summed`, since summing takes no other lock.
    pub migrations: &'static [&'static str],
    /// Run outside a transaction, once it is known that a new database is ours to change.
    pub prepare_new: &'static str,
    pub list_tables: &'static str,
    /// Writers take turns, so what one reads stays true until it commits.
    pub begin_write: &'static str,
    /// For one who changes nothing but sums, and first locks the row in `summed`.
    pub begin_summing: &'static str,
    /// All reads of the transaction see the same rows.
    pub begin_read: &'static str,
    /// The pause between tries for a lock.
    pub lock_retry: std::time::Duration,
}

pub struct Pools {
    pub readers: AnyPool,
    pub writers: AnyPool,
}

/// A right that one process has at a time. It ends when dropped, or with the process.
pub struct SiteLock(Held);

enum Held {
    File(#[expect(dead_code, reason = "held for its lock")] std::fs::File),
    Session(tokio::sync::Mutex<sqlx::AnyConnection>),
}

impl SiteLock {
    /// A lock in a database server ends with its session, whatever its holder thinks.
    pub async fn is_held(&self) -> bool {
        match &self.0 {
            Held::File(_) => true,
            Held::Session(session) => postgres::is_alive(&mut *session.lock().await).await,
        }
    }
}

impl Backend {
    pub fn locate(location: &str, access: Access) -> Result<Self> {
        sqlx::any::install_default_drivers();
        match location.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                Postgres::locate(location, access).map(Self::Postgres)
            }
            Some(("sqlite", path)) => Sqlite::locate(path, access).map(Self::Sqlite),
            Some((scheme, _)) => Err(Error::Scheme(scheme.to_owned())),
            // Another way to name a database must not become a file's name, with its password.
            None if location.contains("password=") || location.contains("postgres:") => {
                Err(Error::Database("write the ledger as postgres://USER@HOST/DATABASE".to_owned()))
            }
            None => Sqlite::locate(location, access).map(Self::Sqlite),
        }
    }

    pub fn scratch() -> Result<Self> {
        sqlx::any::install_default_drivers();
        Sqlite::scratch().map(Self::Sqlite)
    }

    pub fn is_scratch(&self) -> bool {
        matches!(self, Self::Sqlite(Sqlite { scratch: Some(_), .. }))
    }

    pub fn name(&self) -> String {
        match self {
            Self::Sqlite(sqlite) => sqlite.path.display().to_string(),
            Self::Postgres(postgres) => postgres.name(),
        }
    }

    pub fn is_writable(&self) -> bool {
        let (Self::Sqlite(Sqlite { writable, .. }) | Self::Postgres(Postgres { writable, .. })) =
            self;
        *writable
    }

    pub fn dialect(&self) -> &'static Dialect {
        match self {
            Self::Sqlite(_) => &sqlite::DIALECT,
            Self::Postgres(_) => &postgres::DIALECT,
        }
    }

    pub async fn connect(&self) -> Result<Pools> {
        match self {
            Self::Sqlite(sqlite) => sqlite.connect().await,
            Self::Postgres(postgres) => {
                let pool = postgres.pool();
                Ok(Pools { readers: pool.clone(), writers: pool })
            }
        }
    }

    pub async fn try_lock(&self, purpose: &str, site: &str) -> Result<Option<SiteLock>> {
        let held = match self {
            Self::Sqlite(sqlite) => sqlite.try_lock(purpose, site)?.map(Held::File),
            Self::Postgres(postgres) => {
                postgres.try_lock(purpose, site).await?.map(|session| Held::Session(session.into()))
            }
        };
        Ok(held.map(SiteLock))
    }

    pub async fn is_locked(&self, pool: &AnyPool, purpose: &str, site: &str) -> Result<bool> {
        match self {
            Self::Sqlite(sqlite) => Ok(sqlite.is_locked(purpose, site)),
            Self::Postgres(_) => postgres::is_locked(pool, purpose, site).await,
        }
    }
}

/// Adds what to do to the database errors that an administrator meets.
pub fn explain(error: sqlx::Error) -> Error {
    match error.as_database_error() {
        Some(failure) if failure.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some() => {
            sqlite::explain(failure)
        }
        Some(failure) => postgres::explain(failure),
        None if matches!(error, sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_)) => {
            Error::Damaged(error.to_string())
        }
        None if matches!(error, sqlx::Error::PoolTimedOut) => {
            Error::Database("the database cannot be reached, or is too busy".to_owned())
        }
        None => Error::Database(error.to_string()),
    }
}
