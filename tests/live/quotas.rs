//! Group quotas on a real HTCondor pool.

use fairsync_model::{Span, now};
use serde_json::{Value, json};

use crate::pool::Pool;
use crate::support::daemon::GIT;
use crate::support::*;

const DROP_IN: &str = "config.d/90-fairsync.conf";
const BOTH: [&str; 2] = ["atlas", "cms"];
const BY_CONTRIBUTION: &str =
    "kind: contribution, ubs: hpc, window: 14d, set: group.quota, total: pool";
const PARTITIONABLE: &str =
    "SLOT_TYPE_1 = 100%\nSLOT_TYPE_1_PARTITIONABLE = true\nNUM_SLOTS_TYPE_1 = 1\n";
/// At the lab's own pace a cycle can miss the claims of the one before, and overrun a quota.
const UNHURRIED: &str =
    "NEGOTIATOR_CYCLE_DELAY = 5\nNEGOTIATOR_INTERVAL = 5\nNEGOTIATOR_MIN_INTERVAL = 5\n";

fn policy(rules: &[&str]) -> String {
    let rules =
        rules.iter().zip(1..).map(|(rule, n)| format!("- {{name: r{n}, obs: pool, {rule}}}\n"));
    format!(
        "version: 1\nsite: lab\ngroups: {{atlas: {{}}, cms: {{}}}}\n\
         clusters: {{hpc: {{}}, pool: {{kind: htcondor}}}}\nrules:\n{}",
        rules.collect::<String>()
    )
}

fn fixed(setting: &str, [atlas, cms]: [&str; 2]) -> String {
    format!("kind: fixed, set: {setting}, values: {{atlas: {atlas}, cms: {cms}}}")
}

/// A host that governs a pool, to which atlas has lent three times as much as cms.
struct Host {
    site: Site,
    pool: Pool,
}

impl Host {
    fn new(pool: Pool, source: &str) -> Self {
        let clusters = format!(
            "clusters:\n  pool:\n    drop_in: {}\n    condor_config: {}\n    timeout: 10s\n    \
             allow: [group.quota, group.quota_dynamic, group.accept_surplus, node.shared_groups]",
            pool.0.path(DROP_IN).display(),
            pool.0.path("condor_config").display()
        );
        let site = Site::host(source, &clusters);
        let [start, stop] = [2, 1].map(|days| now() - Span::from_seconds(days * 86_400).delta());
        let times = format!("{},{}", start.to_rfc3339(), stop.to_rfc3339());
        let head = "group_id,site_id,cores,start_time,stop_time";
        site.write("records", format!("{head}\natlas,hpc,30,{times}\ncms,hpc,10,{times}\n"));
        site.run("import records --ledger ledger.db").exits(0);
        Self { site, pool }
    }

    fn set(&self, rules: &[&str]) {
        self.site.write("policy/lab.yaml", policy(rules));
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.pool.reach(self.site.command(&format!("{line} --config host.yaml")));
        command.env_remove("CONDOR_CONFIG");
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// With no host config.
    fn at_keyboard(&self, line: &str) -> Ran {
        self.pool.reach(self.site.command(line)).output().unwrap().into()
    }

    /// What the negotiator makes of its config, by group.
    fn quotas(&self) -> Value {
        let ask = "condor_userprio -negotiator -allusers -af Name IsAccountingGroup ConfigQuota";
        let rows = self.pool.attempt(ask).stdout;
        let groups = rows.lines().filter_map(|row| row.split_once(" true "));
        let named = groups.filter(|(name, _)| *name != "<none>");
        named.map(|(name, quota)| (name, quota.parse::<f64>().unwrap())).collect()
    }

    fn edit(&self, old: &str, new: &str) {
        let text = self.pool.0.read(DROP_IN);
        assert!(text.contains(old), "{text}");
        self.pool.write(DROP_IN, &text.replace(old, new));
    }

    fn reconfigure(&self) {
        self.pool.run("condor_reconfig -daemon negotiator");
    }

    #[track_caller]
    fn believes(&self, name: &str, value: &str) {
        let ask = format!("condor_config_val -negotiator {name}");
        eventually(&format!("{name} is {value}"), || {
            self.pool.attempt(&ask).stdout.trim() == value
        });
    }

    /// Removes every job, and waits until the news has gone all the way to the negotiator.
    #[track_caller]
    fn has_no_jobs(&self) {
        self.pool.run("condor_rm -all");
        for ask in [
            "condor_q -allusers -af ClusterId",
            "condor_status -constraint State==\"Claimed\" -af Cpus",
            "condor_status -submitters -af IdleJobs RunningJobs",
            "condor_userprio -negotiator -allusers -af WeightedResourcesUsed Requested",
        ] {
            eventually(&format!("`{ask}` shows nothing"), || {
                !self.pool.run(ask).stdout.contains(|c| ('1'..='9').contains(&c))
            });
        }
    }

    /// Queues more than the pool can run, and expects this split.
    #[track_caller]
    fn saturates_at(&self, split: [usize; 2]) {
        let quotas = json!({"atlas": split[0] as f64, "cms": split[1] as f64});
        eventually(&format!("the quotas are {quotas}"), || self.quotas() == quotas);
        self.pool.attempt("condor_rm -all");
        eventually("the queue is empty", || {
            self.pool.lines("condor_q -allusers -af ProcId").is_empty()
        });
        // The smaller one comes first, and would take the whole pool if it could.
        let order = if split[0] < split[1] { BOTH } else { ["cms", "atlas"] };
        self.pool.submit(order[0], 12, 600, "");
        eventually("its first jobs run", || self.pool.running(order)[0] > 0);
        self.pool.submit(order[1], 12, 600, "");
        eventually("the pool is full", || {
            self.pool.running(BOTH).iter().sum::<usize>() == split[0] + split[1]
        });
        assert_eq!(self.pool.running(BOTH), split);
    }

    fn follows_contributions_and_a_push(&self) {
        self.site.push(&policy(&[BY_CONTRIBUTION]));
        let _daemon = self.site.start_with(self.command("run"));
        self.saturates_at([6, 2]);
        let pledged = "kind: fixed, shares: {atlas: 1, cms: 3}, set: group.quota, total: pool";
        self.site.push(&policy(&[pledged]));
        self.saturates_at([2, 6]);
    }
}

#[test]
fn running_jobs_follow_contributions_and_a_pushed_policy() {
    Host::new(Pool::start(29_660, &format!("{UNHURRIED}NUM_SLOTS_TYPE_1 = 8")), GIT)
        .follows_contributions_and_a_push();
}

#[test]
fn partitionable_slots_do_too_when_configured_as_the_manual_says() {
    let manual = std::fs::read_to_string(repository().join("docs/reference/htcondor.md")).unwrap();
    let section = manual.split_once("## Partitionable slots").unwrap().1;
    let advice = section.split_once("quotas.rs\n").unwrap().1.split_once("```").unwrap().0;
    let pool = Pool::start(29_670, &format!("{UNHURRIED}NUM_CPUS = 8\n{PARTITIONABLE}{advice}"));
    let host = Host::new(pool, GIT);
    host.follows_contributions_and_a_push();
    let plan = host.run("plan --format json").exits(0);
    assert_eq!(plan.json()["warnings"], json!([]));
    assert_eq!(plan.column("desired"), json!([2, 6]), "slots that are carved up count once");
}

#[test]
fn edits_are_repaired_and_failures_leave_the_config_valid() {
    let host = Host::new(Pool::start(29_680, "NUM_SLOTS_TYPE_1 = 1"), "dir: policy");
    let file = || host.pool.0.read(DROP_IN);
    host.set(&[&fixed("group.quota", ["15", "5"])]);
    host.run("doctor").exits(0).says("can be read (0 objects) and written");
    let first = host.run("apply --format json").exits(0);
    assert_eq!(first.column("observed"), json!(["unset", "unset"]));
    let written = file();
    let repair = || {
        let applied = host.run("apply --format json").exits(0);
        assert_eq!((file(), host.quotas()), (written.clone(), json!({"atlas": 15.0, "cms": 5.0})));
        applied.column("observed")
    };

    host.edit("= 15", "= 9");
    assert_eq!(repair(), json!(["15 (drop-in edited)", 5]));
    host.edit("= 15", "= 9");
    host.reconfigure();
    host.believes("GROUP_QUOTA_atlas", "9");
    assert_eq!(repair(), json!([9, 5]));
    std::fs::remove_file(host.pool.0.path(DROP_IN)).unwrap();
    repair();
    host.edit("= 5", "= 5\nGROUP_QUOTA_my-group = 1");
    host.pool.attempt("condor_status").exits(1);
    repair();
    assert!(host.pool.0.read("config.d/.90-fairsync.conf.edited").contains("my-group"));
    host.edit("= 5", "= -1");
    host.reconfigure();
    eventually("the negotiator has died", || {
        host.pool.0.read("log/MasterLog").contains("exited with status 4")
    });
    repair();
    host.run("plan --detailed-exitcode").exits(0);

    host.set(&[&fixed("group.quota", ["14", "6"])]);
    for (name, text, complaint) in [
        ("99-late", "GROUP_QUOTA_cms = 2", "99-late, line 1 overrides"),
        ("99-late", "GROUP_NAMES = cms", "99-late, line 1 overrides"),
        ("20-early", "NEGOTIATOR.GROUP_QUOTA_cms = 2", "20-early, line 1 overrides"),
        ("20-early", "GROUP_QUOTA_DYNAMIC_cms = 2", "would exit on GROUP_QUOTA_DYNAMIC_cms = 2"),
    ] {
        host.pool.write(&format!("config.d/{name}"), &format!("{text}\n"));
        host.run("apply").exits(1).says(complaint).says("rolled back");
        assert_eq!((file(), host.quotas()), (written.clone(), json!({"atlas": 15.0, "cms": 5.0})));
        host.pool.write(&format!("config.d/{name}"), "");
    }

    host.pool.write("config.d/99-late", "GROUP_QUOTA_cms = 2\n");
    host.reconfigure();
    host.believes("GROUP_QUOTA_cms", "2");
    assert_eq!(host.run("plan --format json").column("observed"), json!([15, 2]));
    host.run("snapshot").exits(0).says("99-late, line 1 overrides");

    host.pool.run("condor_off -daemon negotiator");
    eventually("it is down", || host.pool.attempt("condor_config_val -negotiator LOG").code != 0);
    host.run("apply").exits(1).says("the negotiator does not answer");
    assert_eq!(file(), written);
    assert_eq!(host.pool.lines("condor_config_val GROUP_QUOTA_atlas"), ["15"]);
}

#[test]
fn a_pool_is_taken_over_beside_its_administrators_groups() {
    let own = "GROUP_NAMES = Ops, CMS, half\nGROUP_QUOTA_Ops = 1\nGROUP_QUOTA_CMS = 3\n\
        GROUP_ACCEPT_SURPLUS_Ops = True\nGROUP_QUOTA_DYNAMIC_half = 0.5\nGROUP_QUOTA_half = 2.5\n";
    let shared = "STARTD_ATTRS = FAIRSYNC_OWNING_GROUPS FAIRSYNC_SHARED_GROUPS\n\
        FAIRSYNC_OWNING_GROUPS = \"CMS\"\nFAIRSYNC_SHARED_GROUPS = \"atlas,ops\"\n";
    let workers = [
        ("wn1.lab", &*format!("NUM_CPUS = 6\n{PARTITIONABLE}{shared}")),
        ("wn2.lab", "NUM_SLOTS_TYPE_1 = 2"),
    ];
    let host = Host::new(Pool::with_workers(29_690, own, &workers), "dir: policy");
    host.at_keyboard("init repo --from-htcondor").exits(0).says("group.quota of half is left out");
    let plan = host.at_keyboard("plan --policy repo --format json --detailed-exitcode").exits(0);
    assert_eq!(plan.column("observed"), json!([3, 1, 0.5, 1]));
    plan.says("CLAIM_PARTITIONABLE_LEFTOVERS = false on ap@localhost");

    let nested = format!("{BY_CONTRIBUTION}, objects: {{atlas: lhc.atlas}}, on_remove: restore");
    let surplus = fixed("group.accept_surplus", ["0", "1"]) + ", objects: {atlas: lhc.atlas}";
    let surplus = surplus + ", on_remove: restore";
    host.set(&[&format!("{nested}, accept_surplus: true")]);
    host.at_keyboard("apply --policy policy --ledger ledger.db").exits(1).says("`drop_in`");
    host.run("apply").exits(0);
    host.believes("GROUP_ACCEPT_SURPLUS_lhc.atlas", "true");
    host.set(&[&nested, &surplus]);
    host.run("apply").exits(0);
    let all = json!({"Ops": 1.0, "CMS": 2.0, "half": 2.5, "lhc": 0.0, "lhc.atlas": 6.0});
    assert_eq!(host.quotas(), all);
    host.believes("GROUP_ACCEPT_SURPLUS_cms", "true");

    host.run("snapshot").exits(0).says("the quota of lhc, which has none");
    let one = |setting: &str, object: &str, value: &str| {
        format!(
            "kind: fixed, set: {setting}, groups: [cms], objects: {{cms: {object}}}, \
             values: {{cms: {value}}}, on_remove: restore"
        )
    };
    host.set(&[&nested, &surplus, &one("group.quota", "lhc", "6")]);
    host.run("apply").exits(0);
    host.pool.submit("lhc.atlas", 1, 600, "request_cpus = 2");
    host.pool.submit("CMS", 2, 600, "request_cpus = 3\nrequirements = false");
    let pool = || host.run("snapshot").exits(0).json()["snapshot"]["clusters"]["pool"].take();
    eventually("the job runs", || {
        let pool = pool();
        pool["demand"]["lhc"]["running"] == 2 && pool["nodes"]["wn1.lab"]["used"]["lhc"] == 2
    });
    let seen = pool();
    let assignment = json!({"owning_groups": ["cms"], "shared_groups": ["atlas", "ops"]});
    let wn1 = json!({"cores": 6, "used": {"lhc": 2}, "assignment": assignment});
    assert_eq!(seen["nodes"], json!({"wn1.lab": wn1, "wn2.lab": {"cores": 2}}));
    assert_eq!(seen["demand"]["cms"], json!({"running": 0, "idle": 6}));
    let caveat = seen["settings"]["group.quota_dynamic"]["caveats"]["half"].as_str().unwrap();
    assert!(caveat.contains("10-pool, line 6 wins over a dynamic one"), "{caveat}");

    // The pool shrinks, and the quotas with it.
    host.pool.run("condor_off -fast -daemon WORKER2");
    eventually("the worker has left", || pool()["pool_cores"] == 6);
    host.run("apply").exits(0);
    assert_eq!(
        host.quotas()["lhc.atlas"].as_f64().unwrap() + host.quotas()["CMS"].as_f64().unwrap(),
        6.0
    );

    host.set(&[&one("group.quota_dynamic", "new", "0.25")]);
    host.run("apply").exits(0);
    assert!(!host.pool.0.read(DROP_IN).contains("_lhc.atlas"));
    assert_eq!((&host.quotas()["lhc.atlas"], &host.quotas()["CMS"]), (&json!(0.0), &json!(3.0)));
    host.has_no_jobs();
    host.set(&[&one("group.quota_dynamic", "new", "0.5")]);
    host.run("apply").exits(0);
    host.believes("GROUP_NAMES", "Ops, CMS, half, new");
}

#[test]
fn a_global_surplus_is_taken_over_and_no_group_is_listed_twice() {
    let host = Host::new(Pool::start(29_790, ""), "dir: policy");
    host.at_keyboard("init repo --from-htcondor").exits(1).says("no group has a value for group.");
    let own = "config.d/20-own";
    let rest =
        "GROUP_QUOTA_atlas = 3\nGROUP_ACCEPT_SURPLUS = True\nGROUP_ACCEPT_SURPLUS_cms = False\n";
    host.pool.0.write(own, format!("GROUP_NAMES = atlas, CMS\n{rest}"));
    host.reconfigure();
    host.believes("GROUP_NAMES", "atlas, CMS");
    host.at_keyboard("init repo --from-htcondor").exits(0);
    let plan = host.at_keyboard("plan --policy repo --format json --detailed-exitcode").exits(0);
    assert_eq!(plan.column("desired"), json!([3, 1, 0]));

    let quotas = fixed("group.quota", ["5", "6"]);
    host.set(&[&quotas, &(fixed("group.accept_surplus", ["0", "0"]) + ", on_remove: restore")]);
    host.run("apply").exits(0);
    host.believes("GROUP_NAMES", "atlas, CMS");
    host.set(&[&quotas]);
    host.run("apply").exits(0);
    host.believes("GROUP_ACCEPT_SURPLUS_atlas", "true");

    // A group that its administrator drops is listed before the negotiator misses it.
    host.pool.0.write(own, format!("GROUP_NAMES = atlas\n{rest}"));
    host.run("apply").exits(0);
    host.believes("GROUP_NAMES", "atlas, CMS");
    host.run("plan --detailed-exitcode").exits(0);
}

#[test]
fn a_released_group_stays_listed_for_jobs_that_the_negotiator_has_not_seen() {
    let asleep = "NEGOTIATOR_CYCLE_DELAY = 3600\nNUM_SLOTS_TYPE_1 = 1";
    let host = Host::new(Pool::start(29_630, asleep), "dir: policy");
    let quota = |group: &str, value: u32| {
        let objects = format!("groups: [cms], objects: {{cms: {group}}}");
        let values = format!("values: {{cms: {value}}}, on_remove: restore");
        host.set(&[&format!("kind: fixed, set: group.quota, {objects}, {values}")]);
        host.run("apply").exits(0);
        host.quotas()
    };
    quota("lhc.atlas", 1);
    host.pool.submit("LHC.Atlas", 1, 600, "requirements = false");
    assert_eq!(quota("cms", 1), json!({"cms": 1.0, "lhc": 0.0, "lhc.atlas": 0.0}));

    host.has_no_jobs();
    // HTCondor 25's negotiator goes on showing a group that is no longer listed.
    let lists = |groups| host.pool.0.read(DROP_IN).contains(&format!("(GROUP_NAMES), {groups}\n"));
    assert_eq!(quota("cms", 2)["cms"], 2.0);
    assert!(lists("cms"));

    // A queue that cannot be read may hold anything.
    host.pool.run("condor_off -fast -daemon schedd");
    eventually("it is down", || host.pool.attempt("condor_q -allusers").code != 0);
    let quotas = quota("new", 1);
    assert_eq!([&quotas["cms"], &quotas["new"]], [0.0, 1.0]);
    assert!(lists("cms, new"));
}
