//! Records that are stored first, and summed later.

use crate::*;

/// Jobs of 100 core-seconds each.
fn jobs(ids: std::ops::Range<i64>) -> Submission {
    let job = |id: i64| record(&format!("job {id}"), 1, id % 800, Some(id % 800 + 100));
    let records = ids.map(job).collect();
    let delivery = Delivery { records, on_clash: OnClash::Refuse, ..Delivery::default() };
    Submission::new(Change::Deliver(delivery), "tester")
}

/// Only what the stored sums do not hold is changed by this.
async fn double_all_rows(place: &Place) {
    place.execute("UPDATE records SET amounts = '2'").await;
}

#[tokio::test]
async fn a_long_tail_counts_at_once_and_is_then_summed() {
    let (place, ledger) = fresh().await;
    assert_eq!(core_seconds(&ledger).await, "");
    ledger.submit_unsummed(&[jobs(0..300), jobs(300..4_000)]).await.unwrap();
    assert_eq!(core_seconds(&ledger).await, "400000");
    ledger.catch_up().await.unwrap();
    ledger.submit(&[jobs(4_000..4_010)]).await.unwrap();
    assert_eq!(core_seconds(&ledger).await, "401000");
    double_all_rows(&place).await;
    assert_eq!(core_seconds(&ledger).await, "402000");
}

#[tokio::test]
async fn summing_beside_other_summers_and_writers_counts_each_record_once() {
    let (place, ledger) = fresh().await;
    core_seconds(&ledger).await;
    let other = place.open(Access::Existing).await;
    for round in 0..4 {
        ledger.submit_unsummed(&[jobs(4_000 * round..4_000 * (round + 1))]).await.unwrap();
        let grown = record(&format!("job {}", 4_000 * round), 8, 0, Some(100));
        let replacing = async {
            // In every second round the two summers meet alone.
            if round % 2 == 0 {
                submit(&other, deliver(grown, OnClash::Replace)).await;
            }
        };
        let (one, two, ()) = tokio::join!(ledger.catch_up(), other.catch_up(), replacing);
        one.and(two).unwrap();
    }
    assert_eq!(core_seconds(&ledger).await, (16_000 * 100 + 2 * 700).to_string());
}

/// SQLite has one lock for all writers.
#[tokio::test]
async fn on_postgres_new_records_and_sums_do_not_wait_for_each_other() {
    let (place, ledger) = fresh().await;
    core_seconds(&ledger).await;
    let mut summer = connect(&place.url()).await;
    if postgres().is_some() {
        sqlx::raw_sql("BEGIN; UPDATE summed SET version = 0").execute(&mut summer).await.unwrap();
    }
    ledger.submit_unsummed(&[jobs(0..4_000)]).await.unwrap();
    summer.close().await.unwrap();
    let writing = ledger.change_state("lab").await.unwrap();
    let writing = postgres().map(|_| writing);
    ledger.catch_up().await.unwrap();
    drop(writing);
    double_all_rows(&place).await;
    assert_eq!(core_seconds(&ledger).await, "400000");
}

#[tokio::test]
async fn a_record_that_takes_the_number_of_a_pruned_one_counts() {
    let (place, ledger) = fresh().await;
    core_seconds(&ledger).await;
    ledger.store(vec![record("old", 1, -900, Some(-500))], OnClash::Keep).await.unwrap();
    assert_eq!(ledger.prune(time(0), place.directory.path()).await.unwrap(), 1);
    ledger.submit(&[jobs(0..1)]).await.unwrap();
    assert_eq!(core_seconds(&ledger).await, "100");
}

#[tokio::test]
async fn one_known_id_among_many_senders_costs_the_others_nothing() {
    let (_place, ledger) = fresh().await;
    ledger.submit(&[jobs(0..2)]).await.unwrap();
    let receipts = ledger.submit(&[jobs(5..7), jobs(1..3), jobs(6..8)]).await.unwrap();
    let counts: Vec<_> = receipts.iter().map(|receipt| (receipt.new, receipt.repeated)).collect();
    assert_eq!((counts, &*core_seconds(&ledger).await), (vec![(2, 0), (1, 1), (1, 1)], "600"));
}

#[tokio::test]
async fn ids_that_look_like_array_syntax_stay_as_they_are() {
    let (_place, ledger) = fresh().await;
    let ids = ["NULL", r#"a","b"#, r"c\", r#"\""#, "{d},", " e ", "f\n\t"];
    let mut records = ids.map(|id| record(id, 1, 0, Some(1))).to_vec();
    records[0].components.clear();
    let delivery =
        Delivery { records: records.clone(), on_clash: OnClash::Refuse, ..Delivery::default() };
    submit(&ledger, Change::Deliver(delivery)).await;
    assert_eq!(find(&ledger, Search::default()).await, records);
}

#[tokio::test]
async fn a_database_that_was_restored_meanwhile_gets_its_shapes_again() {
    let (place, ledger) = fresh().await;
    ledger.submit(&[jobs(0..1)]).await.unwrap();
    place.execute("DELETE FROM records; DELETE FROM texts").await;
    ledger.submit(&[jobs(1..2)]).await.unwrap();
    assert_eq!(find(&ledger, Search::default()).await, [record("job 1", 1, 1, Some(101))]);
}
