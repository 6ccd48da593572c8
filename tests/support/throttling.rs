//! A host whose cluster `bfg` is throttled, and synthetic jobs on it.

use std::collections::BTreeMap;

use fairsync_model::Time;
use serde_json::{Value, json};

use super::Site;

pub fn host(prometheus: &str, keys: &str, rest: &str) -> Site {
    let site = Site::new();
    configure(&site, prometheus, keys, rest);
    site
}

pub fn configure(site: &Site, prometheus: &str, keys: &str, rest: &str) {
    let entry =
        format!("site_id: bfg, prometheus: 'http://{prometheus}', score: HEPscore23, {keys}");
    let config = format!("site: lab\nledger: ledger.db\nthrottling: [{{{entry}}}]\n{rest}");
    site.write("host.yaml", config);
}

/// On 8 cores with a score of 10, between two times in epoch seconds.
pub fn job(id: &str, start: i64, stop: i64) -> Value {
    json!({
        "record_id": id,
        "meta": {"site_id": ["bfg"], "group_id": ["atlas"], "voms": ["/atlas"], "user_id": [id]},
        "components": [
            {"name": "Cores", "amount": 8, "scores": [{"name": "HEPscore23", "value": 10.0}]},
            {"name": "TotalCPU", "amount": 100, "scores": []},
        ],
        "start_time": Time::from_timestamp(start, 0),
        "stop_time": Time::from_timestamp(stop, 0),
    })
}

pub fn import(site: &Site, jobs: &[Value], flags: &str) -> super::Ran {
    site.write("records", json!(jobs).to_string());
    site.operate(&format!("import records {flags}")).exits(0)
}

/// By id, the scaled score of each record that has one.
pub fn scaled(site: &Site) -> Value {
    let mut found = BTreeMap::new();
    for record in super::records::objects(&site.operate("export").exits(0).stdout) {
        let scores = record["components"][0]["scores"].as_array().unwrap();
        assert!(scores.len() <= 2, "{record}");
        if let Some(score) = scores.get(1) {
            assert_eq!(
                [&scores[0]["name"], &score["name"]],
                ["HEPscore23", "HEPscore23_throttled"]
            );
            found.insert(record["record_id"].as_str().unwrap().to_owned(), score["value"].clone());
        }
    }
    json!(found)
}
