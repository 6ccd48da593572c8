use serde_json::json;

use crate::support::*;

fn record(
    group: &str,
    meta: serde_json::Value,
    score: Option<f64>,
    start: &str,
    stop: Option<&str>,
) -> String {
    let mut all = json!({"group_id": [group], "site_id": ["nemo"]});
    all.as_object_mut().unwrap().extend(meta.as_object().cloned().unwrap_or_default());
    let scores: Vec<_> = score.iter().map(|value| json!({"name": "HS", "value": value})).collect();
    let time = |day: &str| format!("{day}T00:00:00Z");
    let components = json!([{"name": "Cores", "amount": 100, "scores": scores}]);
    let id = format!("{group}-{meta}-{start}");
    json!({"record_id": id, "meta": all, "components": components, "start_time": time(start), "stop_time": stop.map(time)}).to_string()
}

fn one_day(group: &str, meta: serde_json::Value, score: Option<f64>) -> String {
    record(group, meta, score, "2026-01-10", Some("2026-01-11"))
}

const DAY: u64 = 8_640_000;

#[test]
fn a_job_across_the_windows_start_and_a_running_one_count_for_their_overlap() {
    let records = [
        record("atlher", json!({}), None, "2025-12-31", Some("2026-01-14")),
        record("atljak", json!({}), None, "2026-01-05", None),
        record("atlsch", json!({}), None, "2026-01-12", Some("2026-01-14")),
    ];
    let site = Site::with(&policy(&[PRIORITIES]), &records.concat());
    let plan = site.on_ledger("plan --offline --format json").exits(0);
    assert_eq!(plan.column("desired"), json!([34079, 26215, 5244, 1]));
    assert_eq!(plan.column("observed"), json!([null, null, null, null]));
    assert_eq!(plan.json()["settings"][0]["reason"], "52.0% of 60,000 core-hours in 14d");
}

#[test]
fn a_value_that_slurm_refuses_is_clamped_offline_too() {
    let plan = Site::with(&policy(&[PRIORITIES]), &lent([9, 0, 0, 0]))
        .on_ledger("plan --offline --format json");
    assert_eq!(plan.says("65535 is clamped to 65533").column("desired"), json!([65533, 1, 1, 1]));
}

#[test]
fn an_open_record_counts_for_max_open_at_most() {
    let text = policy(&[PRIORITIES]).replace("nemo: {}", "nemo: {max_open: 3d}");
    let site = Site::with(&text, &record("atlher", json!({}), None, "2025-12-31", None));
    let usage = site
        .on_ledger("usage --format json")
        .says("open for longer than max_open (3d)")
        .says("atlher-{}-2025-12-31");
    assert_eq!(usage.json()["rules"][0]["groups"]["atlher"], 2 * DAY);
}

#[test]
fn usage_without_a_group_or_a_score_is_reported() {
    let scored = format!("{PRIORITIES}, measure: {{component: Cores, score: HS}}");
    let records = [
        one_day("atlher", json!({}), Some(12.5)),
        one_day("atljak", json!({}), None),
        one_day("alice", json!({}), Some(1.0)),
    ];
    let site = Site::with(&policy(&[&scored]), &records.concat());
    let usage = site
        .on_ledger("usage --format json")
        .says("match no group (group_id alice)")
        .says("missing the score HS")
        .json();
    assert_eq!(
        usage["rules"][0]["groups"],
        json!({"atlher": DAY * 25 / 2, "atljak": 0, "atlpr": 0, "atlsch": 0})
    );
    assert_eq!(
        (&usage["rules"][0]["unassigned"], &usage["rules"][0]["unmeasured_records"]),
        (&json!(DAY), &json!(1))
    );
    site.write("policy/lab.yaml", policy(&[&format!("{scored}, default_score: 10")]));
    assert_eq!(
        site.on_ledger("usage --format json").json()["rules"][0]["groups"]["atljak"],
        DAY * 10
    );
}

#[test]
fn consumption_that_cannot_be_measured_is_not_zero_consumption() {
    let rule = format!(
        "{}, measure: {{component: Cores, score: HS}}",
        PRIORITIES.replace("contribution", "balance")
    );
    let records = one_day("atlher", json!({}), Some(1.0))
        + &one_day("atlher", json!({"site_id": ["bfg"]}), None);
    let site = Site::with(&policy(&[&rule]), &records);
    site.on_ledger("plan --offline").exits(0).says("held: no record of bfg can be measured");
    site.write(
        "policy/lab.yaml",
        policy(&[&format!("{rule}, consumed_measure: {{component: Cores}}")]),
    );
    site.on_ledger("plan --offline").exits(0).says("due 100.0%, consumed 100.0%");
}

#[test]
fn a_record_counts_once_for_the_first_group_and_cluster_that_match() {
    let text = policy(&[&PRIORITIES.replace("ubs: nemo", "ubs: [nemo, away/all]")])
        .replace("atljak: {}", "atljak: {match: {group_id: {regex: '^atl'}, queue: [long, short]}}")
        .replace("atlpr: {}", "atlpr: {match_on: {away/all: {queue: pr}}}");
    let records = [
        one_day("atlher", json!({"queue": ["long"]}), None),
        one_day("atlsch", json!({"queue": ["x", "short"]}), None),
        one_day("nobody", json!({"queue": ["pr"], "site_id": ["far"]}), None),
    ];
    let site = Site::with(&text, &records.concat());
    site.write(
        "policy/away.yml",
        "version: 1\nsite: away\nclusters: {all: {weight: 0.5, match: {site_id: [nemo, far]}}}",
    );
    site.on_ledger("usage").exits(1).says("choose one with --site");
    let usage = site.on_ledger("usage --site lab --format json").json();
    assert_eq!(
        usage["rules"][0]["groups"],
        json!({"atlher": DAY, "atljak": DAY, "atlpr": DAY / 2, "atlsch": 0})
    );
}

#[test]
fn dynamic_quotas_are_split_in_millionths() {
    let rule = "kind: contribution, ubs: nemo, window: 14d, set: group.quota_dynamic, total: 1";
    let site = Site::with(&policy(&[rule]).replace("slurm", "htcondor"), &lent([1, 1, 1, 0]));
    assert_eq!(
        site.on_ledger("plan --offline --format json").column("desired"),
        json!([0.333334, 0.333333, 0.333333, 0])
    );
}

#[test]
fn control_characters_in_a_reason_stay_text() {
    let overrides = "overrides: [{rule: rule1, group: atlpr, value: 5, until: 2027-01-01, reason: \"a\\e[2J\\nb\"}]";
    let site = Site::with(&(policy(&[PRIORITIES]) + overrides), &lent([1; 4]));
    site.on_ledger("plan --offline").says(r"a\u{1b}[2J\nb");
}

fn freiburg(command: &str) -> String {
    let flags = format!("--policy . --records records.jsonl --at {AT}");
    let output = Site::new()
        .command(&format!("{command} {flags}"))
        .current_dir(repository().join("examples/freiburg"))
        .output();
    Ran::from(output.unwrap()).exits(0).stdout
}

#[test]
fn the_freiburg_example_is_planned_and_explained() {
    let plan = freiburg("plan --snapshot snapshot.json");
    assert!(
        std::fs::read_to_string(repository().join("docs/guides/drones.md"))
            .unwrap()
            .contains(&plan),
        "the guide shows another plan than:\n{plan}"
    );
    insta::assert_snapshot!(
        freiburg("usage") + "\n" + &freiburg("explain atlpr --snapshot snapshot.json --top 3")
    );
}

#[test]
fn lookahead_counts_a_running_job_as_consumed_for_longer() {
    let rule = "kind: balance, ubs: nemo, window: 14d, set: partition.priority_job_factor, p_min: 1, p_max: 9";
    let jobs = "atlher,bfg,2,2026-01-14T23:00:00Z,\natljak,bfg,2,2026-01-14T23:00:00Z,2026-01-15\n";
    let site = Site::with(&policy(&[&format!("{rule}, lookahead: 30m")]), &(lent([1; 4]) + jobs));
    let usage = site.on_ledger("usage --format json").exits(0).json();
    let consumed = &usage["rules"][0]["consumed"]["groups"];
    assert_eq!((&consumed["atlher"], &consumed["atljak"]), (&json!(10_800), &json!(7_200)));
    site.on_ledger("explain atlher --offline").says("with running ones counted 30m ahead");
}
