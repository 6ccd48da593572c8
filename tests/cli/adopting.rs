//! `init --from-slurm`, on stand-ins that show what a small lab does not.

use crate::support::*;

const ACCOUNTS: &str =
    "root||1|\nsci|root|40|cpu=500\nphys|sci|parent|\nhep|phys|2|\n010|phys|0|\nmed|root|60|";
const WEIGHTS: &str = "CPU=1,Mem=0.25G,GRES/gpu=20,GRES/gpu:a100=44,License/matlab=2";

/// A line of `accounts` is `name|parent|share|limits`.
fn slurm(config: &str, accounts: &str) -> Site {
    let site = Site::new();
    site.write("config", format!("ClusterName = lab\n{config}\n"));
    let rows = accounts.lines().map(|line| format!("lab|{}\n", line.replacen('|', "|||", 1)));
    site.write("accounts", rows.collect::<String>());
    let partitions = [
        ("gpu", format!("TRESBillingWeights={WEIGHTS}")),
        ("med", format!("TRESBillingWeights={WEIGHTS}")),
        ("bigmem", "TRESBillingWeights=Mem=512T,Node=3".to_owned()),
        ("debug", String::new()),
    ];
    let line =
        |(name, rest)| format!("PartitionName={name} PriorityJobFactor=5 PriorityTier=1 {rest}\n");
    site.write("partitions", partitions.map(line).concat());
    site.script("scontrol", r#"case "$*" in *config) cat config ;; *) cat partitions ;; esac"#);
    site.script(
        "sacctmgr",
        r#"case "$*" in
          *WOPLimits) awk -F'|' -v OFS='|' '{ $6 = ""; print }' accounts ;;
          *assoc*) cat accounts ;;
          *UsageFactor) printf 'normal|1.000000\nlow|0.100000\n' ;;
          *Priority) printf 'normal|10\nlow|0\n' ;;
          *) exit 1 ;;
        esac"#,
    );
    site
}

/// The policy, whose first plan is empty.
#[track_caller]
fn adopt(site: &Site, flags: &str) -> String {
    let mut init = site.command(&format!("init repo --from-slurm {flags}"));
    Ran::from(init.env("SLURM_CONF", "config").output().unwrap()).exits(0);
    site.run("validate repo --strict").exits(0);
    site.run("plan --config repo/host/fairsync.yaml --detailed-exitcode").exits(0).says(" 0 held");
    site.read("repo/lab.yaml")
}

#[test]
fn the_tree_the_prices_and_the_half_life_are_written_as_they_are() {
    let site = slurm("PriorityDecayHalfLife = 14-00:00:00", ACCOUNTS);
    insta::assert_snapshot!(adopt(&site, ""));
    let host = site.read("repo/host/fairsync.yaml");
    insta::assert_snapshot!("host_config", host.replace(site.path("").to_str().unwrap(), "/"));
}

#[test]
fn what_a_policy_cannot_say_is_left_out_and_named() {
    let config = "PriorityFlags = MAX_TRES\nPriorityDecayHalfLife = 00:00:00\n\
        PriorityUsageResetPeriod = QUARTERLY";
    let chain: String = (1..=11).map(|level| format!("\nl{level}|l{}|3|", level - 1)).collect();
    let accounts = format!("{ACCOUNTS}\nold: lab #2|sci|7|{}", chain.replace("l0", "root"));
    let policy = adopt(&slurm(config, &accounts), "--set account.fairshare");
    for part in [
        "charge: max",
        "\"GPUs:a100\": 44",
        "#   period: quarter",
        "# - the billing weight License/matlab=2 is left out",
        "# - a tree has at most 10 levels, which leaves out l11",
        "# - account.fairshare of old: lab #2 is left out",
    ] {
        assert!(policy.contains(part), "no {part:?} in:\n{policy}");
    }
}

#[test]
fn without_accounts_the_partitions_are_the_groups() {
    let groups = "groups:\n  bigmem: {}\n  debug: {}\n  gpu: {}\n  med: {}\n";
    assert!(adopt(&slurm("", ACCOUNTS), "--set partition.priority_job_factor").contains(groups));
    let site = slurm("", ACCOUNTS);
    site.script("sacctmgr", "exit 1");
    assert!(adopt(&site, "").contains(groups));
}

#[test]
fn a_host_that_caps_shares_refuses_parent() {
    let site = slurm("", ACCOUNTS);
    adopt(&site, "--set account.fairshare");
    site.write("accounts", site.read("accounts").replace("parent", "7"));
    let plan = "plan --config repo/host/fairsync.yaml --detailed-exitcode";
    site.run(plan).exits(2).says("1 to change");
    let capped = "- {set: account.fairshare, max: 100}";
    let host = site.read("repo/host/fairsync.yaml").replace("- account.fairshare", capped);
    site.write("repo/host/fairsync.yaml", host);
    site.run(plan).exits(1).says("does not allow parent (max 100)");
}
