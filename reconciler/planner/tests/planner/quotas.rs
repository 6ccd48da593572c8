//! Hard quotas of namespaces and projects.

use fairsync_model::*;

use crate::world::*;

fn site(rule: &str, used: [i64; 3]) -> World {
    let mut world =
        World::on(ClusterKind::Openstack, &format!("set: project.cores, {rule}"), [1; 3]);
    let usage =
        GROUPS.iter().zip(used).map(|(group, cores)| (group.to_string(), Decimal::whole(cores)));
    world.cluster.settings.get_mut("project.cores").unwrap().usage = usage.collect();
    world
}

const TURNS: &str = "kind: softmax, order: [a, b, c], capacity: 100, headroom: 10";

#[test]
fn a_quota_is_the_softmax_less_what_the_others_use() {
    assert_eq!(site(TURNS, [0, 0, 0]).converge(), [100, 90, 80]);
    assert_eq!(site(TURNS, [5, 0, 80]).converge(), [20, 5, 75]);
    assert_eq!(site(TURNS, [95, 0, 5]).converge(), [95, 0, 0]);
    assert_eq!(site(&format!("{TURNS}, floor: 4"), [95, 0, 5]).converge(), [95, 4, 4]);
}

#[test]
fn a_use_that_is_not_known_holds_the_rule() {
    let mut world = site(TURNS, [0; 3]);
    world.cluster.settings.get_mut("project.cores").unwrap().usage.remove("b");
    assert_eq!(actions(&world.plan()), [Action::Hold; 3]);
}

#[test]
fn idle_quota_is_lent_and_its_owner_keeps_its_part() {
    let lent = |keys: &str, used| {
        site(&format!("kind: fairshare, half_life: 7d, total: 90, {keys}"), used)
            .used("obs", [7; 3])
            .converge()
    };
    assert_eq!(lent("", [30, 0, 10]), [30, 30, 30]);
    assert_eq!(lent("lend: {headroom: 4}", [30, 0, 10]), [30 + 26 + 16, 30, 30]);
    assert_eq!(lent("lend: {headroom: 4}", [50, 0, 27]), [43, 30, 43]);
    assert_eq!(lent("lend: {headroom: 4}, limits: {a: {max: 35}}", [50, 0, 27]), [35, 30, 51]);
    assert_eq!(lent("lend: {headroom: 4}", [30; 3]), [30; 3]);
    // b has filled the room that was kept for it, so the loan is called in.
    assert_eq!(lent("lend: {headroom: 4}", [59, 4, 27]), [30; 3]);
}

#[test]
fn a_group_with_subgroups_has_no_quota_and_its_own_is_released() {
    let mut world = site("kind: fixed, total: 90", [0; 3]);
    world.apply();
    let tree = "a: {share: 2, subgroups: {b: {share: 5}, c: {}}}, d: {}";
    let rule = "{name: r, kind: fixed, target: obs, set: project.cores, total: 90, guards: {decrease_after: 1h}}";
    world.policy = parse(&format!(
        "version: 1\nsite: s\ngroups: {{{tree}}}\nclusters: {{obs: {{kind: openstack}}}}\nrules: [{rule}]"
    ));
    world.values("project.cores").insert("d".into(), Value::whole(30));
    let plan = world.apply();
    assert!(plan.settings.iter().any(|one| one.object == "a" && one.action == Action::Release));
    assert_eq!(world.values("project.cores")["b"], Value::whole(30));
    world.wait(61).apply();
    assert_eq!(
        Vec::from_iter(world.values("project.cores").values().cloned()),
        [30, 50, 10, 30].map(Value::whole)
    );
}

#[test]
fn two_names_of_one_project_are_one_setting() {
    let rule = |objects: &str| {
        format!(
            "set: project.cores, kind: fixed, total: 90, on_remove: restore, objects: {{{objects}}}"
        )
    };
    let mut world = site("kind: fixed, total: 90, on_remove: restore", [0; 3]);
    world.apply();
    let reading = world.cluster.settings.get_mut("project.cores").unwrap();
    reading.full_names.insert("a".into(), "id1".into());
    reading.values.insert("id1".into(), Value::whole(30));
    world.policy = policy_on(ClusterKind::Openstack, &rule("b: id1"), "");
    assert_eq!(actions(&world.plan())[..3], [Action::Hold, Action::Hold, Action::None]);
    world.policy = policy_on(ClusterKind::Openstack, &rule("a: id1"), "");
    assert!(world.apply().settings.iter().all(|one| one.write().is_none()));
    assert!(world.state.owned.values().all(|owned| owned.original == Value::whole(1)));
}
