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
