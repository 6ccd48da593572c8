//! Writing, opening and locking.

use crate::*;

#[tokio::test]
async fn writes_are_idempotent() {
    let (_place, ledger) = fresh().await;
    let story = [
        (record("job", 2, 0, None), Stored::New),
        (record("job", 2, 5, None), Stored::Repeated),
        (record("job", 2, 0, Some(100)), Stored::Updated),
        (record("job", 2, 0, Some(100)), Stored::Repeated),
        (record("job", 2, 0, None), Stored::Repeated),
        (record("job", 9, 0, Some(100)), Stored::Clash),
    ];
    let (records, expected): (Vec<_>, Vec<_>) = story.into_iter().unzip();
    assert_eq!(ledger.store(records, OnClash::Keep).await.unwrap(), expected);
    assert_eq!(core_seconds(&ledger).await, "200");
}

#[tokio::test]
async fn a_record_comes_back_as_it_was_stored() {
    let (_place, ledger) = fresh().await;
    let json = r#"{"record_id":"a#1 é","meta":{"k":["z","a"]},"components":[{"name":"Cores","amount":9223372036854775807,
        "scores":[{"name":"HS","value":0.30000000000000004}]}],"start_time":"2026-01-01T00:00:00.123456Z"}"#;
    let stored: Record = serde_json::from_str(json).unwrap();
    ledger.store(vec![stored.clone()], OnClash::Keep).await.unwrap();
    let mut found = Vec::new();
    ledger
        .visit((stored.start_time, stored.start_time), i64::MAX, |record| found.push(record))
        .await
        .unwrap();
    assert_eq!(Measure::cores(None).flow(&stored.components, None).lack, Some(Lack::TooLarge));
    assert_eq!(found, [stored]);
}

#[tokio::test]
async fn a_sweep_gives_every_record_of_its_range_as_it_was_stored() {
    let (_place, ledger) = fresh().await;
    let job = |n: i64| record(&format!("ü {n} 7 'x"), n, 0, Some(n % 100));
    let mut records: Vec<_> = (0..9_000).map(job).collect();
    records[50].components.clear();
    ledger
        .store([records.clone(), vec![record("open", 1, 0, None)]].concat(), OnClash::Keep)
        .await
        .unwrap();
    let mut found = Vec::new();
    let keep = |record: &Record, _: &mut ()| {
        found.push(record.clone());
        Ok::<_, Error>(())
    };
    ledger.each_stopped((time(50), time(52)), keep).await.unwrap();
    records.retain(|record| (time(50)..time(52)).contains(&record.stop_time.unwrap()));
    [&mut found, &mut records]
        .into_iter()
        .for_each(|all| all.sort_by(|a, b| a.record_id.cmp(&b.record_id)));
    assert_eq!((found.len(), found), (180, records));
}

#[tokio::test]
async fn a_writer_that_is_dropped_leaves_nothing() {
    let (_place, ledger) = fresh().await;
    assert_eq!(core_seconds(&ledger).await, "");
    let mut writer = ledger.writer().await.unwrap();
    writer.store(vec![record("job", 2, 0, Some(100))], OnClash::Keep).await.unwrap();
    drop(writer);
    assert_eq!(
        (ledger.last_record().await.unwrap(), core_seconds(&ledger).await),
        (0, String::new())
    );
}

#[tokio::test]
async fn only_a_ledger_of_a_known_format_is_opened() {
    let ((newer, ledger), other) = (fresh().await, Place::new().await);
    ledger.close().await;
    newer.execute("INSERT INTO fairsync_format VALUES (99)").await;
    other.execute("CREATE TABLE recipes (name TEXT)").await;
    let text = other.directory.path().join("text.db").display().to_string();
    assert!(matches!(Ledger::open(&text, Access::Existing).await, Err(Error::Missing(_))));
    std::fs::write(&text, "not a database, but long enough to have a header".repeat(9)).unwrap();
    for (location, message) in [
        (&newer.location, "upgrade fairsync"),
        (&other.location, "not a fairsync ledger"),
        (&text, "not a SQLite file"),
    ] {
        let error = Ledger::open(location, Access::Create).await.err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_ledger_of_the_first_format_opens_whole() {
    let place = Place::new().await;
    let first = match postgres() {
        Some(_) => include_str!("../../migrations/postgres/0001_ledger.sql"),
        None => include_str!("../../migrations/sqlite/0001_ledger.sql"),
    };
    let digest = if postgres().is_some() { "'0'" } else { "x'00'" };
    let (start, stop) = (time(0).timestamp_micros(), time(100).timestamp_micros());
    let content = format!(
        r#"CREATE TABLE fairsync_format (version BIGINT NOT NULL);
        INSERT INTO fairsync_format VALUES (1);
        INSERT INTO texts (digest, body) VALUES ({digest}, '[{{"group_id":["a"]}},[["Cores",[]]]]');
        INSERT INTO records (record_id, start_us, stop_us, shape, amounts) VALUES ('old', {start}, {stop}, 1, '2');
        INSERT INTO documents VALUES ('lab', 'note', '7')"#
    );
    place.execute(&format!("{first}\n{content}")).await;
    let ledger = place.open(Access::Existing).await;
    assert_eq!(find(&ledger, Search::default()).await, [record("old", 2, 0, Some(100))]);
    assert_eq!(ledger.document("lab", "note").await.unwrap(), Some(7));
    assert_eq!(submit(&ledger, close("unknown", 5)).await.unknown, 1);
    submit(&ledger, deliver(record("new", 3, 0, Some(100)), OnClash::Refuse)).await;
    assert_eq!(core_seconds(&ledger).await, "500");
}

#[tokio::test]
async fn a_site_has_one_lock() {
    let mut place = Place::new().await;
    place.location = place.location.replace("/l.db", "/odd name?%#.db");
    let (one, other) = (place.open(Access::Create).await, place.open(Access::Existing).await);
    let held = one.lock_site("a", Duration::ZERO).await.unwrap();
    assert!(matches!(other.lock_site("a", Duration::ZERO).await, Err(Error::Locked { .. })));
    other.lock_site("b", Duration::ZERO).await.unwrap();
    assert!(held.is_held().await);
    drop(held);
    other.lock_site("a", Duration::from_secs(10)).await.unwrap();
}

#[tokio::test]
async fn a_leader_is_seen_and_an_onlooker_is_not() {
    let ((place, one), (_elsewhere, unrelated)) = (fresh().await, fresh().await);
    let other = place.open(Access::ReadOnly).await;
    // Several names, so that the lock's number has either sign.
    for site in ["a", "b", "c", "d", "e", "f"] {
        let looks = futures_util::future::try_join_all((0..4).map(|_| other.has_leader(site)));
        assert_eq!(looks.await.unwrap(), [false; 4]);
        let _held = one.lock_leader(site).await.unwrap().unwrap();
        assert!(other.has_leader(site).await.unwrap());
        assert!(other.lock_leader(site).await.unwrap().is_none());
        assert!(!unrelated.has_leader(site).await.unwrap());
    }
}

#[tokio::test]
async fn writers_take_turns() {
    let (place, ledger) = fresh().await;
    core_seconds(&ledger).await;
    let write = async |_| {
        let own = place.open(Access::Existing).await;
        let mut new = 0;
        for id in 0..10 {
            let change = deliver(record(&id.to_string(), 1, 0, Some(100)), OnClash::Refuse);
            new += submit(&own, change).await.new;
        }
        new
    };
    let new = futures_util::future::join_all((0..4).map(write)).await;
    assert_eq!((new.iter().sum::<u64>(), &*core_seconds(&ledger).await), (10, "1000"));
}
