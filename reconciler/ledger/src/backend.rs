//! Everything that is particular to one database.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyPool, AssertSqlSafe, ConnectOptions, Connection, SqlSafeStr};
use tempfile::TempDir;

use crate::{Error, Result};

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
    Sqlite { path: PathBuf, writable: bool, scratch: Option<Arc<TempDir>> },
}

/// The sole right to change one site. It ends when dropped, or with the process.
pub struct SiteLock(#[expect(dead_code, reason = "held for its lock")] File);

impl Backend {
    pub fn locate(location: &str, access: Access) -> Result<Self> {
        let location = location.strip_prefix("sqlite://").unwrap_or(location);
        if let Some((scheme, _)) = location.split_once("://") {
            return Err(Error::Scheme(scheme.to_owned()));
        }
        let failed = || Error::io(format!("cannot open the ledger {location}"));
        if !Path::new(location).try_exists().map_err(failed())? {
            if access != Access::Create {
                return Err(Error::Missing(location.to_owned()));
            }
            let parent = Path::new(location).parent().unwrap_or(Path::new(""));
            std::fs::create_dir_all(parent).map_err(failed())?;
            File::options().append(true).create(true).open(location).map_err(failed())?;
        }
        // Every spelling of the path must lead to the same lock.
        let path = std::fs::canonicalize(location).map_err(failed())?;
        // Not tried by opening: closing a second descriptor would drop SQLite's locks.
        let may_write =
            |path: &Path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
        let writable =
            access != Access::ReadOnly && may_write(&path) && path.parent().is_some_and(may_write);
        Ok(Self::Sqlite { path, writable, scratch: None })
    }

    pub fn scratch() -> Result<Self> {
        let directory = TempDir::with_prefix("fairsync-")
            .map_err(Error::io("cannot make a temporary ledger"))?;
        let path = directory.path().join("records.db");
        Ok(Self::Sqlite { path, writable: true, scratch: Some(Arc::new(directory)) })
    }

    pub fn name(&self) -> String {
        let Self::Sqlite { path, .. } = self;
        path.display().to_string()
    }

    pub fn is_writable(&self) -> bool {
        let Self::Sqlite { writable, .. } = self;
        *writable
    }

    pub async fn connect(&self) -> Result<AnyPool> {
        sqlx::any::install_default_drivers();
        let Self::Sqlite { path, writable, scratch } = self;
        let (mode, setup) = match (writable, scratch) {
            (true, Some(_)) => ("rwc", "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF"),
            // FULL: a commit is on disk before anyone is told of it.
            (true, None) => {
                ("rw", "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864")
            }
            (false, _) if beside(path, "-wal").exists() => ("ro", ""),
            // With no log beside it, nobody has the file open, and SQLite could not make one.
            (false, _) => ("ro&immutable=true", ""),
        };
        let file = percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC).to_string();
        let url = format!("sqlite://{}?mode={mode}", file.replace("%2F", "/"));
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        let setup = format!("PRAGMA busy_timeout = 30000; PRAGMA cache_size = -8000; {setup}");
        let setup = AssertSqlSafe(Arc::<str>::from(setup)).into_sql_str();
        // The pool would hide the reason for a failure, and try again for a minute.
        let mut trial = options.connect().await?;
        sqlx::raw_sql(setup.clone()).execute(&mut trial).await?;
        let pool = AnyPoolOptions::new()
            .max_connections(4)
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_secs(60))
            .after_connect(move |connection, _| {
                let setup = sqlx::raw_sql(setup.clone());
                Box::pin(async move { setup.execute(connection).await.map(drop) })
            });
        let pool = pool.connect_with(options).await?;
        trial.close().await?;
        Ok(pool)
    }

    /// The schema, one script a format version. A released script never changes.
    pub fn migrations(&self) -> &'static [&'static str] {
        &[include_str!("../migrations/sqlite/0001_ledger.sql")]
    }

    /// Run once it is known that the database is ours to change.
    pub fn prepare_new(&self) -> &'static str {
        "PRAGMA journal_mode = WAL"
    }

    pub fn list_tables(&self) -> &'static str {
        "SELECT name FROM sqlite_schema WHERE type = 'table'"
    }

    pub fn begin_write(&self) -> &'static str {
        "BEGIN IMMEDIATE"
    }

    pub fn begin_read(&self) -> &'static str {
        "BEGIN"
    }

    fn lock_file(&self, purpose: &str, site: &str) -> PathBuf {
        let Self::Sqlite { path, .. } = self;
        let site = percent_encode(site.as_bytes(), NON_ALPHANUMERIC).to_string();
        beside(path, &format!(".{site:.100}.{purpose}.lock"))
    }

    pub async fn try_lock(&self, purpose: &str, site: &str) -> Result<Option<SiteLock>> {
        let path = self.lock_file(purpose, site);
        let failed = || Error::io(format!("cannot lock {}", path.display()));
        // Reading is enough to lock, so a file that root made does not shut out the service user.
        let file = File::open(&path)
            .or_else(|_| OpenOptions::new().append(true).create(true).open(&path))
            .map_err(failed())?;
        match file.try_lock() {
            Ok(()) => Ok(Some(SiteLock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(failed()(cause)),
        }
    }

    pub async fn is_locked(&self, purpose: &str, site: &str) -> Result<bool> {
        let file = File::open(self.lock_file(purpose, site));
        Ok(file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))))
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Adds what to do to the database errors that an administrator meets.
pub fn explain(error: sqlx::Error) -> Error {
    let Some(failure) = error.as_database_error() else {
        return Error::Database(error.to_string());
    };
    let code = failure.code().and_then(|code| code.parse::<u32>().ok());
    let advice = match code.map(|extended| extended & 0xff) {
        Some(5) => {
            "another process has been writing to it for 30 s; try again when it has finished"
        }
        Some(8 | 14) => {
            "check that the file and its directory are there, and who may write to them"
        }
        Some(11) => return Error::Damaged(failure.message().to_owned()),
        Some(13) => "free some space; nothing was lost",
        Some(26) => "it is not a SQLite file, or it is damaged; check the path",
        _ => return Error::Database(failure.message().to_owned()),
    };
    Error::Database(format!("{}: {advice}", failure.message()))
}
