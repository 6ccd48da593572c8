//! The objects that an accounts rule plans. `tests/live` sends them to a real Slurm.

use fairsync_model::accounts::{AccountPermit, Inventory, ObjectKey};
use fairsync_model::*;
use fairsync_planner::{Inputs, objects_of_change};

use crate::campus::{Campus, day};

const HEP: &str = "sci: {share: 4, subgroups: {hep: {members: [ann, bo], until: 2027-06-30}}}";

fn text(groups: &str, keys: &str) -> String {
    format!(
        "groups: {{{groups}}}\nclusters: {{c: {{kind: slurm}}}}\nrules: [{{name: r, kind: accounts, target: c{keys}}}]"
    )
}

/// On a cluster that has only `root` and `uni`, whose host allows all below `uni`.
fn site(groups: &str) -> Campus {
    let mut site = Campus::new(&text(groups, ""));
    let permit = AccountPermit {
        under: "uni".into(),
        delete: true,
        max_deletes: 2,
        delete_after: None,
        strangers: false,
    };
    let cluster = ClusterSnapshot {
        settings: [("account.fairshare".to_owned(), Reading::default())].into(),
        permit: Some(Permit { accounts: Some(permit), ..Permit::default() }),
        accounts: Some(Ok(Inventory { jobs: Some([].into()), ..Inventory::default() })),
        ..ClusterSnapshot::default()
    };
    site.snapshot =
        Some(Snapshot { taken_at: site.at, clusters: [("c".to_owned(), cluster)].into() });
    site.by_hand("account root", "").by_hand("account uni", "Parent=root");
    site
}

impl Campus {
    fn cluster(&mut self) -> &mut ClusterSnapshot {
        self.snapshot.as_mut().unwrap().clusters.get_mut("c").unwrap()
    }

    fn seen(&mut self) -> &mut Inventory {
        self.cluster().accounts.as_mut().unwrap().as_mut().unwrap()
    }

    fn host(&mut self) -> &mut AccountPermit {
        self.cluster().permit.as_mut().unwrap().accounts.as_mut().unwrap()
    }

    fn by_hand(&mut self, object: &str, fields: &str) -> &mut Self {
        let key = ObjectKey::try_from(object.to_owned()).unwrap();
        if object.starts_with("account") {
            self.cluster()
                .settings
                .values_mut()
                .for_each(|all| _ = all.values.entry(key.name.clone()).or_insert(Value::whole(1)));
        }
        let pairs = fields.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        self.seen()
            .objects
            .entry(key)
            .or_default()
            .extend(pairs.map(|(k, v)| (k.into(), v.into())));
        self
    }

    fn regroup(&mut self, groups: &str) -> &mut Self {
        self.edit(&text(groups, ""))
    }

    /// Applies, and gives each change.
    fn steps(&mut self) -> Vec<String> {
        lines(&self.apply().objects)
    }

    #[track_caller]
    fn warns(&self, text: &str) {
        let warnings = self.plan().warnings;
        assert!(warnings.iter().any(|one| one.contains(text)), "{warnings:#?}");
    }
}

fn lines(objects: &[accounts::PlannedObject]) -> Vec<String> {
    let line = |one: &accounts::PlannedObject| {
        let mark = if one.error.is_some() { "! " } else { "" };
        format!("{mark}{} {} {}", one.action.name(), one.key(), one.in_words()).trim().to_owned()
    };
    objects.iter().map(line).collect()
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_tree_is_made_from_the_top_with_its_shares() {
    let mut site = site(HEP);
    assert_eq!(site.values(), "sci=4 hep=1");
    let made = [
        "create account sci Fairshare 4; Parent uni",
        "create account hep Fairshare 1; Parent sci",
        "create member hep/ann",
        "create member hep/bo",
    ];
    assert_eq!(site.steps(), made);
    assert!(!site.plan().summary().has_changes());
}

#[test]
fn a_parent_and_its_child_can_swap_places() {
    let mut site = site("a: {subgroups: {b: {}}}");
    site.apply();
    site.regroup("b: {subgroups: {a: {}}}");
    assert_eq!(site.steps(), ["move account b Parent a → uni", "move account a Parent uni → b"]);
}

#[test]
fn only_fields_that_the_policy_names_or_has_named_are_written() {
    let mut site = site("a: {limits: {MaxJobs: 5, GrpTRES: {cpu: 8}}}");
    site.apply();
    site.by_hand("account a", "MaxJobs=9 GrpTRES.mem=2G GrpJobs=3");
    assert_eq!(site.plan().objects[0].cause, Cause::Drift);
    assert_eq!(site.steps(), ["update account a MaxJobs 9 → 5"]);
    site.regroup("a: {limits: {MaxJobs: 5}}");
    assert_eq!(site.plan().objects[0].cause, Cause::Policy);
    assert_eq!(site.steps(), ["update account a GrpTRES.cpu 8 → unset"]);
    site.by_hand("account a", "GrpTRES.cpu=4");
    assert_eq!(site.steps(), NOTHING);
}

#[test]
fn other_rules_keep_their_shares_and_core_limits() {
    let others =
        "}, {name: s, kind: fixed, target: c, set: account.fairshare, groups: [a], values: {a: 7}},
        {name: l, kind: fixed, target: c, set: account.max_cores, groups: [a], values: {a: 3}";
    let mut site = site("a: {}");
    site.cluster().permit = None;
    site.edit(&text("a: {share: 0.5, limits: {GrpTRES: {cpu: 8}}}, b: {share: 2}", others));
    let made =
        ["create account a Fairshare 7; Parent root", "create account b Fairshare 2; Parent root"];
    assert_eq!(site.steps(), made);
}

#[test]
fn an_ended_group_is_closed_and_goes_after_its_jobs_and_defaults() {
    let mut site = site(&format!("{HEP}, med: {{members: [ann]}}"));
    site.apply();
    site.by_hand("user ann", "DefaultAccount=hep").by_hand("user bo", "DefaultAccount=hep");
    site.at = day("2027-06-30");
    assert_eq!(
        site.steps(),
        ["close account hep GrpSubmitJobs unset → 0", "update user ann DefaultAccount hep → med"]
    );
    for jobs in [Some([("hep".to_owned(), 1)].into()), None] {
        site.seen().jobs = jobs;
        assert_eq!(site.steps(), NOTHING);
    }
    site.seen().jobs = Some([].into());
    site.host().delete = false;
    site.warns("deleting needs `delete: true` in the host config: hep");
    assert_eq!(site.steps(), NOTHING);
    (site.host().delete, site.host().delete_after) = (true, Some(Span::days(7)));
    assert_eq!(site.steps(), NOTHING);
    site.at = day("2027-07-07");
    let gone = ["delete member hep/ann", "delete member hep/bo", "delete account hep"];
    assert_eq!(site.steps(), gone);
    assert_eq!(site.plan().summary(), Summary { unchanged: 3, ..Summary::default() });
}

#[test]
fn reopening_puts_back_the_limit_that_closing_replaced() {
    let mut site = site("a: {}, b: {}");
    site.apply();
    site.by_hand("account a", "GrpSubmitJobs=50").regroup("b: {}").apply();
    assert_eq!(site.regroup("a: {}, b: {}").steps(), ["update account a GrpSubmitJobs 0 → 50"]);
    assert_eq!(site.steps(), NOTHING);
}

#[test]
fn a_group_that_is_yet_to_begin_is_never_deleted() {
    let mut site = site("a: {from: 2028-01-01}, b: {from: 2028-01-01}");
    site.by_hand("account a", "Parent=uni");
    assert_eq!(site.steps(), ["close account a GrpSubmitJobs unset → 0"]);
    assert_eq!(site.steps(), NOTHING);
}

#[test]
fn nothing_of_a_strangers_is_taken_along() {
    for (object, fields, why) in [
        ("account x", "Parent=a", "there are accounts below: a"),
        ("member a/zoe", "", "users that the policy never named: a"),
    ] {
        let mut site = site("a: {members: [ann]}, b: {}");
        site.apply();
        site.by_hand(object, fields).regroup("b: {}").apply();
        site.warns(why);
        assert_eq!(site.steps(), NOTHING);
    }
}

#[test]
fn those_that_wait_count_towards_max_deletes() {
    let mut site = site("a: {}, b: {}, c: {}, d: {}");
    site.apply();
    site.regroup("d: {}").apply();
    site.seen().jobs = Some([("a".to_owned(), 1), ("b".to_owned(), 1)].into());
    let refused = site.plan().objects;
    assert_eq!(lines(&refused), ["! delete account c"]);
    let command =
        format!("fairsync apply --approve-deletes {}", refused[0].approval.as_ref().unwrap());
    assert!(refused[0].error.as_ref().unwrap().contains(&command));
    site.host().max_deletes = 3;
    assert_eq!(site.steps(), ["delete account c"]);
}

#[test]
fn a_lookup_that_fails_or_is_empty_removes_nobody() {
    let mut site = site("a: {members: {unix_group: g}}");
    let users = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
    site.seen().users =
        Some(users(&["ann", "bo"]).into_iter().map(|name| (name.clone(), name)).collect());
    site.seen()
        .unix_groups
        .insert("g".into(), users(&["ann", "bo", "ghost"]).into_iter().collect());
    site.warns("this host does not know them: ghost");
    assert_eq!(site.steps()[1..], ["create member a/ann", "create member a/bo"]);
    for groups in [[("g".to_owned(), [].into())].into(), [].into()] {
        site.seen().unix_groups = groups;
        site.warns("members stay as they are");
        assert_eq!(site.steps(), NOTHING);
    }
    site.seen().unix_groups.insert("g".into(), ["ann".to_owned()].into());
    assert_eq!(site.steps(), ["close member a/bo GrpSubmitJobs unset → 0"]);
    assert_eq!(site.steps(), ["delete member a/bo"]);
}

#[test]
fn strangers_are_named_and_go_only_if_policy_and_host_agree() {
    let mut site = site("a: {share: 100, members: [ann]}");
    site.apply();
    site.by_hand("account x", "Parent=uni Fairshare=900").by_hand("member a/zoe", "Fairshare=3");
    site.by_hand("account outside", "Parent=root");
    site.warns(
        "strangers hold 90.0% of the shares under uni, and are left alone: the account x (90.0%)",
    );
    site.warns("the user zoe (75.0%)");
    let mut status = Status::default();
    status.note(&site.plan(), None, None);
    assert_eq!(status.problems()[0].subject, "account x on c");
    let removing = text("a: {share: 100, members: [ann]}", ", strangers: remove");
    assert_eq!(site.edit(&removing).steps(), NOTHING);
    site.host().strangers = true;
    let closed =
        ["close account x GrpSubmitJobs unset → 0", "close member a/zoe GrpSubmitJobs unset → 0"];
    assert_eq!(site.steps(), closed);
    site.host().strangers = false;
    assert_eq!(
        site.steps(),
        ["update account x GrpSubmitJobs 0 → unset", "update member a/zoe GrpSubmitJobs 0 → unset"]
    );
    assert_eq!(site.steps(), NOTHING);
}

#[test]
fn nothing_outside_under_is_touched_whatever_the_policy_calls_its_own() {
    let mut site = site(
        "theirs: {members: [ann], coordinators: [zoe], subgroups: {sub: {}}}, ours: {members: [zoe], users: {zoe: {default: true}}}",
    );
    site.by_hand("account theirs", "Parent=root")
        .by_hand("member theirs/zoe", "")
        .by_hand("user zoe", "DefaultAccount=theirs");
    let mut done = site.steps();
    done.retain(|line| !line.starts_with('!'));
    assert_eq!(done, ["create account ours Fairshare 1; Parent uni", "create member ours/zoe"]);
    assert_eq!(site.regroup("ours: {members: [zoe]}").steps(), NOTHING);
}

#[test]
fn coordinators_do_not_reach_another_cluster_by_a_shared_name() {
    let mut site = site("a: {members: [ann], coordinators: [ann], description: ours}");
    site.seen().elsewhere.insert("a".into(), ["other".to_owned()].into());
    site.warns("would hold on other too");
    assert_eq!(site.steps(), ["create account a Fairshare 1; Parent uni", "create member a/ann"]);
}

#[test]
fn without_a_host_config_nothing_is_deleted_or_fetched_from_outside_the_tree() {
    let mut site = site("a: {subgroups: {b: {}}}, gone: {}");
    site.apply();
    site.cluster().permit = None;
    site.by_hand("account b", "Parent=uni").regroup("a: {subgroups: {b: {}}}").apply();
    assert_eq!(site.steps(), ["! move account b Parent uni → a"]);
}

#[test]
fn a_missing_qos_or_tres_is_an_error_that_says_what_to_do() {
    let mut site = site("a: {qos: [normal, low]}, b: {limits: {GrpTRES: {gres/gpu: 1}}}");
    (site.seen().qos, site.seen().tres) = (Some(["normal".to_owned()].into()), Some([].into()));
    let errors: Vec<_> = site.plan().objects.into_iter().map(|one| one.error.unwrap()).collect();
    assert!(
        errors[0].ends_with("run `sacctmgr add qos low`")
            && errors[1].contains("no TRES `gres/gpu`")
    );
}

#[test]
fn a_rename_says_that_it_loses_usage_and_objects_avoids_it() {
    let mut site = site("hep: {}");
    site.apply();
    site.regroup("particles: {}").warns("These may be renames: hep → particles");
    assert_eq!(site.edit(&text("particles: {}", ", objects: {particles: hep}")).steps(), NOTHING);
}

#[test]
fn what_the_rule_or_a_suspension_lets_go_is_not_closed() {
    let mut site = site("a: {members: [ann]}, b: {}");
    site.apply();
    let since = site.at;
    site.state.suspensions.push(Suspension {
        rule: None,
        by: "x".into(),
        reason: "y".into(),
        since,
        until: None,
    });
    assert_eq!(site.regroup("b: {}").steps(), NOTHING);
    site.state.suspensions.clear();
    assert_eq!(site.plan().objects.len(), 1);
    assert_eq!(site.edit(&text("a: {}, b: {}", ", groups: [b]")).steps(), NOTHING);
}

#[test]
fn a_preview_shows_only_what_the_change_does_also_offline_and_without_names() {
    let mut site = site(HEP);
    let base = site.policy.clone();
    site.seen().drop_names();
    site.regroup("sci: {share: 4, subgroups: {hep: {members: [ann, cy]}}}");
    for snapshot in [None, site.snapshot.as_ref()] {
        let (policy, usage, state) = (&site.policy, &site.usage(), &site.state);
        let inputs = Inputs { policy, usage, snapshot, state, at: site.at, ignore_guards: false };
        let changes = ["create member hep/cy", "close member hep/bo GrpSubmitJobs unset → 0"];
        assert_eq!(lines(&objects_of_change(&base, inputs)), changes);
    }
}

#[test]
fn what_was_closed_and_then_let_go_is_still_reopened() {
    let (base, without) = ("a: {members: [ann, bo]}, b: {}", "a: {members: [ann]}");
    let no_rule = "groups: {a: {}}\nclusters: {c: {kind: slurm}}\nrules: []".to_owned();
    for meanwhile in [no_rule, text("a: {}, b: {}", ", groups: [a]")] {
        let mut site = site(base);
        site.apply();
        site.regroup(without).apply();
        assert_eq!(site.edit(&meanwhile).steps(), NOTHING);
        let reopened = [
            "update account b GrpSubmitJobs 0 → unset",
            "update member a/bo GrpSubmitJobs 0 → unset",
        ];
        assert_eq!(site.regroup(base).steps(), reopened);
    }
}

#[test]
fn an_operators_last_association_stays() {
    let mut site = site("a: {members: [ann]}, b: {}");
    site.seen().admins.insert("ann".into());
    site.apply();
    site.regroup("b: {}").apply();
    site.warns("would delete an Operator or Administrator");
    assert_eq!(site.steps(), NOTHING);
}

#[test]
fn a_delegated_file_takes_over_no_account_and_no_default_from_elsewhere() {
    let mut site = site("a: {}");
    site.by_hand("account victim", "Parent=uni")
        .by_hand("member victim/zoe", "")
        .by_hand("user zoe", "DefaultAccount=victim");
    let below = "groups: {victim: {members: [ann], subgroups: {sub: {}}}, own: {members: [zoe], users: {zoe: {default: true}}}}";
    let top = format!("version: 1\nsite: s\n{}", text("a: {subgroups_from: a.yaml}", ""));
    let files = [("s.yaml".into(), top), ("a.yaml".into(), below.into())].into();
    let revision = Revision { id: "1".into(), author: None, subject: None, files };
    site.policy =
        fairsync_policy::PolicySet::new(&revision, Vec::new()).site(None).unwrap().clone();
    site.warns("cannot take over an account");
    assert_eq!(
        site.steps()[1..],
        ["create account own Fairshare 1; Parent a", "create member own/zoe"]
    );
}

#[test]
fn a_preview_shows_a_unix_group_go_without_knowing_its_members() {
    let mut site = site("a: {members: {unix_group: g}}");
    let base = site.policy.clone();
    site.regroup("a: {members: []}");
    let (policy, usage, state) = (&site.policy, &site.usage(), &site.state);
    let inputs = Inputs { policy, usage, snapshot: None, state, at: site.at, ignore_guards: false };
    assert_eq!(
        lines(&objects_of_change(&base, inputs)),
        ["close member a/(all of the unix group g) GrpSubmitJobs unset → 0"]
    );
}
