//! `World::apply` also checks each time that the plan after an apply is empty.

use std::collections::BTreeSet;

use fairsync_model::hostlist::{compress, expand};
use fairsync_model::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::*;

/// Ten nodes of 10 cores each for `a` and for `b`.
const OWNERS: &str = "owners: {a: {nodes: 'a[01-10]'}, b: {nodes: 'b*', guests: [c]}}";

fn sharing(keys: &str) -> String {
    format!("kind: sharing, set: node.shared_groups, {keys}")
}

fn pool(keys: &str) -> World {
    let mut world = World::on(ClusterKind::Htcondor, &sharing(keys), [0; 3]);
    for name in expand("a[01-10].site.org,b[01-10].site.org").unwrap() {
        world.cluster.nodes.insert(name, Node { cores: 10, ..Node::default() });
    }
    world.cluster.demand = Some(Default::default());
    world
}

fn allotment(plan: &Plan, index: usize) -> Allotment {
    Allotment::read(plan.settings[index].desired.as_ref().unwrap()).unwrap()
}

impl World {
    /// The short names of the nodes that `a` shares after a cycle.
    fn shared(&mut self) -> String {
        compress(&allotment(&self.apply(), 0).shared).replace(".site.org", "")
    }

    fn needs(&mut self, running: i64, idle: i64) -> &mut Self {
        self.cluster.demand = Some([("a".to_owned(), Demand { running, idle })].into());
        self
    }

    fn node(&mut self, name: &str) -> &mut Node {
        self.cluster.nodes.get_mut(&format!("{name}.site.org")).unwrap()
    }

    fn amend(&mut self, keys: &str, rest: &str) -> &mut Self {
        self.policy = policy_on(ClusterKind::Htcondor, &sharing(keys), rest);
        self
    }
}

#[test]
fn a_fifth_is_shared_by_default_and_each_node_is_told_its_groups() {
    let mut world = pool(OWNERS);
    let plan = world.apply();
    assert_eq!(plan.settings[0].reason, "20 of 100 cores, rate 0.2; shares a[09-10].site.org");
    let told = world.state.assignments();
    let groups = |node: &str| {
        let told = &told[&("obs".to_owned(), format!("{node}.site.org"))];
        format!("{:?} {:?}", told.owning_groups, told.shared_groups)
    };
    assert_eq!(groups("a01"), r#"{"a"} {}"#);
    assert_eq!(groups("a10"), r#"{"a"} {"b", "c"}"#);
    assert_eq!(groups("b10"), r#"{"b"} {"c"}"#);
}

#[test]
fn a_new_rate_rounds_to_whole_nodes_and_moves_no_others() {
    let mut world = pool(OWNERS);
    for (rate, shared) in [
        ("0.24", "a[09-10]"),
        ("0.25", "a[08-10]"),
        ("1", "a[01-10]"),
        ("0.31", "a[08-10]"),
        ("0.04", ""),
    ] {
        assert_eq!(world.amend(&format!("rate: {rate}, {OWNERS}"), "").shared(), shared, "{rate}");
    }
}

#[test]
fn an_idle_owner_shares_after_a_wait_and_a_busy_one_takes_back_at_once() {
    let mut world = pool(&format!("dynamic: {{min: 0.1, max: 0.9}}, {OWNERS}"));
    assert_eq!(world.needs(60, 10).shared(), "a[08-10]");
    assert_eq!(world.needs(0, 0).shared(), "a[08-10]");
    assert!(world.plan().settings[0].reason.contains("share_after 10m delays 90 cores"));
    // The highest need of the wait counts.
    assert_eq!(world.wait(5).needs(40, 0).shared(), "a[08-10]");
    assert_eq!(world.wait(1).needs(0, 0).shared(), "a[08-10]");
    assert_eq!(world.wait(4).shared(), "a[05-10]");
    assert_eq!(world.wait(6).shared(), "a[02-10]");
    world.node("a03").used = [("b".to_owned(), 4)].into();
    assert_eq!(world.needs(0, 5000).shared(), "a03", "the node with guests goes last");
}

#[test]
fn an_owner_with_a_date_in_its_past_waits_too() {
    let mut world = pool(&format!("dynamic: {{}}, {OWNERS}"));
    world.policy = parse(&format!(
        "version: 1\nsite: s\ngroups: {{a: {{from: 2026-01-01}}, b: {{}}, c: {{}}}}\nclusters: {{obs: {{kind: htcondor}}}}
rules: [{{name: r, target: obs, {}}}]",
        sharing(&format!("dynamic: {{}}, {OWNERS}"))
    ));
    assert_eq!(world.needs(80, 0).shared(), "a[09-10]");
    assert_eq!(world.wait(1).needs(0, 0).shared(), "a[09-10]");
}

#[test]
fn a_queue_that_comes_and_goes_moves_no_node() {
    let mut world = pool(&format!("dynamic: {{}}, {OWNERS}"));
    assert_eq!(world.needs(80, 0).shared(), "a[09-10]");
    for minute in 0..60 {
        let plan = world.wait(1).needs(if minute % 7 == 0 { 80 } else { 5 }, 0).apply();
        assert!(!plan.summary().has_changes(), "minute {minute}");
    }
}

#[test]
fn small_nodes_that_fit_go_before_a_large_one_that_overshoots() {
    let mut world = pool("owners: {a: {nodes: 'a[01-03]', rate: 0.4}, b: {nodes: typo}}");
    [("a01", 8), ("a02", 8), ("a03", 64)]
        .into_iter()
        .for_each(|(name, cores)| world.node(name).cores = cores);
    assert_eq!(world.shared(), "a[01-02]");
    assert_eq!(world.plan().warnings, ["rule r: no node of b is in the pool"]);
}

#[test]
fn guests_get_the_nodes_that_the_owner_leaves_empty() {
    let mut world = pool(OWNERS);
    world.node("a10").used = [("a".to_owned(), 10)].into();
    assert_eq!(world.shared(), "a[08-09]");
}

#[test]
fn a_reboot_moves_no_node_and_a_long_absence_is_made_up_for() {
    let mut world = pool(OWNERS);
    world.apply();
    let node = world.cluster.nodes.remove("a10.site.org").unwrap();
    assert!(!world.wait(1).apply().summary().has_changes());
    assert!(world.plan().settings[0].explanation[0].ends_with("not in the pool now: a10"));
    assert_eq!(world.wait(10).shared(), "a[08-10]");
    world.cluster.nodes.insert("a10.site.org".to_owned(), node);
    assert_eq!(world.shared(), "a[09-10]");
}

#[test]
fn unknown_nodes_or_queues_hold_the_rule_but_not_an_override() {
    let keys = format!("dynamic: {{}}, {OWNERS}");
    let mut world = pool(&keys);
    assert_eq!(world.needs(70, 0).shared(), "a[08-10]");
    world.cluster.demand = None;
    assert_eq!(world.wait(60).shared(), "a[08-10]");
    assert_eq!(
        world.plan().rules[0].held.as_deref(),
        Some("the queues of obs could not all be read")
    );
    world.amend(&keys, "overrides: [{rule: r, group: a, value: 0.5}]");
    assert_eq!(world.shared(), "a[06-10]");
    world.cluster.nodes.clear();
    assert_eq!(world.shared(), "a[06-10]");
    assert_eq!(actions(&world.plan()), [Action::Hold; 2]);
}

#[test]
fn a_name_beats_a_pattern_and_a_node_can_change_hands() {
    let mut world = pool(OWNERS);
    world.apply();
    let plan = world.amend(&OWNERS.replace("a[01-10]", "a[01-09],b01"), "").apply();
    assert!(plan.settings[0].reason.ends_with("gains b01.site.org; gives up a10.site.org"));
    assert!(plan.settings[1].reason.ends_with("gives up b01.site.org"));
    assert_eq!(world.state.assignments().len(), 19);
}

#[test]
fn a_node_lags_until_it_advertises_its_groups() {
    let mut world = pool(OWNERS);
    world.apply();
    for ((_, name), told) in world.state.assignments() {
        world.cluster.nodes.get_mut(&name).unwrap().assignment = Some(told);
    }
    assert_eq!(RuleStatus::of(&world.plan())[0].state, RuleState::InSync);
    world.node("b10").assignment.as_mut().unwrap().shared_groups.clear();
    let status = &RuleStatus::of(&world.plan())[0];
    assert_eq!(
        (status.state, &*status.lagging),
        (RuleState::Converging, &["b10.site.org".to_owned()][..])
    );
}

#[test]
fn the_hosts_bounds_apply_to_the_part_of_the_nodes_that_is_shared() {
    let mut world = pool(&OWNERS.replace("guests", "rate: 0.6, guests"));
    let max = Some("0.5".parse().unwrap());
    let permission =
        Permission { set: SHARED_GROUPS.into(), objects: vec!["*".into()], min: None, max };
    world.cluster.permit = Some(Permit { allow: vec![permission], ..Permit::default() });
    let plan = world.plan();
    assert_eq!(actions(&plan), [Action::Update, Action::Hold]);
    assert_eq!(plan.settings[1].reason, "the host config does not allow 6 of 10 nodes (max 0.5)");
}

#[test]
fn accept_surplus_is_planned_beside_the_quota() {
    let rule =
        "kind: fixed, set: group.quota, shares: {a: 3, b: 1, c: 0}, total: 8, accept_surplus: true";
    let mut world = World::on(ClusterKind::Htcondor, rule, [0; 3]);
    assert_eq!(world.converge(), [6, 2, 0, 1, 1, 1]);
    assert_eq!(world.values(ACCEPT_SURPLUS)["c"], Value::whole(1));
    let caveats = ["a", "b", "unmanaged"].map(|group| (group.to_owned(), "no parent".to_owned()));
    world.cluster.settings.get_mut("group.quota").unwrap().caveats = caveats.into();
    assert_eq!(world.plan().warnings, ["group.quota of a, b on obs: no parent"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nodes_of_any_size_come_within_half_a_node_of_the_rate(
        sizes in prop::collection::vec(1..200_i64, 10),
        percents in prop::collection::vec(0..=100_i64, 1..5),
    ) {
        let mut world = pool(OWNERS);
        (1..).zip(&sizes).for_each(|(n, &cores)| world.node(&format!("a{n:02}")).cores = cores);
        let (all, largest) = (sizes.iter().sum::<i64>(), *sizes.iter().max().unwrap());
        for percent in percents {
            let plan = world.amend(&format!("rate: {}, {OWNERS}", percent as f64 / 100.0), "").apply();
            let Allotment { shared, dedicated, .. } = allotment(&plan, 0);
            let cores: i64 = shared.iter().map(|name| world.cluster.nodes[name].cores).sum();
            prop_assert!((100 * cores - percent * all).abs() <= 50 * largest);
            prop_assert_eq!(shared.union(&dedicated).collect::<BTreeSet<_>>().len(), 10);
            prop_assert!(shared.is_disjoint(&dedicated));
        }
    }
}
