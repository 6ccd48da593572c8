//! Prices, and decay.

use fairsync_planner::queries;

use crate::campus::*;

fn priced(cluster: &str, memory: &str) -> Campus {
    Campus::new(&format!(
        "unit: credit\ngroups: {{a: {{}}, b: {{}}}}\nclusters: {{c: {{kind: slurm, {cluster}}}}}
rules: [{{name: r, kind: contribution, contributed_on: c, measure: charge, {memory}, target: c, set: account.fairshare, total: 100}}]"
    ))
}

const PRICES: &str = "prices: {Cores: 1, Memory: 0.25, GPUs: 20, 'GPUs:a100': 64}";

#[test]
fn a_record_pays_the_sum_or_the_largest_of_its_costs() {
    for (held, sum, max) in [
        (&[("Cores", 4)][..], 4.0, 4.0),
        (&[("Cores", 4), ("Memory", 32_768)], 12.0, 8.0),
        (&[("Cores", 4), ("GPUs", 2), ("GPUs:a100", 2)], 132.0, 128.0),
        (&[("Cores", 70), ("GPUs", 2), ("GPUs:a100", 1), ("GPUs:v100", 1)], 154.0, 84.0),
        (&[("GPUs:v100", 1)], 20.0, 20.0),
    ] {
        for (charge, expected) in [("sum", sum), ("max", max)] {
            let mut campus = priced(&format!("{PRICES}, charge: {charge}"), "window: 1d");
            assert_eq!(campus.ran("a c", (2, 1), held).hours("a"), expected, "{charge} {held:?}");
            assert_eq!(campus.plan().warnings, [""; 0]);
        }
    }
}

#[test]
fn prices_go_by_partition_qos_and_weight() {
    for (charge, expected) in [("sum", [7.0, 6.0]), ("max", [5.0, 6.0])] {
        let cluster = format!(
            "{PRICES}, charge: {charge}, weight: 2, partition_prices: {{fat: {{Cores: 3}}}}, qos_factors: {{low: 0.25}}"
        );
        let mut campus = priced(&cluster, "window: 1d");
        let held = [("Cores", 1), ("Memory", 8_192)];
        campus.ran("a c partition=thin", (2, 1), &held).ran("a c qos=low", (2, 1), &[("Cores", 2)]);
        campus.ran("b c partition=fat", (2, 1), &held);
        assert_eq!(["a", "b"].map(|group| campus.hours(group)), expected, "{charge}");
    }
}

#[test]
fn each_hour_costs_what_was_in_force_then() {
    let dated =
        "prices: {Cores: {2027-01-14T12:00:00Z: 2, 2027-01-14T18:00:00Z: 5, 2028-01-01: 9}}";
    for charge in ["sum", "max"] {
        let mut campus = priced(&format!("{dated}, charge: {charge}"), "window: 2d");
        campus.ran("a c", (20, 16), &[("Cores", 1)]).ran("b c", (8, 99), &[("Cores", 1)]);
        assert_eq!(["a", "b"].map(|group| campus.hours(group)), [38.0, 34.0], "{charge}");
    }
    let mut campus = priced(dated, "window: 2d");
    assert_eq!(
        campus.ran("a c", (20, 16), &[("Cores", 1)]).plan().settings[0].explanation[0],
        "contributed 38 credit-hours on c in 1 record (28 for Cores, 10 for Cores at the prices from 2027-01-14T18:00:00Z)"
    );
}

#[test]
fn under_the_sum_a_new_price_asks_for_no_new_sums() {
    let asked = |cluster: &str| queries(&priced(cluster, "window: 1d").policy, day("2027-01-01"));
    assert_eq!(asked(PRICES), asked(&PRICES.replace("64", "48").replace("20", "9")));
}

#[test]
fn a_missing_score_holds_the_rule_unless_it_has_a_default() {
    let scored = "prices: {Cores: 2, Memory: 1}, scores: {Cores: HEPscore23}";
    let held = [("Cores", 1), ("Memory", 1_024)];
    let plan = priced(scored, "window: 1d").ran("a c", (2, 1), &held).plan();
    assert_eq!(plan.rules[0].held.as_deref(), Some("no record of c can be measured"));
    for (charge, expected) in [("sum", 21.0), ("max", 20.0)] {
        let mut campus =
            priced(&format!("{scored}, default_score: 10, charge: {charge}"), "window: 1d");
        assert_eq!(campus.ran("a c", (2, 1), &held).hours("a"), expected);
    }
}

#[test]
fn usage_halves_with_each_half_life_and_ends_after_ten() {
    let mut campus = priced("", "half_life: 100h");
    campus.ran("a c", (200, 100), &[("Cores", 1)]).ran("a c", (1_100, 100), &[("Cores", 1_000)]);
    campus.ran("b c", (100, 999), &[("Cores", 1)]);
    let mean_life = 100.0 / std::f64::consts::LN_2;
    assert!((campus.hours("a") - mean_life / 4.0).abs() < 1e-6);
    assert!((campus.hours("b") - mean_life / 2.0).abs() < 1e-6, "a running job decays too");
}

#[test]
fn a_budget_in_charge_limits_cores_at_what_one_has_cost() {
    let mut campus = Campus::new(
        "groups: {a: {}}\nclusters: {c: {kind: slurm, prices: {Cores: 1, GPUs: 12}}}
rules: [{name: r, kind: budget, spent_on: c, measure: charge, core_hours: 1120, start: 2027-01-14, end: 2027-01-16,
         max_cores: 100, target: c, set: account.max_cores}]",
    );
    // 160 are spent on 40 core-hours, so 960 last 24 hours on 10 cores.
    assert_eq!(campus.ran("a c", (20, 10), &[("Cores", 4), ("GPUs", 1)]).values(), "a=10");
}

#[test]
fn a_partition_that_is_priced_in_another_case_gets_a_warning() {
    let mut campus = priced("partition_prices: {BigMem: {Cores: 3}}", "window: 1d");
    let plan = campus.ran("a c partition=bigmem", (2, 1), &[("Cores", 1)]).plan();
    let expected = "rule r: on c, the partition `bigmem` pays the general prices: the policy spells it `BigMem`";
    assert_eq!(plan.warnings, [expected]);
}
