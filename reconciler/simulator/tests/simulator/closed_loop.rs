use fairsync_model::{Record, SUBMIT_TIME, stamp};

use crate::site::{Site, assert_delivered, hour, job};

const BALANCE: &str = "{name: r, kind: balance, target: y, consumed_on: [x, y], half_life: 1d, set: group.quota, total: pool, accept_surplus: true}";

fn record(group: &str, cores: i64, submit: Option<u32>, start: u32, stop: u32) -> Record {
    let mut job = job("x", group, cores, 0, 1);
    job.meta.extend(submit.map(|submit| (SUBMIT_TIME.to_owned(), vec![stamp(hour(submit))])));
    let (start_time, stop_time) = (hour(start), Some(hour(stop)));
    Record {
        record_id: "r".into(),
        meta: job.meta,
        components: job.components,
        start_time,
        stop_time,
    }
}

#[test]
fn the_planner_sees_the_usage_that_the_simulation_made() {
    let run = |rules| {
        let site = Site::new("kind: htcondor", 20, "a: {share: 1}, b: {}", rules);
        site.flood("x", &["a"]).flood("y", &["a", "b"]).simulation(48, 96).run().unwrap()
    };
    assert_delivered(&run(""), &[("b", 25.0)]);
    // b holds y = 1 / (1 + 2^(2y − 2)) of its pool, which is 0.627.
    assert_delivered(&run(BALANCE), &[("b", 31.4)]);
    assert_eq!(run(BALANCE), run(BALANCE));
}

#[test]
fn plans_without_explanations_deliver_the_same() {
    let groups = "p: {share: 2, subgroups: {a: {}, b: {share: 3}}}, c: {}";
    let rules = format!(
        "{BALANCE}, {{name: s, kind: contribution, target: x, contributed_on: y, window: 5h, set: group.quota, p_min: 1, p_max: 20}}"
    );
    let site = Site::new("kind: htcondor", 20, groups, &rules);
    let site = site.flood("x", &["a", "b", "c"]).flood("y", &["a", "b", "c"]);
    let mut steps = 0;
    let explained = site
        .simulation(0, 30)
        .run_watching(&mut |plan| steps += plan.settings[0].explanation.len());
    assert_eq!(explained.unwrap(), site.run(30));
    assert!(steps > 30);
}

#[test]
fn a_share_takes_effect_on_its_date_with_a_rule_and_without() {
    let groups = "a: {share: {2025-01-01: 1, 2026-01-02: 3}}, b: {}";
    for rules in ["", "{name: r, kind: fixed, target: x, set: group.quota, total: pool}"] {
        let outcome = Site::new("kind: htcondor", 4, groups, rules).flood("x", &["a", "b"]).run(48);
        assert_eq!([outcome.groups["a"].delivered, outcome.groups["a"].due], [Some(0.625); 2]);
    }
}

#[test]
fn each_plan_counts_running_jobs() {
    let site = Site::new(
        "kind: htcondor",
        20,
        "a: {share: 1}, b: {}",
        &BALANCE.replace("half_life", "window"),
    );
    let mut seen = Vec::new();
    let site = site.submit(job("x", "a", 2, 1, 10), 3);
    let mut watch = |plan: &fairsync_model::Plan| {
        seen.push(plan.rules[0].consumed.as_ref().unwrap().groups["a"].rounded() / 3_600);
    };
    site.simulation(0, 4).run_watching(&mut watch).unwrap();
    assert_eq!(seen, [0, 0, 6, 12]);
}

#[test]
fn a_job_that_has_not_started_counts_with_its_wait_so_far() {
    let outcome =
        Site::new("kind: slurm", 1, "a: {}", "").submit(job("x", "a", 1, 0, 8), 3).run(10);
    let a = &outcome.groups["a"];
    assert_eq!((a.jobs, a.waiting, a.waits_exact_below_seconds), (3, 1, Some(36_000)));
    assert_eq!((a.wait_median_seconds, a.wait_p95_seconds), (Some(28_800), Some(36_000)));
}

#[test]
fn what_cannot_be_simulated_gets_a_note_and_no_wait() {
    let mut site = Site::new("kind: slurm", 4, "a: {}, b: {}, c: {}", "");
    site.workload.record(&record("a", 4, None, 0, 2));
    site.workload.record(&record("b", 5, Some(0), 0, 1));
    site.workload.record(&record("c", 4, Some(1), 7, 9));
    let outcome = site.run(10);
    let waits = outcome.groups.values().map(|group| group.wait_median_seconds);
    assert_eq!((outcome.jobs, Vec::from_iter(waits)), (1, vec![None, None, Some(3_600)]));
    assert_delivered(&outcome, &[("a", 50.0), ("b", 0.0)]);
    assert!(outcome.notes[0].starts_with("x has 1 job larger than the cluster."));
    assert!(outcome.notes[1].starts_with("x has 1 job without a submit time"));
}

#[test]
fn a_span_that_is_empty_or_an_unknown_cluster_is_refused() {
    let mut site = Site::new("kind: slurm", 4, "a: {}", "");
    assert!(site.simulation(3, 3).run().unwrap_err().contains("must end after"));
    site.clusters.insert("z".into(), Default::default());
    assert!(site.simulation(0, 3).run().unwrap_err().contains("cluster `z`"));
}
