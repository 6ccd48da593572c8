//! `plan` and `apply` on the real Slurm.

use serde_json::json;

use crate::lab::Lab;
use crate::support::*;

fn contribution(rest: &str) -> String {
    format!("kind: contribution, ubs: nemo, window: 14d, {rest}")
}

#[test]
fn all_five_settings_are_set_and_a_second_apply_writes_nothing() {
    let lab = Lab::take();
    if sh("sacctmgr -nP show cluster other").is_empty() {
        sh("sacctmgr -i add qos atlher,atljak,atlsch,atlpr");
        sh("sacctmgr -i add cluster other");
        sh("sacctmgr -i add account atlher cluster=other fairshare=77");
    }
    sh("sacctmgr -i modify account where name=atlher cluster=lab set GrpTRES=mem=10G");
    sh("sacctmgr -i modify account where name=atlpr cluster=lab set fairshare=parent");
    let rules = [
        contribution("set: partition.priority_job_factor, p_min: 0, p_max: 1000"),
        contribution("set: partition.priority_tier, p_min: 0, p_max: 10, allow_tier: true"),
        contribution(
            "set: account.fairshare, total: 100, objects: {atlher: ATLHER}, on_remove: restore",
        ),
        contribution("set: account.max_cores, total: 10240, on_remove: restore"),
        contribution("set: qos.priority, p_min: 0, p_max: 100000"),
    ];
    let site = Site::with(&policy(&rules.each_ref().map(String::as_str)), &lent([4, 3, 2, 1]));
    lab.watch_calls(&site);
    let accounts = |cluster| {
        sh(&format!(
            "sacctmgr -nP show assoc cluster={cluster} user= format=Account,Fairshare,GrpTRES"
        ))
    };
    let before = accounts("lab");

    site.on_ledger("plan --detailed-exitcode").exits(2);
    site.on_ledger("apply")
        .exits(0)
        .says("account.fairshare has no effect on bfg")
        .says("PriorityWeightQOS is 0");
    assert_eq!(
        (lab.factors(), lab.partitions("PriorityTier")),
        ([400, 300, 200, 100], [4, 3, 2, 1])
    );
    for line in [
        "atlher|40|cpu=4096,mem=10G",
        "atljak|30|cpu=3072",
        "atlsch|20|cpu=2048",
        "atlpr|10|cpu=1024",
    ] {
        assert!(accounts("lab").contains(line), "{line} is not in {}", accounts("lab"));
    }
    assert!(accounts("other").contains("atlher|77|\n"), "the other cluster's account was changed");
    assert!(sh("sacctmgr -nP show qos format=Name,Priority").contains("atlher|40000"));

    site.write("calls", "");
    site.on_ledger("apply").exits(0).says("0 changed, 0 released, 0 held, 20 unchanged");
    let calls = site.read("calls");
    assert!(
        calls.lines().count() == 4 && calls.lines().all(|call| call.contains(" show ")),
        "{calls}"
    );
    site.on_ledger("plan --detailed-exitcode").exits(0);

    site.write("policy/lab.yaml", policy(&[]));
    site.on_ledger("apply").exits(0).says("20 released");
    assert_eq!(
        (accounts("lab"), lab.factors()),
        (before, [400, 300, 200, 100]),
        "`parent` and no limit are restored"
    );
}

#[test]
fn the_pending_job_of_the_group_that_gave_most_starts_first() {
    let _lab = Lab::take();
    let site = Site::with(&policy(&[PRIORITIES]), &lent([1, 2, 4, 3]));
    site.on_ledger("apply").exits(0);
    let submit = |group: &str, script: &str| {
        site.script("job", script);
        let job = site.path("bin/job");
        sh(&format!("sbatch --parsable -p {group} -A {group} -c 4 -o /dev/null {}", job.display()))
            .trim()
            .to_owned()
    };
    let blocker = submit("atlher", "sleep 600");
    eventually("the node is full", || {
        sh(&format!("squeue -h -j {blocker} -o %T")).trim() == "RUNNING"
    });
    for group in GROUPS {
        submit(group, &format!("echo {group} >> {}", site.path("order").display()));
    }
    sh(&format!("scancel {blocker}"));
    eventually("all jobs have run", || site.read("order").lines().count() == 4);
    assert_eq!(site.read("order"), "atlsch\natlpr\natljak\natlher\n");

    // The same jobs, as the real sacct dumps them, are usage.
    let dump = "sacct -a -D -P --noconvert -S now-1hour -o Cluster,JobIDRaw,Account,State,Start,End,ElapsedRaw,AllocCPUS,AllocTRES";
    site.write("dump", sh(dump));
    assert!(
        site.run("import dump --ledger ledger.db --json").exits(0).json()["new"].as_u64()
            >= Some(1)
    );
}

#[test]
fn a_group_that_gave_everything_converges_below_65535() {
    let lab = Lab::take();
    let site = Site::with(&policy(&[PRIORITIES]), &lent([5, 0, 0, 0]));
    site.on_ledger("apply").exits(0).says("clamped to 65533");
    assert_eq!(lab.factors(), [65533, 1, 1, 1]);
    site.on_ledger("plan --detailed-exitcode").exits(0);
}

#[test]
fn with_the_controller_down_apply_fails_and_says_why() {
    let lab = Lab::take();
    lab.control("stop_controller");
    Site::with(&policy(&[PRIORITIES]), &lent([1; 4]))
        .on_ledger("apply")
        .exits(1)
        .says("Unable to contact slurm controller");
}

#[test]
fn a_missing_partition_fails_alone_and_unmanaged_ones_are_weighed() {
    let lab = Lab::take();
    let site =
        Site::with(&policy(&[&format!("{PRIORITIES}, objects: {{atlpr: gone}}")]), &lent([1; 4]));
    site.on_ledger("apply")
        .exits(1)
        .says("partition `gone` does not exist")
        .says("dwarfs the unmanaged atlpr (1)");
    assert_eq!(lab.factors(), [16385, 16385, 16385, 1]);
}

#[test]
fn guards_remember_between_applies_and_never_block_a_repair() {
    let lab = Lab::take();
    let site = Site::with(
        &policy(&[&format!("{PRIORITIES}, guards: {{max_step: 5000}}")]),
        &lent([4, 3, 2, 1]),
    );
    for (at, expected) in
        [("00:00", [5001; 4]), ("00:59", [5001; 4]), ("01:00", [10001, 10001, 10001, 6554])]
    {
        site.on_ledger(&format!("apply --at 2026-01-15T{at}:00Z")).exits(0);
        assert_eq!(lab.factors(), expected, "at {at}");
    }
    sh("scontrol reconfigure");
    eventually("Slurm has forgotten", || lab.factors() == [1; 4]);
    site.on_ledger("apply --at 2026-01-15T01:01:00Z").exits(0).says("drift");
    assert_eq!(lab.factors(), [10001, 10001, 10001, 6554]);
    site.on_ledger("apply --at 2026-01-15T01:02:00Z --ignore-guards").exits(0);
    assert_eq!(lab.factors(), [26215, 19661, 13108, 6554]);
}

#[test]
fn a_snapshot_plans_as_the_cluster_does() {
    let _lab = Lab::take();
    let site = Site::with(&policy(&[PRIORITIES]), &lent([3, 1, 0, 0]));
    site.run("snapshot --policy policy --ledger ledger.db --out saved.json").exits(0);
    site.write(
        "policy/lab.yaml",
        policy(&[PRIORITIES, &contribution("set: account.max_cores, total: pool")]),
    );
    let live = site.on_ledger("plan --format json").exits(0);
    assert_eq!(live.column("desired"), json!([49152, 16385, 1, 1, 3, 1, 0, 0]));
    site.script("scontrol", "exit 1");
    assert_eq!(
        site.on_ledger("plan --snapshot saved.json --format json").exits(0).json()["settings"],
        live.json()["settings"]
    );
}
