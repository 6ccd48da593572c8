//! The keys of the rule kinds that give values, and not weights.
#![allow(clippy::unwrap_used, reason = "tests")]

use fairsync_model::Revision;
use fairsync_policy::{PolicySet, changes};

const SHARING: &str = "\
version: 1
site: home
groups: {bes: {}, juno: {}, cms: {}}
clusters: {pool: {kind: htcondor}}
rules:
  - name: share
    kind: sharing
    obs: pool
    set: node.shared_groups
    owners:
      bes: {nodes: 'bws[001-120]'}
      juno: {nodes: [jn*, login1], rate: 0.5}
";

fn set(text: &str) -> PolicySet {
    let files = [("a.yaml".to_owned(), text.to_owned())].into();
    PolicySet::new(&Revision { id: "1".into(), author: None, subject: None, files }, Vec::new())
}

/// Each edit of `valid` must give one problem, which holds the text.
#[track_caller]
fn assert_refused(valid: &str, edits: &[(&str, &str, &str)]) {
    let problems = |text: &str| -> Vec<String> {
        set(text).diagnostics().iter().map(|problem| problem.one_line()).collect()
    };
    assert_eq!(problems(valid), [""; 0]);
    for (old, new, expected) in edits {
        let found = problems(&valid.replacen(old, new, 1));
        assert!(found.len() == 1 && found[0].contains(expected), "{new}: {found:#?}");
    }
}

#[test]
fn a_mistake_in_a_sharing_rule_gives_one_error() {
    let second = "rules:\n  - {name: x, kind: sharing, obs: pool, set: node.shared_groups, owners: {cms: {nodes: c1}}}";
    assert_refused(
        SHARING,
        &[
            ("rate: 0.5", "rate: 20", "12:42: `rate` must be at most 1"),
            ("rate: 0.5", "rate: 0.5, dynamic: {}", "`rate` has no meaning beside `dynamic`"),
            ("rate: 0.5", "dynamic: {min: 0.6, max: 0.5}", "`min` (0.6) is above `max` (0.5)"),
            ("rate: 0.5", "guests: [cmss]", "unknown group `cmss`; did you mean `cms`?"),
            ("login1", "'BWS[119-121]'", "`bes` and `juno` both own bws[119-120]"),
            ("login1", "'a\"b'", "12:27: `a\"b` is not a host name"),
            ("login1", "'n[1-2]*'", "is not a host name with `*` in it"),
            ("001-120", "120-001", "is not a rising range"),
            ("001-120", "1-999999999", "more than 100000 nodes"),
            ("bes: {nodes", "bess: {nodes", "unknown group `bess`"),
            ("cms: {}", "cms.prod: {}", "`cms.prod` is a subgroup"),
            ("cms: {}", "cms-prod: {}", "`cms-prod` cannot name an object"),
            ("node.shared_groups", "group.quota", "a sharing rule cannot set `group.quota`"),
            ("obs: pool", "obs: pool\n    total: 5", "`total` has no meaning in a sharing rule"),
            ("obs: pool", "obs: pool\n    on_remove: restore", "nothing to restore"),
            (
                "obs: pool",
                "obs: pool\n    accept_surplus: true",
                "unless the rule sets an HTCondor quota",
            ),
            ("rules:", second, "two rules share the nodes of `pool`"),
            (
                "rules:",
                "overrides: [{rule: share, group: bes, value: 50, until: 2099-01-01}]\nrules:",
                "takes at most 1, not 50",
            ),
        ],
    );
}

#[test]
fn a_value_that_would_kill_the_negotiator_is_refused() {
    let (head, _) = SHARING.split_once("  - name").unwrap();
    let rule =
        "  - {name: q, kind: fixed, obs: pool, groups: [bes], set: group.quota, values: {bes: 2}}";
    assert_refused(
        &format!("{head}{rule}"),
        &[
            ("bes: 2", "bes: 3000000000", "takes at most 2147483647"),
            ("bes: 2", "bes: -1", "must be at least 0"),
            ("group.quota", "group.quota_dynamic", "takes at most 1, not 2"),
            ("group.quota", "group.accept_surplus", "takes at most 1, not 2"),
            (
                "quota, values: {bes: 2}",
                "quota_dynamic, shares: {bes: 2}, p_min: 0, p_max: 9",
                "at most 1, not 9",
            ),
            ("values", "objects: {bes: group_bes-prod}, values", "cannot name an object"),
        ],
    );
}

#[test]
fn a_changed_sharing_rule_is_put_in_words() {
    let new = SHARING.replace("120", "130").replace("rate: 0.5", "dynamic: {}, guests: [cms]");
    assert_eq!(
        changes(set(SHARING).site(None).unwrap(), set(&new).site(None).unwrap()),
        [
            "rule share: nodes of bes bws[001-120] → bws[001-130]",
            "rule share: rate of juno 0.5 → 0 to 1 by demand",
            "rule share: guests of juno [bes, cms] → [cms]",
        ]
    );
}
