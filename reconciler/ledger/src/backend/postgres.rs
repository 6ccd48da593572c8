//! PostgreSQL, which several instances can share.

use std::time::Duration;

use sha2::{Digest, Sha256};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Connection};

use super::common::{Access, Dialect};
use crate::sql::Statement;
use crate::{Error, Result};

pub const DIALECT: Dialect = Dialect {
    migrations: &[
        include_str!("../../migrations/postgres/0001_ledger.sql"),
        include_str!("../../migrations/postgres/0002_service.sql"),
        include_str!("../../migrations/postgres/0003_pages.sql"),
        include_str!("../../migrations/postgres/0004_pieces.sql"),
        include_str!("../../migrations/postgres/0005_shards.sql"),
        include_str!("../../migrations/postgres/0006_rounds.sql"),
    ],
    prepare_new: "SELECT 1",
    list_tables: "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()",
    // A stricter level, if it were the server's default, would take its snapshot before the wait.
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED;
        SELECT pg_advisory_xact_lock(1717660018, hashtext(current_schema()))",
    begin_summing: "BEGIN ISOLATION LEVEL READ COMMITTED",
    begin_read: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    // Each try is a new session.
    lock_retry: Duration::from_millis(250),
};

/// A commit is on disk before anyone is told of it, whatever the server's default. The server
/// notices a dead host within 25 s, and frees its locks.
const SETUP: &str = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET lock_timeout = '30s'; SET client_min_messages = warning; SET jit = off;
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3";

/// Well under the time after which the server would give a lock to someone else.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Postgres {
    options: AnyConnectOptions,
    pub writable: bool,
}

impl Postgres {
    pub fn locate(url: &str, access: Access) -> Result<Self> {
        let options: AnyConnectOptions = url
            .parse()
            .map_err(|_| Error::Database("the postgres:// URL is malformed".to_owned()))?;
        Ok(Self {
            options: options.disable_statement_logging(),
            writable: access != Access::ReadOnly,
        })
    }

    /// Without the user, password and parameters.
    pub fn name(&self) -> String {
        let url = &self.options.database_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("postgres://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
    }

    /// It connects on demand, so that a daemon can start while the database is down.
    pub fn pool(&self) -> AnyPool {
        let pool = AnyPoolOptions::new().max_connections(10).acquire_timeout(PATIENCE);
        // A connection that has just been used is spared the round trip.
        let pool = pool.test_before_acquire(false).before_acquire(|connection, past| {
            Box::pin(async move {
                if past.idle_for > Duration::from_millis(50) {
                    connection.ping().await?;
                }
                Ok(true)
            })
        });
        let pool = pool.after_connect(|connection, _| {
            Box::pin(async move { sqlx::raw_sql(SETUP).execute(connection).await.map(drop) })
        });
        pool.connect_lazy_with(self.options.clone())
    }

    /// The session that holds the advisory lock, if it was free.
    pub async fn try_lock(&self, purpose: &str, site: &str) -> Result<Option<AnyConnection>> {
        let key = lock_key(purpose, site);
        let locking = async {
            let mut session = self.options.connect().await?;
            sqlx::raw_sql(SETUP).execute(&mut session).await?;
            let lock = "SELECT CAST(CAST(pg_try_advisory_lock(CAST(? AS INTEGER), hashtext(current_schema())) AS INTEGER) AS BIGINT)";
            if Statement::new(lock).bind(key).number(&mut session).await? == Some(1) {
                return Ok(Some(session));
            }
            Ok(session.close().await.map(|()| None)?)
        };
        tokio::time::timeout(PATIENCE, locking)
            .await
            .map_err(|_| Error::Database("the database does not answer".to_owned()))?
    }
}

fn lock_key(purpose: &str, site: &str) -> i64 {
    let digest = Sha256::digest(format!("fairsync {purpose} {site}"));
    i64::from(i32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
}

/// It takes no lock, or two who look at once would take each other for the holder.
pub async fn is_locked(pool: &AnyPool, purpose: &str, site: &str) -> Result<bool> {
    let select = "SELECT COUNT(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE datname = current_database() AND locktype = 'advisory' AND granted AND objsubid = 2
        AND classid = CAST(CAST(? AS INTEGER) AS OID) AND objid = CAST(hashtext(current_schema()) AS OID)";
    let select = Statement::new(select).bind(lock_key(purpose, site));
    Ok(select.number(&mut *pool.acquire().await?).await? > Some(0))
}

pub async fn is_alive(session: &mut AnyConnection) -> bool {
    matches!(tokio::time::timeout(PATIENCE, session.ping()).await, Ok(Ok(())))
}

pub fn explain(failure: &dyn sqlx::error::DatabaseError) -> Error {
    let advice = match failure.code().as_deref() {
        // A missing table or column, and a corrupt page or index.
        Some("42P01" | "42703" | "XX001" | "XX002") => {
            return Error::Damaged(failure.message().to_owned());
        }
        Some("53100") => "free some space on the database server; nothing was lost",
        Some("25006") => "the database is read-only; connect to the primary",
        _ => return Error::Database(failure.message().to_owned()),
    };
    Error::Database(format!("{}: {advice}", failure.message()))
}
