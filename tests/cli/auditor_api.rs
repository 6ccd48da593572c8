//! Exchanges captured from a real AUDITOR, played against the daemon.

use serde_json::{Value, json};

use crate::support::records::*;
use crate::support::web::request;
use crate::support::*;

/// Where we differ on purpose, as docs/reference/api.md lists: our status, and the ids that we return.
const DIFFERENCES: &[(&str, u16, &str)] = &[
    ("add duplicate", 200, ""),
    ("get unknown", 404, ""),
    ("get blank id", 404, ""),
    ("query start_time%5Bgte%5D=2026-01-02T00:00:00Z", 200, "b c open"),
    ("query start_time[equals]=2026-01-02T00:00:00Z", 200, "b"),
    ("query start_time[gt]=2030-01-01T00:00:00Z&start_time[gte]=2030-01-01T00:00:00Z", 200, ""),
    ("query meta[group_id][x][0]=atlas", 400, ""),
    ("query component[Memory][gt]=0", 200, "a"),
    ("read negative runtime", 200, "open"),
    ("n1 was not stored", 200, "n1"),
    ("bulk with id twice", 200, ""),
    ("NUL in id", 400, ""),
    ("scores missing", 200, ""),
    ("read stop before start", 404, ""),
];

#[test]
fn answers_equal_auditors_except_where_the_docs_say() {
    let (site, address) = Site::ledger_server("auth: none");
    let daemon = site.start();
    daemon.address();
    let exchanges = objects(include_str!("../captures/auditor-0.11.2.jsonl"));
    let (mut played, mut faults) = (0, Vec::new());
    for exchange in exchanges.iter().filter(|exchange| exchange["server"] == "default") {
        let text = |key: &str| exchange[key].as_str().unwrap_or_default();
        let body = match text("request_described").rsplit(' ').nth(1) {
            Some(length) => format!("[{}]", " ".repeat(length.parse::<usize>().unwrap() - 2)),
            None => text("request").to_owned(),
        };
        let kind = exchange["request_content_type"].as_str().unwrap_or("application/json");
        let (status, answer) = request(
            &address,
            &format!("{} {}", text("method"), text("path")),
            &[&format!("Content-Type: {kind}")],
            &body,
        );
        let is_read = text("method") == "GET" && status == 200;
        let ours = if is_read { objects(&answer) } else { Vec::new() };
        let ids: Vec<_> = ours.iter().filter_map(|record| record["record_id"].as_str()).collect();
        let is_right = match DIFFERENCES.iter().find(|(name, ..)| *name == text("name")) {
            Some((_, wanted, wanted_ids)) => status == *wanted && ids.join(" ") == *wanted_ids,
            // AUDITOR lists nothing once an amount needs more than 32 bits.
            None if text("name") == "component filter now fails silently" => ids.contains(&"big"),
            None => {
                exchange["status"] == status
                    && (!is_read || ours == objects(text("response")))
                    && (answer == "RECORD_EXISTS") == (text("response") == "RECORD_EXISTS")
            }
        };
        if !is_right {
            faults.push(format!(
                "{}: {status} {answer}\nAUDITOR: {}",
                text("name"),
                text("response")
            ));
        }
        played += 1;
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert_eq!(played, 95);
}

#[test]
fn a_reopened_record_keeps_its_first_start_and_what_is_refused_is_kept() {
    let (site, address) = Site::ledger_server("auth: none");
    let daemon = site.start();
    daemon.address();
    let send = |line, body: &Value| request(&address, line, &[JSON], &body.to_string());
    let mut drone = record("drone", "nemo", "atlher");
    drone["stop_time"] = Value::Null;
    assert_eq!(send("POST /record", &drone).0, 200);
    drone["start_time"] = json!("2026-01-13T05:00:00Z");
    assert_eq!(send("POST /record", &drone).0, 200);
    drone["stop_time"] = json!("2026-01-13T06:00:00Z");
    assert_eq!(send("PUT /record", &drone).0, 200);
    assert_eq!(
        send("POST /record", &record("drone", "nemo", "cms")),
        (500, "RECORD_EXISTS".into())
    );
    let stored = site.exported();
    assert_eq!((stored.len(), &stored[0]["runtime"]), (1, &json!(6 * 3_600)));
    site.run("export --refused --ledger ledger.db").exits(0).says("cms");
    site.reports("drone");
}
