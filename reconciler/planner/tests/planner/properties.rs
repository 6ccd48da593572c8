//! `World::apply` also checks each time that the plan after an apply is empty.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::*;

fn amounts() -> impl Strategy<Value = [i64; 3]> {
    prop::array::uniform3(prop_oneof![Just(0), 0..5_i64, 0..1_i64 << 60])
        .prop_filter("some usage", |all| all != &[0; 3])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 400, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn values_stay_in_range_and_rise_with_weight(given in amounts(), min in 0..500_i64, room in 0..65_000_i64, full: bool) {
        let spread = if full { "full" } else { "proportional" };
        let rule = format!("{CONTRIBUTION}, set: {FACTOR}, p_min: {min}, p_max: {}, spread: {spread}", min + room);
        let values = World::new(&rule, [1; 3]).used("ubs", given).converge();
        for (one, other) in [(0, 1), (1, 0), (1, 2), (2, 1), (0, 2), (2, 0)] {
            prop_assert!((min..=min + room).contains(&values[one]));
            prop_assert!(given[one] > given[other] || values[one] <= values[other]);
        }
    }

    #[test]
    fn under_balance_consuming_more_never_raises_a_value(given in amounts(), used in amounts(), more in 0..1_i64 << 60) {
        let mut world = World::new(&ranged("").replace("contribution", "balance"), [1; 3]);
        let before = world.used("ubs", given).used("obs", used).converge();
        let after = world.used("obs", [used[0] + more, used[1], used[2]]).converge();
        prop_assert!(after[0] <= before[0] && after.iter().all(|value| (0..=1000).contains(value)));
    }

    #[test]
    fn guards_keep_the_total_and_the_hourly_step_and_let_values_arrive(
        history in prop::collection::vec((amounts(), 0..90_u32), 1..12),
        (step, least, wait) in (60..400_i64, 0..30_i64, 1..120_u32),
        is_total: bool,
    ) {
        let guards = format!("guards: {{max_step: {step}, min_change: {least}, decrease_after: {wait}m}}");
        let mut world = World::new(&if is_total { split(&guards) } else { ranged(&guards) }, [400, 300, 300]);
        // Each set of values with the time until which it stood.
        let mut past: Vec<(Vec<i64>, _)> = Vec::new();
        let mut current = vec![400, 300, 300];
        for (given, minutes) in history {
            let values = world.wait(minutes).used("ubs", given).converge();
            past.push((std::mem::replace(&mut current, values.clone()), world.at));
            prop_assert!(!is_total || values.iter().sum::<i64>() == 1000);
            for (earlier, _) in past.iter().filter(|(_, until)| (world.at - *until).num_minutes() < 60) {
                prop_assert!(earlier.iter().zip(&values).all(|(old, new)| (old - new).abs() <= step));
            }
        }
        (0..24).for_each(|_| drop(world.wait(60).apply()));
        let plan = world.plan();
        for (setting, value) in plan.settings.iter().zip(desired(&plan)) {
            let wanted: i64 = setting.wanted.unwrap().to_string().parse().unwrap();
            prop_assert!((wanted - value).abs() < least.max(1), "{:#?}", plan.settings);
        }
    }
}
