//! Everything that is particular to one database.

mod common;
mod postgres;
mod sqlite;

use sqlx::AnyPool;

pub use common::{Access, Dialect, Pools};
pub use sqlite::is_busy;

use crate::{Error, Result};
use postgres::Postgres;
use sqlite::Sqlite;

#[derive(Clone)]
pub enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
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
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(failure) if failure.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some() => {
                sqlite::explain(failure)
            }
            Some(failure) => postgres::explain(failure),
            None if matches!(error, sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_)) => {
                Self::Damaged(error.to_string())
            }
            None if matches!(error, sqlx::Error::PoolTimedOut) => {
                Self::Database("the database cannot be reached, or is too busy".to_owned())
            }
            None => Self::Database(error.to_string()),
        }
    }
}
