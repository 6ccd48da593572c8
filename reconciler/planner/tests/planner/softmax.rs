use fairsync_model::*;

use crate::world::*;

const FROM_CLOUD: &str = "order: [b, a], capacity: {property: dynamic-cores, max: 2000}";

fn cloud(keys: &str) -> World {
    let rule = format!("kind: softmax, set: cloud.cores_softmax, {keys}");
    World::on(ClusterKind::Csv2, &rule, [900; 3])
}

impl World {
    fn provide(&mut self, value: &str) -> &mut Self {
        self.cluster.properties = [("dynamic-cores".to_owned(), Value::parse(value))].into();
        self
    }
}

#[test]
fn each_next_group_gets_the_headroom_less() {
    assert_eq!(cloud("order: [b, a], capacity: 4000, headroom: 1000").converge(), [3000, 4000]);
    let mut world = cloud("order: [c, a, b], capacity: 4000, headroom: 2500, floor: 200");
    assert_eq!(world.converge(), [1500, 200, 4000]);
    assert_eq!(cloud("order: [a, b], capacity: 10, headroom: 20, floor: 0").converge(), [10, 0]);
}

#[test]
fn headroom_follows_the_idle_jobs_of_the_first_group() {
    let mut world = cloud("order: [b, a], capacity: 4000, headroom: {min: 100, max: 1000}");
    assert_eq!(world.plan().rules[0].held.as_deref(), Some("the jobs of obs were not observed"));
    for (idle, second) in [(0, 3900), (640, 3360), (50_000, 3000)] {
        let jobs = [("b", idle), ("a", 7000)];
        world.cluster.demand =
            Some(jobs.map(|(g, idle)| (g.into(), Demand { running: 9, idle })).into());
        assert_eq!(world.converge(), [second, 4000]);
    }
}

#[test]
fn contributions_set_the_order_and_names_break_ties() {
    let mut world =
        cloud("order: contribution, ubs: ubs, window: 7d, capacity: 900, headroom: 100");
    assert_eq!(actions(&world.plan()), [Action::Hold; 3]);
    assert_eq!(world.used("ubs", [5, 5, 8]).converge(), [800, 700, 900]);
}

#[test]
fn a_providers_lower_value_passes_every_guard_and_a_higher_one_does_not() {
    let mut world = cloud(&format!(
        "{FROM_CLOUD}, headroom: 300, guards: {{decrease_after: 2h, max_step: 800}}"
    ));
    assert_eq!(world.provide("9000").converge(), [1700, 1700]);
    assert_eq!(world.wait(60).converge(), [1700, 2000]);
    assert_eq!(world.provide("500").converge(), [200, 500]);
    assert_eq!(world.provide("0").converge(), [0, 0]);
}

#[test]
fn headroom_alone_never_retires_all_vms() {
    let mut world = cloud(&format!("{FROM_CLOUD}, headroom: 1000"));
    assert_eq!(world.provide("1600").converge(), [600, 1600]);
    assert_eq!(world.provide("1000").converge(), [600, 1000]);
    assert!(world.plan().warnings[0].contains("would leave a no cores"));
    assert_eq!(world.provide("400").converge(), [400, 400]);
    assert_eq!(world.provide("0").converge(), [0, 0]);
    assert_eq!(world.provide("400").converge(), [0, 400], "nor does it lift a group to the first");
}

#[test]
fn a_kept_fraction_is_not_passed_on() {
    let mut world = cloud("order: [a, b, c], capacity: {property: dynamic-cores}, headroom: 1000");
    world.provide("1000");
    world.values("cloud.cores_softmax").insert("b".into(), Value::parse("10.5"));
    let plan = world.apply();
    let writes: Vec<_> = plan.settings.iter().map(|setting| setting.write().cloned()).collect();
    assert_eq!(writes, [Some(Value::whole(1000)), None, Some(Value::whole(10))]);
}

#[test]
fn a_property_that_is_no_count_holds_the_rule() {
    let mut world = cloud(&format!("{FROM_CLOUD}, headroom: 100"));
    world.provide("1000").apply();
    let holds = |world: &mut World, why: &str| {
        let plan = world.apply();
        assert_eq!(desired(&plan), [900, 1000]);
        assert!(plan.rules[0].held.as_ref().unwrap().contains(why), "{:?}", plan.rules);
    };
    for value in ["-1", "1.5", "many", ""] {
        holds(world.provide(value), &format!("is `{value}`, and not a whole number"));
    }
    world.cluster.properties.clear();
    holds(&mut world, "dynamic-cores of obs is not set");
    world.cluster.property_error = Some("401".to_owned());
    holds(&mut world, "cannot be read: 401");
}

#[test]
fn an_override_that_has_ended_does_not_delay_the_providers_order() {
    let keys = format!("{FROM_CLOUD}, headroom: 600, guards: {{decrease_after: 2h}}");
    let mut world = cloud(&keys);
    assert_eq!(world.provide("2000").converge(), [1400, 2000]);
    let ended = "overrides: [{rule: r, group: b, value: 2000, until: 2026-01-01}]";
    world.policy = policy_on(
        ClusterKind::Csv2,
        &format!("kind: softmax, set: cloud.cores_softmax, {keys}"),
        ended,
    );
    assert_eq!(world.provide("1500").converge(), [900, 1500]);
}

#[test]
fn a_rule_that_holds_cuts_an_unlimited_group_to_the_providers_value() {
    let mut world = cloud(&format!("{FROM_CLOUD}, headroom: {{min: 300, max: 400}}"));
    world.values("cloud.cores_softmax").insert("a".into(), Value::parse("unlimited"));
    assert_eq!(world.provide("800").converge(), [800, 800]);
}

#[test]
fn a_rule_that_holds_still_obeys_the_provider() {
    let mut world = cloud(&format!("{FROM_CLOUD}, headroom: {{min: 300, max: 400}}"));
    world.cluster.demand = Some(Default::default());
    assert_eq!(world.provide("1000").converge(), [700, 1000]);
    world.cluster.demand = None;
    assert_eq!(world.provide("800").converge(), [700, 800]);
}
