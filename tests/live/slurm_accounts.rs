//! Accounts and members on a real Slurm. Debian's system users stand in for people.

use fairsync_model::{now, stamp};
use serde_json::json;

use crate::own_slurm::OwnSlurm;
use crate::support::daemon::{DIRECTORY, GIT};
use crate::support::*;

pub fn policy(groups: &str) -> String {
    format!(
        "version: 1\nsite: lab\ngroups: {{{groups}}}\nclusters: {{lab: {{kind: slurm}}}}\nrules: [{{name: accounts, kind: accounts, target: lab}}]\n"
    )
}

fn as_user(user: &str, words: &str) -> String {
    format!("setpriv --reuid {user} --regid 0 --clear-groups {words}")
}

fn submit(user: &str, job: &str) -> String {
    as_user(
        user,
        &format!("sbatch --parsable -A hep -p atlher -D /tmp -o /dev/null --wrap '{job}'"),
    )
}

#[test]
fn a_project_comes_with_one_commit_and_goes_after_its_date_and_its_last_job() {
    let lab = OwnSlurm::start(27_600, "", "Parent - 'root'\nAccount - 'uni'\n");
    let site = lab.host(GIT, "{manage: accounts, under: uni, delete: true}");
    let tree = |project: &str| {
        policy(&format!("med: {{members: [bin]}}, sci: {{subgroups: {{{project}}}}}"))
    };
    let hep = "share: 7, members: [bin, daemon, sys, nosuchuser], coordinators: [sys], users: {bin: {default: true}}";
    let first = site.push(&tree(""));
    let _daemon = site.start();
    site.has_applied(&first);
    site.has_applied(&site.push(&tree(&format!("hep: {{{hep}}}"))));
    let rows = || lab.associations("account=hep format=User,Fairshare,GrpSubmitJobs");
    assert_eq!(rows(), ["bin|1|", "daemon|1|", "sys|1|", "|7|"]);
    site.reports("this host does not know them: nosuchuser");
    for user in ["bin", "daemon", "sys"] {
        eventually("a member's job is taken", || {
            !lab.sh(&format!("{} || true", submit(user, "true"))).is_empty()
        });
    }
    let wait = format!("until [ -e {} ]; do sleep 0.2; done", lab.0.path("enough").display());
    let job = lab.sh(&submit("daemon", &wait));
    let state = || lab.sh(&format!("sacct -nPX -o State -j {}", job.trim()));
    eventually("the job runs", || state() == "RUNNING\n");

    let until = stamp(now() + std::time::Duration::from_secs(5));
    site.push(&tree(&format!("hep: {{{hep}, until: '{until}'}}")));
    site.reports("closed, and not deleted, since jobs have yet to end: hep");
    eventually("new jobs are refused", || {
        lab.sh(&format!("{} 2>&1 || true", submit("bin", "true")))
            .contains("AssocGrpSubmitJobsLimit")
    });
    assert_eq!(state(), "RUNNING\n");
    lab.0.write("enough", "");
    eventually("the account has gone", || rows().is_empty());
    assert_eq!(state(), "COMPLETED\n");
    assert_eq!(lab.sh("sacctmgr -nP show user bin format=DefaultAccount"), "med\n");

    site.await_cycle();
    assert_eq!(
        site.operate("plan --format json --detailed-exitcode").exits(0).json()["objects"],
        json!([])
    );
    let journal = site.history("--group hep");
    assert!(
        journal.iter().all(|entry| entry["outcome"] == "applied" || entry["outcome"] == "released"),
        "{journal:#?}"
    );
    let own = journal
        .iter()
        .filter(|entry| entry["setting"] == "account")
        .map(|entry| entry["new"].clone());
    assert_eq!(Vec::from_iter(own), ["Fairshare=7; Parent=sci", "GrpSubmitJobs=0", "absent"]);
}

#[test]
fn a_wrecked_tree_is_repaired_and_many_deletions_need_an_approval() {
    let lab = OwnSlurm::start(27_630, "", "Parent - 'root'\nAccount - 'uni'\n");
    let site = lab.host(DIRECTORY, "{manage: accounts, under: uni, delete: true, max_deletes: 1}");
    let limits = "limits: {MaxWall: 2d, GrpTRES: {cpu: 4, mem: 2G, 'gres/gpu:a100': 1}}";
    let projects = (0..24).map(|n| {
        format!(
            "p{n}: {{share: {n}, description: \"Ann's: a, b=c ü{n}\", members: [bin], {limits}}}"
        )
    });
    let projects = Vec::from_iter(projects);
    let tree = |from: usize| {
        policy(&format!(
            "med: {{share: 50}}, sci: {{share: 50, subgroups: {{{}}}}}",
            projects[from..].join(", ")
        ))
    };
    site.write("policy/lab.yaml", tree(0));
    lab.sh("sacctmgr -i add cluster two; sacctmgr -i add account far cluster=two; sacctmgr -i add user bin account=far cluster=two");
    site.operate("doctor").says("can be managed below uni");
    site.operate("apply").exits(0).says("50 created");
    let format = "format=ParentName,Fairshare,GrpTRES,MaxWall";
    assert_eq!(
        lab.associations(&format!("account=p7 user= {format}")),
        ["sci|7|cpu=4,gres/gpu:a100=1,mem=2G|2-00:00:00"]
    );
    assert_eq!(lab.associations("cluster=two OnlyDefaults user=bin format=Account"), ["far"]);
    site.operate("plan --detailed-exitcode").exits(0);
    site.operate("snapshot --out published.json").exits(0);
    assert!(
        site.read("published.json").contains("account p7")
            && !site.read("published.json").contains("/bin")
    );

    lab.sh("sacctmgr -i add account stranger parent=uni fairshare=900 cluster=lab
        sacctmgr -i modify account where name=p7 set parent=med GrpTRES=cpu=-1");
    let plan = site
        .operate("plan --format json --detailed-exitcode")
        .exits(2)
        .says("the account stranger (90.0%)")
        .json();
    assert_eq!(
        Vec::from_iter(["name", "action", "cause"].map(|key| &plan["objects"][0][key])),
        ["p7", "move", "drift"]
    );
    site.operate("apply").exits(0).says("1 moved");
    site.operate("status --check").exits(1).says("holds most of the shares under uni");

    site.write("policy/lab.yaml", tree(2));
    site.operate("apply").exits(0).says("2 closed");
    let refused = site.operate("apply").exits(1).says("max_deletes is 1").stderr;
    site.operate("apply --approve-deletes 00000000").exits(1).says("no deletion waits");
    assert_eq!(lab.associations("account=p0,p1 format=Account").len(), 4);
    site.operate(refused.split_once("`fairsync ").unwrap().1.split_once('`').unwrap().0)
        .exits(0)
        .says("approved by tester");
    assert_eq!(lab.associations("account=p0,p1,stranger format=Account"), ["stranger"]);
}

#[test]
fn members_follow_an_account_that_moves_together_with_its_parent() {
    let lab = OwnSlurm::start(27_780, "", "Parent - 'root'\nAccount - 'uni'\n");
    let site = lab.host(DIRECTORY, "{manage: accounts, under: uni}");
    for groups in [
        "sci: {subgroups: {phys: {subgroups: {hep: {members: [bin]}}}}}",
        "sci: {}, phys: {}, hep: {members: [bin]}",
    ] {
        site.write("policy/lab.yaml", policy(groups));
        site.operate("apply").exits(0);
    }
    let below =
        |name| lab.associations(&format!("account={name} WithSubAccounts format=Account,User"));
    assert_eq!(["sci", "phys"].map(below), [["sci|"], ["phys|"]]);
    assert_eq!(below("hep"), ["hep|", "hep|bin"]);
}

#[test]
fn an_account_that_gains_another_after_the_plan_is_not_deleted() {
    let lab = OwnSlurm::start(27_870, "", "Parent - 'root'\nAccount - 'uni'\n");
    let site = lab.host(DIRECTORY, "{manage: accounts, under: uni, delete: true}");
    for (groups, outcome) in [("sci: {}, med: {}", "2 created"), ("sci: {}", "1 closed")] {
        site.write("policy/lab.yaml", policy(groups));
        site.operate("apply").exits(0).says(outcome);
    }
    // An administrator comes between the plan and the last look before the deletion.
    let real = lab.sh("command -v sacctmgr");
    let late = "-i add account late parent=med cluster=lab";
    let meddle = format!("case $* in *account=med*) {} {late} >&2;; esac", real.trim());
    site.script("sacctmgr", &format!("{meddle}\nexec {} \"$@\"", real.trim()));
    site.operate("apply").exits(1).says("so it is not deleted; Slurm lists below it late");
    assert_eq!(lab.associations("account=med WithSubAccounts format=Account"), ["late", "med"]);
}

#[test]
fn init_adopts_members_and_limits_and_its_first_plan_is_empty() {
    let accounts = "Parent - 'root'
Account - 'sci':Description='natural sciences':Fairshare=10:GrpTRES='cpu=100,gres/gpu:a100=4,mem=1500':GrpWall=2880:MaxJobs=7
Parent - 'sci'\nAccount - 'hep':Fairshare=parent\nAccount - 'bio':Description='a;b'
Parent - 'hep'\nUser - 'bin':Fairshare=parent\nUser - 'sys':Fairshare=parent\nUser - 'left'
Parent - 'bio'\nUser - 'bin':Partition='atlher':MaxJobs=1\nUser - 'bin':Partition='atljak':MaxJobs=2\nUser - 'daemon':Fairshare=3\n";
    let lab = OwnSlurm::start(27_660, "", accounts);
    lab.sh("sacctmgr -i add qos low; sacctmgr -i modify account sci set qos=low,normal defaultqos=low
        sacctmgr -i modify account hep set qos-=normal; sacctmgr -i add coordinator account=sci names=sys");
    lab.fairsync("init repo --from-slurm")
        .exits(0)
        .says("MaxJobs of bio/bin")
        .says("the description of bio");
    lab.fairsync("validate repo --strict").exits(0);
    let written = lab.0.read("repo/lab.yaml");
    for line in [
        "kind: accounts",
        "natural sciences",
        "default_qos: low",
        "mem: 1500M",
        "default: true",
        "share: 3",
        "coordinators:",
    ] {
        assert!(written.replace('"', "").contains(line), "{line} in {written}");
    }
    for inputs in ["--config repo/host/fairsync.yaml", "--policy repo"] {
        let plan = lab
            .fairsync(&format!("plan {inputs} --detailed-exitcode --format json"))
            .exits(0)
            .json();
        assert_eq!((&plan["objects"], plan.get("strangers")), (&json!([]), None));
    }
}
