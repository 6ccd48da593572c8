//! Whatever changes, APEL ends up with each job once.

use fairsync_apel::Months::{All, Scheduled};
use fairsync_model::parse_time;

use crate::server::number;
use crate::site::*;

/// One job in May, which is closed, and one in June, on each of two clusters.
async fn published() -> Site {
    let ends = [("m", "2026-05-10"), ("j", "2026-06-10")];
    let on = |(id, end), cluster| with(record(&format!("{id}-{cluster}"), end), "site_id", cluster);
    let mut site =
        Site::new(ends.iter().flat_map(|&end| [on(end, "one"), on(end, "two")]).collect()).await;
    assert_eq!(site.publish(All).await, "Unchanged Published Published");
    site
}

#[tokio::test]
async fn a_late_record_republishes_its_month_and_no_other() {
    let mut site = published().await;
    assert_eq!(site.publish(All).await, "Unchanged Unchanged Unchanged");
    site.add(vec![record("late", "2026-05-31T23:59:59Z")]).await;
    assert!(site.publish(Scheduled).await.ends_with(" Published Unchanged"));
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 5"]);
}

#[tokio::test]
async fn a_changed_mapping_zeroes_old_rows_and_reaches_closed_months_only_on_request() {
    let mut site = published().await;
    site.edit("{meta: voms, regex: '(?<=/)[^/]+'}", "{value: lhc}")
        .edit("ce.example", "ce2.example");
    site.add(vec![record("late", "2026-05-11")]).await;
    let reports = site.try_publish(All).await.unwrap();
    assert!(reports[1].notes[0].contains("give `--month 2026-05`"));
    assert_eq!((reports[1].zeroed, reports[2].zeroed), (0, 1));
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 3", "EXAMPLE-T2 lhc 2"]);
    site.edit("HEPscore23", "Si2k").publish(one("2026-05")).await;
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 lhc 5"]);
    assert_eq!(
        site.server.syncs.values().map(|row| number::<u64>(row, "NumberOfJobs")).sum::<u64>(),
        5
    );
}

#[tokio::test]
async fn a_cluster_that_moves_leaves_its_old_site_and_a_site_that_leaves_keeps_its_rows() {
    let mut site = published().await;
    site.edit("EXAMPLE-T2: [one, two]", "NEW: two").allowed = Some(vec!["NEW".into()]);
    assert!(site.publish(Scheduled).await.contains("unless the host config lists both"));
    assert_eq!(site.messages, [""; 0]);
    site.allowed = None;
    site.edit("NEW: two", "NEW: two, OTHER: one").publish(Scheduled).await;
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 2", "NEW atlas 1", "OTHER atlas 1"]);
    site.edit(", OTHER: one", "").publish(Scheduled).await;
    assert_eq!(site.messages, [""; 0]);
}

#[tokio::test]
async fn a_site_that_is_renamed_with_its_clusters_never_counts_twice() {
    let mut site = published().await;
    site.edit("EXAMPLE-T2: [one, two]", "NEW: all");
    let outcome =
        site.edit("two: {}", "all: {match: {site_id: [one, two]}}").publish(Scheduled).await;
    assert!(outcome.contains("may count twice") && site.messages.is_empty(), "{outcome}");
    site.edit("[one, two]", "two").publish(Scheduled).await;
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 2", "NEW atlas 1"]);
}

#[tokio::test]
async fn a_slip_in_the_mapping_does_not_empty_a_month() {
    let mut site = published().await;
    let outcome = site.edit("score: HS23", "score: HS32").publish(Scheduled).await;
    assert!(outcome.contains("mend the mapping") && site.messages.is_empty(), "{outcome}");
    site.publish(one("2026-06")).await;
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 2"]);
}

#[tokio::test]
async fn the_daemon_keeps_to_listed_sites_and_to_months_since_its_first() {
    let mut site = Site::new(vec![
        record("m", "2026-05-10"),
        record("j", "2026-06-10"),
        record("l", "2026-07-10"),
    ])
    .await;
    site.allowed = Some(Vec::new());
    site.publish(Scheduled).await;
    assert_eq!(site.messages, [""; 0]);
    site.allowed = Some(vec!["EXAMPLE-T2".into()]);
    site.now = parse_time("2026-08-02").unwrap();
    let outcomes = site.publish(Scheduled).await;
    assert!(
        outcomes.starts_with("Skipped") && outcomes.ends_with(") Published Published Unchanged")
    );
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 2"]);
}

#[tokio::test]
async fn a_month_with_pruned_records_or_outside_the_range_is_refused() {
    let mut site = published().await;
    site.add(vec![record("later", "2026-05-20")]).await;
    let archive = tempfile::tempdir().unwrap();
    site.ledger.prune(parse_time("2026-05-15").unwrap(), archive.path()).await.unwrap();
    for (month, why) in
        [("2026-05", "archive"), ("2026-03", "publish_since"), ("2026-07", "not begun")]
    {
        let outcome = site.publish(one(month)).await;
        assert!(outcome.starts_with("Refused") && outcome.contains(why), "{outcome}");
    }
    site.publish(Scheduled).await;
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 4"]);
}

#[tokio::test]
async fn jobs_replace_summaries_but_cannot_be_replaced() {
    let mut site = published().await;
    site.send_jobs().publish(Scheduled).await;
    assert_eq!(
        (site.server.counts(), site.server.jobs.len()),
        (vec!["EXAMPLE-T2 atlas 4".to_owned()], 2)
    );
    site.add(vec![record("next day", "2026-06-11")]).await;
    site.publish(Scheduled).await;
    assert_eq!(site.messages[0].matches("%%").count(), 1, "only the changed day is sent");
    let outcome = site.edit("messages: jobs", "messages: summaries").publish(Scheduled).await;
    assert!(outcome.contains("cannot be taken back") && site.messages.is_empty(), "{outcome}");
}

#[tokio::test]
async fn keys_of_a_run_that_failed_are_zeroed_although_they_may_never_have_arrived() {
    let mut site = published().await;
    // Under another path it would be another queue, which gets every month anew.
    let (queue, away) = (site.queue.path.clone(), site.queue.path.with_extension("away"));
    std::fs::rename(&queue, &away).unwrap();
    assert!(site.edit("HEPscore23", "Si2k").try_publish(Scheduled).await.is_err());
    std::fs::rename(&away, &queue).unwrap();
    site.edit("Si2k", "HEPscore23").publish(Scheduled).await;
    assert!(site.messages[0].contains("{si2k: 0}"));
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 4"]);
}

#[tokio::test]
async fn a_site_whose_name_changes_in_case_keeps_its_month() {
    let mut site = published().await;
    for (old, new) in [("EXAMPLE-T2", "example-t2"), ("example-t2", "EXAMPLE-T2")] {
        site.edit(old, new).publish(Scheduled).await;
        let total = |rows: &std::collections::BTreeMap<_, _>| {
            rows.values().map(|row| number::<u64>(row, "NumberOfJobs")).sum::<u64>()
        };
        assert_eq!((total(&site.server.summaries), total(&site.server.syncs)), (4, 4), "{new}");
    }
}

#[tokio::test]
async fn a_corrected_stop_of_an_individual_job_is_named_even_beside_a_late_job() {
    let ends =
        [("same day", "2026-06-10T08:00:00Z"), ("next day", "2026-06-10"), ("gone", "2026-06-01")];
    let mut site = Site::new(ends.map(|(id, end)| record(id, end)).to_vec()).await;
    site.send_jobs().publish(All).await;
    let mut more_cpu = record("same day", "2026-06-10T08:00:00Z");
    more_cpu.components[1].amount += 1;
    site.add(vec![more_cpu, record("late", "2026-06-10")]).await;
    assert_eq!(site.try_publish(All).await.unwrap()[2].notes, [""; 0]);

    let ends = [
        ("same day", "2026-06-10T09:00:00Z"),
        ("next day", "2026-06-11"),
        ("gone", "2026-05-31"),
        ("later", "2026-06-10"),
    ];
    site.add(ends.map(|(id, end)| record(id, end)).to_vec()).await;
    let notes = site.try_publish(All).await.unwrap().remove(2).notes;
    assert!(notes[0].starts_with("APEL keeps 1 job of EXAMPLE-T2") && notes[0].contains("twice"));
    assert!(
        notes[1].starts_with("APEL will count 2 jobs") && notes[1].ends_with("same day, next day"),
        "{notes:?}"
    );
    assert_eq!(site.server.jobs.len(), 5 + 3);
}

#[tokio::test]
async fn a_queue_that_moves_gets_every_month_and_zeroes_the_old_ones_rows() {
    let mut site = published().await;
    site.queue.path.push("moved");
    std::fs::create_dir(&site.queue.path).unwrap();
    site.edit("{meta: voms, regex: '(?<=/)[^/]+'}", "{value: lhc}");
    assert!(site.publish(Scheduled).await.ends_with(" Published Published"));
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 2", "EXAMPLE-T2 lhc 2"]);
    assert!(site.publish(Scheduled).await.ends_with(" Unchanged Unchanged"));
}
