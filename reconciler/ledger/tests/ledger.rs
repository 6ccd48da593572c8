//! One suite for both stores: SQLite, or the PostgreSQL database at `FAIRSYNC_TEST_POSTGRES`.
#![allow(clippy::unwrap_used, reason = "tests")]

use std::collections::BTreeMap;
use std::time::Duration;

use fairsync_ledger::{Access, Error, Ledger, OnClash, Stored};
use fairsync_model::{
    Change, Class, Component, Delivery, Factor, Field, Heartbeat, Lack, Measure, Operator, Receipt,
    Record, Score, Search, Submission, Time, UsageQuery, UsageTable,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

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

async fn execute(url: &str, sql: &str) {
    use sqlx::Connection;
    sqlx::any::install_default_drivers();
    let mut connection = sqlx::AnyConnection::connect(url).await.unwrap();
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

    async fn execute(&self, sql: &str) {
        let file = format!("sqlite://{}?mode=rwc", self.location);
        execute(if postgres().is_some() { &self.location } else { &file }, sql).await;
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
    UsageQuery { keys: ["group_id".to_owned()].into(), measure, from: time(from), to: time(to) }
}

async fn core_seconds(ledger: &Ledger) -> String {
    let table = ledger.usage(&query(Measure::cores(None), 0, 1_000)).await.unwrap();
    table.closed.iter().map(|row| row.amount.to_string()).collect()
}

/// By class: millionths of usage, records in the window, and the last second of life.
type Totals = BTreeMap<Class, (i128, u64, i64)>;

/// The oracle: one record after another, by the definition.
fn plain_scan(records: &[Record], query: &UsageQuery) -> Totals {
    let (from, to) = (query.from.timestamp(), query.to.timestamp());
    let mut totals = Totals::new();
    for record in records {
        let (start, Some(stop)) =
            (record.start_time.timestamp(), record.stop_time.map(|t| t.timestamp()))
        else {
            continue;
        };
        if start >= to && stop > to {
            continue;
        }
        let flow = query.measure.flow(&record.components, Some(stop - start));
        let total = totals.entry(Class::new(&record.meta, &query.keys, flow.lack)).or_default();
        total.0 += flow.per_second * i128::from((stop.min(to) - start.max(from)).max(0));
        total.0 += if from < stop && stop <= to { flow.at_stop } else { 0 };
        total.1 += u64::from(start < to && stop > from);
        total.2 = total.2.max(stop.min(to));
    }
    totals
}

fn totals(table: &UsageTable) -> Totals {
    let total = |row: &fairsync_model::ClassUsage| {
        (row.amount.millionths(), row.records, row.last_seen.timestamp())
    };
    table.closed.iter().map(|row| (row.class.clone(), total(row))).collect()
}

/// Offsets at and around the borders of buckets, and far from them.
fn offset() -> impl Strategy<Value = i64> {
    let border = (-3..3_i64, prop::sample::select(vec![7, 12, 17, 22]), -2..3_i64);
    prop_oneof![
        border.prop_map(|(n, shift, near)| (n << shift) + near),
        -9_000_000..9_000_000_i64,
        -300..300_i64
    ]
}

fn any_record() -> impl Strategy<Value = Record> {
    let amount = prop_oneof![4 => 0..64_i64, 1 => 0..1_i64 << 46, 1 => Just(i64::MAX)];
    let meta = (prop::sample::subsequence(vec!["a", "b", "c"], 0..3), 0..3_u8);
    let times = (offset(), offset(), 0..1_000_000_i64, 0..10);
    (amount, prop::option::of(0.0..30.0), any::<bool>(), meta, times).prop_map(
        |(cores, score, has_memory, (groups, user), (one, other, micros, kind))| {
            let stop = match kind {
                0 => None,
                1 => Some(one.min(other)),
                _ => Some(one.max(other)),
            };
            let mut record = record("", cores, one.min(other), stop);
            let fraction = chrono::TimeDelta::microseconds(micros);
            (record.start_time, record.stop_time) =
                (record.start_time + fraction, record.stop_time.map(|t| t + fraction));
            record.components[0]
                .scores
                .extend(score.map(|value| Score { name: "HS".into(), value }));
            record.components.extend(has_memory.then(|| Component::unscored("Memory", 3)));
            record.meta.insert("group_id".into(), groups.into_iter().map(str::to_owned).collect());
            record.meta.insert("user_id".into(), vec![user.to_string()]);
            record
        },
    )
}

fn any_measure() -> impl Strategy<Value = Measure> {
    (any::<bool>(), any::<bool>(), any::<bool>()).prop_map(|(scored, memory, cumulative)| {
        let mut measure = Measure::cores(scored.then_some("HS"));
        measure.0.extend(memory.then(|| Factor {
            component: "Memory".into(),
            score: None,
            cumulative,
        }));
        measure
    })
}

fn run<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: if postgres().is_some() { 60 } else { 200 }, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fast_usage_equals_a_plain_scan(
        records in prop::collection::vec(any_record(), 0..40).prop_shuffle(),
        measure in any_measure(),
        windows in prop::collection::vec((offset(), offset()), 1..5),
        (batch, sums_first, finer_sums, opened_first) in (1..40_usize, any::<bool>(), any::<bool>(), any::<bool>()),
    ) {
        let records: Vec<_> = records.into_iter().zip(0..).map(|(r, id)| Record { record_id: id.to_string(), ..r }).collect();
        run(async {
            let (place, scratch) = fresh().await;
            let reader = place.open(Access::ReadOnly).await;
            if sums_first {
                let keys = ["group_id", if finer_sums { "user_id" } else { "group_id" }].map(str::to_owned).into();
                let mut writer = scratch.writer().await.unwrap();
                writer.keep_sums(&keys, &measure).await.unwrap();
                writer.commit().await.unwrap();
            }
            if opened_first {
                let opened = records.iter().rev().map(|record| Record { stop_time: None, ..record.clone() });
                scratch.store(opened.collect(), OnClash::Keep).await.unwrap();
            }
            for batch in records.chunks(batch).chain([&records[..]]) {
                scratch.store(batch.to_vec(), OnClash::Keep).await.unwrap();
            }
            for (one, other) in windows {
                let query = query(measure.clone(), one.min(other), one.max(other) + 1);
                // Before the first build, the reader has no sums, and scans.
                let (read, fast) = (reader.usage(&query).await.unwrap(), scratch.usage(&query).await.unwrap());
                assert_eq!(totals(&fast), plain_scan(&records, &query));
                assert_eq!(read, fast);
                let open = records.iter().filter(|r| r.stop_time.is_none() && r.start_time.timestamp() < query.to.timestamp());
                assert_eq!(fast.open.len(), open.count());
            }
        });
    }

    #[test]
    fn replacing_records_leaves_no_trace_in_usage(
        pairs in prop::collection::vec((any_record(), any_record()), 1..20),
        measure in any_measure(),
        (one, other) in (offset(), offset()),
    ) {
        let named = |record: &Record, id: usize| Record { record_id: id.to_string(), ..record.clone() };
        let pairs = pairs.iter().enumerate().filter(|(_, (_, new))| new.stop_time.is_some());
        let (old, new): (Vec<_>, Vec<_>) = pairs.map(|(id, (old, new))| (named(old, id), named(new, id))).unzip();
        let query = query(measure, one.min(other), one.max(other) + 1);
        let used = |totals: Totals| totals.into_iter().filter(|(_, t)| t.0 != 0 || t.1 != 0).map(|(c, t)| (c, t.0, t.1)).collect::<Vec<_>>();
        run(async {
            let (_place, ledger) = fresh().await;
            ledger.store(old, OnClash::Keep).await.unwrap();
            ledger.usage(&query).await.unwrap();
            ledger.store(new.clone(), OnClash::Replace).await.unwrap();
            assert_eq!(used(totals(&ledger.usage(&query).await.unwrap())), used(plain_scan(&new, &query)));
        });
    }
}

#[tokio::test]
async fn writes_are_idempotent() {
    let (_place, ledger) = fresh().await;
    let story = [
        (record("job", 2, 0, None), Stored::New),
        (record("job", 2, 5, None), Stored::Repeated),
        (record("job", 2, 0, Some(100)), Stored::Updated),
        (record("job", 2, 0, Some(100)), Stored::Repeated),
        (record("job", 2, 0, None), Stored::Repeated),
        (record("job", 9, 0, Some(100)), Stored::Clash),
    ];
    let (records, expected): (Vec<_>, Vec<_>) = story.into_iter().unzip();
    assert_eq!(ledger.store(records, OnClash::Keep).await.unwrap(), expected);
    assert_eq!(core_seconds(&ledger).await, "200");
}

#[tokio::test]
async fn a_record_comes_back_as_it_was_stored() {
    let (_place, ledger) = fresh().await;
    let json = r#"{"record_id":"a#1 é","meta":{"k":["z","a"]},"components":[{"name":"Cores","amount":9223372036854775807,
        "scores":[{"name":"HS","value":0.30000000000000004}]}],"start_time":"2026-01-01T00:00:00.123456Z"}"#;
    let stored: Record = serde_json::from_str(json).unwrap();
    ledger.store(vec![stored.clone()], OnClash::Keep).await.unwrap();
    let mut found = Vec::new();
    ledger
        .visit((stored.start_time, stored.start_time), i64::MAX, |record| found.push(record))
        .await
        .unwrap();
    assert_eq!(Measure::cores(None).flow(&stored.components, None).lack, Some(Lack::TooLarge));
    assert_eq!(found, [stored]);
}

#[tokio::test]
async fn a_writer_that_is_dropped_leaves_nothing() {
    let (_place, ledger) = fresh().await;
    assert_eq!(core_seconds(&ledger).await, "");
    let mut writer = ledger.writer().await.unwrap();
    writer.store(vec![record("job", 2, 0, Some(100))], OnClash::Keep).await.unwrap();
    drop(writer);
    assert_eq!(
        (ledger.last_record().await.unwrap(), core_seconds(&ledger).await),
        (0, String::new())
    );
}

#[tokio::test]
async fn only_a_ledger_of_a_known_format_is_opened() {
    let ((newer, ledger), other) = (fresh().await, Place::new().await);
    ledger.close().await;
    newer.execute("INSERT INTO fairsync_format VALUES (99)").await;
    other.execute("CREATE TABLE recipes (name TEXT)").await;
    let text = other.directory.path().join("text.db").display().to_string();
    assert!(matches!(Ledger::open(&text, Access::Existing).await, Err(Error::Missing(_))));
    std::fs::write(&text, "not a database, but long enough to have a header".repeat(9)).unwrap();
    for (location, message) in [
        (&newer.location, "upgrade fairsync"),
        (&other.location, "not a fairsync ledger"),
        (&text, "not a SQLite file"),
    ] {
        let error = Ledger::open(location, Access::Create).await.err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_ledger_of_the_first_format_opens_whole() {
    let place = Place::new().await;
    let first = match postgres() {
        Some(_) => include_str!("../migrations/postgres/0001_ledger.sql"),
        None => include_str!("../migrations/sqlite/0001_ledger.sql"),
    };
    let digest = if postgres().is_some() { "'0'" } else { "x'00'" };
    let (start, stop) = (time(0).timestamp_micros(), time(100).timestamp_micros());
    let content = format!(
        r#"CREATE TABLE fairsync_format (version BIGINT NOT NULL);
        INSERT INTO fairsync_format VALUES (1);
        INSERT INTO texts (digest, body) VALUES ({digest}, '[{{"group_id":["a"]}},[["Cores",[]]]]');
        INSERT INTO records (record_id, start_us, stop_us, shape, amounts) VALUES ('old', {start}, {stop}, 1, '2');
        INSERT INTO documents VALUES ('lab', 'note', '7')"#
    );
    place.execute(&format!("{first}\n{content}")).await;
    let ledger = place.open(Access::Existing).await;
    assert_eq!(find(&ledger, Search::default()).await, [record("old", 2, 0, Some(100))]);
    assert_eq!(ledger.document("lab", "note").await.unwrap(), Some(7));
    assert_eq!(submit(&ledger, close("unknown", 5)).await.unknown, 1);
    submit(&ledger, deliver(record("new", 3, 0, Some(100)), OnClash::Refuse)).await;
    assert_eq!(core_seconds(&ledger).await, "500");
}

#[tokio::test]
async fn a_site_has_one_lock() {
    let mut place = Place::new().await;
    place.location = place.location.replace("/l.db", "/odd name?%#.db");
    let (one, other) = (place.open(Access::Create).await, place.open(Access::Existing).await);
    let held = one.lock_site("a", Duration::ZERO).await.unwrap();
    assert!(matches!(other.lock_site("a", Duration::ZERO).await, Err(Error::Locked { .. })));
    other.lock_site("b", Duration::ZERO).await.unwrap();
    assert!(held.is_held().await);
    drop(held);
    other.lock_site("a", Duration::from_secs(10)).await.unwrap();
}

#[tokio::test]
async fn a_leader_is_seen_and_an_onlooker_is_not() {
    let ((place, one), (_elsewhere, unrelated)) = (fresh().await, fresh().await);
    let other = place.open(Access::ReadOnly).await;
    // Several names, so that the lock's number has either sign.
    for site in ["a", "b", "c", "d", "e", "f"] {
        let looks = futures_util::future::try_join_all((0..4).map(|_| other.has_leader(site)));
        assert_eq!(looks.await.unwrap(), [false; 4]);
        let _held = one.lock_leader(site).await.unwrap().unwrap();
        assert!(other.has_leader(site).await.unwrap());
        assert!(other.lock_leader(site).await.unwrap().is_none());
        assert!(!unrelated.has_leader(site).await.unwrap());
    }
}

#[tokio::test]
async fn writers_take_turns() {
    let (place, ledger) = fresh().await;
    core_seconds(&ledger).await;
    let write = async |_| {
        let own = place.open(Access::Existing).await;
        let mut new = 0;
        for id in 0..10 {
            let change = deliver(record(&id.to_string(), 1, 0, Some(100)), OnClash::Refuse);
            new += submit(&own, change).await.new;
        }
        new
    };
    let new = futures_util::future::join_all((0..4).map(write)).await;
    assert_eq!((new.iter().sum::<u64>(), &*core_seconds(&ledger).await), (10, "1000"));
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

#[tokio::test]
async fn submissions_are_judged_against_what_is_stored() {
    use OnClash::{Refuse, Replace};
    let (_place, ledger) = fresh().await;
    let job = |cores, start, stop| record("job", cores, start, stop);
    let none = Receipt::default();
    for (change, receipt, stored, usage) in [
        (deliver(job(2, 0, None), Refuse), Receipt { new: 1, ..none }, job(2, 0, None), ""),
        (deliver(job(2, 5, None), Refuse), Receipt { repeated: 1, ..none }, job(2, 0, None), ""),
        (close("job", -1), Receipt { invalid: 1, ..none }, job(2, 0, None), ""),
        (close("job", 100), Receipt { updated: 1, ..none }, job(2, 0, Some(100)), "200"),
        (
            deliver(job(2, 0, Some(100)), Refuse),
            Receipt { repeated: 1, ..none },
            job(2, 0, Some(100)),
            "200",
        ),
        (
            deliver(job(9, 0, Some(100)), Refuse),
            Receipt { clashes: 1, ..none },
            job(2, 0, Some(100)),
            "200",
        ),
        (
            deliver(job(2, 0, None), Replace),
            Receipt { repeated: 1, ..none },
            job(2, 0, Some(100)),
            "200",
        ),
        (
            deliver(job(9, 0, Some(100)), Replace),
            Receipt { updated: 1, ..none },
            job(9, 0, Some(100)),
            "900",
        ),
    ] {
        assert_eq!(submit(&ledger, change.clone()).await, receipt, "{change:?}");
        assert_eq!(find(&ledger, Search::default()).await, [stored], "{change:?}");
        assert_eq!(core_seconds(&ledger).await, usage, "{change:?}");
    }
    let (count, newest) = ledger.refused(1).await.unwrap();
    assert_eq!((count, &*newest[0].reason), (2, "its id is stored with other content"));
}

#[tokio::test]
async fn a_stop_that_overtakes_its_opening_still_closes_it() {
    let (_place, ledger) = fresh().await;
    let opening = Submission::new(deliver(record("job", 2, 0, None), OnClash::Refuse), "tester");
    let received = opening.received + chrono::TimeDelta::seconds(1);
    let stop = Submission { change: close("job", 100), received, ..opening.clone() };
    ledger.submit(&[stop, opening]).await.unwrap();
    assert_eq!(core_seconds(&ledger).await, "200");
}

#[tokio::test]
async fn odd_text_fails_no_batch() {
    let (_place, ledger) = fresh().await;
    let odd = "a\0?$1".to_owned();
    let delivery = Delivery {
        records: vec![record(&odd, 1, 0, None), record("?'$1\\", 1, 0, None)],
        heartbeat: Some(Heartbeat { site_id: odd.clone(), collector: odd.clone(), time: time(0) }),
        ..Delivery::default()
    };
    let receipt = submit(&ledger, Change::Deliver(delivery)).await;
    assert_eq!((receipt.new, receipt.invalid, ledger.heartbeats().await.unwrap().len()), (1, 1, 1));
    assert_eq!(find(&ledger, Search { record_id: Some(odd), ..Search::default() }).await, []);
}

#[tokio::test]
async fn a_search_filters_orders_and_limits() {
    let (_place, ledger) = fresh().await;
    let records =
        vec![record("a", 1, 30, None), record("B", 2, 20, Some(90)), record("c", 3, 10, Some(50))];
    ledger.store(records, OnClash::Keep).await.unwrap();
    let all = Search::default;
    let at = |offset| time(offset).timestamp_micros();
    for (search, expected) in [
        (all(), "cBa"),
        (Search { order: Some((Field::StopTime, true)), ..all() }, "aBc"),
        (Search { order: Some((Field::RecordId, false)), ..all() }, "Bac"),
        (Search { order: Some((Field::Runtime, false)), limit: Some(2), ..all() }, "cB"),
        (Search { record_id: Some("B".into()), ..all() }, "B"),
        (Search { bounds: vec![(Field::StartTime, Operator::Gte, at(20))], ..all() }, "Ba"),
        (Search { bounds: vec![(Field::StopTime, Operator::Gt, at(50))], ..all() }, "B"),
        (Search { bounds: vec![(Field::Runtime, Operator::Equals, 40)], ..all() }, "c"),
        (Search { amounts: vec![("Cores".into(), Operator::Lt, 3)], limit: Some(1), ..all() }, "B"),
        (Search { meta: vec![("group_id".into(), "a".into(), false)], ..all() }, ""),
    ] {
        let found = find(&ledger, search.clone()).await;
        assert_eq!(
            found.into_iter().map(|r| r.record_id).collect::<String>(),
            expected,
            "{search:?}"
        );
    }
}

#[tokio::test]
async fn pruning_archives_old_records_and_keeps_later_usage() {
    let (place, ledger) = fresh().await;
    let records = [
        record("old", 1, -900, Some(-500)),
        record("long", 2, -900, Some(100)),
        record("open", 3, -900, None),
    ];
    ledger.store(records.to_vec(), OnClash::Keep).await.unwrap();
    assert_eq!(core_seconds(&ledger).await, "200");
    let archive = place.directory.path().join("archive");
    assert!(ledger.prune(time(0), &archive).await.is_err());
    assert_eq!(find(&ledger, Search::default()).await, records);
    std::fs::create_dir(&archive).unwrap();
    for moved in [1, 0] {
        assert_eq!(ledger.prune(time(0), &archive).await.unwrap(), moved);
    }
    assert_eq!(find(&ledger, Search::default()).await, records[1..]);
    assert_eq!(core_seconds(&ledger).await, "200");
    let too_early = ledger.usage(&query(Measure::cores(None), -600, 0)).await;
    assert!(matches!(too_early, Err(Error::Pruned(horizon)) if horizon == time(-500)));
    let file = std::fs::File::open(archive.read_dir().unwrap().next().unwrap().unwrap().path());
    let kept: Record =
        serde_json::from_reader(flate2::read::GzDecoder::new(file.unwrap())).unwrap();
    assert_eq!(kept, records[0]);
}
