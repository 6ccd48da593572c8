use fairsync_model::*;

use crate::world::*;

#[test]
fn a_half_rounds_up() {
    assert_eq!(World::new(&ranged(""), [0; 3]).used("ubs", [1, 1999, 0]).converge(), [1, 1000, 0]);
}

#[test]
fn a_full_spread_uses_the_whole_range() {
    let mut world = World::new(&ranged("spread: full"), [0; 3]);
    assert_eq!(world.used("ubs", [10, 20, 50]).converge(), [0, 250, 1000]);
    assert_eq!(world.used("ubs", [7, 7, 7]).converge(), [1000; 3]);
}

#[test]
fn clusters_are_weighted() {
    let mut world = World::new(&ranged("").replace("ubs: ubs", "ubs: [ubs, double]"), [0; 3]);
    assert_eq!(
        world.used("ubs", [100, 100, 0]).used("double", [0, 50, 100]).converge(),
        [200, 400, 400]
    );
}

#[test]
fn fixed_rules_split_shares_or_set_values() {
    let shares = format!("kind: fixed, set: {FAIRSHARE}, shares: {{a: 1, b: 1, c: 1}}, total: 100");
    assert_eq!(World::new(&shares, [0; 3]).converge(), [34, 33, 33]);
    let values = format!("kind: fixed, set: {FAIRSHARE}, values: {{c: 7, a: 0, b: 5}}");
    assert_eq!(World::new(&values, [1; 3]).converge(), [0, 5, 7]);
}

#[test]
fn balance_ranks_by_the_factor_and_splits_by_due_times_factor() {
    let balance = |rule: String| {
        let mut world = World::new(&rule.replace("contribution", "balance"), [0; 3]);
        // F is 2^0, 2^-2 and, for the group that gave nothing, 0.
        world.used("ubs", [75, 25, 0]).used("obs", [0, 50, 50]).converge()
    };
    assert_eq!(balance(ranged("")), [800, 200, 0]);
    assert_eq!(balance(split("")), [923, 77, 0]);
}

#[test]
fn balance_on_declared_shares_sums_consumption_over_clusters() {
    let rule = format!(
        "kind: balance, shares: {{a: 50, b: 30, c: 20}}, consumed_on: [obs, double], window: 7d, set: {FAIRSHARE}, total: 1000"
    );
    let mut world = World::new(&rule, [0; 3]);
    assert_eq!(world.converge(), [500, 300, 200], "nothing ran");
    assert_eq!(
        world.used("obs", [10, 30, 0]).used("double", [20, 0, 10]).converge(),
        [500, 300, 200],
        "in balance"
    );
    assert_eq!(world.used("obs", [0, 0, 0]).used("double", [9, 0, 0]).converge(), [200, 480, 320]);
}

#[test]
fn a_pool_is_split_as_observed_and_holds_when_it_is_not() {
    let mut world = World::new(&split("").replace("1000", "pool"), [1; 3]);
    world.used("ubs", [3, 1, 0]);
    assert_eq!(actions(&world.plan()), [Action::Hold; 3]);
    world.cluster.pool_cores = Some(20);
    assert_eq!(world.converge(), [15, 5, 0]);
}

#[test]
fn an_override_comes_out_of_the_total_until_it_ends() {
    let mut world = World::new("", [0; 3]);
    world.policy = policy(
        &split(""),
        "overrides: [{rule: r, group: c, value: 600, until: 2026-01-15T01:00:00Z}]",
    );
    assert_eq!(world.used("ubs", [3, 1, 1]).converge(), [300, 100, 600]);
    let plan = world.wait(60).apply();
    assert_eq!(desired(&plan), [600, 200, 200]);
    assert!(plan.settings.iter().all(|setting| setting.cause == Some(Cause::Override)));
    assert!(plan.warnings[0].contains("the override for c ended"));
}

#[test]
fn no_usage_holds_but_applied_values_and_overrides_are_enforced() {
    let mut world = World::new(&ranged(""), [5; 3]);
    let first = world.plan();
    assert_eq!((actions(&first), &first.settings[0].desired), (vec![Action::Hold; 3], &None));
    world.used("ubs", [2, 1, 1]).converge();
    world.used("ubs", [0; 3]).values(FACTOR).insert("a".into(), Value::whole(1));
    world.policy =
        policy(&ranged(""), "overrides: [{rule: r, group: c, value: 9, until: 2027-01-01}]");
    let plan = world.apply();
    assert_eq!(desired(&plan), [500, 250, 9]);
    assert_eq!(actions(&plan), [Action::Update, Action::Hold, Action::Update]);
}

#[test]
fn a_missing_object_fails_alone() {
    let mut world = World::new(&ranged(""), [5; 3]);
    world.used("ubs", [2, 1, 1]).values(FACTOR).remove("b");
    let plan = world.apply();
    assert_eq!(actions(&plan), [Action::Update, Action::Hold, Action::Update]);
    assert!(
        plan.settings[1].error.as_ref().unwrap().starts_with("partition `b` does not exist on obs")
    );
}

#[test]
fn unmanaged_values_that_dwarf_ours_or_that_ours_dwarf_are_named() {
    let mut world = World::new(&ranged(""), [5; 3]);
    world.used("ubs", [2, 1, 1]);
    world.values(FACTOR).extend(
        [("big", 40_000), ("near", 300), ("tiny", 1)].map(|(n, v)| (n.into(), Value::whole(v))),
    );
    assert_eq!(world.plan().warnings, [""; 0], "values are not relative");
    world.cluster.settings.get_mut(FACTOR).unwrap().relative = true;
    let warnings = world.plan().warnings;
    assert!(
        warnings[0].contains("the unmanaged big (40000) dwarfs our highest value, 500"),
        "{warnings:?}"
    );
    assert!(warnings[1].contains("dwarfs the unmanaged tiny (1);"), "{warnings:?}");
}

#[test]
fn each_change_has_its_cause() {
    let cause = |world: &mut World| world.apply().settings[0].cause;
    let mut world = World::new(&ranged(""), [0; 3]);
    assert_eq!(cause(world.used("ubs", [2, 1, 1])), Some(Cause::Policy));
    assert_eq!(cause(world.used("ubs", [1, 1, 2])), Some(Cause::Usage));
    world.values(FACTOR).insert("a".into(), Value::whole(1));
    assert_eq!(cause(&mut world), Some(Cause::Drift));
    world.policy = policy(&ranged("spread: full, guards: {max_step: 200}"), "");
    assert_eq!(cause(&mut world), Some(Cause::Policy));
    assert_eq!(cause(world.wait(60)), Some(Cause::Policy), "the second step of the same change");
}

#[test]
fn a_setting_that_leaves_the_policy_is_kept_or_restored() {
    for (option, expected) in [("", 500), ("on_remove: restore", 7)] {
        let mut world = World::new(&ranged(option), [7; 3]);
        world.used("ubs", [2, 1, 1]).converge();
        world.policy = policy("", "");
        assert_eq!(actions(&world.apply()), [Action::Release; 3]);
        assert_eq!(world.values(FACTOR)["a"], Value::whole(expected));
        assert!(world.plan().settings.is_empty());
    }
}

#[test]
fn what_the_host_does_not_allow_is_refused() {
    let mut world = World::new(&ranged(""), [7; 3]);
    let permission = Permission {
        set: FACTOR.into(),
        objects: vec!["a".into(), "b*".into()],
        min: Some(Decimal::whole(300)),
        max: None,
    };
    world.cluster.permit = Some(Permit { allow: vec![permission], ..Permit::default() });
    let errors: Vec<_> = world
        .used("ubs", [2, 1, 1])
        .apply()
        .settings
        .into_iter()
        .map(|s| s.error.unwrap_or_default())
        .collect();
    assert_eq!(
        errors,
        [
            "",
            "the host config does not allow 250 (min 300)",
            "the host config does not allow partition.priority_job_factor of c on obs; see `clusters.obs.allow`"
        ]
    );
}
