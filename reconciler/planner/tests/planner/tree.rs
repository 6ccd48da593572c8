//! Rules on a tree of groups.

use fairsync_model::{ClusterSnapshot, Decimal, Plan, Snapshot, Span};
use fairsync_planner::standings;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::campus::*;

const TREE: &str = "
groups:
  sci: {share: 40, subgroups: {phys: {share: 3, subgroups: {hep: {share: 2}, astro: {}}}, chem: {}}}
  med: {share: 60}
clusters: {pool: {kind: htcondor}, hpc: {kind: slurm}}
";

fn ruled(rule: &str) -> Campus {
    Campus::new(&format!("{TREE}rules: [{{name: r, {rule}}}]"))
}

const QUOTAS: &str = "kind: fixed, target: pool, set: group.quota, total: 1000";

#[test]
fn a_total_is_split_from_the_top_down() {
    let expected = "sci=400 sci.phys=300 sci.phys.hep=200 sci.phys.astro=100 sci.chem=100 med=600";
    assert_eq!(ruled(QUOTAS).values(), expected);
}

#[test]
fn dynamic_quotas_are_fractions_of_the_parent() {
    assert_eq!(
        ruled("kind: fixed, target: pool, set: group.quota_dynamic, total: 1").values(),
        "sci=0.4 sci.phys=0.75 sci.phys.hep=0.666667 sci.phys.astro=0.333333 sci.chem=0.25 med=0.6"
    );
}

#[test]
fn a_range_is_spread_among_siblings_and_slurm_takes_shares_as_they_are() {
    let slurm = "kind: fixed, target: hpc, set: account.fairshare";
    assert_eq!(ruled(slurm).values(), "sci=40 phys=3 hep=2 astro=1 chem=1 med=60");
    let ranged = ruled(&format!("{slurm}, p_min: 0, p_max: 100"));
    assert_eq!(ranged.values(), "sci=40 phys=75 hep=67 astro=33 chem=25 med=60");
}

#[test]
fn limits_and_overrides_act_within_the_parents_part() {
    let text = format!(
        "{TREE}rules: [{{name: r, {QUOTAS}, limits: {{sci: {{max: 200}}, chem: {{min: 80}}}}}}]
overrides: [{{rule: r, group: astro, value: 100, until: 2030-01-01}}]"
    );
    let expected = "sci=200 sci.phys=120 sci.phys.hep=20 sci.phys.astro=100 sci.chem=80 med=800";
    assert_eq!(Campus::new(&text).values(), expected);
}

#[test]
fn groups_whose_parents_are_left_out_compete_for_those_parents_parts() {
    let campus = ruled(&format!("{QUOTAS}, groups: [hep, astro, chem, med]"));
    assert_eq!(campus.values(), "sci.phys.hep=200 sci.phys.astro=100 sci.chem=100 med=600");
}

#[test]
fn usage_counts_for_the_deepest_group_and_all_above_it() {
    let mut campus = ruled(
        "kind: contribution, contributed_on: hpc, window: 1d, target: pool, set: group.quota, total: 100",
    );
    for (group, cores) in
        [("hep", 10), ("sci.phys.astro", 20), ("phys", 10), ("chem", 40), ("med", 20)]
    {
        campus.ran(&format!("{group} hpc"), (2, 1), &[("Cores", cores)]);
    }
    assert_eq!(["sci", "phys", "hep"].map(|group| campus.hours(group)), [80.0, 40.0, 10.0]);
    assert_eq!(
        campus.values(),
        "sci=80 sci.phys=40 sci.phys.hep=13 sci.phys.astro=27 sci.chem=40 med=20"
    );
    assert_eq!(
        campus.plan().rules[0].contributed.as_ref().unwrap().total(),
        Decimal::whole(360_000)
    );

    campus.edit(&format!("{TREE}rules: [{{name: r, kind: contribution, contributed_on: hpc, window: 1d, target: pool, set: group.quota, total: 100, groups: [sci, med]}}]"));
    assert_eq!(
        campus.values(),
        "sci=80 med=20",
        "subgroups count though the rule does not name them"
    );
}

#[test]
fn standings_are_fractions_of_the_whole() {
    let mut campus =
        ruled("kind: balance, target: hpc, window: 1d, set: account.fairshare, total: 100");
    campus.ran("hep hpc", (2, 1), &[("Cores", 1)]).ran("med hpc", (2, 1), &[("Cores", 3)]);
    let all = standings(
        &campus.policy,
        &campus.policy.rules[0],
        &campus.plan().rules[0],
        &campus.usage(),
    );
    let shown = |share: Option<Decimal>| share.unwrap().to_string();
    let due: Vec<_> = all.iter().map(|one| shown(one.contributed_share)).collect();
    let got: Vec<_> = all.iter().map(|one| shown(one.consumed_share)).collect();
    assert_eq!(due, ["0.4", "0.3", "0.2", "0.1", "0.1", "0.6"]);
    assert_eq!(got, ["0.25", "0.25", "0.25", "0", "0", "0.75"]);
}

#[test]
fn share_parent_lifts_subgroups_among_its_siblings() {
    let campus = |rule: &str| {
        Campus::new(&format!(
            "groups: {{a: {{share: parent, subgroups: {{x: {{share: 1}}, y: {{share: 2}}}}}}, b: {{share: 7}}}}
clusters: {{pool: {{kind: htcondor}}, hpc: {{kind: slurm}}}}
rules: [{{name: r, kind: fixed, total: 100, {rule}}}]"
        ))
    };
    assert_eq!(campus("target: hpc, set: account.fairshare").values(), "a=parent x=10 y=20 b=70");
    assert_eq!(campus("target: pool, set: group.quota").values(), "a=30 a.x=10 a.y=20 b=70");
}

#[test]
fn an_override_below_share_parent_leaves_the_others_equals() {
    let campus = Campus::new(
        "groups: {p: {share: parent, subgroups: {a: {}, b: {}}}, c: {}}\nclusters: {hpc: {kind: slurm}}
rules: [{name: r, kind: fixed, total: 300, target: hpc, set: account.fairshare}]
overrides: [{rule: r, group: a, value: 20, until: 2030-01-01}]",
    );
    assert_eq!(campus.values(), "p=parent a=20 b=140 c=140");
}

#[test]
fn an_idle_pledge_leaves_shares_what_they_consumed_or_the_rest_of_a_total() {
    for (rule, expected) in
        [("balance, window: 1h", ["0.45", "0.05", "0.5"]), ("fixed", ["0.81", "0.09", "0.1"])]
    {
        let mut campus = Campus::new(&format!(
            "groups: {{big: {{share: 90}}, small: {{share: 10}}, ext: {{pledge: 100}}}}\nclusters: {{c: {{kind: slurm}}}}
rules: [{{name: r, kind: {rule}, target: c, set: account.fairshare, total: 1000}}]"
        ));
        let plan = campus
            .ran("big c", (1, 1), &[("Cores", 70)])
            .ran("small c", (1, 1), &[("Cores", 30)])
            .plan();
        assert!(numbers(&plan)[0] > numbers(&plan)[1]);
        let all =
            standings(&campus.policy, &campus.policy.rules[0], &plan.rules[0], &campus.usage());
        assert_eq!(
            Vec::from_iter(all.iter().map(|one| one.contributed_share.unwrap().to_string())),
            expected
        );
    }
}

fn pledged(groups: &str, form: &str) -> Campus {
    Campus::new(&format!(
        "groups: {{{groups}}}\nclusters: {{p: {{kind: htcondor}}}}\nrules: [{{name: r, kind: fixed, target: p, {form}}}]"
    ))
}

#[test]
fn pledges_come_first_and_what_is_left_goes_by_share() {
    let mixed = "a: {pledge: 300}, b: {pledge: 100, share: 1}, c: {share: 2}";
    for (groups, total, expected) in [
        (mixed, 1000, "a=300 b=300 c=400"),
        (mixed, 200, "a=150 b=50 c=0"),
        ("a: {pledge: 300}, b: {pledge: 100}", 1000, "a=750 b=250"),
    ] {
        assert_eq!(
            pledged(groups, &format!("set: group.quota, total: {total}")).values(),
            expected
        );
    }
}

#[test]
fn pledges_beside_shares_hold_a_fraction_until_the_pool_is_known() {
    let mut campus = pledged("a: {pledge: 300}, b: {}", "set: group.quota_dynamic, total: 1");
    assert!(campus.policy.rules[0].needs_pool());
    let held = campus.plan().rules[0].held.clone().unwrap();
    assert_eq!(held, "what is left after the pledges is not known: no cores of p were observed");
    let pool = ClusterSnapshot { pool_cores: Some(1200), ..ClusterSnapshot::default() };
    campus.snapshot = Some(Snapshot { taken_at: campus.at, clusters: [("p".into(), pool)].into() });
    assert_eq!(campus.plan().settings[0].wanted.unwrap().to_string(), "0.25");
}

#[test]
fn a_list_of_targets_is_a_rule_for_each() {
    let campus = Campus::new(
        "groups: {a: {share: 3}, b: {}}\nclusters: {x: {kind: slurm}, y: {kind: slurm}}
rules: [{name: r, kind: fixed, target: [x, y], set: account.fairshare}]
overrides: [{rule: r, group: b, value: 9, until: 2030-01-01}]",
    );
    assert_eq!(campus.values(), "a=3 b=9 a=3 b=9");
    assert_eq!(
        campus.plan().rules.iter().map(|rule| rule.title()).collect::<Vec<_>>(),
        ["r on x", "r on y"]
    );
}

#[test]
fn htcondor_groups_match_in_any_case_and_else_by_the_group_above() {
    let mut campus = ruled(
        "kind: contribution, contributed_on: [pool, hpc], window: 1d, target: pool, set: group.quota, total: 9",
    );
    for meta in
        ["SCI.Phys.HEP pool", "sci.phys.new pool", "Hep hpc collector_type=htcondor", "HEP hpc"]
    {
        campus.ran(meta, (2, 1), &[("Cores", 1)]);
    }
    assert_eq!(["hep", "phys"].map(|group| campus.hours(group)), [2.0, 3.0]);
}

/// The parent of each group of `shared`.
const PARENTS: [Option<usize>; 8] =
    [None, Some(0), Some(1), Some(1), Some(0), None, Some(5), Some(5)];

fn shared(shares: [u32; 8], guards: &str, overrides: &str) -> String {
    let [a, b, c, d, e, f, g, h] = shares;
    format!(
        "groups:
  a: {{share: {a}, subgroups: {{b: {{share: {b}, subgroups: {{c: {{share: {c}}}, d: {{share: {d}}}}}}}, e: {{share: {e}}}}}}}
  f: {{share: {f}, subgroups: {{g: {{share: {g}}}, h: {{share: {h}}}}}}}
clusters: {{p: {{kind: htcondor}}}}
rules: [{{name: r, kind: fixed, target: p, set: group.quota, total: 1000, guards: {{{guards}}}}}]
overrides: [{overrides}]"
    )
}

fn numbers(plan: &Plan) -> Vec<i64> {
    crate::world::desired(plan)
}

fn adds_up(values: &[i64]) -> bool {
    let below = |parent| {
        (0..8).filter(|&group| PARENTS[group] == parent).map(|group| values[group]).sum::<i64>()
    };
    below(None) == 1000 && [0, 1, 5].iter().all(|&parent| below(Some(parent)) == values[parent])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 100, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn guards_hold_at_every_level_and_keep_every_sum(
        rounds in prop::collection::vec(prop::array::uniform8(1..20_u32), 2..5),
        step in prop::option::of(60..200_i64),
        waits: bool,
    ) {
        let mut guards = vec!["min_change: 1".to_owned()];
        guards.extend(step.map(|step| format!("max_step: {step}")));
        guards.extend(waits.then(|| "decrease_after: 90m".to_owned()));
        let guards = guards.join(", ");
        let mut campus = Campus::new(&shared(rounds[0], &guards, ""));
        let mut before = numbers(&campus.apply());
        for (round, &shares) in rounds.iter().enumerate().skip(1) {
            campus.edit(&shared(shares, &guards, ""));
            for hour in 0..if round + 1 == rounds.len() { 25 } else { 1 } {
                campus.at += Span::HOUR.delta();
                let now = numbers(&campus.apply());
                prop_assert!(adds_up(&now), "{before:?} to {now:?}");
                for (old, new) in before.iter().zip(&now) {
                    prop_assert!(step.is_none_or(|step| (old - new).abs() <= step));
                    prop_assert!(!(waits && round == 1 && hour < 2) || new >= old);
                }
                before = now;
            }
        }
        let last = rounds[rounds.len() - 1];
        prop_assert_eq!(before, numbers(&Campus::new(&shared(last, "", "")).plan()));
    }

    #[test]
    fn subgroups_make_room_for_an_override_at_once(
        shares in prop::array::uniform2(prop::array::uniform8(1..20_u32)),
        value in 0..1000_i64,
    ) {
        let mut campus = Campus::new(&shared(shares[0], "max_step: 5", ""));
        campus.apply();
        let given = format!("{{rule: r, group: f, value: {value}, until: 2030-01-01}}");
        let now = numbers(&campus.edit(&shared(shares[1], "max_step: 5", &given)).apply());
        prop_assert!(now[5] == value && adds_up(&now), "{now:?}");
    }
}
