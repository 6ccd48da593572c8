use fairsync_model::*;

use crate::world::*;

const HOUR: i64 = 3_600;
/// It is now the middle of its 1,000 hours.
const GRANT: &str = "core_hours: 100000, start: '2025-12-25T04:00:00Z', end: '2026-02-04T20:00:00Z', max_cores: 500";

fn granted(keys: &str) -> World {
    let rule = format!("kind: budget, set: pool.max_cores, ubs: ubs, groups: [a], {keys}");
    World::on(ClusterKind::Cobald, &rule, [0; 3])
}

impl World {
    fn limit_after(&mut self, core_hours: i64) -> i64 {
        self.used("ubs", [core_hours * HOUR, 7, 7]).converge()[0]
    }
}

#[test]
fn the_limit_is_what_is_left_over_the_time_that_is_left() {
    let mut world = granted(&format!("{GRANT}, step: 8"));
    for (spent, limit) in [(50_000, 96), (0, 200), (96_000, 8), (96_001, 0), (200_000, 0)] {
        assert_eq!(world.limit_after(spent), limit, "{spent}");
    }
    assert_eq!(world.wait(499 * 60).limit_after(0), 500);
}

#[test]
fn spent_left_and_the_projected_end_are_given() {
    let mut world = granted(GRANT);
    world.limit_after(80_000);
    let figures = &world.plan().settings[0].figures;
    let end = parse_time("2026-01-20T05:00:00Z").unwrap().timestamp();
    assert_eq!(
        Vec::from_iter(figures.values().copied()),
        [80_000, 20_000, end].map(Decimal::whole)
    );
}

#[test]
fn a_burst_runs_ahead_by_that_much_and_no_more() {
    let mut world = granted(&format!("{GRANT}, burst: 10000"));
    assert_eq!((world.limit_after(59_999), world.limit_after(60_000)), (500, 80));
}

#[test]
fn a_burst_ends_when_it_may_have_spent_the_grant_since_usage_was_taken_in() {
    let mut world = granted(&format!("{GRANT}, burst: 90000"));
    world.usage_at = Some(world.at);
    assert_eq!(world.limit_after(99_750), 500);
    assert_eq!(world.wait(29).limit_after(99_750), 500);
    assert_eq!(world.wait(1).limit_after(99_750), 0);
}

#[test]
fn no_guard_and_no_doubt_delays_the_end_of_a_grant() {
    let mut world = granted(&format!("{GRANT}, guards: {{decrease_after: 1d, stale_after: 1h}}"));
    assert_eq!((world.limit_after(50_000), world.limit_after(75_000)), (100, 100));
    assert_eq!(world.wait(61).limit_after(10), 100);
    assert!(world.plan().rules[0].held.is_some());
    assert_eq!(world.limit_after(100_000), 0);
}

#[test]
fn a_rule_that_holds_does_not_carry_a_high_limit_into_the_next_period() {
    let keys = "core_hours: 7440, start: 2025-11-16, period: month, max_cores: 500";
    let mut world = granted(&format!("{keys}, guards: {{stale_after: 1h}}"));
    assert_eq!(world.limit_after(0), 310);
    assert_eq!(world.wait(24 * 60).limit_after(0), 10);
    assert!(world.plan().rules[0].held.is_some());
}

#[test]
fn a_rule_that_holds_lowers_an_unlimited_account_and_invents_no_other_limit() {
    let rule = format!(
        "kind: budget, set: account.max_cores, ubs: ubs, groups: [a], {GRANT}, guards: {{stale_after: 1h}}"
    );
    for (found, limit) in [("unlimited", Some(Value::whole(100))), ("unset", None)] {
        let mut world = World::new(&rule, [0; 3]);
        world.values("account.max_cores").insert("a".into(), Value::parse(found));
        world.last_seen -= Span::HOUR.delta();
        let plan = world.used("ubs", [50_000 * HOUR, 0, 0]).apply();
        assert!(plan.rules[0].held.is_some());
        assert_eq!(plan.settings[0].desired, limit);
    }
}

#[test]
fn outside_its_period_a_grant_gives_nothing() {
    let mut world = granted("core_hours: 240, start: 2026-01-16, end: 2026-01-17, max_cores: 50");
    assert_eq!(world.limit_after(0), 0);
    assert_eq!(world.plan().settings[0].reason, "the grant begins at 2026-01-16T00:00:00Z");
    assert_eq!(world.wait(24 * 60).limit_after(0), 10);
    assert_eq!(world.wait(24 * 60).limit_after(0), 0);
}

#[test]
fn a_new_period_starts_afresh_even_on_the_last_ones_usage() {
    let mut world =
        granted("core_hours: {a: 7440}, start: 2025-11-16, period: month, max_cores: 50");
    world.usage_at = Some(world.at);
    assert_eq!(world.limit_after(7_440), 0);
    assert_eq!(world.wait(24 * 60).limit_after(7_440), 10);
}

/// Seven months' grant, and a demand for 5,000 cores that would spend it in two weeks. Drones of 8
/// cores run for 12 to 48 hours, and a lower limit ends none of them.
#[test]
fn a_grant_under_endless_demand_lasts_and_is_spent() {
    const GRANTED: i64 = 5_000 * 14 * 24;
    for burst in ["", ", burst: 200000"] {
        let period = "start: 2026-01-15, end: 2026-08-15";
        let mut world =
            granted(&format!("core_hours: {GRANTED}, {period}, max_cores: 5000, step: 8{burst}"));
        let hours = (parse_time("2026-08-15").unwrap() - world.at).num_hours();
        let (mut spent, mut started, mut drones) = (0, 0, Vec::<i64>::new());
        // The most that the drones which ran during the grant's last hour had yet to use.
        let mut promised = 0;
        for hour in 0..hours + 48 {
            let limit = world.limit_after(spent);
            let is_open = spent < GRANTED && hour < hours;
            assert!(hour > hours * 3 / 4 || limit > 0, "the grant ran dry in hour {hour}");
            while 8 * (drones.len() as i64 + 1) <= limit {
                started += 1;
                drones.push(12 + started * 7 % 37);
            }
            if is_open {
                promised = 8 * drones.iter().sum::<i64>();
            }
            spent += 8 * drones.len() as i64;
            drones.iter_mut().for_each(|left| *left -= 1);
            drones.retain(|&left| left > 0);
            world.wait(60);
        }
        println!("{:.2}% spent{burst}", spent as f64 * 100.0 / GRANTED as f64);
        assert!(spent * 100 >= GRANTED * 99, "{spent}");
        assert!(spent <= GRANTED + promised, "{spent}");
    }
}
