//! A job that is seen again, in another shape.

use fairsync_model::stamp;

use crate::*;

fn with(mut record: Record, meta: &[(&str, &str)], amounts: &[(&str, i64)]) -> Record {
    record.meta.extend(meta.iter().map(|&(key, value)| (key.to_owned(), vec![value.to_owned()])));
    record
        .components
        .extend(amounts.iter().map(|&(name, amount)| Component::unscored(name, amount)));
    record
}

fn run(job: &str, start: i64, stop: Option<i64>, state: &str) -> Record {
    with(
        record(&format!("slurm-c-{job}-{}", EPOCH + start), 2, start, stop),
        &[("state", state)],
        &[],
    )
}

fn done(job: &str, start: i64, stop: i64) -> Record {
    run(job, start, Some(stop), "COMPLETED")
}

fn submitted(record: Record, at: i64) -> Record {
    with(record, &[("submit_time", &stamp(time(at)))], &[])
}

fn ended(record: Record, at: i64) -> Record {
    with(record, &[("ended_at", &stamp(time(at)))], &[])
}

/// In each rotation of either direction, one by one and all at once, and a second time.
async fn make(views: &[Record], expected: &[Record]) {
    let stops = expected.iter().filter_map(|one| Some(one.stop_time? - one.start_time));
    let usage = 2 * stops.map(|length| length.num_seconds()).sum::<i64>();
    for (turn, size) in (0..2 * views.len()).flat_map(|turn| [(turn, 1), (turn, views.len())]) {
        let mut order = views.to_vec();
        order.rotate_left(turn / 2);
        if turn % 2 == 1 {
            order.reverse();
        }
        let (_place, ledger) = fresh().await;
        core_seconds(&ledger).await;
        for batch in order.chunks(size) {
            assert!(
                !ledger
                    .store(batch.to_vec(), OnClash::Keep)
                    .await
                    .unwrap()
                    .contains(&Stored::Clash),
                "{order:?}"
            );
        }
        assert_eq!(find(&ledger, Search::default()).await, expected, "{order:?}");
        assert_eq!(core_seconds(&ledger).await, usage.to_string(), "{order:?}");
        let again = ledger.store(order.clone(), OnClash::Keep).await.unwrap();
        assert_eq!(again, vec![Stored::Repeated; order.len()], "{order:?}");
    }
}

#[tokio::test]
async fn a_run_that_dumps_have_cut_counts_once() {
    let whole = [done("9", 100, 900)];
    for views in [
        vec![
            run("9", 100, None, "RUNNING"),
            run("9", 100, Some(300), "RUNNING"),
            done("9", 100, 900),
        ],
        vec![run("9", 100, Some(950), "RUNNING"), done("9", 100, 900)],
        vec![done("9", 100, 300), done("9", 500, 900), done("9", 100, 900)],
        vec![run("9", 100, Some(300), "RUNNING"), done("9", 300, 600), done("9", 500, 900)],
        vec![run("9", 100, Some(900), "COMPLETING"), done("9", 400, 500), done("9", 100, 900)],
    ] {
        make(&views, &whole).await;
    }
    let last = submitted(done("9", 500, 900), 0);
    for first in [run("9", 100, None, "RUNNING"), done("9", 100, 499)] {
        make(&[submitted(first, 0), last.clone()], &[submitted(whole[0].clone(), 0)]).await;
    }
    // It stood still from 200 to 700.
    let suspended = ended(done("9", 100, 400), 900);
    make(&[suspended.clone(), done("9", 800, 900), done("9", 100, 150)], &[suspended]).await;
}

#[tokio::test]
async fn other_runs_of_one_job_stay_apart() {
    for runs in [
        [run("9", 100, Some(300), "REQUEUED"), done("9", 300, 900)],
        [submitted(done("9", 100, 300), 0), submitted(done("9", 300, 900), 300)],
        [done("9", 100, 300), done("9", 400, 900)],
        [done("9", 100, 300), done("90", 100, 900)],
        [done("9", 100, 300), with(done("9", 200, 900), &[("site_id", "other")], &[])],
        [submitted(done("9", 400, 900), 300), submitted(run("9", 100, None, "RUNNING"), 0)],
    ] {
        make(&runs, &runs).await;
    }
}

#[tokio::test]
async fn a_task_counts_once_under_both_its_names() {
    let both = |job, task| with(done(job, 100, 900), &[("task_id", task)], &[]);
    let views = [
        done("6_1", 100, 900),
        both("8", "6_1"),
        done("6_1", 400, 900),
        run("6_1", 100, None, "RUNNING"),
        done("8", 100, 900),
    ];
    make(&views, &[both("8", "6_1")]).await;
    make(&[done("6_2", 100, 800), both("8", "6_1")], &[done("6_2", 100, 800), both("8", "6_1")])
        .await;
}

#[tokio::test]
async fn the_facts_of_all_views_are_kept() {
    let job = |amounts| with(done("9", 100, 900), &[], amounts);
    let mut epilog = with(run("9", 100, Some(900), "COMPLETING"), &[("qos", "low")], &[]);
    epilog.components[0].scores.push(Score { name: "HS".to_owned(), value: 2.0 });
    let mut all = with(job(&[("TotalCPU", 70)]), &[("qos", "low")], &[]);
    all.components[0] = epilog.components[0].clone();
    make(&[epilog, job(&[("TotalCPU", 70)]), job(&[("TotalCPU", 5)])], &[all]).await;

    let plain = record("job", 2, 0, Some(100));
    let as_written = with(plain.clone(), &[("submit_time", "15.03.2026 10:00")], &[]);
    let full = with(
        submitted(plain.clone(), 0),
        &[("time_limit", "60")],
        &[("GPUs:a100", 1), ("TotalCPU", 0)],
    );
    make(&[plain, as_written, full.clone()], &[full]).await;
}

#[tokio::test]
async fn a_contradiction_is_a_clash_and_auditors_routes_change_nothing() {
    let (_place, ledger) = fresh().await;
    let memory = |record, amount| with(record, &[], &[("Memory", amount)]);
    let stored = [memory(record("job", 2, 0, Some(100)), 1), memory(done("9", 100, 900), 1)];
    ledger.store(stored.to_vec(), OnClash::Keep).await.unwrap();
    let other = [
        memory(record("job", 2, 0, Some(100)), 2),
        record("job", 2, 0, Some(200)),
        memory(done("9", 100, 900), 2),
        with(done("9", 100, 950), &[("group_id", "b")], &[]),
    ];
    assert_eq!(ledger.store(other.into(), OnClash::Keep).await.unwrap(), [Stored::Clash; 4]);
    let fuller = stored.clone().map(|record| submitted(record, 0));
    assert_eq!(ledger.store(fuller.into(), OnClash::Refuse).await.unwrap(), [Stored::Clash; 2]);
    assert_eq!(find(&ledger, Search::default()).await, stored);
    assert_eq!(submit(&ledger, deliver(done("9", 200, 900), OnClash::Refuse)).await.new, 1);
}

#[tokio::test]
async fn a_collectors_record_takes_the_place_of_an_imported_piece() {
    let (_place, ledger) = fresh().await;
    core_seconds(&ledger).await;
    submit(&ledger, deliver(done("9", 500, 900), OnClash::Keep)).await;
    assert_eq!(submit(&ledger, deliver(done("9", 100, 900), OnClash::Overwrite)).await.updated, 1);
    assert_eq!(
        (find(&ledger, Search::default()).await, &*core_seconds(&ledger).await),
        (vec![done("9", 100, 900)], "1600")
    );
}

#[tokio::test]
async fn what_differs_from_job_to_job_makes_no_shape_of_its_own() {
    let (place, ledger) = fresh().await;
    let job = |n: i64| {
        with(
            submitted(record(&n.to_string(), 1, 0, Some(n)), n),
            &[("time_limit", &(n % 50).to_string())],
            &[],
        )
    };
    let mut records: Vec<_> = (1..=200).map(job).collect();
    ledger.store(records.clone(), OnClash::Keep).await.unwrap();
    assert_eq!(place.number("SELECT COUNT(*) FROM texts").await, 1);
    for (n, values) in (201..).zip([vec![], vec!["a, \"b\""], vec!["1", "2"], vec!["3"]]) {
        let mut odd = Record { components: Vec::new(), ..job(n) };
        odd.meta.insert("submit_time".to_owned(), values.into_iter().map(str::to_owned).collect());
        records.push(odd);
    }
    ledger.store(records.clone(), OnClash::Keep).await.unwrap();
    assert_eq!(find(&ledger, Search::default()).await, records);
    // A policy may still match on one.
    let by_limit = UsageQuery {
        keys: ["time_limit".to_owned()].into(),
        ..query(Measure::cores(None), 0, 1_000)
    };
    let table = ledger.usage(&by_limit).await.unwrap();
    let seven = table.closed.iter().find(|row| row.class.meta["time_limit"] == ["7"]).unwrap();
    assert_eq!(seven.amount.to_string(), (7 + 57 + 107 + 157).to_string());
}
