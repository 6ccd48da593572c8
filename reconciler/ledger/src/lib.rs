//! The ledger: accounting records, their usage integrals, and what fairsync remembers.
//!
//! All statements are portable SQL on sqlx's `Any` driver. What differs between databases
//! (connecting, the schema's types, locks) is confined to the `backend` module.

mod append;
mod archive;
mod backend;
mod backup;
mod build;
mod cells;
mod clash;
mod decay;
mod edges;
mod error;
mod facts;
mod gzip;
mod heartbeats;
mod history;
mod history_files;
mod import;
mod insert;
mod journal;
mod known;
mod lines;
mod migrate;
mod outcome;
mod packs;
mod pages;
mod per_job;
mod pools;
mod prefixes;
mod refused;
mod related;
mod retention;
mod rows;
mod runs;
mod search;
mod series;
mod shown;
mod sql;
mod submit;
mod sweep;
mod tail;
mod tally;
mod texts;
pub mod throttled;
mod usage;
mod wind_up;
mod writer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::OnceCell;

pub use archive::{Pin, RecordedPlan};
pub use backend::{Access, SiteLock};
pub use error::{Error, Result};
pub use fairsync_model::OnClash;
pub use history::JournalFilter;
pub use history_files::HistoryFile;
pub use import::Import;
pub use journal::{Pending, StateChange};
pub use outcome::Stored;
pub use runs::is_known_by_id;
pub use series::UsageSeries;
pub use usage::ClassSeries;
pub use writer::Writer;

/// What reads the stored forms, for the fuzz targets.
#[doc(hidden)]
pub mod stored {
    pub use crate::cells::{decode, encode};
    pub use crate::lines::Line;
}

use backend::{Backend, Pools};
use sql::Statement;

/// How long a writer waits for its turn.
const PATIENCE: Duration = Duration::from_secs(30);
/// A pause in a long row of transactions, in which whoever waits gets a turn.
const GAP: Duration = Duration::from_millis(12);

#[derive(Clone)]
pub struct Ledger {
    pool: AnyPool,
    /// For transactions that write. It may be the same pool.
    writers: AnyPool,
    backend: Backend,
    migrated: Arc<OnceCell<()>>,
    recent_texts: Arc<texts::Recent>,
}

impl Ledger {
    /// Opens the ledger at `location`, and brings its schema up to date.
    pub async fn open(location: &str, access: Access) -> Result<Self> {
        Self::connect(Backend::locate(location, access)?).await
    }

    /// An empty ledger that vanishes with the last handle to it.
    pub async fn scratch() -> Result<Self> {
        Self::connect(Backend::scratch()?).await
    }

    /// Like [`Ledger::open`], but a database server that is away is no error until it is needed.
    pub async fn open_patiently(location: &str) -> Result<Self> {
        match Backend::locate(location, Access::Create)? {
            backend @ Backend::Postgres(_) => Self::unchecked(backend).await,
            backend => Self::connect(backend).await,
        }
    }

    async fn unchecked(backend: Backend) -> Result<Self> {
        let Pools { readers: pool, writers } = backend.connect().await?;
        Ok(Self { pool, writers, backend, migrated: Arc::default(), recent_texts: Arc::default() })
    }

    async fn connect(backend: Backend) -> Result<Self> {
        let name = backend.name();
        let opening = async {
            let ledger = Self::unchecked(backend).await?;
            ledger.ready().await.map(drop).map(|()| ledger.clone())
        };
        opening.await.map_err(|cause| Error::Open { name, cause: Box::new(cause) })
    }

    async fn ready(&self) -> Result<&AnyPool> {
        self.migrated.get_or_try_init(|| migrate::run(self)).await.map(|()| &self.pool)
    }

    async fn connection(&self) -> Result<PoolConnection<Any>> {
        Ok(self.ready().await?.acquire().await?)
    }

    /// Where the ledger is, without any secret.
    pub fn name(&self) -> String {
        self.backend.name()
    }

    pub fn is_scratch(&self) -> bool {
        self.backend.is_scratch()
    }

    pub fn is_writable(&self) -> bool {
        self.backend.is_writable()
    }

    /// Waits for the sole right to change a site's clusters and state.
    pub async fn lock_site(&self, site: &str, patience: Duration) -> Result<SiteLock> {
        let lock = self.wait_for_lock("apply", site, patience).await?;
        lock.ok_or_else(|| Error::Locked { site: site.to_owned(), seconds: patience.as_secs() })
    }

    /// The right to be the daemon that reconciles a site, unless another has it.
    pub async fn lock_leader(&self, site: &str) -> Result<Option<SiteLock>> {
        // Long enough to outlast someone who only looks whether there is a leader.
        self.wait_for_lock("daemon", site, Duration::from_millis(200)).await
    }

    pub async fn has_leader(&self, site: &str) -> Result<bool> {
        self.backend.is_locked(&self.pool, "daemon", site).await
    }

    async fn wait_for_lock(
        &self,
        purpose: &str,
        site: &str,
        patience: Duration,
    ) -> Result<Option<SiteLock>> {
        let started = Instant::now();
        loop {
            match self.backend.try_lock(purpose, site).await? {
                None if started.elapsed() < patience => {
                    tokio::time::sleep(self.backend.dialect().lock_retry).await
                }
                outcome => return Ok(outcome),
            }
        }
    }

    /// Checks that the database answers.
    pub async fn ping(&self) -> Result<()> {
        self.last_record().await.map(drop)
    }

    /// Checks that a write would be accepted.
    pub async fn check_writable(&self) -> Result<()> {
        Ok(self.begin_write().await?.rollback().await?)
    }

    /// Ends all connections, which leaves a SQLite ledger as one file.
    pub async fn close(&self) {
        self.writers.close().await;
        self.pool.close().await;
    }

    async fn write(&self, statement: Statement) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        statement.execute(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }

    async fn begin_write(&self) -> Result<Transaction<'static, Any>> {
        self.begin_changing(self.backend.dialect().begin_write).await
    }

    async fn begin_summing(&self) -> Result<Transaction<'static, Any>> {
        self.begin_changing(self.backend.dialect().begin_summing).await
    }

    async fn begin_changing(&self, begin: &'static str) -> Result<Transaction<'static, Any>> {
        if !self.is_writable() {
            return Err(Error::ReadOnly(self.name()));
        }
        self.ready().await?;
        let started = Instant::now();
        let mut transaction = loop {
            match self.writers.begin_with(begin).await {
                Err(error) if backend::is_busy(&error) && started.elapsed() < PATIENCE => {}
                outcome => break outcome?,
            }
        };
        // Another instance may have upgraded the ledger since it was opened.
        migrate::known_version(self, &mut transaction).await.map(|_| transaction)
    }

    async fn begin_read(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.ready().await?.begin_with(self.backend.dialect().begin_read).await?)
    }
}
