//! Summaries, job records and sync counts tell the same, around the ends of months.

use std::collections::BTreeMap;

use chrono::{FixedOffset, TimeDelta};
use fairsync_apel::{Month, Months};
use fairsync_model::{Record, Time, parse_time};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::server::{month, number};
use crate::site::*;

/// Each is the first moment of the month beside it, except the leap day.
const BORDERS: [(&str, [&str; 2]); 4] = [
    ("2028-01-01", ["2027-12", "2028-01"]),
    ("2028-02-29", ["2028-02", "2028-02"]),
    ("2028-03-01", ["2028-02", "2028-03"]),
    ("2028-04-01", ["2028-03", "2028-04"]),
];

/// A record whose end is written in some time zone, and the month that it belongs to.
fn any_job() -> impl Strategy<Value = (Record, Month)> {
    let near =
        prop_oneof![-2..2_i64, -2_000_000..2_000_000_i64, -50_000_000_000..50_000_000_000_i64];
    let shape =
        (1..3_i64, 0..9_000_000_i64, 1..400_u32, prop::sample::select(vec!["/atlas", "/cms"]));
    (0..BORDERS.len(), near, -48..56_i32, 0..300_000_000_000_i64, shape).prop_map(
        |(border, micros, quarters, length, (cores, cpu, eighths, voms))| {
            let (day, months) = BORDERS[border];
            let end = parse_time(day).unwrap() + TimeDelta::microseconds(micros);
            let zone = FixedOffset::east_opt(quarters * 900).unwrap();
            let mut record = with(record("", &end.with_timezone(&zone).to_rfc3339()), "voms", voms);
            record.start_time = end - TimeDelta::microseconds(length);
            (record.components[0].amount, record.components[1].amount) = (cores, cpu);
            record.components[0].scores[0].value = f64::from(eighths) / 8.0;
            (record, months[usize::from(micros >= 0)].parse().unwrap())
        },
    )
}

async fn deliver(records: Vec<Record>, as_jobs: bool) -> Site {
    let mut site = Site::new(records).await;
    site.edit("2026-04-01", "2027-12-01").now = parse_time("2028-04-09").unwrap();
    if as_jobs {
        site.send_jobs();
    }
    site.publish(Months::All).await;
    site
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), cases: 24, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn all_three_kinds_of_message_agree(jobs in prop::collection::vec(any_job(), 1..60)) {
        let (mut records, mut expected) = (Vec::new(), BTreeMap::<Month, u64>::new());
        for (index, (record, month)) in jobs.into_iter().enumerate() {
            records.push(Record { record_id: index.to_string(), ..record });
            *expected.entry(month).or_default() += 1;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let [summed, single] = [false, true].map(|as_jobs| runtime.block_on(async { deliver(records.clone(), as_jobs).await.server }));
        for server in [&summed, &single] {
            let synced: BTreeMap<_, _> = server.syncs.values().map(|row| (month(row), number(row, "NumberOfJobs"))).collect();
            prop_assert_eq!(&synced, &expected);
        }
        let mut sums = BTreeMap::<_, [f64; 5]>::new();
        for job in single.jobs.values() {
            let end = Time::from_timestamp(number(job, "EndTime"), 0).unwrap();
            let [wall, cpu, score] = ["WallDuration", "CpuDuration", "ServiceLevel"].map(|key| number::<f64>(job, key));
            let parts = [1.0, wall, cpu, (wall * score).round_ties_even(), (cpu * score).round_ties_even()];
            let sum = sums.entry((Month::of(end), job["VO"].clone(), job["Processors"].clone())).or_default();
            sum.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        }
        let fields = ["NumberOfJobs", "WallDuration", "CpuDuration", "NormalisedWallDuration", "NormalisedCpuDuration"];
        let rows = summed.summaries.values().map(|row| {
            ((month(row), row["VO"].clone(), row["Processors"].clone()), fields.map(|key| number(row, key)))
        });
        prop_assert_eq!(rows.collect::<BTreeMap<_, _>>(), sums);
    }
}
