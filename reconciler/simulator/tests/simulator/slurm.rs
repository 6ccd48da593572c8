use fairsync_model::{Component, Span};
use fairsync_simulator::{Job, Multifactor};

use crate::site::{Site, assert_delivered, job, waits};

const SLURM: &str = "kind: slurm";
const THREE: &str = "a: {}, b: {}, c: {}";

fn fixed(set: &str, values: &str) -> String {
    format!("{{name: r, kind: fixed, target: x, set: {set}, values: {{{values}}}}}")
}

#[test]
fn without_a_rule_fair_tree_delivers_the_tree_and_keeps_an_idle_groups_part_in_its_family() {
    let groups = "p: {share: 3, subgroups: {a: {share: 2}, b: {}, idle: {}}}, c: {}";
    let outcome = Site::new(SLURM, 20, groups, "").flood("x", &["a", "b", "c"]).run(200);
    assert_delivered(&outcome, &[("p", 75.0), ("a", 50.0), ("b", 25.0), ("c", 25.0)]);
    assert_eq!(outcome.groups["a"].due, Some(0.375));
    assert_eq!(outcome.clusters["x"].utilization, Some(1.0));
    assert_eq!(outcome.clusters["y"].utilization, Some(0.0));
}

#[test]
fn the_children_of_a_parent_share_compete_a_level_up() {
    let groups = "p: {share: parent, subgroups: {a: {}, idle: {share: 8}}}, c: {}";
    let outcome = Site::new(SLURM, 10, groups, "").flood("x", &["a", "c"]).run(100);
    assert_delivered(&outcome, &[("a", 50.0)]);
}

#[test]
fn the_first_plan_precedes_the_first_job_and_a_job_takes_its_groups_partition_or_qos() {
    for set in [
        "partition.priority_tier",
        "partition.priority_job_factor",
        "qos.priority",
        "account.priority",
    ] {
        let site = Site::new(SLURM, 1, THREE, &fixed(set, "a: 1, b: 3, c: 2"));
        let site =
            ["a", "b", "c"].iter().fold(site, |s, group| s.submit(job("x", group, 1, 0, 1), 1));
        assert_eq!(waits(&site.run(5)), [2, 0, 1], "{set}");
    }
}

#[test]
fn a_job_keeps_a_partition_of_its_own() {
    let mut guest = job("x", "a", 1, 0, 1);
    guest.meta.insert("partition".into(), vec!["c".into()]);
    let site = Site::new(SLURM, 1, THREE, &fixed("partition.priority_tier", "a: 1, b: 2, c: 3"));
    let outcome = site.submit(job("x", "b", 1, 0, 1), 1).submit(guest, 1).run(5);
    assert_eq!(outcome.groups["a"].wait_median_seconds, Some(0));
}

#[test]
fn backfill_goes_by_time_limits_and_never_delays_the_first_job() {
    let with_limit = |hours: u32| {
        let time_limit = Some(Span::from_seconds(hours * 3_600));
        let mut site = Site::new(SLURM, 4, THREE, "");
        site.clusters.get_mut("x").unwrap().multifactor = Some(Multifactor::default());
        let site = site.submit(job("x", "a", 3, 0, 4), 1).submit(job("x", "b", 4, 1, 1), 1);
        waits(&site.submit(Job { time_limit, ..job("x", "c", 1, 2, 1) }, 1).run(9))
    };
    assert_eq!(with_limit(2), [0, 3, 0]);
    assert_eq!(with_limit(3), [0, 3, 3]);
}

#[test]
fn a_limit_holds_for_all_below_it_and_holds_up_no_other() {
    let groups = "p: {share: 99, subgroups: {a: {}, b: {}}}, c: {}";
    let rule =
        "{name: r, kind: fixed, target: x, set: account.max_cores, groups: [p], values: {p: 3}}";
    let outcome = Site::new(SLURM, 10, groups, rule).flood("x", &["a", "b", "c"]).run(50);
    assert_delivered(&outcome, &[("p", 30.0), ("c", 70.0)]);
    assert_eq!(outcome.clusters["x"].utilization, Some(1.0));
}

#[test]
fn gpus_are_pooled_and_priced_by_date() {
    let cluster = "kind: slurm, prices: {Cores: 1, GPUs: {2025-01-01: 9, 2026-01-02: 19}}";
    let mut site = Site::new(cluster, 8, "a: {}, b: {}", "");
    site.clusters.get_mut("x").unwrap().capacity.gpus = 1;
    let mut on_gpu = job("x", "a", 1, 0, 16);
    on_gpu.components.push(Component::unscored("GPUs:a100", 1));
    let outcome = site.submit(on_gpu, 2).submit(job("x", "b", 1, 0, 1), 1).run(48);
    assert_eq!(outcome.groups["a"].wait_p95_seconds, Some(16 * 3_600));
    assert_eq!(outcome.groups["a"].charge_hours["x"], 24.0 * 10.0 + 8.0 * 20.0);
}

#[test]
fn a_plan_sees_slurms_own_usage() {
    let rule = "{name: r, kind: fairshare, target: x, set: account.fairshare, half_life: 1d}";
    let site = Site::new(SLURM, 4, "a: {}, b: {}", rule);
    let site = site.submit(job("x", "a", 3, 0, 9), 1).submit(job("x", "b", 1, 0, 9), 1);
    let mut last = String::new();
    let mut watch = |plan: &fairsync_model::Plan| last = plan.settings[0].explanation.join("\n");
    site.simulation(0, 3).run_watching(&mut watch).unwrap();
    assert!(last.contains("75.0% by Slurm's own count"), "{last}");
}
