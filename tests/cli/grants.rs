//! Statements, warnings and the report of pledges.

use serde_json::{Value, json};

use crate::support::daemon::*;
use crate::support::*;

const POLICY: &str = "version: 1\nsite: lab\nunit: credit
groups:
  sci:
    grants: [{hours: 2000, period: quarter, from: 2026-01-01, reason: '=1+1 <b>'}]
    subgroups: {hep: {}, bio: {}}
  free: {}
clusters: {bfg: {kind: slurm}, nemo: {prices: {Cores: 2}}}
rules: [{name: bank, kind: grants, target: bfg, spent_on: [bfg, nemo]}]\n";
const RECORDS: &str = "group_id,user_id,site_id,cores,start_time,stop_time
hep,ann,bfg,10,2025-12-31,2026-01-02\nbio,bo,nemo,5,2026-01-05,2026-01-06\nfree,cy,bfg,1,2026-01-10,2026-01-11
hep,ann,bfg,20,2026-01-10T00:00:00Z,2026-01-10T04:00:00Z\n";

fn figures(statement: &Value) -> Value {
    ["granted", "used", "left", "runs_out"].iter().map(|key| statement[key].clone()).collect()
}

#[test]
fn a_statement_has_the_balance_and_who_used_it_where() {
    let site = Site::with(POLICY, RECORDS);
    let statement = |line: &str| site.on_ledger(&format!("statement --offline {line}")).exits(0);
    // 560 hours in 14 days, so 2,000 last for 50.
    assert_eq!(
        figures(&statement("sci --format json").json()),
        json!([2000, 560, 1440, "2026-02-20T00:00:00Z"])
    );
    assert_eq!(
        figures(&statement("bio --format json").json()),
        json!([2000, 240, 1440, "2026-02-20T00:00:00Z"])
    );
    assert_eq!(figures(&statement("free --format json").json()), json!([null, 24, null, null]));
    insta::assert_snapshot!(statement("sci").stdout);
    statement("sci --format csv").says("\"user\",\"bo\",\"nemo\"");
    assert!(statement("sci --format html").stdout.contains("=1+1 &lt;b&gt;"));
    site.on_ledger("statement hpe --offline").exits(1).says("did you mean `hep`");
}

#[test]
fn a_statement_says_why_jobs_wait() {
    let site = Site::with(POLICY, RECORDS);
    site.script("scontrol", "echo 'ClusterName = bfg'");
    site.script("sacctmgr", "printf 'bfg|%s\\n' 'root||||1|' 'sci|||root|1|' 'free|||root|1|' 'hep|||sci|1|' 'bio|||sci|1|'");
    site.script("sshare", "printf '%s\\n' 'root||9' 'sci||8' 'free||1' 'hep||2' 'bio||6'");
    site.script("squeue", "printf '%s\\n' 'hep|R|8|None' 'hep|PD|4|Priority' 'hep|PD|4|Priority' 'bio|PD|1|Dependency'");
    site.run("statement hep --policy policy --ledger ledger.db")
        .exits(0)
        .says("On bfg its jobs run on 8 cores.")
        .says("2 jobs waiting: other jobs come first (Priority)")
        .says("sci has place 2 of 2 under root, and hep has place 1 of 2 under sci");
}

#[test]
fn archived_usage_leaves_a_balance_unknown_and_never_full() {
    let budget = "{name: pace, kind: budget, target: bfg, set: account.max_cores, groups: [free], spent_on: bfg, core_hours: 90000, period: quarter, start: 2026-01-01, max_cores: 99}, {name: bank";
    let site = Site::with(&POLICY.replace("{name: bank", budget), RECORDS);
    site.script("scontrol", "echo 'ClusterName = bfg'");
    site.script("sacctmgr", "printf 'bfg|%s\\n' 'root||||1|' 'sci|||root|1|' 'free|||root|1|' 'hep|||sci|1|' 'bio|||sci|1|'");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let path = site.path("ledger.db").display().to_string();
        let ledger =
            fairsync_ledger::Ledger::open(&path, fairsync_ledger::Access::Create).await.unwrap();
        let cutoff = fairsync_model::parse_time("2026-01-03").unwrap();
        assert_eq!(ledger.prune(cutoff, &site.path("")).await.unwrap(), 1);
        ledger.close().await;
    });
    let statement =
        site.on_ledger("statement sci --offline --format json --at 2026-02-01").exits(1).json();
    assert_eq!(figures(&statement)[2], Value::Null);
    let plan = site
        .on_ledger("plan --format json --at 2026-02-01")
        .exits(1)
        .says("its balance is unknown");
    assert_eq!(plan.column("action"), json!(["hold"]));
    // The next quarter owes nothing to the archive.
    let statement =
        site.on_ledger("statement sci --offline --format json --at 2026-04-20").exits(0).json();
    assert_eq!(figures(&statement), json!([2000, 0, 2000, null]));
}

#[test]
fn contacts_are_told_once_also_across_a_restart() {
    let alerts = "alerts: {mail: {to: ops@example.org, from: fs@example.org, sendmail: bin/sendmail}, contacts: {atlher: lead@example.org}}";
    let grant = |hours| format!("atlher: {{grants: [{{hours: {hours}, from: 2026-01-01}}]}}");
    let policy = |hours| {
        file_policy(&["kind: grants, spent_on: nemo, set: queue.weight"])
            .replace("atlher: {}", &grant(hours))
    };
    let site = with_policy(&policy(1), &format!("{alerts}\n{HTTP}"));
    site.script("sendmail", "cat >> mails");
    lend(&site, [10, 1, 1, 1]);
    let daemon = site.start();
    site.reaches([0, 1, 1, 1]);
    eventually("the contact is told", || {
        site.read("mails").contains("atlher has used 100% of its grants")
    });
    assert!(
        daemon.get("/metrics").1.contains(
            "fairsync_granted_hours_left{group=\"atlher\",rule=\"rule1\",site=\"lab\"} 0"
        )
    );
    site.await_cycle();
    daemon.stop();
    let _daemon = site.start();
    site.await_cycle();
    site.write("policy/lab.yaml", policy(1_000_000));
    site.reaches([1, 1, 1, 1]);
    assert_eq!(site.read("mails").matches("To: lead@example.org").count(), 1);
}

#[test]
fn pledges_are_set_against_what_all_sites_delivered() {
    let rule = "{name: fair, kind: fairshare, target: ce, set: account.fairshare, half_life: 14d, measure: {component: Cores}}";
    let site_file = |name: &str| {
        format!(
            "version: 1\nsite: {name}\nuse: t2\nclusters: {{ce: {{kind: slurm, match: {{site_id: {name}}}}}}}\nrules: [{rule}]"
        )
    };
    let records = "group_id,site_id,cores,start_time,stop_time\natlas,lab,60,2026-03-01,2026-07-01\natlas,far,30,2026-04-01,2026-05-01\ncms,lab,1,2026-04-01,2026-04-02";
    let site = Site::with(&site_file("lab"), records);
    site.write("policy/t2.yaml", "version: 1\nfederation: t2\ngroups: {atlas: {pledge: {2026-04-01: 100, 2026-06-16: 200}}, cms: {}}");
    ["far", "mute"]
        .iter()
        .for_each(|name| site.write(&format!("policy/{name}.yaml"), site_file(name)));
    let report = |flags: &str| {
        site.run(&format!(
            "report --policy policy --site lab --ledger ledger.db --quarter 2026-Q2 {flags}"
        ))
        .exits(0)
    };
    let all = report("--pledges --group atlas --format json").says("It leaves out mute/ce").json();
    let together = all["rows"].as_array().unwrap().iter().filter(|row| row["site"].is_null());
    let rows: Value = together
        .map(|row| json!([row["month"], row["pledged"], row["delivered"]]))
        .take(3)
        .collect();
    assert_eq!(
        (&all["sites"], rows),
        (
            &json!(["far", "lab"]),
            json!([["2026-04", 100, 90], ["2026-05", 100, 60], ["2026-06", 150, 60]])
        )
    );
    insta::assert_snapshot!(report("--pledges --group atlas").stdout);
    let own = report("--group cms --format json").says("and not those of far, mute").json();
    assert_eq!(own["total"]["core_hours"], 24);
}
