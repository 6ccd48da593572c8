//! Adding scaled scores while senders go on writing.

use fairsync_ledger::throttled::Finished;

use crate::*;

fn scored(id: &str, stop: i64, scores: &[(&str, f64)]) -> Record {
    let mut record = record(id, 2, 0, Some(stop));
    let scores = scores.iter().map(|&(name, value)| Score { name: name.to_owned(), value });
    record.components[0].scores = scores.collect();
    record
}

#[tokio::test]
async fn a_scaled_score_never_outlives_the_run_that_it_was_made_for() {
    let (_place, ledger) = fresh().await;
    let raw = |id, stop| scored(id, stop, &[("HS", 10.0)]);
    let scaled = |id| scored(id, 100, &[("HS", 10.0), ("HS_throttled", 5.0)]);
    ledger.store(vec![raw("a", 100), raw("b", 100)], OnClash::Keep).await.unwrap();
    let mut finished = Finished::between(time(100), time(100));
    assert_eq!(finished.next(&ledger).await.unwrap().unwrap(), [raw("a", 100), raw("b", 100)]);
    assert_eq!(finished.next(&ledger).await.unwrap(), None);

    // One is corrected between reading and writing, and one is gone.
    submit(&ledger, close("b", 200)).await;
    let pairs = ["a", "b", "pruned"].map(|id| (raw(id, 100), scaled(id)));
    assert_eq!(ledger.swap(pairs.into()).await.unwrap(), 1);
    for on_clash in [OnClash::Keep, OnClash::Refuse, OnClash::Replace, OnClash::Overwrite] {
        assert_eq!(submit(&ledger, deliver(raw("a", 100), on_clash)).await.repeated, 1);
    }
    submit(&ledger, close("a", 100)).await;
    assert_eq!(find(&ledger, Search::default()).await, [scaled("a"), raw("b", 200)]);
    submit(&ledger, close("a", 150)).await;
    assert_eq!(find(&ledger, Search::default()).await, [raw("a", 150), raw("b", 200)]);
}
