use fairsync_model::*;

use crate::world::*;

#[test]
fn max_step_is_per_hour_however_often_it_is_applied() {
    let mut world = World::new(&ranged("guards: {max_step: 300}"), [0, 1000, 0]);
    assert_eq!(world.used("ubs", [1, 0, 0]).converge(), [300, 700, 0]);
    assert_eq!(world.wait(59).converge(), [300, 700, 0]);
    assert_eq!(world.wait(1).converge(), [600, 400, 0]);
}

#[test]
fn max_step_scales_the_whole_move_of_a_total() {
    let mut world = World::new(&split("guards: {max_step: 100}"), [1000, 0, 0]);
    assert_eq!(world.used("ubs", [0, 3, 1]).converge(), [900, 75, 25]);
}

#[test]
fn a_step_from_a_value_that_cannot_be_written_lands_on_one_that_can() {
    for (found, used, first) in
        [("-5000", 1, 0), ("70000", 0, 65_533), ("10.5", 1, 310), ("900.5", 0, 601)]
    {
        let mut world = World::new(&ranged("guards: {max_step: 300}"), [0; 3]);
        world.values(FACTOR).insert("a".into(), Value::Number(found.parse().unwrap()));
        let plan = world.used("ubs", [used, 1 - used, 0]).apply();
        assert_eq!(plan.settings[0].write(), Some(&Value::whole(first)), "from {found}");
    }
}

#[test]
fn numbers_at_the_end_of_the_range_overflow_nothing() {
    for (millionths, after_memory) in [(i128::MAX, 600), (i128::MIN, 300)] {
        let extreme = Decimal::from_millionths(millionths);
        let mut world = World::new(&ranged("guards: {max_step: 300}"), [0; 3]);
        world.values(FACTOR).extend(["b", "other"].map(|name| (name.into(), extreme.into())));
        assert_eq!(world.used("ubs", [3, 1, 0]).converge(), [300, 250, 0]);
        for owned in world.state.owned.values_mut() {
            owned.memory.replaced = vec![Since { time: world.at, value: extreme }];
        }
        assert_eq!(world.converge(), [after_memory, 250, 0]);
    }
}

#[test]
fn no_guard_slows_a_repair_or_an_override() {
    let rule = ranged("guards: {max_step: 10, decrease_after: 1d, min_change: 5}");
    let mut world = World::new(&rule, [500, 250, 250]);
    world.used("ubs", [2, 1, 1]).converge();
    world.values(FACTOR).values_mut().for_each(|value| *value = Value::whole(1));
    assert_eq!(world.converge(), [500, 250, 250]);
    world.policy =
        policy(&rule, "overrides: [{rule: r, group: a, value: 2, until: 2026-01-15T00:30:00Z}]");
    assert_eq!(world.converge(), [2, 250, 250]);
    assert_eq!(world.wait(30).converge(), [12, 250, 250], "the way back is guarded");
}

#[test]
fn an_override_in_a_guarded_total_keeps_the_total() {
    for guard in ["max_step: 10", "decrease_after: 2h", "min_change: 500"] {
        let rule = split(&format!("guards: {{{guard}}}"));
        let mut world = World::new(&rule, [500, 250, 250]);
        world.used("ubs", [2, 1, 1]).converge();
        world.policy =
            policy(&rule, "overrides: [{rule: r, group: a, value: 900, until: 2027-01-01}]");
        assert_eq!(world.converge(), [900, 50, 50], "{guard}");
    }
}

#[test]
fn no_room_is_made_at_once_for_an_override_that_cannot_be_written() {
    let rule = split("guards: {max_step: 10}");
    let mut world = World::new(&rule, [500, 250, 250]);
    world.used("ubs", [2, 1, 1]).converge();
    world.policy = policy(&rule, "overrides: [{rule: r, group: a, value: 900, until: 2027-01-01}]");
    world.cluster.settings.values_mut().for_each(|reading| drop(reading.values.remove("a")));
    assert_eq!(desired(&world.plan())[1..], [240, 240]);
}

#[test]
fn min_change_keeps_no_value_outside_its_limits() {
    let mut world =
        World::new(&split("guards: {min_change: 100}, limits: {a: {max: 450}}"), [500, 250, 250]);
    assert_eq!(world.used("ubs", [2, 1, 1]).converge(), [450, 275, 275]);
}

#[test]
fn min_change_ignores_small_moves() {
    let mut world = World::new(&ranged("guards: {min_change: 20}"), [490, 280, 230]);
    assert_eq!(world.used("ubs", [2, 1, 1]).converge(), [490, 250, 250]);
    let mut world = World::new(&split("guards: {min_change: 20}"), [490, 280, 230]);
    assert_eq!(
        world.used("ubs", [2, 1, 1]).converge(),
        [500, 250, 250],
        "a total moves as a whole"
    );
    assert_eq!(world.used("ubs", [51, 25, 24]).converge(), [500, 250, 250]);
}

#[test]
fn a_decrease_waits_and_a_recovery_restarts_the_wait() {
    let mut world = World::new(&ranged("guards: {decrease_after: 2h}"), [500, 500, 0]);
    assert_eq!(world.used("ubs", [4, 6, 0]).converge(), [500, 600, 0]);
    assert_eq!(world.wait(100).used("ubs", [5, 5, 0]).converge(), [500, 600, 0]);
    assert_eq!(world.wait(10).used("ubs", [4, 6, 0]).converge(), [500, 600, 0]);
    assert_eq!(world.wait(119).converge(), [500, 600, 0]);
    assert_eq!(world.wait(1).converge(), [400, 600, 0]);
}

#[test]
fn a_late_dip_waits_for_itself() {
    let mut world = World::new(&ranged("guards: {decrease_after: 2h}"), [500, 500, 0]);
    world.used("ubs", [4, 6, 0]).converge();
    assert_eq!(world.wait(120).used("ubs", [1, 9, 0]).converge()[0], 400);
    assert_eq!(world.wait(120).converge()[0], 100);
}

#[test]
fn a_waiting_decrease_never_lets_a_total_be_exceeded() {
    let mut world = World::new(&split("guards: {decrease_after: 1h}"), [800, 100, 0]);
    assert_eq!(world.used("ubs", [2, 4, 4]).converge(), [800, 143, 57]);
    assert_eq!(world.wait(60).converge(), [200, 400, 400]);
}

#[test]
fn a_source_without_life_holds_the_rule() {
    let mut world = World::new(&ranged("guards: {stale_after: 2h}"), [0; 3]);
    assert_eq!(world.used("ubs", [2, 1, 1]).wait(119).converge(), [500, 250, 250]);
    let plan = world.used("ubs", [1, 0, 0]).wait(1).apply();
    assert_eq!((desired(&plan), actions(&plan)), (vec![500, 250, 250], vec![Action::Hold; 3]));
    assert!(plan.settings[0].reason.starts_with("held: ubs has shown no life for 2h"));
}

#[test]
fn a_clock_that_was_once_ahead_blocks_a_value_for_one_hour_at_most() {
    let mut world = World::new(&ranged("guards: {max_step: 300}"), [0; 3]);
    let true_time = world.at;
    assert_eq!(world.wait(500_000).used("ubs", [1, 0, 0]).converge()[0], 300);
    world.at = true_time;
    assert_eq!(world.converge()[0], 300);
    assert_eq!(world.wait(60).converge()[0], 600);
}
