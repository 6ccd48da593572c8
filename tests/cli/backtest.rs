use serde_json::{Value, json};

use crate::support::daemon::file_policy;
use crate::support::{GROUPS, Site};

const RULE: &str =
    "kind: contribution, ubs: nemo, window: 1d, set: queue.weight, p_min: 0, p_max: 1000";
const RECORDS: &str = "group_id,site_id,cores,start_time,stop_time
atlher,nemo,3,2026-01-02,2026-01-04
atljak,nemo,1,2026-01-02,2026-01-07
atlher,bfg,1,2026-01-02,2026-01-07
atlsch,bfg,4,2026-01-02,2026-01-07
";
const BACKTEST: &str = "backtest --policy policy --from 2026-01-02 --to 2026-01-06 --step 12h";

fn backtest(site: &Site, flags: &str) -> Value {
    site.run(&format!("{BACKTEST} --ledger ledger.db --format json {flags}")).exits(0).json()
}

#[test]
fn a_replay_sets_what_applying_at_each_step_would() {
    let site = Site::on_files("dir: policy", "");
    site.write(
        "policy/lab.yaml",
        file_policy(&[&format!("{RULE}, guards: {{max_step: 200, decrease_after: 6h}}")]),
    );
    site.write("records", RECORDS);
    site.operate("import records").exits(0);
    let result = backtest(&site, "");
    assert!(result["notes"][2].as_str().unwrap().contains("only once in 12h"));
    let rule = &result["head"]["rules"][0];
    assert_eq!(rule["groups"][0]["values"], json!([null, 750, 750, 750, 750, 750, 600, 400, 200]));
    assert_eq!((&rule["held_steps"], &rule["groups"][0]["changes"]), (&json!(1), &json!(3)));
    assert_eq!(
        rule["groups"][0]["standings"][2],
        json!({"contributed": 259_200, "consumed": 86_400, "contributed_share": 0.75, "consumed_share": 0.2})
    );
    // A replay's first values start from none, so no guard slows them.
    for (index, at) in result["times"].as_array().unwrap().iter().enumerate().skip(1) {
        let first = if index == 1 { "--ignore-guards" } else { "" };
        site.operate(&format!("apply --at {} {first}", at.as_str().unwrap())).exits(0);
        let replayed = [0, 1, 2, 3].map(|group| rule["groups"][group]["values"][index].clone());
        assert_eq!(json!(site.weights()), json!(replayed), "{at}");
    }
}

#[test]
fn a_base_stands_beside_the_policy_and_what_cannot_be_replayed_is_named() {
    let pool = "kind: fixed, set: queue.cores, total: pool, shares: {atlher: 1, atljak: 1, atlsch: 1, atlpr: 1}";
    let site = Site::with(&file_policy(&[RULE, pool]), RECORDS);
    site.write("base/lab.yaml", file_policy(&[&RULE.replace("1000", "100")]));
    let result = backtest(&site, "--base base");
    let first = |side: &str| result[side]["rules"][0]["groups"][0]["values"][1].clone();
    assert_eq!((first("base"), first("head")), (json!(75), json!(750)));
    assert_eq!(result["head"]["not_replayed"][0]["rule"], "rule2");
    for format in ["html", "csv"] {
        let ran = site
            .run(&format!("{BACKTEST} --records records --base base --format {format}"))
            .exits(0);
        let ran = ran.says("keeps the recorded jobs as they were").says("rule2 is not replayed");
        if format == "csv" {
            assert_eq!(ran.stdout.lines().count(), 1 + 2 * 9 * GROUPS.len());
            assert!(
                ran.stdout
                    .replace('"', "")
                    .contains("2026-01-03T00:00:00Z,head,rule1,atlher,750,259200,86400,0.75,0.2")
            );
        }
    }
}

#[test]
fn a_server_gives_the_same_replay_as_its_ledger() {
    let (site, address) = Site::ledger_server("auth: none");
    site.write("policy/lab.yaml", file_policy(&[RULE]));
    site.write("records", RECORDS);
    site.run("import records --ledger ledger.db").exits(0);
    let daemon = site.start();
    daemon.address();
    let remote = site.run(&format!("{BACKTEST} --ledger http://{address} --format json")).exits(0);
    assert_eq!(remote.json(), backtest(&site, ""));
}

#[test]
fn a_range_that_is_empty_or_huge_is_refused() {
    let site = Site::with(&file_policy(&[RULE]), RECORDS);
    for range in
        ["--from 2026-01-02 --to 2026-01-01", "--from 2000-01-01 --to 2026-01-01 --step 1s"]
    {
        site.run(&format!("backtest --policy policy --ledger ledger.db {range}"))
            .exits(1)
            .says("at most 100,000 steps");
    }
    site.run(&format!("{BACKTEST} --ledger ledger.db --out b.csv")).exits(0);
    assert!(site.read("b.csv").starts_with("\"time\","));
    site.run(BACKTEST).exits(1).says("give --config, --ledger or --records");
}

#[test]
fn hostile_names_stay_text() {
    let name = "=1+1\"><script>alert(1)<&script>";
    let policy = file_policy(&[&format!("{RULE}, objects: {{'{name}': x}}")])
        .replace("atlher: {}", &format!("'{name}': {{match: {{group_id: atlher}}}}"))
        .replace("name: rule1", "name: '@<img src=x>'");
    let site = Site::with(&policy, RECORDS);
    let output = |format| {
        site.run(&format!("{BACKTEST} --ledger ledger.db --format {format}")).exits(0).stdout
    };
    let html = output("html");
    assert!(html.contains("&lt;script&gt;") && !html.contains("<script") && !html.contains("<img"));
    assert!(output("csv").contains(",\"'@<img src=x>\",\"'=1+1\"\"><script>"));
}
