//! A tree of groups, and the files that it is spread over.
#![allow(clippy::unwrap_used, reason = "tests")]

use fairsync_model::Revision;
use fairsync_policy::PolicySet;

const RULE: &str = "clusters: {c: {kind: slurm}}
rules: [{name: r, kind: fixed, target: c, set: account.fairshare}]
";

/// A federation with a delegated faculty, two sites that use it, and one that does not.
fn set(changed: &[(&str, &str)]) -> PolicySet {
    let site = |name: &str, groups: &str| {
        (format!("{name}.yaml"), format!("version: 1\nsite: {name}\n{groups}\n{RULE}"))
    };
    let federation =
        "version: 1\nfederation: uni\ngroups:\n  sci: {}\n  med: {subgroups_from: med.yaml}\n";
    let files = [
        ("uni.yaml".to_owned(), federation.to_owned()),
        ("med.yaml".to_owned(), "groups:\n  imaging: {}\n".to_owned()),
        site("east", "use: uni"),
        site("west", "use: uni\ngroups: {local: {}}"),
        site("alone", "groups: {own: {}}"),
    ];
    let changed = changed.iter().map(|&(name, text)| (name.to_owned(), text.to_owned()));
    let files = files.into_iter().chain(changed).collect();
    PolicySet::new(&Revision { id: "1".into(), author: None, subject: None, files }, Vec::new())
}

fn working(set: &PolicySet) -> Vec<&str> {
    set.site_names().filter(|name| set.site(Some(name)).is_ok()).collect()
}

/// The one mistake: its file and line, its message, and its other place.
fn mistake(set: &PolicySet) -> String {
    let [one] = set.diagnostics() else { panic!("{:#?}", set.diagnostics()) };
    let other = one.other.as_ref().map(|place| format!(" ({}:{})", place.file, place.line));
    format!("{}:{}: {}{}", one.place.file, one.place.line, one.message, other.unwrap_or_default())
}

#[test]
fn a_site_has_its_federations_groups_and_then_its_own() {
    let set = set(&[]);
    assert_eq!(set.diagnostics(), []);
    let paths: Vec<_> = set.site(Some("west")).unwrap().groups.iter().map(|g| &g.path).collect();
    assert_eq!(paths, ["sci", "med", "med.imaging", "local"]);
    assert_eq!(set.files_of("west"), ["med.yaml", "uni.yaml", "west.yaml"].into());
}

#[test]
fn a_mistake_in_a_shared_file_is_reported_once_and_stops_only_its_users() {
    for (text, expected) in [
        (
            "groups:\n  a: {share: lots}",
            "med.yaml:2: `share` takes a number, numbers by date, or `parent`, not `lots`",
        ),
        ("groups:\n  a: {share: {1 April: 2}}", "med.yaml:2: `1 April` is not a time"),
        (
            "groups:\n  a: {subgroups: {b: {weight: 2}}}",
            "med.yaml:2: unknown key `weight`, did you mean `share`?",
        ),
        ("groups:\n  sci: {}", "med.yaml:2: two groups are named `sci` (uni.yaml:4)"),
        (
            "groups:\n  a: {subgroups_from: med.yaml}",
            "med.yaml:2: the tree is circular: `med.yaml` is above `a` already (uni.yaml:5)",
        ),
        (
            "groups:\n  a: {subgroups_from: uni.yaml}",
            "med.yaml:2: the tree is circular: `uni.yaml` is above `a` already (uni.yaml:2)",
        ),
        (
            "groups:\n  a: {subgroups_from: ../x.yaml}",
            "med.yaml:2: the policy directory has no file `../x.yaml`",
        ),
        ("groups: {}\nrules: []", "med.yaml:2: `rules` has no meaning in a delegated file"),
        ("version: 1", "med.yaml:1: `groups` is missing"),
        (
            "groups:\n  a: {match: {group_id: sci}}",
            "med.yaml:2: `a` matches records of `sci`, which is outside `med` (uni.yaml:4)",
        ),
        (
            "groups:\n  a: {match: {user_id: ann}}",
            "med.yaml:2: the match of `a` may reach beyond `med`",
        ),
        (
            "groups:\n  a: {match: {group_id: {regex: .}}}",
            "med.yaml:2: the match of `a` may reach beyond `med`",
        ),
        ("groups:\n  a: {match: {group_id: SCI}}", "med.yaml:2: `a` matches records of `sci`"),
        ("groups:\n  sci.prod: {}", "med.yaml:2: `sci.prod` matches records of `sci`"),
        ("groups: [", "med.yaml:1: "),
    ] {
        let set = set(&[("med.yaml", text)]);
        let errors = set.diagnostics().iter().filter(|found| found.is_error()).count();
        assert_eq!((errors, working(&set)), (1, vec!["alone"]), "{:#?}", set.diagnostics());
        assert!(mistake(&set).starts_with(expected), "{}", mistake(&set));
    }
}

#[test]
fn a_federation_that_cannot_be_read_causes_no_further_errors() {
    let set = set(&[("uni.yaml", "federation: uni\ngroups: [")]);
    assert!(mistake(&set).starts_with("uni.yaml:"));
    assert_eq!(working(&set), ["alone"]);
    assert!(set.site(Some("east")).unwrap_err().to_string().contains("uni.yaml"));
}

#[test]
fn one_sites_mistake_leaves_the_federation_working() {
    for (groups, expected) in [
        (
            "use: uni\ngroups: {imaging: {}}",
            "west.yaml:4: two groups are named `imaging` (med.yaml:2)",
        ),
        ("use: unii", "west.yaml:3: unknown federation `unii`"),
    ] {
        let set = set(&[("west.yaml", &format!("version: 1\nsite: west\n{groups}\n{RULE}"))]);
        assert_eq!((mistake(&set).as_str(), working(&set)), (expected, vec!["alone", "east"]));
    }
}

#[test]
fn a_tree_has_at_most_ten_levels() {
    let nested = |levels: usize| {
        let level = |n: usize| format!("{0}g{n}:\n{0} subgroups:\n", " ".repeat(2 * n));
        format!(
            "groups:\n{}{}leaf: {{}}\n",
            (1..levels).map(level).collect::<String>(),
            " ".repeat(2 * levels)
        )
    };
    assert_eq!(set(&[("med.yaml", &nested(9))]).diagnostics(), []);
    assert_eq!(
        mistake(&set(&[("med.yaml", &nested(10))])),
        "med.yaml:20: with `leaf`, the tree under `med` is deeper than 10 levels (uni.yaml:5)"
    );
}

#[test]
fn a_rule_has_one_spelling_of_a_key_and_one_memory() {
    let rule = "name: r, kind: contribution, set: account.fairshare, total: 9";
    for (keys, expected) in [
        ("cluster: c, ubs: c, window: 1d", "unknown key `cluster`, did you mean `target`?"),
        (
            "target: c, obs: c, ubs: c, window: 1d",
            "`obs` has no meaning beside `target`, which says the same",
        ),
        (
            "target: c, contributed_on: c, ubs: c, window: 1d",
            "`ubs` has no meaning beside `contributed_on`, which says the same",
        ),
        (
            "target: c, ubs: c, window: 1d, half_life: 6mo",
            "`half_life` has no meaning beside `window`",
        ),
        ("target: c, ubs: c, period: 30d", "the rule needs `start`"),
        ("target: [c, d], ubs: c, period: year", "unknown cluster `d`"),
    ] {
        let text = format!(
            "version: 1\nsite: east\nuse: uni\nclusters: {{c: {{kind: slurm}}}}\nrules: [{{{rule}, {keys}}}]"
        );
        assert_eq!(mistake(&set(&[("east.yaml", &text)])), format!("east.yaml:5: {expected}"));
    }
}

#[test]
fn a_misspelt_delegation_is_one_mistake() {
    let federation = "version: 1\nfederation: uni\ngroups: {med: {subgroups_from: Med.yaml}}";
    let expected = "uni.yaml:3: the policy directory has no file `Med.yaml`";
    assert_eq!(mistake(&set(&[("uni.yaml", federation)])), expected);
}
