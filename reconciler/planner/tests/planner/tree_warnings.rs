//! Where a policy meets a cluster's own tree.

use fairsync_model::{ClusterSnapshot, Reading, Snapshot, Value};

use crate::campus::*;

const CLUSTERS: &str = "clusters: {hpc: {kind: slurm}, pool: {kind: htcondor}}";
const SHARES: &str = "kind: fixed, target: hpc, set: account.fairshare";
const BALANCE: &str = "kind: balance, target: hpc, set: account.fairshare, window: 7d, total: 100";
/// Each as `parent/name=share`.
const ACCOUNTS: &str = "root/sci=5 sci/hep=1 sci/astro=1 root/med=5";
const AS_IN_SLURM: &str = "sci: {share: 5, subgroups: {hep: {}, astro: {}}}, med: {share: 5}";

/// The warnings of a plan on Slurm with these accounts, or with none of an offline one.
fn warnings(groups: &str, rule: &str, accounts: &str) -> Vec<String> {
    let mut campus =
        Campus::new(&format!("groups: {{{groups}}}\n{CLUSTERS}\nrules: [{{name: r, {rule}}}]"));
    let mut reading = Reading::default();
    for account in accounts.split_whitespace() {
        let (parent, rest) = account.split_once('/').unwrap();
        let (name, share) = rest.split_once('=').unwrap();
        reading.parents.insert(name.into(), parent.into());
        reading.values.insert(name.into(), Value::parse(share));
    }
    let settings = [("account.fairshare".to_owned(), reading)].into();
    let clusters = [("hpc".to_owned(), ClusterSnapshot { settings, ..Default::default() })].into();
    campus.snapshot = (!accounts.is_empty()).then_some(Snapshot { taken_at: campus.at, clusters });
    campus.ran("med hpc", (2, 1), &[("Cores", 1)]).plan().warnings
}

#[track_caller]
fn assert_warns(found: Vec<String>, expected: &[&str]) {
    let fits = found.iter().zip(expected).all(|(found, part)| found.contains(part));
    assert!(fits && found.len() == expected.len(), "{found:#?}");
}

#[test]
fn a_policy_that_has_the_clusters_tree_gets_no_warning() {
    for rule in [SHARES, BALANCE, &format!("{SHARES}, groups: [hep, astro, med]")] {
        assert_warns(warnings(AS_IN_SLURM, rule, ACCOUNTS), &[]);
    }
    for total in ["group.quota, total: 1000", "group.quota_dynamic, total: 1"] {
        let rule = format!("kind: fixed, target: pool, set: {total}");
        assert_warns(warnings(AS_IN_SLURM, &rule, ""), &[]);
    }
}

#[test]
fn accounts_with_different_parents_are_not_compared_in_silence() {
    let flat = "hep: {}, astro: {}, med: {share: 5}";
    let expected = "different parents on hpc (med under root, hep under sci)";
    assert_warns(warnings(flat, SHARES, ACCOUNTS), &[expected]);
    let leaves = format!("{SHARES}, groups: [hep, astro, med], total: 100");
    assert_warns(warnings(AS_IN_SLURM, &leaves, ACCOUNTS), &[expected]);
    assert_warns(warnings(flat, SHARES, &ACCOUNTS.replace("sci=5", "sci=parent")), &[]);
    let as_given = format!("{SHARES}, values: {{hep: 1, astro: 1, med: 5}}");
    assert_warns(warnings(flat, &as_given, ACCOUNTS), &[]);
}

#[test]
fn a_parent_whose_usage_goes_to_its_children_is_named() {
    let expected = "does not count for their parents (astro under sci)";
    assert_warns(warnings("sci: {}, med: {share: 1}", BALANCE, ACCOUNTS), &[expected]);
    let matched = "sci: {match: {group_id: [sci, hep, astro]}}, med: {share: 1}";
    assert_warns(warnings(matched, BALANCE, ACCOUNTS), &[]);

    let rule = "kind: balance, target: pool, set: group.quota, window: 7d, total: 100";
    let found = warnings("atlas: {share: 1}, atlas.prod: {}", rule, "");
    assert!(found.concat().contains("(atlas.prod under atlas)"), "{found:#?}");
}

#[test]
fn children_above_their_parents_quota_and_fractions_above_one_are_named() {
    let found = |setting: &str, [a, b, c]: [f64; 3]| {
        let values = format!("values: {{a: {a}, a.b: {b}, a.c: {c}}}");
        let rule = format!("kind: fixed, target: pool, set: {setting}, {values}");
        warnings("a: {}, a.b: {}, a.c: {}", &rule, "")
    };
    assert_warns(
        found("group.quota", [10.0, 6.0, 5.0]),
        &["of a have 11 together, above its own 10"],
    );
    assert_warns(found("group.quota", [10.0, 5.0, 5.0]), &[]);
    assert_warns(found("group.quota_dynamic", [1.0, 0.7, 0.5]), &["under a add up to 1.2"]);
    assert_warns(found("group.quota_dynamic", [1.0, 0.5, 0.5]), &[]);
}

#[test]
fn an_unmanaged_sibling_with_most_of_the_shares_is_named() {
    let with = |more: &str| warnings(AS_IN_SLURM, SHARES, &format!("{ACCOUNTS} {more}"));
    assert_warns(with("root/old=11"), &["the unmanaged old holds 11 of the 21 shares under root"]);
    assert_warns(with("root/old=10 old/x=9"), &[]);
    assert_warns(with("a/b=parent b/a=parent a/c=1"), &[]);
}
