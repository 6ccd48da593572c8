//! Each account's charge, by the policy that `init` writes, against Slurm's own RawUsage.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::own_slurm::OwnSlurm;

/// The weights are large because RawUsage is whole. Slurm decays once a minute, by the whole minute,
/// so a shorter half-life would put it more than 1% off the exact figure.
const CONFIG: &str = "PriorityDecayHalfLife=60
PartitionName=gpu Nodes=node1 TRESBillingWeights=CPU=100,Mem=250G,GRES/gpu=2000,GRES/gpu:a100=4400
PartitionName=bigmem Nodes=node1 TRESBillingWeights=CPU=100,Mem=0.5
";
/// Each account, its parent, and its job.
const JOBS: [(&str, &str, &str); 5] = [
    ("phys", "sci", "-p gpu -c 4 --mem=512"),
    ("hep", "phys", "-p gpu -c 2 --mem=1024 --gres=gpu:a100:2"),
    ("astro", "phys", "-p gpu -c 1 --mem=512 --gres=gpu:t4:1"),
    ("chem", "sci", "-p bigmem -c 1 --mem=3000"),
    ("med", "root", "-p gpu -c 3 --mem=512 --gres=gpu:t4:1 --qos=low"),
];
const HOST: &str = "--config repo/host/fairsync.yaml";

fn raw_usage(lab: &OwnSlurm) -> BTreeMap<String, f64> {
    let rows = lab.sh("sshare -nP -o Account,User,RawUsage");
    let own = rows.lines().filter_map(|row| row.trim().split_once("||"));
    own.map(|(account, usage)| (account.to_owned(), usage.parse().unwrap())).collect()
}

fn charge_is_raw_usage(port: u16, flags: &str) {
    let account = |(name, parent, _): (&str, &str, &str)| {
        format!("Parent - '{parent}'\nAccount - '{name}'\n")
    };
    let accounts = account(("sci", "root", "")) + &JOBS.map(account).concat();
    let lab = OwnSlurm::start(port, &format!("{CONFIG}{flags}"), &accounts);
    lab.sh("sacctmgr -i add qos low UsageFactor=0.25");
    lab.sh(&format!(
        "sacctmgr -i add user root account={} qos=normal,low defaultqos=normal",
        JOBS.map(|job| job.0).join(",")
    ));

    lab.fairsync("init repo --from-slurm --set account.fairshare").exits(0);
    let policy = lab.0.read("repo/lab.yaml");
    let (head, offered) = (policy.find("rules:\n").unwrap(), policy.find("  # - name").unwrap());
    let rule = policy[offered..].replace("# ", "");
    lab.0.write("repo/lab.yaml", format!("{}rules:\n{rule}", &policy[..head]));

    // Slurm's minutes begin when its controller does.
    lab.restart_controller();
    let submit =
        |(account, _, job)| format!("sbatch -A {account} {job} -o /dev/null --wrap 'sleep 5'\n");
    lab.sh(&JOBS.map(submit).concat());
    crate::support::eventually("the jobs have ended", || lab.sh("sleep 1; squeue -h").is_empty());
    let (fresh, deadline) = (raw_usage(&lab), Instant::now() + Duration::from_secs(200));
    let slurms = loop {
        let now = raw_usage(&lab);
        if now["sci"] < fresh["sci"] * 0.98 {
            break now;
        }
        assert!(Instant::now() < deadline, "usage has not decayed: {fresh:?}, and then {now:?}");
        std::thread::sleep(Duration::from_secs(1));
    };
    let at = fairsync_model::stamp(fairsync_model::now());

    lab.fairsync(&format!("collect slurm --once {HOST}")).exits(0);
    let usage = lab.fairsync(&format!("usage {HOST} --at {at} --format json")).exits(0).json();
    for account in JOBS.map(|job| job.0).into_iter().chain(["sci"]) {
        let (ours, theirs) =
            (usage["rules"][0]["groups"][account].as_f64().unwrap(), slurms[account]);
        println!("{account}: {ours} against a RawUsage of {theirs}, at first {}", fresh[account]);
        assert!((ours / theirs - 1.0).abs() < 0.01, "{account}: {usage}");
    }
}

#[test]
fn under_the_sum() {
    charge_is_raw_usage(27_030, "");
}

#[test]
fn under_max_tres() {
    charge_is_raw_usage(27_060, "PriorityFlags=MAX_TRES\n");
}
