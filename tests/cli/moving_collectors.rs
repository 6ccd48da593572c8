//! `migrate config` on the configs of AUDITOR's collectors.

use serde_json::{Value, json};

use crate::support::*;

/// Leaves the result in `host.yaml`, with a ledger of its own.
fn converted(config: &str) -> (Site, Ran) {
    let site = Site::new();
    site.write("theirs.yaml", config);
    let ran = site.run("migrate config theirs.yaml --site lab").exits(0);
    site.run("validate policies --config fairsync.yaml").exits(0);
    let host = site.read("fairsync.yaml");
    let line = host.lines().find(|line| line.starts_with("ledger:")).unwrap();
    site.write("host.yaml", host.replace(line, "ledger: ledger.db"));
    (site, ran)
}

#[test]
fn the_htcondor_collectors_config_gives_the_same_meta_and_scores() {
    let (site, ran) = converted(
        r"
addr: localhost
port: 8001
state_db: state.db
record_prefix: htcondor
schedd_names: [ap.example.org]
constraint: Owner != 0
meta:
  user: {key: Owner, matches: ^(.+)$}
  submithost: {key: GlobalJobId, matches: '^(.*)#\d+.\d+#\d+$'}
  odd: {key: Owner, matches: '(?<=a)(b)'}
  site:
    - {name: north, key: LastRemoteHost, matches: '@n-'}
    - {key: LastRemoteHost, matches: '@(south)-'}
    - {name: UNDEF}
components:
  - name: Cores
    key: CpusProvisioned
    scores:
      - name: HEPscore23
        key: MachineAttrApelSpecs0
        matches: HEPscore23\D+(\d+(\.\d+)?)
        only_if: {key: LastRemoteHost, matches: '@n-'}
      - {name: HEPscore23, factor: 2}
  - {name: CPUTime, key: RemoteUserCpu+RemoteSysCpu}
  - {name: Disk, key: DiskUsage}
  - {name: Twice, key: DiskUsage*2}
",
    );
    let ran =
        ran.says("CPUTime is called TotalCPU").says("Twice is left out").says("no look-around");
    ran.says("`constraint` is left out").says("are left out: state_db").says("may count twice");
    assert!(site.read("fairsync.yaml").contains("http://localhost:8001"));
    let ad = |host: &str| {
        json!({
            "GlobalJobId": format!("ap#{}.0#1", host.len()), "Owner": "al", "JobStatus": 4, "CpusProvisioned": 2,
            "CompletionDate": 1_768_000_000 + host.len(), "RemoteWallClockTime": 60, "DiskUsage": 7,
            "LastRemoteHost": format!("slot1@{host}"), "MachineAttrApelSpecs0": {"HEPscore23": 12.5},
        })
    };
    site.script("condor_q", "");
    site.script("condor_history", "cat history");
    site.write("history", json!(["n-1", "other", "south-1"].map(ad)).to_string());
    site.operate("collect htcondor --once").exits(0);
    let essential = |record: &Value| {
        let meta =
            ["site_id", "site", "user", "submithost"].map(|key| record["meta"][key][0].clone());
        json!([
            meta,
            record["components"][0]["scores"][0]["value"],
            record["components"][1]["amount"]
        ])
    };
    let row = |site: &str, score: f64| json!([[site, site, "al", "ap"], score, 7]);
    let mut found = Vec::from_iter(site.exported().iter().map(essential));
    found.sort_by_key(Value::to_string);
    assert_eq!(found, [row("UNDEF", 2.0), row("north", 12.5), row("south", 2.0)]);
}

#[test]
fn the_slurm_collectors_config_keeps_its_sites_groups_and_scores() {
    let (site, ran) = converted(
        "
addr: localhost
sacct_frequency: 300
job_filter: {status: [completed], partition: [gpu]}
sites: [{name: one, only_if: {key: Partition, matches: ^part1$}}, {name: two}]
meta: [{name: Comment, key: Comment, key_type: Json}, {name: wckey, key: WCKey, key_type: String}]
components:
  - {name: Cores, key: NCPUS, scores: [{name: HS, value: 1.5, only_if: {key: Partition, matches: ^part1$}}]}
  - {name: Mem, key: ReqMem, key_type: IntegerMega, scores: [{name: Cost, value: 2}]}
  - {name: UserCPU, key: UserCPU, key_type: Time}
  - {name: NNodes, key: NNodes, default_value: 0}
tls_config: {use_tls: false}
",
    );
    let ran = ran
        .says("Comment is free text")
        .says("UserCPU is of type Time")
        .says("Mem is called Memory");
    ran.says("`job_filter` by partition is left out").says("`default_value` of NNodes");
    let expected = r#"collectors:
  - kind: slurm
    site_id: two
    interval: 5m
    backlog: 1m
    meta:
      site_id: {value: one, only_if: {field: Partition, regex: "^part1$"}}
      group_id: Group
      wckey: WCKey
    components:
      NNodes: NNodes
    scores:
      - {name: HS, value: 1.5, only_if: {field: Partition, regex: "^part1$"}}
      - {name: Cost, component: Memory, value: 2}
"#;
    assert!(site.read("host.yaml").ends_with(expected), "{}", site.read("host.yaml"));
}

#[test]
fn the_epilogs_and_the_kubernetes_collectors_configs_are_converted() {
    let epilog = "site_id: bfg\ncomponents: [{name: Cores, key: NumCPUs, scores: [{name: HS, value: 1.1}]}, \
        {name: Memory, key: Mem}, {name: Nodes, key: NumNodes}]";
    let (site, ran) = converted(epilog);
    ran.says("the epilog has no field NumNodes").says("where AUDITOR took the Unix group");
    let expected =
        "  - kind: slurm-epilog\n    site_id: bfg\n    scores:\n      - {name: HS, value: 1.1}\n";
    assert!(site.read("host.yaml").ends_with(expected), "{}", site.read("host.yaml"));

    let pods = "auditor_addr: localhost\nprometheus_addr: localhost\nprometheus_port: 31000\n\
        merge_interval: 60\njob_filter: {namespace: [a, b], labels: [app==x, tier]}";
    let (site, ran) = converted(pods);
    ran.says("naive_cpu_time").says("are left out: merge_interval");
    let host = site.read("host.yaml");
    for (line, times) in
        [("http://localhost:31000", 2), ("selector: \"app==x,tier\"", 2), ("namespace: b\n", 1)]
    {
        assert_eq!(host.matches(line).count(), times, "{host}");
    }
}
