//! A group's keys for its Slurm account.
#![allow(clippy::unwrap_used, reason = "tests")]

use fairsync_model::Revision;
use fairsync_policy::PolicySet;

fn set(groups: &str, rule: &str, delegated: &str) -> PolicySet {
    let site = format!(
        "version: 1\nsite: s\ngroups: {{{groups}}}\nclusters: {{c: {{kind: slurm}}, d: {{kind: slurm}}, pool: {{kind: htcondor}}}}\n\
         rules: [{{name: r, kind: accounts, {rule}}}]"
    );
    let below = (!delegated.is_empty())
        .then(|| ("med.yaml".to_owned(), format!("groups: {{{delegated}}}")));
    let files = [("s.yaml".to_owned(), site)].into_iter().chain(below).collect();
    PolicySet::new(&Revision { id: "1".into(), author: None, subject: None, files }, Vec::new())
}

#[track_caller]
fn refuses(set: &PolicySet, expected: &str) {
    let [one] = set.diagnostics() else { panic!("{expected}: {:#?}", set.diagnostics()) };
    assert!(one.one_line().contains(expected), "{}", one.one_line());
}

#[test]
fn nothing_that_sacctmgr_would_read_as_syntax_gets_through() {
    for (keys, expected) in [
        ("members: ['ann,bo']", "`ann,bo` cannot be a name here"),
        ("members: ['ann adminlevel=admin']", "cannot be a name here"),
        ("members: {unix_group: '-s'}", "`-s` cannot be a name here"),
        ("coordinators: [\"a':AdminLevel='admin\"]", "cannot be a name here"),
        ("qos: ['+high']", "`+high` cannot be a name here"),
        ("description: 'a\" b'", "cannot take '\"' in a description"),
        ("description: 'a # b'", "cannot take '#'"),
        ("limits: {AdminLevel: 3}", "Slurm has no limit `AdminLevel`"),
        ("limits: {GrpTRES: {'cpu=1,mem': 2}}", "is no value for"),
        ("limits: {MaxJobs: '1 Parent=root'}", "is no value for MaxJobs"),
        ("limits: {MaxJobs: {cpu: 1}}", "is no value for MaxJobs.cpu"),
        ("limits: {GrpTRES: 4}", "`4` is no value for GrpTRES"),
        ("limits: {MaxWall: 2d, maxwall: 1d}", "MaxWall is given twice"),
        ("members: [ann], users: {ann: {admin: true}}", "unknown key `admin`"),
        ("members: [ann], users: {bo: {share: 2}}", "`bo` is not a member"),
        ("members: [ann], users: {ann: {share: 0.5}}", "Slurm does not take 0.5"),
        ("qos: low, default_qos: high", "`high` is not among `qos`"),
        ("account_on: {e: {qos: low}}", "unknown cluster `e`"),
        ("pledge: 5", "Slurm takes whole shares"),
    ] {
        refuses(&set(&format!("a: {{{keys}}}"), "target: c", ""), expected);
    }
}

#[test]
fn a_rule_needs_slurm_and_an_account_for_each_group() {
    for (groups, rule, expected) in [
        ("a: {}", "target: pool", "works on slurm"),
        ("a: {}", "target: c, set: account.priority", "`set` has no meaning in an accounts rule"),
        (
            "a: {}",
            "target: c}, {name: q, kind: accounts, target: c",
            "two rules manage the accounts of `c`",
        ),
        ("a: {}, b: {}", "target: c, objects: {b: A}", "belong to both a and b"),
        ("root: {}", "target: c", "belong to both Slurm itself and root"),
    ] {
        refuses(&set(groups, rule, ""), expected);
    }
}

#[test]
fn a_delegated_file_has_only_the_qos_that_it_was_given() {
    let faculty = "med: {qos: [normal, low], subgroups_from: med.yaml}";
    assert_eq!(set(faculty, "target: c", "a: {qos: low}").diagnostics(), []);
    for keys in
        ["qos: high", "members: [ann], users: {ann: {qos: high}}", "account_on: {c: {qos: high}}"]
    {
        refuses(
            &set(faculty, "target: c", &format!("a: {{{keys}}}")),
            "cannot give itself the QOS `high`",
        );
    }
}

#[test]
fn values_get_slurms_spelling_and_may_differ_by_cluster() {
    let group = "a: {description: \"Alzheimer's: Imaging\", qos: [Normal, low],
        limits: {max_jobs: 5, MaxWallDurationPerJob: 36h, GrpTRES: 'cpu=4,mem=2048'},
        account_on: {d: {limits: {MaxJobs: 1}}}}";
    let set = set(group, "target: [c, d]", "");
    let terms = &set.site(None).unwrap().groups[0].account;
    let fields: Vec<_> = terms.fields_for("c").iter().map(|(k, v)| format!("{k}={v}")).collect();
    let expected = "Description=alzheimer`s: imaging GrpTRES.cpu=4 GrpTRES.mem=2G MaxJobs=5 MaxWall=1-12:00:00 QOS=low,normal";
    assert_eq!((fields.join(" "), &*terms.fields_for("d")["MaxJobs"]), (expected.to_owned(), "1"));
}
