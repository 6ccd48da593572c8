//! A long journal, which is packed and archived.

use std::ops::ControlFlow;

use fairsync_ledger::{HistoryFile, JournalFilter};
use fairsync_model::{Cause, JournalEntry, Outcome};

use crate::*;

const CYCLES: i64 = 30;

/// 300 groups an hour. In one cycle the clock is ahead, and one entry stays pending.
fn entries() -> Vec<JournalEntry> {
    let entry = |number: i64| {
        let (cycle, group) = (number / 300, format!("g\"{}", number % 300));
        JournalEntry {
            time: time(3_600 * if cycle == 7 { 100 } else { cycle }),
            revision: format!("{}beef", cycle / 10),
            author: None,
            operator: None,
            rule: format!("rule{}", number % 2),
            object: group.clone(),
            group,
            cluster: "hpc".to_owned(),
            setting: "q.w".to_owned(),
            old: None,
            last_applied: None,
            new: None,
            cause: if number % 1_000 == 1 { Cause::Drift } else { Cause::Usage },
            reason: format!("{number}: \"cause\":\"drift\""),
            usage: None,
            consumed: None,
            outcome: if number == 50 { Outcome::Pending } else { Outcome::Applied },
            error: None,
        }
    };
    (0..300 * CYCLES).map(entry).collect()
}

async fn packed() -> (Place, Ledger, Vec<JournalEntry>) {
    let ((place, ledger), mut all) = (fresh().await, entries());
    let mut change = ledger.change_state("lab").await.unwrap();
    for entry in &all {
        change.append(entry.clone(), None).await.unwrap();
    }
    change.commit().await.unwrap();
    ledger.pack_journal("lab").await.unwrap();
    assert_eq!(place.number("SELECT COUNT(*) FROM journal").await, 300 * CYCLES - 8_192);
    all.sort_by_key(|entry| entry.time);
    (place, ledger, all)
}

#[tokio::test]
async fn packs_change_no_answer() {
    let (_place, ledger, all) = packed().await;
    let (any, hour) = (JournalFilter::default(), |hour: i64| time(3_600 * hour));
    type Accepts<'a> = &'a dyn Fn(&JournalEntry) -> bool;
    let cases: [(JournalFilter, Accepts); 5] = [
        (any.clone(), &|_| true),
        (JournalFilter { group: Some("g\"5".into()), ..any.clone() }, &|one| one.group == "g\"5"),
        (JournalFilter { cause: Some(Cause::Drift), ..any.clone() }, &|one| {
            one.cause == Cause::Drift
        }),
        (
            JournalFilter {
                revision: Some("1b".into()),
                rule: Some("rule1".into()),
                ..any.clone()
            },
            &|one| one.revision == "1beef" && one.rule == "rule1",
        ),
        (JournalFilter { since: Some(hour(26)), until: Some(hour(28)), ..any.clone() }, &|one| {
            (hour(26)..=hour(28)).contains(&one.time)
        }),
    ];
    for (filter, accepts) in cases {
        let (expected, mut streamed) =
            (Vec::from_iter(all.iter().filter(|one| accepts(one)).cloned()), Vec::new());
        let keep = |entry| {
            streamed.push(entry);
            ControlFlow::Continue(())
        };
        ledger.each_entry("lab", &filter, keep).await.unwrap();
        assert!(streamed == expected, "{filter:?}");
        assert!(ledger.journal("lab", &filter).await.unwrap() == expected, "{filter:?}");
        let newest =
            ledger.journal("lab", &JournalFilter { limit: Some(7), ..filter }).await.unwrap();
        assert_eq!(newest, expected[expected.len() - 7..]);
    }
    assert_eq!(ledger.pending("lab").await.unwrap().len(), 1);
    let around = ledger.journal_around("lab", hour(6), hour(50)).await.unwrap();
    assert_eq!(around, [Some(7 * 300), Some(8 * 300 + 1)]);
}

#[tokio::test]
async fn archives_bring_the_journal_back_once() {
    let (place, ledger, all) = packed().await;
    let (archive, cutoff, any) =
        (place.directory.path().join("old"), time(3_600 * 29), JournalFilter::default());
    assert!(ledger.prune_history("lab", cutoff, &archive).await.is_err());
    std::fs::create_dir(&archive).unwrap();
    assert_eq!(ledger.prune_history("lab", cutoff, &archive).await.unwrap(), 28 * 300 - 1);
    assert_eq!(ledger.journal("lab", &any).await.unwrap().len(), 601);
    assert_eq!(ledger.journal_horizon("lab").await.unwrap(), Some(time(3_600 * 28)));
    for expected in [28 * 300 - 1, 0] {
        let mut back = 0;
        for path in archive.read_dir().unwrap().map(|file| file.unwrap().path()) {
            assert!(HistoryFile::is_named(&path));
            back += ledger.restore_history(HistoryFile::read(&path).unwrap()).await.unwrap();
        }
        assert_eq!(back, expected);
    }
    assert!(ledger.journal("lab", &any).await.unwrap() == all);
    assert_eq!(ledger.journal_horizon("lab").await.unwrap(), None);
}
