//! The ledger: accounting records, their usage integrals, and what fairsync remembers.
//!
//! All statements are portable SQL on sqlx's `Any` driver. What differs between databases
//! (connecting, the schema's types, locks) is confined to the `backend` module.

mod archive;
mod backend;
mod edges;
mod error;
mod journal;
mod migrate;
mod rows;
mod sql;
mod tally;
mod texts;
mod usage;
mod writer;

use std::time::{Duration, Instant};

use sqlx::{Any, AnyPool, Transaction};

pub use archive::RecordedPlan;
pub use backend::{Access, SiteLock};
pub use error::{Error, Result};
pub use journal::{JournalFilter, Pending, StateChange};
pub use writer::{OnClash, Stored, Writer};

use backend::Backend;

#[derive(Clone)]
pub struct Ledger {
    pool: AnyPool,
    backend: Backend,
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

    async fn connect(backend: Backend) -> Result<Self> {
        let name = backend.name();
        let opening = async {
            let ledger = Self { pool: backend.connect().await?, backend };
            migrate::run(&ledger).await?;
            Ok(ledger)
        };
        opening.await.map_err(|cause| Error::Open { name, cause: Box::new(cause) })
    }

    /// Where the ledger is, without any secret.
    pub fn name(&self) -> String {
        self.backend.name()
    }

    pub fn is_scratch(&self) -> bool {
        matches!(self.backend, Backend::Sqlite { scratch: Some(_), .. })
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
        self.backend.is_locked("daemon", site).await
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
                    tokio::time::sleep(Duration::from_millis(25)).await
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
        self.pool.close().await;
    }

    /// Writers take turns, so what one reads stays true until it commits.
    async fn begin_write(&self) -> Result<Transaction<'static, Any>> {
        if !self.is_writable() {
            return Err(Error::ReadOnly(self.name()));
        }
        Ok(self.pool.begin_with(self.backend.begin_write()).await?)
    }

    /// All reads of one transaction see the same records.
    async fn begin_read(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin_with(self.backend.begin_read()).await?)
    }
}
