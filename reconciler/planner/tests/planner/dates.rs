//! Shares, groups and overrides that go by date.

use fairsync_model::{Action, Cause, ClusterSnapshot, Reading, Snapshot, Value};

use crate::campus::*;

const DATED: &str = "
groups: {a: {share: {2027-04-01: 3, 2026-04-01: 1}}, b: {}, c: {from: 2027-06-01, until: 2027-09-01}}
clusters: {hpc: {kind: slurm}}
";
const FIXED: &str =
    "rules: [{name: r, kind: fixed, target: hpc, set: account.fairshare, total: 100}]";

#[test]
fn a_number_holds_from_its_date_until_the_next() {
    let mut campus = Campus::new(&format!("{DATED}{FIXED}"));
    for (at, expected) in [
        ("2026-03-31T23:59:59Z", "a=0 b=100 c=0"),
        ("2027-03-31T23:59:59Z", "a=50 b=50 c=0"),
        ("2027-04-01", "a=75 b=25 c=0"),
        ("2027-06-01", "a=60 b=20 c=20"),
        ("2027-09-01", "a=75 b=25 c=0"),
    ] {
        campus.at = day(at);
        assert_eq!(campus.values(), expected, "{at}");
    }
}

#[test]
fn a_plan_lists_what_is_scheduled() {
    let overrides = "overrides:
  - {rule: r, group: b, value: 5, from: 2027-02-01, until: 2027-03-01}
  - {rule: r, group: b, value: 7, from: 2027-03-01, until: 2027-03-02}";
    let mut campus = Campus::new(&format!("{DATED}{FIXED}\n{overrides}"));
    assert_eq!(campus.policy.next_date(campus.at), Some(day("2027-02-01")));
    assert_eq!(campus.values(), "a=50 b=50 c=0");
    campus.at = day("2027-03-01");
    assert_eq!(campus.values(), "a=93 b=7 c=0");
    let listed: Vec<_> = campus.plan().scheduled.into_iter().map(|next| next.change).collect();
    assert_eq!(
        listed,
        [
            "the override to 7 for b in rule r ends",
            "the share of a becomes 3",
            "c begins",
            "c ends"
        ]
    );
}

const BALANCE: &str = "rules: [{name: r, kind: balance, target: hpc, window: 10d, set: account.fairshare, total: 1000}]";

#[test]
fn a_date_that_arrives_is_a_change_of_policy_and_what_follows_is_usage() {
    let mut campus = Campus::new(&format!("{DATED}{BALANCE}"));
    campus.at = day("2027-03-31");
    campus.ran("a hpc", (5, 1), &[("Cores", 1)]).apply();
    campus.at = day("2027-04-02");
    assert_eq!(campus.apply().settings[0].cause, Some(Cause::Policy));
    campus.ran("b hpc", (5, 1), &[("Cores", 1)]);
    assert_eq!(campus.apply().settings[0].cause, Some(Cause::Usage));
}

#[test]
fn what_is_due_over_a_span_follows_the_shares_of_each_moment() {
    let mut campus = Campus::new(&format!("{DATED}{BALANCE}"));
    // Eight days at a half, and two at three quarters.
    campus.at = day("2027-04-03");
    assert_eq!(campus.values(), "a=550 b=450 c=0");
}

#[test]
fn a_group_that_is_not_in_force_needs_no_account() {
    let mut campus = Campus::new(&format!("{DATED}{FIXED}"));
    let values = [("a".to_owned(), Value::whole(50)), ("b".to_owned(), Value::whole(50))].into();
    let settings =
        [("account.fairshare".to_owned(), Reading { values, ..Reading::default() })].into();
    let cluster = ClusterSnapshot { settings, ..ClusterSnapshot::default() };
    campus.snapshot =
        Some(Snapshot { taken_at: campus.at, clusters: [("hpc".into(), cluster)].into() });
    let absent = &campus.plan().settings[2];
    assert_eq!((absent.action, &absent.error), (Action::None, &None));
    campus.at = day("2027-06-01");
    assert!(campus.plan().settings[2].error.as_ref().unwrap().contains("does not exist"));
}

#[test]
fn a_period_counts_from_its_start_in_any_year() {
    for (period, hours) in [
        ("month", 1.0),
        ("year", 1.0),
        ("year, start: 2030-04-01", 3.0),
        ("quarter, start: 2020-12-01", 2.0),
    ] {
        let rule = BALANCE.replace("window: 10d", &format!("period: {period}"));
        let mut campus = Campus::new(&format!("{DATED}{rule}"));
        for days in [1, 30, 200, 300] {
            campus.ran("a hpc", (days * 24, 1), &[("Cores", 1)]);
        }
        assert_eq!(campus.hours("a"), hours, "{period}");
    }
}
