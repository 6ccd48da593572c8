use fairsync_model::Span;
use fairsync_simulator::Job;

use crate::site::{Site, assert_delivered, job};

const HTCONDOR: &str = "kind: htcondor";
const TREE: &str = "p: {share: 3, subgroups: {a: {share: 2}, b: {}}}, c: {}";

#[test]
fn a_quota_is_a_cap_unless_the_group_accepts_surplus() {
    for set in ["group.quota, total: pool", "group.quota_dynamic, total: 1"] {
        let run = |surplus: bool| {
            let rule = format!(
                "{{name: r, kind: fixed, target: x, set: {set}, accept_surplus: {surplus}}}"
            );
            Site::new(HTCONDOR, 40, TREE, &rule).flood("x", &["b", "c"]).run(10)
        };
        assert_delivered(&run(false), &[("b", 50.0), ("c", 50.0)]);
        assert_eq!(run(false).clusters["x"].utilization, Some(0.5));
        assert_delivered(&run(true), &[("b", 75.0), ("c", 25.0)]);
        assert_eq!(run(true).clusters["x"].utilization, Some(1.0));
    }
}

#[test]
fn without_a_rule_a_pool_goes_by_the_tree_and_jobs_of_no_group_come_last() {
    let outcome = Site::new(HTCONDOR, 40, TREE, "").flood("x", &["stray", "a", "b", "c"]).run(10);
    assert_delivered(&outcome, &[("a", 50.0), ("b", 25.0), ("c", 25.0)]);
    assert_eq!(outcome.unassigned, Some(0.0));
}

#[test]
fn the_first_in_a_softmax_order_takes_the_cloud_over_as_jobs_end() {
    let rule = "{name: r, kind: softmax, target: x, set: cloud.cores_softmax, order: [a, b], capacity: 10, headroom: 2}";
    let site = Site::new("kind: csv2", 10, "a: {}, b: {}", rule).flood("x", &["b"]);
    assert_eq!(site.run(5).clusters["x"].utilization, Some(0.8));
    let site = site.submit(job("x", "a", 1, 5, 30), 100);
    assert!(site.simulation(10, 20).run().unwrap().groups["a"].utilization >= Some(0.1));
    assert_eq!(site.simulation(10, 20).run().unwrap().clusters["x"].utilization, Some(1.0));
}

#[test]
fn a_busy_group_borrows_an_idle_cloud_and_hands_it_back() {
    let site = |keys: &str| {
        let rule = format!("{{name: r, target: x, set: project.cores, {keys}}}");
        let site = Site::new("kind: openstack", 40, "a: {}, b: {}", &rule);
        (1..=7).fold(site, |site, hours| {
            let job = |group, submit| Job {
                runtime: Span::from_seconds(hours * 3_777),
                ..job("x", group, 1, submit, 0)
            };
            site.submit(job("b", 0), 500).submit(job("a", 48), 500)
        })
    };
    let idle =
        |keys| site(keys).simulation(12, 48).run().unwrap().clusters["x"].utilization.unwrap();
    let fair = "kind: fairshare, half_life: 1d, total: 40";
    let lending = format!("{fair}, lend: {{headroom: 2}}");
    let turns = "kind: softmax, order: [a, b], capacity: 40, headroom: 2";
    assert!(idle(fair) < 0.8 && idle(&lending) > 0.93 && idle(turns) > 0.93);
    assert_delivered(&site(&lending).simulation(150, 250).run().unwrap(), &[("a", 50.0)]);
    assert_delivered(&site(turns).simulation(150, 250).run().unwrap(), &[("a", 100.0)]);
}
