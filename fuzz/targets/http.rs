//! Requests to the daemon, answers from other servers, and what waits in the spool.

use std::sync::LazyLock;

use fairsync_daemon::throttling::Block;
use fairsync_engine::ledger::Ledger;
use fairsync_engine::remote::RecordStream;
use fairsync_engine::spool::{Destination, Spool};
use fairsync_model::{Decimal, Measure, OnClash, Record, Span, Time, UsageQuery};
use fairsync_reports::site::Range;

use super::{RUNTIME, Target, at, scratch, text};
use crate::seeds::Seed::{self, Files, Text};

const RECORDS: Seed = Files("examples", "records.jsonl");

pub const TARGETS: &[Target] = &[
    Target {
        name: "query",
        run: query,
        seeds: &[
            Text("stop_time[gt]=2026-01-01T00:00:00%2B01:00&meta[site_id][c][0]=nemo&limit=10"),
            Text(
                "component[Cores][lte]=40&runtime[gte]=60&sort_by[desc]=runtime&record_id=drone-e064a114",
            ),
        ],
        sources: &["reconciler/daemon/src/http/query.rs"],
    },
    Target {
        name: "spool",
        run: spool,
        seeds: &[Text(include_str!("../seeds/spool.json"))],
        sources: &["fuzz/seeds/spool.json"],
    },
    Target {
        name: "remote_stream",
        run: remote_stream,
        seeds: &[RECORDS],
        sources: &["examples/freiburg/records.jsonl"],
    },
    Target {
        name: "prometheus",
        run: prometheus,
        seeds: &[Text(
            r#"{"status":"success","data":{"result":[{"values":[[0,"1"],[60,"0.75"],[120.0,"NaN"]]}]}}"#,
        )],
        sources: &["reconciler/daemon/src/throttling/block.rs"],
    },
    Target {
        name: "page_range",
        run: page_range,
        seeds: &[Text("7d&&"), Text("&2026-01-01&2026-01-10T12:00:00+01:00")],
        sources: &["reconciler/reports/src/site/range.rs"],
    },
];

fn filled_ledger() -> Ledger {
    let records = RecordStream::default().push(&RECORDS.inputs().concat()).unwrap();
    let ledger = RUNTIME.block_on(Ledger::scratch()).unwrap();
    RUNTIME.block_on(ledger.store(records, OnClash::Keep)).unwrap();
    ledger
}

fn last_weeks() -> UsageQuery {
    let (keys, measure) = (["group_id".to_owned()].into(), Measure::cores(Some("HEPscore23")));
    UsageQuery { keys, measure, from: at() - Span::days(30).delta(), to: at(), half_life: None }
}

/// Every search that is understood can be carried out.
fn query(input: &[u8]) -> Option<()> {
    static LEDGER: LazyLock<Ledger> = LazyLock::new(filled_ledger);
    let search = fairsync_daemon::parse_search(text(input)?).ok()?;
    let (sender, mut batches) = tokio::sync::mpsc::channel(8);
    let searching = LEDGER.search(&search, sender);
    RUNTIME.block_on(searching).unwrap();
    let found: Vec<Record> = std::iter::from_fn(|| batches.try_recv().ok()).flatten().collect();
    assert!(search.limit.is_none_or(|limit| found.len() as u64 <= limit));
    assert!(found.iter().all(|record| search.accepts_content(record)));
    Some(())
}

/// A file is stored or set aside: none may block those behind it, or the sums.
fn spool(input: &[u8]) -> Option<()> {
    static LEDGER: LazyLock<Ledger> = LazyLock::new(filled_ledger);
    let (destination, state_dir) = (Destination::Local(LEDGER.clone()), scratch());
    let spool = Spool::open(&state_dir, "fuzz").unwrap();
    let file = state_dir.join("spool/fuzz/1-1.json");
    std::fs::write(&file, input).unwrap();
    assert_eq!(RUNTIME.block_on(spool.send_some(&destination)), Ok(true));
    if std::fs::remove_file(file.with_extension("refused")).is_ok() {
        return None;
    }
    let table = RUNTIME.block_on(LEDGER.usage(&last_weeks())).unwrap();
    assert!(table.closed.iter().all(|row| row.amount >= Decimal::ZERO));
    Some(())
}

/// Where the pieces are cut makes no difference, and no record takes usage away.
fn remote_stream(input: &[u8]) -> Option<()> {
    let read = |size: usize| {
        let mut stream = RecordStream::default();
        let pieces: Result<Vec<_>, _> =
            input.chunks(size).map(|piece| stream.push(piece)).collect();
        pieces.ok().filter(|_| stream.is_whole()).map(|pieces| pieces.concat())
    };
    let records = read(usize::MAX);
    assert_eq!(read(29 + input.len() % 31), records);
    let in_order = |record: &&Record| record.stop_time.is_none_or(|stop| stop >= record.start_time);
    for record in records?.iter().filter(in_order) {
        assert!(last_weeks().share_of(record, 0).is_none_or(|(_, amount)| amount >= 0));
    }
    Some(())
}

fn prometheus(input: &[u8]) -> Option<()> {
    let (answer, most) = (serde_json::from_slice(input).ok()?, Decimal::whole(2));
    let block = Block::read(&answer, 0, 60, most).ok()?;
    let [first, second, whole] =
        [(10, 70), (70, 115), (10, 115)].map(|(from, to)| block.integral(from, to, 60).ok());
    assert_eq!(first.zip(second).map(|(first, second)| first + second), whole);
    assert!((0..=105 * most.millionths()).contains(&whole?.into()));
    Some(())
}

/// `range&from&to`, of which any may be empty.
fn page_range(input: &[u8]) -> Option<()> {
    let mut parts = text(input)?.split('&').map(|part| Some(part).filter(|part| !part.is_empty()));
    let range = Range::read(parts.next()?, parts.next()?, parts.next()?, at()).ok()?;
    assert!(Time::UNIX_EPOCH <= range.from && range.from < range.to && range.to <= at());
    Some(())
}
