//! Usage that is missing through a slip is not taken for zero.

use serde_json::{Value, json};

use crate::support::*;

const BALANCE: &str = "kind: balance, ubs: nemo, window: 14d, set: account.fairshare, total: 1000";

fn used_on(site_id: &str) -> String {
    format!("atlher,{site_id},4,2026-01-13,2026-01-14\n")
}

/// Why the one rule holds, if it does.
fn held(site: &Site, flags: &str) -> Value {
    let plan = site.on_ledger(&format!("plan --offline --format json{flags}"));
    plan.exits(0).json()["rules"][0]["held"].take()
}

#[test]
fn a_wrong_site_id_holds_the_rule_and_a_new_cluster_does_not() {
    let with = |policy: &str, more: &str| held(&Site::with(policy, &(lent([1; 4]) + more)), "");
    let policy = policy(&[BALANCE]);
    for slip in ["BFG", "bgf", "bfg.example.org"] {
        let why = with(&policy, &used_on(slip));
        assert!(why.to_string().contains(&format!("no cluster have site_id `{slip}`")), "{why}");
    }
    let mismatched = policy.replace("kind: slurm", "kind: slurm, match: {site_id: freiburg}");
    assert!(with(&mismatched, &used_on("bfg")).to_string().contains("site_id `bfg`"));

    let retired = used_on("BFG").replace("2026", "2025");
    for more in ["", &used_on("elsewhere"), &used_on("bfg2"), &retired] {
        assert_eq!(with(&policy, more), Value::Null, "{more}");
    }
    let listed = policy.replace("nemo: {}", "nemo: {}, old: {match: {site_id: BFG}}");
    assert_eq!(with(&listed, &used_on("BFG")), Value::Null);
    assert_eq!(with(&policy, &(used_on("BFG") + &used_on("bfg"))), Value::Null);
}

#[test]
fn a_forgotten_peer_holds_the_rule_and_a_shared_ledger_does_not() {
    let example = |file| std::fs::read_to_string(repository().join("examples/lending").join(file));
    let north = example("north.yaml").unwrap().replace("guards: {stale_after: 2d}", "");
    let site = Site::with(&north, &example("north.csv").unwrap());
    site.write("policy/south.yaml", example("south.yaml").unwrap());
    let why = held(&site, " --site north");
    assert!(why.to_string().contains("add `south/offered: {ledger: URL}`"), "{why}");

    // South's batch system is new, and has run nothing yet.
    let south = example("south.csv").unwrap();
    let offered = south.lines().filter(|line| !line.contains("south-batch"));
    site.write("south.csv", Vec::from_iter(offered).join("\n"));
    site.run("import south.csv --ledger ledger.db").exits(0);
    assert_eq!(held(&site, " --site north"), Value::Null);
}

#[test]
fn a_misspelt_name_gets_the_names_that_were_seen() {
    let record = json!({
        "record_id": "1", "meta": {"site_id": ["nemo"], "group_id": ["ATLHER"]},
        "components": [{"name": "Cores", "amount": 2, "scores": [{"name": "HEPscore23", "value": 9.0}]}],
        "start_time": "2026-01-13T00:00:00Z", "stop_time": "2026-01-14T00:00:00Z",
    });
    for (keys, hint) in [
        ("", "group_id `ATLHER` differs only in case from what atlher matches"),
        (", measure: {component: Cores, score: HEPScore23}", "scores seen: HEPscore23"),
        (
            ", measure: {component: Cores, score: HS23}, default_score: 1",
            "default_score; scores seen: HEPscore23",
        ),
        (", measure: [{component: cores}]", "component cores; components seen: Cores"),
    ] {
        let site = Site::with(&policy(&[&format!("{PRIORITIES}{keys}")]), &record.to_string());
        site.on_ledger("plan --offline").exits(0).says(hint);
    }
}
