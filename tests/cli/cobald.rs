//! A pool's limit and its reports, with this test in the decorator's place.

use serde_json::{Value, json};

use crate::support::daemon::Daemon;
use crate::support::*;

const POOL: &str = "/api/v1/pools/bfg/atlher";
const HOST: &str = "http:
  listen: '127.0.0.1:0'
  auth:
    tokens:
      - {name: reader, token: {file: read}}
      - {name: pool, token: {file: report}, role: [read, report]}
clusters: {bfg: {allow: [pool.max_cores]}}";

fn limited(cores: u32) -> String {
    policy(&[&format!(
        "kind: fixed, set: pool.max_cores, groups: [atlher], values: {{atlher: {cores}}}"
    )])
    .replace("kind: slurm", "kind: cobald")
}

fn site() -> Site {
    let site = Site::host("dir: policy, poll: 1s", HOST);
    site.write("policy/lab.yaml", limited(16));
    ["read", "report"]
        .iter()
        .for_each(|role| site.write(role, format!("{role}-0123456789abcdefghij")));
    site
}

fn ask(daemon: &Daemon, role: &str, line: &str, body: &str) -> (u16, String) {
    let credential = format!("Authorization: Bearer {role}-0123456789abcdefghij");
    web::request(&daemon.address(), line, &[&credential], body)
}

#[track_caller]
fn serves(daemon: &Daemon, cores: u32) {
    eventually("the limit is served", || {
        serde_json::from_str::<Value>(&ask(daemon, "read", &format!("GET {POOL}"), "").1).ok()
            == Some(json!({"cluster": "bfg", "pool": "atlher", "max_cores": cores}))
    });
}

#[test]
fn a_pool_lags_unless_it_keeps_reporting_its_limit() {
    let site = site();
    let daemon = site.start();
    let report = |max_cores: u32, interval: u32| {
        let body = json!({"max_cores": max_cores, "demand": 40, "interval": interval});
        assert_eq!(ask(&daemon, "report", &format!("PUT {POOL}/report"), &body.to_string()).0, 204);
    };
    let metric = |name: &str| {
        let (_, all) = ask(&daemon, "read", "GET /metrics", "");
        let line = all.lines().find(|line| line.starts_with(&format!("fairsync_{name}{{")))?;
        line.rsplit(' ').next()?.parse::<u32>().ok()
    };
    serves(&daemon, 16);
    site.reports("1 pool lagging: atlher");
    site.reports("atlher on bfg: limit 16; it has never reported");

    report(16, 600);
    site.reports("in sync");
    site.reports("limit 16; enforces 16 on a demand of 40");
    assert_eq!(["lagging", "enforced_cores", "demanded_cores"].map(metric), [0, 16, 40].map(Some));

    site.write("policy/lab.yaml", limited(8));
    serves(&daemon, 8);
    site.reports("1 pool lagging: atlher");
    assert_eq!(["lagging", "enforced_cores"].map(metric), [1, 16].map(Some));

    report(8, 1);
    site.reports("in sync");
    site.reports("limit 8; it has stopped reporting, and last enforced 8");
    site.reports("1 pool lagging: atlher");
    assert_eq!(["lagging", "enforced_cores"].map(metric), [Some(1), None]);

    daemon.stop();
    assert_eq!(site.status()["pools"][0]["report"]["max_cores"], 8);
}

#[test]
fn only_a_sound_report_of_a_limited_pool_by_a_reporter_is_kept() {
    let site = site();
    let daemon = site.start();
    serves(&daemon, 16);
    let (put, sound) =
        (format!("PUT {POOL}/report"), r#"{"max_cores":16,"demand":1,"interval":30}"#);
    for (role, line, body, status) in [
        ("read", &*put, sound, 403),
        ("report", "POST /api/v1/records", "{}", 403),
        ("report", "PUT /record", "{}", 403),
        ("report", "GET /api/v1/pools/bfg/atljak", "", 404),
        ("report", "PUT /api/v1/pools/nemo/atlher/report", sound, 404),
        ("report", &put, &sound.replace("16", "-1"), 400),
        ("report", &put, &sound.replace("30", "3601"), 400),
        ("report", &put, &format!("{sound:2000}"), 413),
    ] {
        assert_eq!(ask(&daemon, role, line, body).0, status, "{line} {body}");
    }
    site.reports("it has never reported");
}

#[test]
fn a_limit_is_applied_at_the_keyboard() {
    let site = Site::with(&limited(16), &lent([1; 4]));
    let run = |line: &str| site.run(&format!("{line} --policy policy --ledger ledger.db"));
    assert_eq!(run("plan --format json").column("observed"), json!(["unset"]));
    run("apply").exits(0);
    assert_eq!(run("plan --format json").exits(0).column("observed"), json!([16]));
}
