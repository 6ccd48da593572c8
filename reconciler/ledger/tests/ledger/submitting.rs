//! Submissions, searches and pruning.

use crate::*;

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
async fn a_long_search_meets_new_shapes_and_more_lookups_than_connections() {
    let (_place, ledger) = fresh().await;
    let job = |n: i64| {
        let mut job = record(&format!("job{n}"), 1 + n % 2, 0, Some(1 + n));
        job.meta.insert("queue".into(), vec![format!("q{}", n / 3)]);
        job
    };
    let records = Vec::from_iter((0..2_200).map(job));
    ledger.store(records.clone(), OnClash::Keep).await.unwrap();
    let amounts = vec![("Cores".into(), Operator::Equals, 1)];
    let some = Search { amounts, limit: Some(800), ..Search::default() };
    let one = |n| find(&ledger, Search { record_id: Some(format!("job{n}")), ..Search::default() });
    let (all, some, ones) = tokio::join!(
        find(&ledger, Search::default()),
        find(&ledger, some),
        futures_util::future::join_all((0..40).map(one))
    );
    assert_eq!(all, records);
    assert_eq!(some, Vec::from_iter(records.iter().step_by(2).take(800).cloned()));
    assert_eq!(ones.concat(), records[..40]);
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
