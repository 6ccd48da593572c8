//! A tree of groups with prices, decay and dates, through every command that shows one.

use fairsync_model::{Span, now, stamp};
use serde_json::json;

use crate::support::daemon::*;
use crate::support::*;

const CAMPUS: &str = "version: 1
site: lab
unit: credit
groups:
  sci: {share: {2025-01-01: 1, 2026-04-01: 3}, subgroups: {hep: {}, astro: {}}}
  med: {}
clusters:
  cpu: {kind: slurm}
  gpu: {kind: slurm, prices: {Cores: 1, GPUs: 20}}
rules:
  - {name: fair, kind: balance, target: [cpu, gpu], consumed_on: [cpu, gpu], measure: charge,
     window: 30d, set: account.fairshare, total: 1000}
";

fn campus(policy: &str) -> Site {
    let jobs = [("hep", "cpu", 10, 0), ("astro", "gpu", 10, 1), ("med", "gpu", 20, 2)];
    let jobs = jobs.map(|(group, cluster, cores, gpus)| {
        let components = [("Cores", cores), ("GPUs", gpus)]
            .map(|(name, amount)| json!({"name": name, "amount": amount, "scores": []}));
        json!({
            "record_id": format!("job-{group}"), "meta": {"group_id": [group], "site_id": [cluster]},
            "components": components,
            "start_time": "2026-01-14T23:00:00Z", "stop_time": "2026-01-15T00:00:00Z",
        })
        .to_string()
    });
    Site::with(policy, &jobs.concat())
}

#[test]
fn usage_has_parents_with_their_subgroups_charge_once_for_all_targets() {
    let site = campus(CAMPUS);
    let usage = site.on_ledger("usage --format json").exits(0).json();
    assert_eq!(usage["rules"].as_array().unwrap().len(), 1);
    let groups = json!({"sci": 144_000, "hep": 36_000, "astro": 108_000, "med": 216_000});
    assert_eq!(usage["rules"][0]["groups"], groups);
    assert_eq!(usage["rules"][0]["parents"], json!({"hep": "sci", "astro": "sci"}));
    site.on_ledger("usage").says("    astro  30.0%").says("100 credit-hours");
}

#[test]
fn usage_decays_under_a_half_life() {
    let site = campus(&CAMPUS.replace("window: 30d", "half_life: 1h"));
    let usage = site.on_ledger("usage --format json --at 2026-01-15T01:00:00Z").exits(0).json();
    let exact = 36_000.0 / std::f64::consts::LN_2 / 4.0;
    assert!((usage["rules"][0]["groups"]["hep"].as_f64().unwrap() / exact - 1.0).abs() < 0.005);
    site.on_ledger("usage").says("halved for each 1h of age");
}

#[test]
fn a_parent_is_explained_by_the_records_below_it() {
    let said = campus(CAMPUS).on_ledger("explain sci --offline").exits(0);
    said.says(
        "30 credit-hours on gpu in 1 record, its subgroups' included (10 for Cores, 20 for GPUs)",
    )
    .says("job-astro")
    .says("job-hep");
}

#[test]
fn a_plan_lists_what_is_scheduled_and_can_be_asked_for_that_day() {
    let site = campus(CAMPUS);
    site.on_ledger("plan --offline").says("2026-04-01  the share of sci becomes 3");
    let later = site.on_ledger("plan --offline --format json --at 2026-06-01");
    assert_eq!(later.column("desired"), json!([750, 375, 375, 250, 750, 375, 375, 250]));
}

#[test]
fn a_report_rolls_up_and_prices() {
    let line =
        "report --policy policy --ledger ledger.db --from 2026-01-14 --to 2026-01-16 --by group";
    let report = campus(CAMPUS).run(&format!("{line} --format json")).exits(0).json();
    let rows = report["by"]["group"].as_array().unwrap().iter();
    let rows: Vec<_> =
        rows.map(|row| json!([row["name"], row["parent"], row["charge_hours"]])).collect();
    let expected =
        json!([["med", null, 60], ["sci", null, 40], ["astro", "sci", 30], ["hep", "sci", 10]]);
    assert_eq!(json!(rows), expected);
    assert_eq!(
        (&report["total"]["charge_hours"], &report["total"]["core_hours"]),
        (&json!(100), &json!(40))
    );
}

#[test]
fn the_daemon_acts_when_a_date_arrives() {
    let policy = |date: &str| {
        format!(
            "version: 1\nsite: lab\nclusters: {{bfg: {{kind: command}}}}
groups:
  atlher: {{share: {{2020-01-01: 1, {date}: 3}}, subgroups: {{atljak: {{}}}}}}
  atlsch: {{}}
rules: [{{name: r, kind: fixed, target: bfg, set: queue.weight, total: 100}}]"
        )
    };
    let soon = stamp(now() + Span::from_seconds(8).delta());
    let site = with_policy(
        &policy(&soon),
        "drift_interval: 1h\ninterval: 1h\nhttp: {listen: '127.0.0.1:0', auth: none}",
    );
    let daemon = site.start();
    site.reaches([75, 75, 25, 1]);
    eventually("it is journalled", || site.history("").iter().any(|entry| entry["new"] == 25));
    assert!(site.history("").iter().all(|entry| entry["cause"] == "policy"));
    let line = r#"fairsync_group_parent{group="atljak",parent="atlher",rule="r",site="lab"} 1"#;
    eventually("the tree is in the metrics", || daemon.get("/metrics").1.contains(line));
    assert!(daemon.get("/").1.contains("\u{2003}<a"), "a subgroup is indented");
}

#[test]
fn the_metrics_have_what_a_group_is_due_and_what_it_got() {
    let rule = "kind: fairshare, consumed_on: nemo, half_life: 7d, set: queue.weight, total: 100";
    let site = with_policy(&file_policy(&[rule]), "http: {listen: '127.0.0.1:0', auth: none}");
    lend(&site, [4, 3, 2, 1]);
    let daemon = site.start();
    let labels = r#"{cluster="bfg",group="atlher",rule="rule1",site="lab"}"#;
    for line in [
        format!("fairsync_due_share{labels} 0.25"),
        format!("fairsync_delivered_share{labels} 0.4"),
    ] {
        eventually(&line, || daemon.get("/metrics").1.contains(&line));
    }
}
