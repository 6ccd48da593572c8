//! What an earlier release stored.

use fairsync_model::*;

use crate::world::*;

/// The rule `share` of the ledger in `tests/fixtures/format-4`, and the digest that is stored there.
const POLICY: &str = "\
version: 1
site: lab
groups: {atlher: {}, atljak: {}, atlsch: {}, atlpr: {}}
clusters: {nemo: {}, obs: {kind: command}}
rules:
  - {name: share, kind: contribution, ubs: nemo, obs: obs, window: 14d, set: queue.weight,
     measure: {component: Cores, score: HEPscore23}, p_min: 0, p_max: 1000}
";
const STORED_DIGEST: &str = "dfcde920529b1edb3f39e1a298cadb83a4c8ec0e";

/// Why atljak's value moves under `policy`, when its usage has changed since the digest was stored.
fn cause_under(policy: &str) -> Option<Cause> {
    let mut world = World::on(ClusterKind::Command, "", [0; 3]);
    let reading = Reading { unlisted: Some(Value::whole(0)), ..Reading::default() };
    world.cluster.settings.insert("queue.weight".into(), reading);
    world.policy = parse(POLICY);
    world.usage = vec![("nemo", "atljak", 100)];
    world.apply();
    world.state.owned.values_mut().for_each(|owned| owned.rule_digest = STORED_DIGEST.into());
    world.usage.push(("nemo", "atlher", 100));
    world.policy = parse(policy);
    world.plan().settings[1].cause
}

#[test]
fn an_upgrade_is_no_change_of_policy_and_an_edit_is_one() {
    assert_eq!(cause_under(POLICY), Some(Cause::Usage));
    for (old, new) in [("14d", "7d"), ("1000", "900"), ("nemo: {}", "nemo: {weight: 2}")] {
        assert_eq!(cause_under(&POLICY.replace(old, new)), Some(Cause::Policy), "{new}");
    }
}

#[test]
fn the_digest_of_a_totals_overrides_is_the_one_that_was_stored() {
    let rule = &policy(&split(""), "").rules[0];
    let stored = fairsync_policy::digest(["[None, Some(Decimal(5000000)), None]"]);
    assert_eq!(rule.override_digests(&[None, Some(Decimal::whole(5)), None]), [&*stored; 3]);
}

#[test]
fn a_plan_that_was_stored_without_headings_gets_the_same_ones() {
    let budget = "kind: budget, ubs: ubs, core_hours: 9, start: 2026-01-01, period: month, \
                  max_cores: 9, set: account.max_cores";
    let softmax = "kind: softmax, order: [a], capacity: 9, headroom: 1, set: cloud.cores_softmax";
    let sharing = "kind: sharing, owners: {a: {nodes: n1}}, set: node.shared_groups";
    for (kind, rule, title) in [
        (ClusterKind::Slurm, budget, "Budget"),
        (ClusterKind::Csv2, softmax, "Cloud limits"),
        (ClusterKind::Htcondor, sharing, "Shared nodes"),
    ] {
        let planned = World::on(kind, rule, [0; 3]).plan().rules.remove(0);
        assert_eq!(planned.heading.as_ref().unwrap().title, title);
        assert_eq!(PlannedRule { heading: None, ..planned.clone() }.headings(), planned.headings());
    }
}
