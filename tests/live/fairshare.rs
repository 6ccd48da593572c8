//! `fairshare` on the real Slurm's Fair Tree, and through the association's priority.

use fairsync_model::{Span, now, stamp};

use crate::own_slurm::OwnSlurm;
use crate::support::*;

const ACCOUNTS: [&str; 3] = ["elsewhere", "ahead", "behind"];

fn follow(lab: &OwnSlurm, setting: &str) -> Ran {
    let policy = format!(
        "version: 1\nsite: lab\ngroups: {{elsewhere: {{}}, ahead: {{}}, behind: {{}}}}
clusters: {{lab: {{kind: slurm}}, other: {{}}}}
rules: [{{name: r, kind: fairshare, target: lab, set: {setting}, consumed_on: [lab, other], half_life: 7d, on_remove: restore}}]"
    );
    lab.0.write("policy/lab.yaml", policy);
    lab.fairsync("apply --policy policy --ledger ledger.db").exits(0)
}

/// The accounts in the order in which one waiting job of each starts.
fn starts(lab: &OwnSlurm) -> String {
    lab.0.write("order", "");
    lab.sh("scontrol update PartitionName=all State=DOWN");
    for account in ACCOUNTS {
        lab.sh(&format!(
            "sbatch -p all -A {account} -c 16 -o /dev/null --wrap 'echo {account} >> order'"
        ));
    }
    lab.sh("scontrol update PartitionName=all State=UP");
    eventually("all jobs have run", || lab.0.read("order").lines().count() == 3);
    lab.0.read("order").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_account_that_is_behind_on_all_clusters_starts_first_whatever_it_used_here() {
    let config = "PriorityWeightFairshare=1000\nPriorityWeightAssoc=1000000\nPartitionName=all Nodes=node1\n";
    let accounts = ACCOUNTS.map(|name| format!("Parent - 'root'\nAccount - '{name}'\n")).concat();
    let lab = OwnSlurm::start(27_300, config, &accounts);
    lab.sh(&format!("sacctmgr -i add user root account={}", ACCOUNTS.join(",")));
    // By this cluster alone, the order would be the other way round.
    lab.sh("sbatch -W -p all -A behind -c 12 -o /dev/null --wrap 'sleep 3' & sbatch -W -p all -A ahead -c 2 -o /dev/null --wrap 'sleep 3'; wait");
    let (start, stop) = (stamp(now() - Span::days(1).delta()), stamp(now()));
    let rows = ACCOUNTS
        .iter()
        .zip([60, 37, 3])
        .map(|(name, cores)| format!("{name},other,{cores},{start},{stop}\n"));
    lab.0.write(
        "records",
        format!("group_id,site_id,cores,start_time,stop_time\n{}", rows.collect::<String>()),
    );
    lab.fairsync("import records --ledger ledger.db").exits(0);

    follow(&lab, "account.fairshare").says("place 3 of 3");
    follow(&lab, "account.fairshare").says("0 changed");
    // Slurm ranks its accounts anew once a minute, and when it starts.
    lab.restart_controller();
    assert_eq!(starts(&lab), "behind ahead elsewhere");

    follow(&lab, "account.priority").says("inherited").says("3 released");
    assert_eq!(starts(&lab), "behind ahead elsewhere");
    follow(&lab, "account.fairshare").says("3 released");
    assert_eq!(
        lab.sh("sacctmgr -nP show assoc account=behind user= format=Priority WOPLimits").trim(),
        ""
    );
}
