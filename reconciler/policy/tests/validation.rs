//! What a mistake in a policy file gives, and what is no mistake.
#![allow(clippy::unwrap_used, reason = "tests")]

use fairsync_model::Revision;
use fairsync_policy::{PolicySet, SiteError};

const VALID: &str = "\
version: 1
site: home
groups:
  atlas: {}
  cms: {}
clusters:
  hpc: {}
  batch: {kind: slurm}
rules:
  - name: share
    kind: contribution
    ubs: hpc
    obs: batch
    window: 14d
    set: partition.priority_job_factor
    p_min: 1
    p_max: 100
";

fn set(files: &[(&str, &str)]) -> PolicySet {
    let files = files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    PolicySet::new(&Revision { id: "1".into(), author: None, subject: None, files }, Vec::new())
}

fn problems(text: &str) -> Vec<String> {
    set(&[("a.yaml", text)]).diagnostics().iter().map(|problem| problem.one_line()).collect()
}

#[test]
fn one_mistake_gives_one_error_at_its_place() {
    assert_eq!(problems(VALID), [""; 0]);
    let second = "p_max: 100\n  - {name: x, kind: fixed, obs: batch, ";
    for (old, new, expected) in [
        ("p_max", "p_mxa", "17:5: unknown key `p_mxa`, did you mean `p_max`?"),
        ("obs", "ob", "13:5: unknown key `ob`, did you mean `obs`?"),
        ("14d", "14", "14:13: `window` takes a duration with a unit, not `14`"),
        ("14d", "0s", "14:13: the duration `0s` is not between"),
        ("p_min: 1", "p_min: 101", "16:12: `p_min` (101) is above `p_max` (100)"),
        ("p_min: 1", "p_min: -1", "16:12: `p_min` must be at least 0"),
        ("p_min: 1", "p_min: 0.5", "16:12: this setting takes whole numbers"),
        ("p_min: 1", "p_min:", "16:5: `p_min` has no value"),
        ("p_min: 1", "p_min: 010", "16:12: `p_min` takes a number, not `010`"),
        ("hpc: {}", "hpc: {weight: .nan}", "7:17: `weight` takes a number, not `.nan`"),
        ("hpc: {}", "hpc: {weight: .inf}", "7:17: `weight` takes a number, not `.inf`"),
        ("ubs: hpc", "ubs: [hpc, hcp]", "12:16: unknown cluster `hcp`; did you mean `hpc`?"),
        ("ubs: hpc", "ubs: [hpc, {a: b}]", "12:16: `ubs` takes a name, not a map"),
        ("ubs: hpc", "ubs: away/hpc", "12:10: unknown site `away`"),
        ("obs: batch", "obs: hpc", "13:10: the cluster `hpc` has no `kind`"),
        ("kind: slurm", "kind: slrum", "8:17: `kind` cannot be `slrum`; did you mean `slurm`?"),
        (
            "partition.priority_job_factor",
            "group.quota",
            "15:10: a slurm cluster has no setting `group.quota`",
        ),
        (
            "priority_job_factor",
            "priority_tier",
            "15:10: a tier overrides every other priority factor",
        ),
        (
            "p_min: 1\n    p_max: 100",
            "total: 100",
            "16:5: `partition.priority_job_factor` is a rank",
        ),
        ("    window: 14d\n", "", "10:5: the rule needs `window`"),
        ("version: 1", "version: 2", "1:10: `version` cannot be `2`"),
        ("version: 1\n", "", "1:1: `version` is missing"),
        (
            "cms: {}",
            "cms: {match: {group_id: {regex: '('}}}",
            "5:35: this is not a valid regular expression",
        ),
        ("cms: {}", "cms: 7", "5:8: `cms` takes a map"),
        ("cms: {}", "'cms,atlas': {}", "10:5: `cms,atlas` cannot name an object"),
        ("cms: {}", "cms: {}\n  atlas: {}", "6:3: duplicate key `atlas`"),
        (
            "cms: {}",
            "cms: {match: {group_id: [cms, atlas]}}",
            "5:3: the matches of `atlas` and `cms` overlap",
        ),
        (
            "cms: {}",
            "cms: {match: {group_id: {regex: '^at'}}}",
            "5:3: the matches of `atlas` and `cms` overlap",
        ),
        ("  cms", "\tcms", "5:2: this is not valid YAML"),
        (
            "p_max: 100",
            "p_max: 100\n    groups: [atlsa]",
            "18:14: unknown group `atlsa`; did you mean `atlas`?",
        ),
        (
            "p_max: 100",
            "p_max: 100\n    objects: {cms: atlas}",
            "18:15: the groups `atlas` and `cms` both get",
        ),
        (
            "p_max: 100",
            "p_max: 100\n    shares: {cms: 1}",
            "18:5: `shares` has no meaning in a contribution rule",
        ),
        (
            "p_max: 100",
            "p_max: 100\n    allow_tier: no",
            "18:17: `allow_tier` takes true or false, not `no`",
        ),
        ("p_max: 100", "p_max: 100\n---\nsite: b", "19:1: a second YAML document"),
        (
            "p_max: 100",
            &format!("{second}set: qos.priority, values: {{cms: 1}}}}"),
            "18:59: no entry for atlas",
        ),
        (
            "p_max: 100",
            &format!("{second}set: partition.priority_job_factor, values: {{cms: 1, atlas: 1}}}}"),
            "18:45: two rules write",
        ),
        (
            "p_max: 100",
            "p_max: 100\noverrides: [{rule: shar, group: cms, value: 1, until: 2027-01-01}]",
            "18:20: unknown rule `shar`",
        ),
        (
            "p_max: 100",
            "p_max: 100\noverrides: [{rule: share, group: cms, value: 1, until: soon}]",
            "18:56: `soon` is not a time",
        ),
    ] {
        let found = problems(&VALID.replacen(old, new, 1));
        assert!(
            found.len() == 1 && found[0].starts_with(&format!("a.yaml:{expected}")),
            "{new}: {found:#?}"
        );
    }
}

#[test]
fn all_mistakes_show_in_one_run() {
    let text = VALID
        .replace("p_max", "p_mxa")
        .replace("14d", "14")
        .replace("ubs: hpc", "ubs: nemo")
        .replace("cms", "atlas");
    let lines: Vec<usize> =
        set(&[("a.yaml", &text)]).diagnostics().iter().map(|problem| problem.place.line).collect();
    assert_eq!(lines, [5, 12, 14, 17]);
}

#[test]
fn a_duplicate_shows_both_places_in_one_file_or_two() {
    let places = |set: PolicySet| {
        assert!(
            matches!(set.site(Some("home")), Err(SiteError::Invalid(errors)) if errors.len() == 1)
        );
        let problem = &set.diagnostics()[0];
        [problem.other.as_ref().unwrap(), &problem.place]
            .map(|place| format!("{}:{}", place.file, place.line))
    };
    let shares = "  - name: x\n    kind: fixed\n    obs: batch\n    set: qos.priority\n    values:\n      atlas: 60\n      cms: 1\n      atlas: 6\n";
    assert_eq!(places(set(&[("a.yaml", &format!("{VALID}{shares}"))])), ["a.yaml:23", "a.yaml:25"]);
    assert_eq!(places(set(&[("a.yaml", VALID), ("b.yaml", VALID)])), ["a.yaml:2", "b.yaml:2"]);
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let policy = |text: &str| set(&[("a.yaml", text)]).site(None).unwrap().clone();
    for variant in [
        format!("\u{feff}{}", VALID.replace('\n', "\r\n")),
        format!("# A title\n\n---\n{VALID}\n\n...\n"),
        VALID
            .replace("atlas: {}", "atlas:")
            .replace("p_max: 100", "p_max: 100.0")
            .replace("14d", "'2w'"),
        VALID
            .replace("atlas: {}", "atlas: &plain {}")
            .replace("cms: {}", "cms: *plain")
            .replace("p_min: 1", "<<: {p_min: 1, p_max: 5}"),
    ] {
        assert_eq!(policy(&variant), policy(VALID), "{variant}");
    }
}

#[test]
fn names_stay_as_they_are_written() {
    let text = VALID.replace("atlas: {}", "010: {}\n  no: {match: {group_id: [1.10, true]}}");
    let set = set(&[("a.yaml", &text)]);
    let matchers: Vec<_> = set
        .site(None)
        .unwrap()
        .groups
        .iter()
        .map(|g| format!("{}: {}", g.name, g.matcher))
        .collect();
    assert_eq!(
        matchers,
        ["010: group_id = 010", "no: group_id = 1.10 or true", "cms: group_id = cms"]
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", ")))
        .collect();
    let tower: String = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, expected) in [
        (format!("a0: &a0 x\n{laughs}"), "with its aliases expanded"),
        (format!("a0: &a0 x\n{tower}"), "nested more than 32 deep"),
        (format!("a: {}{}", "[".repeat(40), "]".repeat(40)), "nested more than 32 deep"),
        ("[".repeat(100_000), "a.yaml:1:"),
        ("a: &a [*a]".to_owned(), "refers to itself"),
        ("#".repeat(3 << 20), "larger than 2 MiB"),
        ("# nothing\n".to_owned(), "the file is empty"),
        ("version: 1\nsite: a\n".to_owned(), "write `rules: []`"),
    ] {
        let found = problems(&text);
        assert!(found.len() == 1 && found[0].contains(expected), "{expected}: {found:?}");
    }
}

#[test]
fn another_sites_mistake_stops_only_those_that_depend_on_it() {
    let broken = VALID.replace("home", "away").replace("14d", "14");
    let dependent = VALID.replace("ubs: hpc", "ubs: away/hpc");
    for other in [&*broken, "{{{"] {
        assert!(set(&[("a.yaml", VALID), ("b.yaml", other)]).site(Some("home")).is_ok());
        assert!(set(&[("a.yaml", &dependent), ("b.yaml", other)]).site(Some("home")).is_err());
    }
    let both = set(&[("a.yaml", &dependent), ("b.yaml", &VALID.replace("home", "away"))]);
    assert_eq!(both.files_of("home").len(), 2);
    assert!(matches!(both.site(None), Err(SiteError::Ambiguous(_))));
}

#[test]
fn a_set_for_one_site_answers_for_it_as_the_whole_does() {
    let dependent = VALID.replace("ubs: hpc", "ubs: away/hpc");
    let away = VALID.replace("home", "away");
    let broken = away.replace("14d", "14");
    for texts in [&[VALID][..], &[&away, &dependent], &[&broken, &dependent], &[VALID, VALID]] {
        let files = texts.iter().zip(0..).map(|(text, n)| (format!("{n}.yaml"), text.to_string()));
        let revision =
            Revision { id: "1".into(), author: None, subject: None, files: files.collect() };
        let whole = PolicySet::new(&revision, Vec::new());
        for name in [None, Some("home"), Some("away"), Some("other")] {
            let one = PolicySet::for_site(&revision, Vec::new(), name);
            let [ours, theirs] =
                [&one, &whole].map(|set| set.site(name).map_err(|e| e.to_string()));
            assert_eq!((ours, one.diagnostics()), (theirs, whole.diagnostics()));
            assert!(name != Some("home") || one.site(Some("away")).is_err());
        }
    }
}
