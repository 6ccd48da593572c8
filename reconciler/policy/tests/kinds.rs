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

const CLOUD: &str = "\
version: 1
site: home
groups: {belle: {}, atlas: {}, cms: {}}
clusters: {cloud: {kind: csv2}}
rules:
  - name: turns
    kind: softmax
    obs: cloud
    set: cloud.cores_softmax
    order: [belle, atlas]
    capacity: 4000
    headroom: 1000
  - name: grant
    kind: budget
    obs: cloud
    set: cloud.cores_ctl
    ubs: cloud
    groups: [cms]
    core_hours: 5000
    start: 2027-01-01
    end: 2027-08-01
    max_cores: 100
";

#[test]
fn a_mistake_in_a_softmax_or_budget_rule_gives_one_error() {
    assert_refused(
        CLOUD,
        &[
            (
                "headroom: 1000",
                "headroom: 4000",
                "12:15: of 4000 cores, a headroom of 4000 leaves the last group none",
            ),
            ("headroom: 1000", "headroom: {min: 0, max: 5000}", "retires all its VMs"),
            ("capacity: 4000", "capacity: {property: p, max: 900}", "retires all its VMs"),
            ("headroom: 1000", "headroom: {min: 9, max: 8}", "`min` (9) is above `max` (8)"),
            ("headroom: 1000", "headroom: {min: 9}", "`max` is missing"),
            ("headroom: 1000", "headroom: -1", "`headroom` must be at least 0"),
            ("capacity: 4000", "capacity: 4000.5", "takes whole numbers"),
            ("capacity: 4000", "capacity: pool", "`capacity` takes a number or a map"),
            ("    capacity: 4000\n", "", "the rule needs `capacity`"),
            ("[belle, atlas]", "[belle, atlsa]", "10:20: unknown group `atlsa`"),
            ("[belle, atlas]", "[belle, belle]", "lists something twice"),
            ("[belle, atlas]", "belle", "takes a list of groups, or `contribution`"),
            ("[belle, atlas]", "contribution\n    ubs: cloud", "the rule needs `window`"),
            ("[belle, atlas]", "[belle, atlas]\n    window: 1d", "when `order` lists the groups"),
            ("set: cloud.cores_softmax", "set: cloud.cores_ctl", "a softmax rule cannot set"),
            ("set: cloud.cores_ctl", "set: cloud.cores_softmax", "does not limit a group's cores"),
            ("    max_cores: 100\n", "", "the rule needs `max_cores`"),
            ("    end: 2027-08-01\n", "", "the rule needs `end`"),
            ("2027-08-01", "2027-01-01", "`end` is not after `start`"),
            ("2027-08-01", "2027-08-01\n    period: quarter", "`end` falls inside a period"),
            ("2027-08-01", "2027-08-01\n    period: monthly", "takes month, quarter, year"),
            ("max_cores: 100", "max_cores: 100\n    step: 0", "`step` must be above 0"),
            ("max_cores: 100", "max_cores: 100\n    window: 1d", "no meaning in a budget rule"),
            ("core_hours: 5000", "core_hours: {}", "no entry for cms"),
            ("groups: [cms]", "groups: [cms, atlas]", "each of 2 groups gets this whole grant"),
        ],
    );
}

#[test]
fn changed_softmax_and_budget_rules_are_put_in_words() {
    let new = (CLOUD.replace("[belle, atlas]", "[atlas, belle]"))
        .replace("5000", "6000")
        .replace("end: 2027-08-01", "period: month");
    assert_eq!(
        changes(set(CLOUD).site(None).unwrap(), set(&new).site(None).unwrap()),
        [
            "rule turns: order belle > atlas → atlas > belle",
            "rule grant: period from 2027-01-01T00:00:00Z to 2027-08-01T00:00:00Z → every month from 2027-01-01T00:00:00Z",
            "rule grant: core_hours of cms 5000 → 6000",
        ]
    );
}

/// The state holds these. Another one would be taken for a change of policy after an upgrade.
#[test]
fn a_rules_digest_stays_the_same_from_release_to_release() {
    let weighing = "\
version: 1
site: home
groups: {a: {match: {group_id: {regex: '^a'}}}}
clusters: {s: {kind: slurm}}
rules:
  - {name: c, kind: contribution, ubs: s, obs: s, window: 1d, set: qos.priority, p_min: 0, p_max: 9}
  - {name: b, kind: balance, shares: {a: 1}, obs: s, window: 1d, set: account.fairshare, total: 9}
  - {name: f, kind: fixed, obs: s, set: account.max_cores, values: {a: 1}}
";
    let rules = [SHARING, CLOUD, weighing].map(|text| set(text).site(None).unwrap().rules.clone());
    let digests: Vec<&str> = rules.iter().flatten().map(|rule| &rule.digest[..8]).collect();
    assert_eq!(digests, ["ecbaf323", "a09627b6", "bd22d694", "f2e053a1", "48317b67", "7a3f6de4"]);
}

/// The forms that the test above leaves out.
#[test]
fn the_digest_of_every_form_of_rule_stays_the_same() {
    let text = r#"
version: 1
site: home
groups: {a: {match_on: {s: {user: ["o'neil", 'q"\é', "x\u0301"]}}}, b: {}}
clusters: {s: {kind: slurm, weight: 0.5, max_open: 2d}, h: {kind: htcondor}, c: {kind: csv2}}
rules:
  - {name: b, kind: balance, ubs: [s, h], obs: s, window: 1d, lookahead: 2m, set: account.fairshare,
     total: pool, limits: {a: {min: 1, max: 5}}, default_score: 2,
     measure: [{component: Cores, score: HS}, {component: CPU, cumulative: true}]}
  - {name: f, kind: fixed, obs: s, set: qos.priority, shares: {a: 1, b: 2}, p_min: 1, p_max: 9, spread: full}
  - {name: m, kind: budget, ubs: h, obs: s, set: account.max_cores, core_hours: {a: 1, b: 2},
     start: 2027-01-01, end: 2028-01-01, period: quarter, burst: 3, max_cores: 9}
  - {name: d, kind: budget, ubs: h, obs: h, set: group.quota, core_hours: {a: 1, b: 2},
     start: 2027-01-01T01:02:03Z, period: 30d, max_cores: 9}
  - {name: s, kind: softmax, ubs: h, obs: c, window: 1d, set: cloud.cores_softmax, order: contribution,
     capacity: {property: cores, max: 90}, headroom: {min: 1, max: 2}, floor: 0}
  - {name: t, kind: softmax, obs: c, objects: {a: x}, set: cloud.cores_softmax, order: [a], capacity: 9, headroom: 1}
  - {name: n, kind: sharing, obs: h, set: node.shared_groups, dynamic: {max: 0.5}, owners: {a: {nodes: n1}}}
"#;
    let set = set(text);
    let rules = &set.site(None).unwrap().rules;
    let digests: Vec<&str> = rules.iter().map(|rule| &rule.digest[..8]).collect();
    assert_eq!(
        digests,
        ["3819ad46", "d5e95de4", "557381bc", "1ef03314", "a20d5e07", "1f0d69ef", "e2ae66f6"]
    );
}

#[test]
fn what_keeps_a_fairshare_rule_from_working_gives_a_warning() {
    assert_refused(
        "version: 1\nsite: home\ngroups: {a: {}}\nclusters: {hpc: {kind: slurm}, far: {}}\nrules:
  - {name: r, kind: fairshare, target: hpc, set: account.fairshare, half_life: 7d,
     consumed_on: [hpc, far], guards: {stale_after: 1d}}",
        &[
            ("stale_after", "decrease_after", "`decrease_after` slows the corrections"),
            ("7d,", "7d, p_min: 1, p_max: 1000,", "only a share of 0 holds back"),
            ("[hpc, far]", "far", "what groups use on `hpc` does not count"),
        ],
    );
}
