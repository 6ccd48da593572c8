//! One suite for both stores: SQLite, or the PostgreSQL database at `FAIRSYNC_TEST_POSTGRES`.
#![allow(clippy::unwrap_used, reason = "tests")]

mod again;
mod building;
mod decay;
mod history;
mod importing;
mod storing;
mod submitting;
mod sums;
mod tail;
mod throttled;

use std::collections::BTreeMap;
use std::time::Duration;

use fairsync_ledger::{Access, Error, Ledger, OnClash, Stored};
use fairsync_model::{
    Change, Class, Component, Decimal, Delivery, Factor, Field, Heartbeat, Lack, Measure, Operator,
    Price, Receipt, Record, Score, Search, Span, Submission, Time, UsageQuery, UsageTable,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sqlx::{AnyConnection, Connection};

/// A multiple of the largest bucket, so that small offsets cross the borders of every level.
const EPOCH: i64 = 420 << 22;

/// Where one test's ledger goes: a file, or a schema of its own.
struct Place {
    location: String,
    directory: tempfile::TempDir,
}

fn postgres() -> Option<String> {
    std::env::var("FAIRSYNC_TEST_POSTGRES").ok()
}

async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

async fn execute(url: &str, sql: &str) {
    let mut connection = connect(url).await;
    sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

impl Place {
    async fn new() -> Self {
        let directory = tempfile::Builder::new().prefix("t").rand_bytes(16).tempdir().unwrap();
        let Some(url) = postgres() else {
            return Self {
                location: directory.path().join("l.db").display().to_string(),
                directory,
            };
        };
        let schema = directory.path().file_name().unwrap().to_str().unwrap();
        execute(&url, &format!("CREATE SCHEMA {schema}")).await;
        // A default that a server may have, and that the ledger must not rely on.
        let options =
            format!("-csearch_path={schema}%20-cdefault_transaction_isolation=serializable");
        Self { location: format!("{url}?options={options}"), directory }
    }

    async fn open(&self, access: Access) -> Ledger {
        Ledger::open(&self.location, access).await.unwrap()
    }

    fn url(&self) -> String {
        let file = format!("sqlite://{}?mode=rwc", self.location);
        postgres().map_or(file, |_| self.location.clone())
    }

    async fn execute(&self, sql: &str) {
        execute(&self.url(), sql).await;
    }

    async fn number(&self, select: &'static str) -> i64 {
        sqlx::query_scalar(select).fetch_one(&mut connect(&self.url()).await).await.unwrap()
    }
}

async fn fresh() -> (Place, Ledger) {
    let place = Place::new().await;
    if postgres().is_none() {
        // It does not wait for the disk.
        let ledger = Ledger::scratch().await.unwrap();
        return (Place { location: ledger.name(), ..place }, ledger);
    }
    let ledger = place.open(Access::Create).await;
    (place, ledger)
}

fn time(offset: i64) -> Time {
    Time::from_timestamp(EPOCH + offset, 0).unwrap()
}

fn record(id: &str, cores: i64, start: i64, stop: Option<i64>) -> Record {
    Record {
        record_id: id.to_owned(),
        meta: [("group_id".to_owned(), vec!["a".to_owned()])].into(),
        components: vec![Component::unscored("Cores", cores)],
        start_time: time(start),
        stop_time: stop.map(time),
    }
}

fn query(measure: Measure, from: i64, to: i64) -> UsageQuery {
    UsageQuery {
        keys: ["group_id".to_owned()].into(),
        measure,
        from: time(from),
        to: time(to),
        half_life: None,
    }
}

async fn core_seconds(ledger: &Ledger) -> String {
    let table = ledger.usage(&query(Measure::cores(None), 0, 1_000)).await.unwrap();
    table.closed.iter().map(|row| row.amount.to_string()).collect()
}

fn deliver(record: Record, on_clash: OnClash) -> Change {
    Change::Deliver(Delivery { records: vec![record], on_clash, ..Delivery::default() })
}

fn close(id: &str, stop: i64) -> Change {
    Change::Close { record_id: id.to_owned(), stop_time: time(stop) }
}

async fn submit(ledger: &Ledger, change: Change) -> Receipt {
    ledger.submit(&[Submission::new(change, "tester")]).await.unwrap()[0]
}

async fn find(ledger: &Ledger, search: Search) -> Vec<Record> {
    let (sender, mut batches) = tokio::sync::mpsc::channel(16);
    ledger.search(&search, sender).await.unwrap();
    std::iter::from_fn(|| batches.try_recv().ok()).flatten().collect()
}
