//! `cargo bench --bench accounts`: making 1,000 accounts with 10,000 members on a real Slurm, beside
//! `sacctmgr load`, and a cycle with nothing to do. Run as root, after `ci/install`.
#![allow(dead_code, clippy::unwrap_used, clippy::expect_used, reason = "the live tests' lab")]

#[path = "../../../tests/live/own_slurm.rs"]
mod own_slurm;
#[path = "../../../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use own_slurm::OwnSlurm;
use support::daemon::DIRECTORY;

const FACULTIES: usize = 20;
const PROJECTS_EACH: usize = 49;
const MEMBERS_EACH: usize = 10;
const USERS: usize = 2_000;

/// The same tree as a policy's groups, and as a file for `sacctmgr load`.
fn tree() -> (String, String) {
    let (mut groups, mut file, mut made) = (String::new(), String::new(), 0);
    let mut account = |indent: &str, parent: &str, name: &str| {
        let members = (0..MEMBERS_EACH).map(|n| format!("u{}", (made * MEMBERS_EACH + n) % USERS));
        let (members, share) = (Vec::from_iter(members), made % 9 + 1);
        made += 1;
        groups += &format!("{indent}{name}:\n");
        for line in [
            format!("share: {share}"),
            format!("description: about {name}"),
            format!("limits: {{MaxJobs: {made}}}"),
            format!("members: [{}]", members.join(", ")),
        ] {
            groups += &format!("{indent}  {line}\n");
        }
        groups += if parent == "root" { "    subgroups:\n" } else { "" };
        file += &format!(
            "Parent - '{parent}'\nAccount - '{name}':Description='about {name}':Fairshare={share}:MaxJobs={made}\nParent - '{name}'\n"
        );
        file.extend(members.iter().map(|user| format!("User - '{user}'\n")));
    };
    for faculty in (0..FACULTIES).map(|n| format!("f{n}")) {
        account("  ", "root", &faculty);
        (0..PROJECTS_EACH).for_each(|n| account("      ", &faculty, &format!("{faculty}p{n}")));
    }
    (groups, file)
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn median(mut work: impl FnMut() -> f64) -> f64 {
    let mut all: Vec<_> = (0..7).map(|_| work()).collect();
    all.sort_by(f64::total_cmp);
    all[all.len() / 2]
}

fn main() {
    let (groups, file) = tree();
    let rows =
        |lab: &OwnSlurm| lab.associations("format=Account,User,ParentName,Fairshare,MaxJobs");
    let lab = OwnSlurm::start(29_800, "", "");
    lab.0.write("all", format!("Cluster - 'lab'\n{file}"));
    let (loading, loaded) = (seconds(|| lab.sh("sacctmgr -iQ load file=all")), rows(&lab));
    drop(lab);

    let lab = OwnSlurm::start(29_800, "", "");
    let site = lab.host(DIRECTORY, "accounts");
    let rest =
        "clusters: {lab: {kind: slurm}}\nrules: [{name: accounts, kind: accounts, target: lab}]";
    site.write("policy/lab.yaml", format!("version: 1\nsite: lab\ngroups:\n{groups}{rest}"));
    site.script("getent", "shift; printf '%s:x:1000:1000::/:/bin/sh\\n' \"$@\"");
    let making = seconds(|| site.operate("apply").exits(0));
    assert!(rows(&lab) == loaded, "the two clusters differ");
    println!(
        "{} associations: load {loading:.1} s, fairsync {making:.1} s, {:.2} times",
        loaded.len(),
        making / loading
    );

    let cycle = median(|| seconds(|| site.operate("apply").exits(0).says("0 changed")));
    for client in ["sacctmgr", "scontrol", "squeue"] {
        let real = lab.sh(&format!("which {client}"));
        site.script(client, &format!("echo \"{client} $*\" >> calls\nexec {} \"$@\"", real.trim()));
    }
    site.operate("apply").exits(0);
    let calls = site.read("calls");
    let in_turn = median(|| seconds(|| lab.sh(&format!("exec > /dev/null; {calls}"))));
    let at_once = median(|| {
        seconds(|| lab.sh(&format!("exec > /dev/null; {}wait", calls.replace('\n', " &\n"))))
    });
    println!(
        "nothing to do: {cycle:.2} s; its {} calls take {in_turn:.2} s in turn, and {at_once:.2} s at once",
        calls.lines().count()
    );
}
