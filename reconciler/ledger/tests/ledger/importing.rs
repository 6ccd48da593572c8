//! An import of many transactions, as readers and other writers meet it.

use fairsync_ledger::Import;

use crate::*;

fn jobs(ids: std::ops::Range<i64>, cores: i64) -> Vec<Record> {
    ids.map(|id| record(&format!("job {id}"), cores, 0, Some(100))).collect()
}

/// What each kind of reader sees: stored sums, no sums, a sweep, a walk and a search.
async fn seen(ledger: &Ledger) -> [i64; 5] {
    let sum =
        |table: UsageTable| table.closed.iter().map(|row| row.amount.to_f64() as i64).sum::<i64>();
    let cores = |record: &Record| record.components[0].amount;
    let summed = query(Measure::cores(None), 0, 1_000);
    let unsummed = UsageQuery { keys: ["other".to_owned()].into(), ..summed.clone() };
    let (mut swept, mut walked) = (0, 0);
    let sweep = |record: &Record, (): &mut ()| {
        swept += cores(record);
        Ok::<_, Error>(())
    };
    ledger.each_stopped((time(0), time(1_000)), sweep).await.unwrap();
    ledger
        .visit((time(0), time(1_000)), i64::MAX, |record| walked += cores(&record))
        .await
        .unwrap();
    [
        sum(ledger.usage(&summed).await.unwrap()) / 100,
        sum(ledger.usage_as_kept(&unsummed).await.unwrap()) / 100,
        swept,
        walked,
        find(ledger, Search::default()).await.iter().map(cores).sum(),
    ]
}

/// Ten jobs of one core are stored. It replaces the last five, twice, and adds five.
async fn halfway() -> (Place, Ledger, Import) {
    let (place, ledger) = fresh().await;
    ledger.store(jobs(0..10, 1), OnClash::Keep).await.unwrap();
    assert_eq!(seen(&ledger).await, [10; 5]);
    let mut import = ledger.import().await.unwrap();
    for (ids, cores) in [(5..10, 2), (5..15, 3)] {
        import.store(jobs(ids, cores), OnClash::Replace).await.unwrap();
        import.give_way().await.unwrap();
        assert_eq!(seen(&ledger).await, [10; 5]);
    }
    (place, ledger, import)
}

#[tokio::test]
async fn readers_see_none_of_it_and_then_all_while_the_state_can_be_written() {
    let (place, ledger, import) = halfway().await;
    let other = place.open(Access::Existing).await;
    other.change_state("lab").await.unwrap().commit().await.unwrap();
    assert!(matches!(other.check_storable().await, Err(Error::Importing)));
    assert_eq!(other.last_record().await.unwrap(), 10);
    import.commit().await.unwrap();
    assert_eq!(seen(&ledger).await, [35; 5]);
    assert_eq!(place.number("SELECT COUNT(*) FROM replaced").await, 0);
    other.store(jobs(15..16, 1), OnClash::Keep).await.unwrap();
    assert_eq!(seen(&ledger).await, [36; 5]);
}

#[tokio::test]
async fn one_that_fails_or_is_killed_leaves_nothing() {
    for is_killed in [false, true] {
        let (place, ledger, import) = halfway().await;
        match is_killed {
            true => drop(import),
            false => import.abandon().await,
        }
        assert_eq!(seen(&ledger).await, [10; 5]);
        let outcomes = ledger.store(jobs(9..11, 1), OnClash::Keep).await.unwrap();
        assert_eq!(outcomes, [Stored::Repeated, Stored::New]);
        assert_eq!(seen(&ledger).await, [11; 5]);
        assert_eq!(place.number("SELECT COUNT(*) FROM records").await, 11);
    }
}

#[tokio::test]
async fn one_that_is_killed_once_it_counts_is_whole() {
    let (place, ledger, import) = halfway().await;
    drop(import);
    // All that its commit does before it turns to the sums.
    place.execute("DELETE FROM records WHERE record_id = ''; UPDATE summed SET import = 2").await;
    assert_eq!(seen(&ledger).await, [35; 5]);
    ledger.store(jobs(15..16, 1), OnClash::Keep).await.unwrap();
    assert_eq!(seen(&ledger).await, [36; 5]);
    assert_eq!(place.number("SELECT COUNT(*) FROM replaced").await, 0);
}

#[tokio::test]
async fn one_that_was_cleared_away_does_not_go_on() {
    let (place, ledger, mut import) = halfway().await;
    place.execute("UPDATE summed SET version = version + 1").await;
    assert!(import.store(jobs(20..21, 1), OnClash::Keep).await.is_err());
    assert!(import.commit().await.is_err());
    assert_eq!(seen(&ledger).await, [10; 5]);
}
