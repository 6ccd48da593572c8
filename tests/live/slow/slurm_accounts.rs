//! Random edits to a policy and to a real Slurm, under a daemon that is killed at random.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;

use crate::own_slurm::OwnSlurm;
use crate::slurm_accounts::policy;
use crate::support::daemon::DIRECTORY;
use crate::support::eventually;

const USERS: [&str; 4] = ["bin", "daemon", "sys", "man"];
const UNMANAGED: &str = "Parent - 'root'\nAccount - 'uni'\nAccount - 'theirs':MaxJobs=3
Parent - 'theirs'\nUser - 'bin':Fairshare=5\nParent - 'uni'\nAccount - 'stranger':Fairshare=2
Parent - 'stranger'\nUser - 'sys':GrpSubmitJobs=4\n";

#[derive(Clone, Default)]
struct Project {
    parent: Option<String>,
    share: u8,
    max_jobs: Option<u8>,
    members: BTreeSet<&'static str>,
}

type Tree = BTreeMap<String, Project>;

fn groups(tree: &Tree, parent: Option<&String>) -> String {
    let group = |(name, own): (&String, &Project)| {
        let limits =
            own.max_jobs.map(|most| format!(", limits: {{MaxJobs: {most}}}")).unwrap_or_default();
        let (members, below) =
            (Vec::from_iter(own.members.clone()).join(", "), groups(tree, Some(name)));
        format!(
            "{name}: {{share: {}, members: [{members}], subgroups: {{{below}}}{limits}}}",
            own.share
        )
    };
    Vec::from_iter(tree.iter().filter(|(_, own)| own.parent.as_ref() == parent).map(group))
        .join(", ")
}

fn edit_policy(tree: &mut Tree, random: &mut Rng) {
    let name = format!("p{}", random.u8(..7));
    let other =
        random.choice(tree.keys().cloned().map(Some).chain([None]).collect::<Vec<_>>()).unwrap();
    let is_below =
        std::iter::successors(other.as_ref(), |at| tree[*at].parent.as_ref()).any(|at| *at == name);
    let own = tree.entry(name.clone()).or_default();
    match random.u8(..7) {
        0 => {
            let above = tree.remove(&name).unwrap().parent;
            tree.values_mut()
                .filter(|child| child.parent.as_ref() == Some(&name))
                .for_each(|child| child.parent = above.clone());
        }
        1 | 2 if !is_below => own.parent = other,
        3 => (own.share, own.max_jobs) = (random.u8(..), random.bool().then(|| random.u8(..))),
        _ => own.members = USERS.into_iter().filter(|_| random.bool()).collect(),
    }
    tree.entry("always".to_owned()).or_default();
}

/// Slurm refuses some of these, as it would an administrator.
fn edit_cluster(lab: &OwnSlurm, tree: &Tree, random: &mut Rng) {
    let (name, user) = (random.choice(tree.keys()).unwrap(), random.choice(USERS).unwrap());
    let edit = match random.u8(..4) {
        0 => format!("modify account where name={name} set parent=uni"),
        1 => format!("modify account where name={name} set fairshare=999"),
        2 => format!("delete user where name={user} account={name}"),
        _ => format!("delete account where name={name}"),
    };
    lab.sh(&format!("sacctmgr -i {edit} || true"));
}

fn is_sacctmgr_running(lab: &OwnSlurm) -> bool {
    let conf = format!("SLURM_CONF={}\0", lab.0.path("slurm.conf").display());
    std::fs::read_dir("/proc").unwrap().flatten().any(|process| {
        let read = |file| std::fs::read_to_string(process.path().join(file)).unwrap_or_default();
        read("comm") == "sacctmgr\n" && read("environ").contains(&conf)
    })
}

/// As `account|user|parent|share`.
fn expected(tree: &Tree) -> Vec<String> {
    let mut rows = Vec::new();
    for (name, own) in tree {
        rows.push(format!("{name}||{}|{}|", own.parent.as_deref().unwrap_or("uni"), own.share));
        rows.extend(own.members.iter().map(|user| format!("{name}|{user}||1|")));
    }
    rows.sort();
    rows
}

#[test]
fn random_edits_and_kills_converge_and_leave_all_else_alone() {
    let seed = std::env::var("FAIRSYNC_SEED").map_or(20, |seed| seed.parse().unwrap());
    let (lab, mut random) = (OwnSlurm::start(27_690, "", UNMANAGED), Rng::with_seed(seed));
    let mut tree = Tree::new();
    let site =
        lab.host(DIRECTORY, "{manage: accounts, under: uni, delete: true, max_deletes: 100}");
    let is_ours = |row: &String| row.starts_with('p') || row.starts_with("always");
    let unmanaged = || {
        let mut rows = lab
            .associations("format=Account,User,ParentName,Fairshare,QOS,GrpSubmitJobs,MaxJobs,ID");
        rows.extend(lab.associations("OnlyDefaults user=bin,sys,root format=Account,User"));
        rows.retain(|row| !is_ours(row));
        rows
    };
    let untouched = unmanaged();
    for round in 1..=24 {
        (0..4).for_each(|_| edit_policy(&mut tree, &mut random));
        site.write("policy/lab.yaml", policy(&groups(&tree, None)));
        if random.bool() {
            edit_cluster(&lab, &tree, &mut random);
        }
        let daemon = site.start();
        std::thread::sleep(Duration::from_millis(random.u64(300..3_500)));
        drop(daemon);
        // Two writers at once can crash the slurmdbd of 22.05.
        eventually("a cut-off command has ended", || !is_sacctmgr_running(&lab));
        if round % 6 > 0 {
            continue;
        }
        // One cycle closes, and the next deletes.
        let mut applied = String::new();
        let is_done = (0..6).any(|_| {
            let ran = site.operate("apply");
            applied += &(ran.stdout + &ran.stderr);
            site.operate("plan --detailed-exitcode").code == 0
        });
        let left = || lab.sh("sacctmgr -nP show assoc");
        assert!(is_done, "round {round}:\n{applied}\n{}", left());
        let mut found = lab.associations("format=Account,User,ParentName,Fairshare,GrpSubmitJobs");
        found.retain(is_ours);
        assert_eq!(found, expected(&tree), "round {round}");
        for (name, own) in &tree {
            let most = own.max_jobs.map(|most| most.to_string()).unwrap_or_default();
            assert_eq!(lab.associations(&format!("account={name} user= format=MaxJobs")), [most]);
        }
        assert_eq!(unmanaged(), untouched, "round {round}");
    }
    let journal = site.history("--limit 100000");
    let is_cut_off = |entry: &&serde_json::Value| {
        entry["error"].as_str().is_some_and(|why| why.contains("cut off"))
    };
    let cut_off = journal.iter().filter(is_cut_off).count();
    assert!(cut_off > 0 && journal.iter().all(|entry| entry["outcome"] != "pending"));
    eprintln!("measured: {} entries, of which a kill cut off {cut_off}", journal.len());
}
