//! SQLite: one file, with locks in files beside it.

use std::fs::{File, OpenOptions, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqlSafeStr};
use tempfile::TempDir;

use super::common::{Access, Dialect, Pools};
use crate::{Error, Result};

pub const DIALECT: Dialect = Dialect {
    migrations: &[
        include_str!("../../migrations/sqlite/0001_ledger.sql"),
        include_str!("../../migrations/sqlite/0002_service.sql"),
        include_str!("../../migrations/sqlite/0003_pages.sql"),
        include_str!("../../migrations/sqlite/0004_pieces.sql"),
        include_str!("../../migrations/sqlite/0005_shards.sql"),
        include_str!("../../migrations/sqlite/0006_rounds.sql"),
    ],
    prepare_new: "PRAGMA journal_mode = WAL",
    list_tables: "SELECT name FROM sqlite_schema WHERE type = 'table'",
    begin_write: "BEGIN IMMEDIATE",
    begin_summing: "BEGIN IMMEDIATE",
    begin_read: "BEGIN",
    lock_retry: Duration::from_millis(25),
};

#[derive(Clone)]
pub struct Sqlite {
    pub path: PathBuf,
    pub writable: bool,
    /// Keeps a temporary ledger's directory.
    pub scratch: Option<Arc<TempDir>>,
}

impl Sqlite {
    pub fn locate(location: &str, access: Access) -> Result<Self> {
        let failed = || Error::io(format!("cannot open the ledger {location}"));
        check_not_emptied(Path::new(location))?;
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
        Ok(Self { path, writable, scratch: None })
    }

    pub fn scratch() -> Result<Self> {
        let directory = TempDir::with_prefix("fairsync-")
            .map_err(Error::io("cannot make a temporary ledger"))?;
        let path = directory.path().join("records.db");
        Ok(Self { path, writable: true, scratch: Some(Arc::new(directory)) })
    }

    pub async fn connect(&self) -> Result<Pools> {
        let Self { path, writable, scratch } = self;
        let (mode, setup) = match (writable, scratch) {
            (true, Some(_)) => ("rwc", "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF"),
            // FULL: a commit is on disk before anyone is told of it.
            (true, None) => (
                "rw",
                "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864;
                 PRAGMA wal_autocheckpoint = 8000",
            ),
            (false, _) if beside(path, "-wal").exists() => ("ro", ""),
            // With no log beside it, nobody has the file open, and SQLite could not make one.
            (false, _) => ("ro&immutable=true", ""),
        };
        let file = percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC).to_string();
        let url = format!("sqlite://{}?mode={mode}", file.replace("%2F", "/"));
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        let setup = format!("PRAGMA busy_timeout = 30000; {setup}");
        // The pool would hide the reason for a failure, and try again for a minute.
        let mut trial = options.connect().await?;
        sqlx::raw_sql(AssertSqlSafe(&*setup)).execute(&mut trial).await?;
        let readers = pool(&format!("PRAGMA cache_size = -1000; {setup}")).max_connections(10);
        let readers = readers.connect_with(options.clone()).await?;
        trial.close().await?;
        // Writers take turns anyway, and a commit empties the caches of all other connections.
        // SQLite's own wait would slow down to ten tries a second, and miss the gaps in an import.
        let setup = format!("PRAGMA cache_size = -8000; {setup}; PRAGMA busy_timeout = 8");
        let writer = pool(&setup).max_connections(1);
        Ok(Pools { readers, writers: writer.connect_lazy_with(options) })
    }

    fn lock_file(&self, purpose: &str, site: &str) -> PathBuf {
        let Self { path, .. } = self;
        let site = percent_encode(site.as_bytes(), NON_ALPHANUMERIC).to_string();
        beside(path, &format!(".{site:.100}.{purpose}.lock"))
    }

    pub fn try_lock(&self, purpose: &str, site: &str) -> Result<Option<File>> {
        let path = self.lock_file(purpose, site);
        let failed = || Error::io(format!("cannot lock {}", path.display()));
        // Reading is enough to lock, so a file that root made does not shut out the service user.
        let file = File::open(&path)
            .or_else(|_| OpenOptions::new().append(true).create(true).open(&path))
            .map_err(failed())?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(failed()(cause)),
        }
    }

    pub fn is_locked(&self, purpose: &str, site: &str) -> bool {
        let file = File::open(self.lock_file(purpose, site));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn pool(setup: &str) -> AnyPoolOptions {
    let setup = AssertSqlSafe(Arc::<str>::from(setup)).into_sql_str();
    let pool = AnyPoolOptions::new().test_before_acquire(false);
    pool.acquire_timeout(Duration::from_secs(60)).after_connect(move |connection, _| {
        let setup = sqlx::raw_sql(setup.clone());
        Box::pin(async move { setup.execute(connection).await.map(drop) })
    })
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

const BUSY: u32 = 5;

fn primary_code(failure: &dyn sqlx::error::DatabaseError) -> Option<u32> {
    failure.try_downcast_ref::<sqlx::sqlite::SqliteError>()?;
    failure.code()?.parse::<u32>().ok().map(|extended| extended & 0xff)
}

/// Whether another process has the write lock.
pub fn is_busy(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(primary_code) == Some(BUSY)
}

pub fn explain(failure: &dyn sqlx::error::DatabaseError) -> Error {
    let advice = match primary_code(failure) {
        Some(BUSY) => {
            "another process has been writing to it for 30 s; try again when it has finished"
        }
        Some(8 | 14) => {
            "check that the file and its directory are there, and who may write to them"
        }
        Some(10) => "the ledger's disk may be full, read-only or failing",
        Some(11) => return Error::Damaged(failure.message().to_owned()),
        Some(1) if failure.message().starts_with("no such ") => {
            return Error::Damaged(failure.message().to_owned());
        }
        Some(13) => "free some space; nothing was lost",
        Some(26) => {
            "it is not a SQLite file, or it is damaged; check the path, or restore it from a backup"
        }
        _ => return Error::Database(failure.message().to_owned()),
    };
    Error::Database(format!("{}: {advice}", failure.message()))
}

/// SQLite would take a file that was cut to nothing for a new ledger. Its locks show that it had a past.
fn check_not_emptied(file: &Path) -> Result<()> {
    if !file.metadata().is_ok_and(|file| file.len() == 0) {
        return Ok(());
    }
    let file = std::fs::canonicalize(file).map_err(Error::io("cannot open the ledger"))?;
    let (start, beside) = (format!("{}.", file.display()), file.parent().map(Path::read_dir));
    let mut paths = beside.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
    let is_its_lock = |path: &str| path.starts_with(&start) && path.ends_with(".lock");
    match paths.any(|path| is_its_lock(&path.to_string_lossy())) {
        true => Err(Error::Damaged(format!("{} is empty", file.display()))),
        false => Ok(()),
    }
}
