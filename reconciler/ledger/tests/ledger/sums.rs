//! Usage sums against a plain scan.

use crate::*;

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
pub fn offset() -> impl Strategy<Value = i64> {
    let border = (-3..3_i64, prop::sample::select(vec![7, 12, 17, 22]), -2..3_i64);
    prop_oneof![
        border.prop_map(|(n, shift, near)| (n << shift) + near),
        -9_000_000..9_000_000_i64,
        -300..300_i64
    ]
}

pub fn any_record() -> impl Strategy<Value = Record> {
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
            let gpus = [("GPUs", micros % 4), ("GPUs:a100", micros / 4 % 3)]
                .into_iter()
                .filter(|gpus| gpus.1 > 0);
            record.components.extend(gpus.map(|(name, amount)| Component::unscored(name, amount)));
            record.meta.insert("group_id".into(), groups.into_iter().map(str::to_owned).collect());
            record.meta.insert("user_id".into(), vec![user.to_string()]);
            record
        },
    )
}

pub fn any_measure() -> impl Strategy<Value = Measure> {
    prop_oneof![2 => any_product(), 1 => any_prices().prop_map(Measure::dearest)]
}

fn any_prices() -> impl Strategy<Value = Vec<Price>> {
    let components = prop::sample::subsequence(vec!["Cores", "Memory", "GPUs", "GPUs:a100"], 1..=4);
    let amounts = prop::collection::vec((0..90_000_000_i128).prop_map(Decimal::from_millionths), 4);
    (components, amounts, any::<(bool, bool)>()).prop_map(
        |(components, amounts, (scored, default))| {
            let price = |(component, per_hour): (&str, Decimal)| Price {
                component: component.into(),
                per_hour,
                score: (scored && component == "Cores").then(|| "HS".into()),
                default_score: default.then_some(per_hour),
            };
            components.into_iter().zip(amounts).map(price).collect()
        },
    )
}

fn any_product() -> impl Strategy<Value = Measure> {
    (any::<bool>(), any::<bool>(), any::<bool>()).prop_map(|(scored, memory, cumulative)| {
        let mut measure = Measure::cores(scored.then_some("HS"));
        measure.0.extend(memory.then(|| Factor {
            prices: Vec::new(),
            component: "Memory".into(),
            score: None,
            cumulative,
        }));
        measure
    })
}

/// Enough, within two hours, to fill several pieces of each page that they touch.
fn dense_records() -> Vec<Record> {
    let job = |id: i64| {
        let start = id * 7_919 % 6_000;
        record(&id.to_string(), 1 + id % 8, start, Some(start + id * 31 % 1_200))
    };
    (0..1_500).map(job).collect()
}

async fn agrees_with_a_plain_scan(ledger: &Ledger, records: &[Record], from: i64) {
    for to in [from + 1, 4_096, 4_097, 5_555, 9_000] {
        let query = query(Measure::cores(None), from, to);
        assert_eq!(totals(&ledger.usage(&query).await.unwrap()), plain_scan(records, &query));
    }
}

#[tokio::test]
async fn pages_in_pieces_add_up_and_vanish_with_their_records() {
    let (place, ledger) = fresh().await;
    let pieces = || place.number("SELECT COUNT(*) FROM sum_pages WHERE piece > 0");
    let mut records = dense_records();
    core_seconds(&ledger).await;
    for batch in records.chunks(50) {
        ledger.store(batch.to_vec(), OnClash::Keep).await.unwrap();
    }
    assert!(pieces().await > 10);
    agrees_with_a_plain_scan(&ledger, &records, 1_234).await;

    // With the same times, nothing has to be found in the pieces.
    records[..200].iter_mut().for_each(|record| record.components[0].amount += 3);
    ledger.store(records[..200].to_vec(), OnClash::Replace).await.unwrap();
    assert!(pieces().await > 10);
    agrees_with_a_plain_scan(&ledger, &records, 1_234).await;

    ledger.prune(time(3_000), place.directory.path()).await.unwrap();
    agrees_with_a_plain_scan(&ledger, &records, 3_000).await;
    ledger.prune(time(9_000), place.directory.path()).await.unwrap();
    assert_eq!(place.number("SELECT COUNT(*) FROM sum_pages").await, 0);
}

pub fn run<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: if postgres().is_some() { 60 } else { 200 }, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn fast_usage_equals_a_plain_scan(
        records in prop::collection::vec(any_record(), 0..40).prop_shuffle(),
        measure in any_measure(),
        windows in prop::collection::vec((offset(), offset()), 1..5),
        ways in prop::collection::vec(prop::sample::select(vec![None, Some(OnClash::Keep), Some(OnClash::Refuse)]), 1..4),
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
            for (batch, way) in records.chunks(batch).chain([&records[..]]).zip(ways.iter().cycle()) {
                // A submission leaves new records to the tail.
                match *way {
                    Some(on_clash) => drop(submit(&scratch, Change::Deliver(Delivery { records: batch.to_vec(), on_clash, ..Delivery::default() })).await),
                    None => drop(scratch.store(batch.to_vec(), OnClash::Keep).await.unwrap()),
                }
            }
            if opened_first {
                // AUDITOR's way closes nothing.
                scratch.store(records.clone(), OnClash::Keep).await.unwrap();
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

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), cases: 60, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_series_gives_what_each_query_would(
        records in prop::collection::vec(any_record(), 0..40),
        measure in any_measure(),
        ends in prop::collection::btree_set(offset(), 1..8),
        length in prop_oneof![1..5_i64, 1..5_000_000_i64],
    ) {
        let records = records.into_iter().zip(0..).map(|(r, id)| Record { record_id: format!("{id}"), ..r });
        let queries: Vec<_> = ends.iter().map(|&end| query(measure.clone(), end - length, end)).collect();
        run(async {
            let (_place, ledger) = fresh().await;
            ledger.store(records.collect(), OnClash::Keep).await.unwrap();
            let windows = queries.iter().map(|query| query.from..query.to).collect();
            let series = ledger.usage_series(&queries[0].keys, &measure, windows, Time::UNIX_EPOCH);
            let tables: Vec<_> = series.await.unwrap().collect();
            assert_eq!(tables.len(), queries.len());
            for (table, query) in tables.iter().zip(&queries) {
                let expected = ledger.usage(query).await.unwrap();
                assert_eq!((totals(table), &table.open), (totals(&expected), &expected.open));
            }
        });
    }
}
