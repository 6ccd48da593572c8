//! Mistakes in grants, and in their rules.

use fairsync_model::Revision;
use fairsync_policy::PolicySet;

#[track_caller]
fn says(grant: &str, rule: &str, expected: &str) {
    let site = format!(
        "version: 1\nsite: s\ngroups: {{a: {{grants: [{{from: 2027-01-01, {grant}}}]}}}}\n\
         clusters: {{c: {{kind: slurm}}, pool: {{kind: htcondor}}, own: {{kind: command}}}}\nrules: [{{name: r, {rule}}}]"
    );
    let files = [("s.yaml".to_owned(), site)].into();
    let set = PolicySet::new(
        &Revision { id: "1".into(), author: None, subject: None, files },
        Vec::new(),
    );
    let [one] = set.diagnostics() else { panic!("{expected}: {:#?}", set.diagnostics()) };
    assert!(one.one_line().contains(expected), "{}", one.one_line());
}

#[test]
fn a_mistake_in_a_grant_is_named() {
    for (grant, expected) in [
        ("hours: '50,000'", "`hours` takes a number"),
        ("hours: 1, until: 2026-01-01", "`until` is not after `from`"),
        ("hours: 1, carry: 1", "`carry` has no meaning without `period`"),
        ("hours: -1", "has a withdrawal and no grant"),
        ("hours: 1, period: 1m", "`1m` is less than an hour"),
        ("hours: 1, use_by: {6m: 40}", "`6m` is less than an hour"),
        (
            "hours: 1}, {from: 2027-02-01, hours: -1, period: month",
            "`period` has no meaning in a withdrawal",
        ),
        ("hours: 1, use_by: 90d", "an even pace needs an end"),
        ("hours: 1, until: 2027-03-01, use_by: {6mo: 40}", "`6mo` is not within the grant"),
        ("hours: 1, period: year, use_by: {2027-06-01: 40}", "one period only"),
        ("hours: 1, use_by: {6mo: 140}", "140 is more than 100"),
        ("hours: 1, rule: q", "which is no grants rule of this site"),
    ] {
        says(grant, "kind: grants, target: c", expected);
    }
}

#[test]
fn a_rule_must_be_able_to_act_and_to_tell_its_grants() {
    for (rule, expected) in [
        ("kind: grants, target: c, set: account.fairshare", "blocks no job"),
        ("kind: grants, target: own", "no limit of its own"),
        ("kind: grants, target: pool, when_spent: {qos: low}", "add a `share`"),
        ("kind: grants, target: c, when_spent: kill", "block, tell"),
        ("kind: grants, target: c, when_spent: {qos: 'a,b'}", "cannot name a QOS"),
        ("kind: grants, target: c, warn_at: 0.8", "percentages from 1 to 100"),
        ("kind: grants, target: c}, {name: q, kind: grants, target: pool", "grants of a name none"),
        ("kind: fixed, target: c, set: account.fairshare", "no rule counts the grants of a"),
    ] {
        says("hours: 1", rule, expected);
    }
}
