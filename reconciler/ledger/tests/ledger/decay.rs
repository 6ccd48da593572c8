//! Decayed and priced sums against `share_of`, while records come, change and go.

use crate::sums::{any_measure, any_record, offset, run};
use crate::*;

/// Holds `table` against one record after another. Each edge may be off by a millionth, and floats
/// by a part of the largest sum that they have held.
#[track_caller]
pub fn agrees(table: &UsageTable, records: &[Record], query: &UsageQuery) {
    let mut expected = BTreeMap::<Class, (Option<i128>, f64)>::new();
    let mean_life = query.half_life.map_or(0.0, |half_life| 1.5 * half_life.seconds() as f64);
    for record in records {
        let Some(stop) = record.stop_time else { continue };
        let runtime = stop.timestamp() - record.start_time.timestamp();
        let flow = query.measure.flow(&record.components, Some(runtime));
        let class = Class::new(&record.meta, &query.keys, flow.lack);
        let (amount, slack) = expected.entry(class).or_default();
        *slack += 4.0 + 1e-14 * (mean_life * flow.per_second as f64 + flow.at_stop as f64);
        if let Some((_, share)) = query.share_of(record, 0) {
            *amount.get_or_insert(0) += share;
        }
    }
    for row in &table.closed {
        let (found, (amount, slack)) =
            (row.amount.millionths(), expected.remove(&row.class).unwrap());
        let slack = if query.half_life.is_some() && amount.is_some() { slack } else { 0.0 };
        let is_close = (found - amount.unwrap_or(0)).abs() as f64 <= slack;
        assert!(found >= 0 && is_close, "{found} is not {amount:?} ± {slack}: {row:?}, {query:?}");
    }
    assert!(expected.values().all(|(amount, _)| amount.is_none()), "{expected:?} is missing");
}

fn any_half_life() -> impl Strategy<Value = Option<Span>> {
    let seconds = prop_oneof![1..100_u32, 100..100_000_u32, 100_000..40_000_000_u32];
    prop::option::weighted(0.8, seconds.prop_map(Span::from_seconds))
}

#[derive(Clone, Debug)]
enum Step {
    /// Adds or corrects the record of this number, at once or by way of the tail.
    Put(usize, Record, bool),
    Prune(i64),
    /// Sums so many of the records that the sums lack.
    Build(u32),
    Ask(i64, i64),
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (0..25_usize, any_record(), any::<bool>()).prop_map(|(id, record, at_once)| Step::Put(id, record, at_once)),
        1 => offset().prop_map(Step::Prune),
        3 => (1..4_u32).prop_map(Step::Build),
        2 => (offset(), offset()).prop_map(|(one, other)| Step::Ask(one.min(other), one.max(other) + 1)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), cases: if postgres().is_some() { 20 } else { 40 }, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn sums_are_right_at_every_stage_of_their_build_and_vanish_with_their_records(
        first in prop::collection::vec(any_record(), 0..20),
        steps in prop::collection::vec(any_step(), 0..30),
        (measure, half_life, last) in (any_measure(), any_half_life(), offset()),
    ) {
        let asking = |from, to| UsageQuery { half_life, ..query(measure.clone(), from, to) };
        let named = |(id, record): (usize, Record)| Record { record_id: id.to_string(), ..record };
        run(async {
            let (place, ledger) = fresh().await;
            // It builds nothing, and so sees each stage.
            let reader = place.open(Access::ReadOnly).await;
            ledger.store(first.into_iter().enumerate().map(named).collect(), OnClash::Keep).await.unwrap();
            let mut horizon = i64::MIN;
            for step in steps.into_iter().chain([Step::Build(99), Step::Build(99), Step::Ask(last, last + 5_000_000)]) {
                match step {
                    Step::Put(id, record, true) => drop(ledger.store(vec![named((id, record))], OnClash::Replace).await.unwrap()),
                    Step::Put(id, record, false) => drop(submit(&ledger, deliver(named((id, record)), OnClash::Replace)).await),
                    Step::Prune(cutoff) => {
                        ledger.prune(time(cutoff), place.directory.path()).await.unwrap();
                        horizon = horizon.max(cutoff);
                    }
                    Step::Build(records) => drop(ledger.prepare_some(&asking(0, 1), records).await.unwrap()),
                    Step::Ask(from, to) => {
                        let query = asking(from.max(horizon), from.max(horizon) + to - from);
                        agrees(&reader.usage(&query).await.unwrap(), &find(&ledger, Search::default()).await, &query);
                    }
                }
            }
            assert_eq!(place.number("SELECT MAX(lacks_upto) FROM tallies").await, 0);
            ledger.prune(time(1 << 30), place.directory.path()).await.unwrap();
            assert_eq!(place.number("SELECT COUNT(*) FROM sum_pages").await, 0);
        });
    }

    #[test]
    fn windows_from_fixed_dates_are_right_alone_together_and_in_a_series(
        records in prop::collection::vec(any_record(), 0..40),
        (measure, half_life) in (any_measure(), any_half_life()),
        ends in prop::collection::btree_set(offset(), 1..6),
        dates in prop::collection::vec(offset(), 0..3),
    ) {
        let records: Vec<_> = records.into_iter().zip(0..).map(|(r, id)| Record { record_id: id.to_string(), ..r }).collect();
        let memory = 10 * half_life.map_or(99_999, Span::seconds);
        let queries_at = |to: i64| -> Vec<_> {
            let starts = dates.iter().copied().filter(|&date| date < to).chain([to - memory]);
            starts.map(|from| UsageQuery { half_life, ..query(measure.clone(), from, to) }).collect()
        };
        run(async {
            let (_place, ledger) = fresh().await;
            ledger.store(records.clone(), OnClash::Keep).await.unwrap();
            let all: Vec<_> = ends.iter().flat_map(|&end| queries_at(end)).collect();
            let windows = all.iter().map(|query| query.from..query.to).collect();
            let mut series = ledger.usage_over_each(&all[0], windows, Time::UNIX_EPOCH).await.unwrap();
            for queries in ends.iter().map(|&end| queries_at(end)) {
                let starts: Vec<_> = queries.iter().map(|query| query.from).collect();
                let (together, _) = ledger.usage_from_each(&queries[0], &starts).await.unwrap();
                for (query, closed) in queries.iter().zip(together) {
                    let alone = ledger.usage(query).await.unwrap();
                    assert_eq!(alone.closed, closed);
                    agrees(&alone, &records, query);
                    agrees(&series.next().unwrap(), &records, query);
                }
            }
        });
    }
}

#[tokio::test]
async fn an_hour_counts_half_after_each_half_life() {
    let (_place, ledger) = fresh().await;
    ledger.store(vec![record("job", 1, 0, Some(3_600))], OnClash::Keep).await.unwrap();
    // An hour that has just ended is worth 3,600 s × (1 − 2^(−1/336)) / (ln 2 / 336).
    for (days, seconds) in [(0, 3_596.289_26), (14, 1_798.144_63), (126, 7.024_002), (141, 0.0)] {
        let to = 3_600 + days * 86_400;
        let plain = query(Measure::cores(None), to - 140 * 86_400, to);
        let table = ledger.usage(&UsageQuery { half_life: Some(Span::days(14)), ..plain }).await;
        let found = table.unwrap().closed[0].amount.millionths() as f64 / 1e6;
        assert!((found - seconds).abs() <= seconds * 1e-6, "{found} after {days} days");
    }
}

#[tokio::test]
async fn classes_that_share_a_row_keep_their_own_sums() {
    let (_place, ledger) = fresh().await;
    let query =
        UsageQuery { half_life: Some(Span::HOUR), ..query(Measure::cores(None), 500, 5_000) };
    let job = |id: i64, cores| Record {
        meta: [("group_id".to_owned(), vec![(id % 300).to_string()])].into(),
        ..record(&id.to_string(), cores, id * 7, Some(id * 7 + 900))
    };
    let mut records: Vec<_> = (0..900).map(|id| job(id, 1 + id % 7)).collect();
    ledger.prepare(&query).await.unwrap();
    for batch in records.chunks(200) {
        ledger.store(batch.to_vec(), OnClash::Keep).await.unwrap();
    }
    records[100..140].iter_mut().for_each(|record| record.stop_time = Some(time(4_500)));
    ledger.store(records[100..140].to_vec(), OnClash::Replace).await.unwrap();
    agrees(&ledger.usage(&query).await.unwrap(), &records, &query);
}
