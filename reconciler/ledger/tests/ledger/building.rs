//! New sums are built beside the writers.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;

use crate::decay::agrees;
use crate::*;

/// Lets `future` go on to its next wait, and waits with it. Gives whether it has ended.
async fn one_step(mut future: Pin<&mut impl Future>) -> bool {
    let mut is_woken = false;
    poll_fn(|context| match std::mem::replace(&mut is_woken, true) {
        false => future.as_mut().poll(context).map(|_| true),
        true => Poll::Ready(false),
    })
    .await
}

fn jobs() -> Vec<Record> {
    (0..30).map(|id| record(&id.to_string(), 1, id, Some(id + 100))).collect()
}

/// The signal is the tally's row. The query that builds stands still from then on, so a writer
/// that had to wait for it would fail.
#[tokio::test]
async fn writers_go_on_while_a_query_builds_its_sums() {
    let (place, ledger) = fresh().await;
    let (mut records, other) = (jobs(), place.open(Access::Existing).await);
    ledger.store(records.clone(), OnClash::Keep).await.unwrap();
    let query = UsageQuery { half_life: Some(Span::HOUR), ..query(Measure::cores(None), 0, 500) };
    let mut building = pin!(ledger.usage(&query));
    while place.number("SELECT COUNT(*) FROM tallies WHERE lacks_upto > 0").await == 0 {
        assert!(!one_step(building.as_mut()).await, "the sums were built in one transaction");
    }
    other.change_state("lab").await.unwrap().commit().await.unwrap();
    records[3].components[0].amount = 8;
    records.push(record("new", 2, 0, Some(50)));
    other.store(records.clone(), OnClash::Replace).await.unwrap();
    agrees(&building.await.unwrap(), &records, &query);
}

#[tokio::test]
async fn a_correction_or_a_second_builder_at_any_point_of_a_round_counts_once() {
    let query = query(Measure::cores(None), 0, 500);
    for steps in 0.. {
        let (place, ledger) = fresh().await;
        let (mut records, other) = (jobs(), place.open(Access::Existing).await);
        ledger.store(records.clone(), OnClash::Keep).await.unwrap();
        ledger.prepare_some(&query, 10).await.unwrap();
        let mut round = pin!(async { ledger.prepare_some(&query, 10).await.unwrap() });
        for _ in 0..steps {
            if one_step(round.as_mut()).await {
                return assert!(steps > 1);
            }
        }
        records[25].components[0].amount = 8;
        let meddling = async {
            other.store(records[25..26].to_vec(), OnClash::Replace).await.unwrap();
            if steps % 2 == 0 {
                other.prepare_some(&query, 7).await.unwrap();
            }
        };
        tokio::join!(round, meddling);
        agrees(&ledger.usage(&query).await.unwrap(), &records, &query);
    }
}
