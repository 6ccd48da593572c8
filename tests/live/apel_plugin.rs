//! AUDITOR's APEL plugin in a dry run, beside `fairsync apel` under the mapping migrated from it.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::apel::messages;
use crate::support::apel_plugin::{CONFIG, DRY_RUN, certify, job};
use crate::support::{Ran, Site};
use crate::tools::tool;

type Row = BTreeMap<String, String>;

#[derive(Debug, Default)]
struct Said {
    summaries: Vec<Row>,
    syncs: Vec<Row>,
    log: String,
}

impl Said {
    fn new(messages: &str, log: String) -> Self {
        let rows = |header: &str| {
            let bodies = messages.split(header).skip(1);
            let bodies = bodies.map(|body| body.split("APEL-").next().unwrap());
            let records = bodies.flat_map(|body| body.rsplit("%%\n").skip(1));
            let field = |line: &str| line.split_once(": ").map(|(k, v)| (k.into(), v.into()));
            let mut rows: Vec<Row> =
                records.map(|record| record.lines().filter_map(field).collect()).collect();
            rows.sort();
            rows
        };
        let summaries = rows("APEL-normalised-summary-message: v0.4\n");
        Self { summaries, syncs: rows("APEL-sync-message: v0.1\n"), log }
    }

    fn column(&self, name: &str) -> Vec<&str> {
        let values = self.summaries.iter().map(|row| row.get(name).map_or("", String::as_str));
        let mut values: Vec<_> = values.collect();
        values.sort_unstable();
        values
    }
}

/// What the plugin says of May 2026, and what fairsync does.
fn both(config: &str, records: &[Value]) -> (Said, Said) {
    let (site, address) = Site::ledger_server("auth: none");
    site.write("records", records.iter().map(|record| format!("{record}\n")).collect::<String>());
    site.run("import records --ledger ledger.db").exits(0);
    let port = format!("port: {}", address.split_once(':').unwrap().1);
    site.write("plugin.yaml", config.replace("port: 8000", &port).replace("INFO", "TRACE"));
    Ran::from(certify(&site.path("")).unwrap()).exits(0);
    let daemon = site.start();
    daemon.address();
    let mut plugin = Command::new(tool("apel/bin/auditor-apel-republish"));
    plugin.args(DRY_RUN.split(' ')).current_dir(site.path(""));
    let log = plugin.env("TZ", "UTC").env("NO_PROXY", "127.0.0.1").output().unwrap().stderr;
    let log = String::from_utf8(log).unwrap();
    let entries = log.split("\n[").filter(|entry| {
        let first = entry.lines().next().unwrap_or_default();
        first.ends_with(" Sync message:") || first.ends_with(" Message:")
    });
    let theirs = Said::new(&entries.collect::<String>(), log.clone());

    site.run("migrate config plugin.yaml --site lab").exits(0);
    let policy = site.read("policies/lab.yaml");
    let since = policy.lines().find(|line| line.contains("publish_since:")).unwrap();
    site.write("policies/lab.yaml", policy.replace(since, "  publish_since: 2026-05-01"));
    let ran = site.run("apel --policy policies --ledger ledger.db --month 2026-05 --out queue");
    (theirs, Said::new(&messages(&site).concat(), ran.exits(0).stdout))
}

/// The same job of an hour each time, with these parts replaced.
fn like(id: u64, changes: &[(&str, Value)]) -> Value {
    let mut record = job(id, 1, &mut fastrand::Rng::with_seed(1));
    record["start_time"] = json!("2026-05-10T11:00:00Z");
    record["stop_time"] = json!("2026-05-10T12:00:00Z");
    for (pointer, value) in changes {
        *record.pointer_mut(pointer).unwrap() = value.clone();
    }
    record
}

#[test]
fn summaries_and_sync_counts_are_the_plugins_but_for_the_description() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut records: Vec<_> = (0..3_000).map(|id| job(id, 18, &mut random)).collect();
    let ends = ["04-30T23:59:59", "05-01T00:00:00", "05-31T23:59:59", "06-01T00:00:00"];
    records.extend(ends.iter().zip(3_000..).map(|(end, id)| {
        let start = ("/start_time", json!("2026-04-30T00:00:00Z"));
        like(id, &[start, ("/stop_time", json!(format!("2026-{end}Z")))])
    }));
    records.push(like(4_000, &[("/meta/site_id/0", json!("elsewhere"))]));
    let (mut theirs, ours) = both(CONFIG, &records);
    for row in &mut theirs.summaries {
        assert_eq!(
            row.remove("InfrastructureDescription").unwrap(),
            "AUDITOR_0.11.2-UNKNOWN-UNKNOWN"
        );
    }
    assert_eq!(theirs.summaries.len(), 18 * 2 * 4, "{}", theirs.log);
    assert_eq!((&ours.summaries, &ours.syncs), (&theirs.summaries, &theirs.syncs));
    let jobs = ours.syncs.iter().map(|row| row["NumberOfJobs"].parse::<u32>().unwrap());
    assert_eq!(jobs.sum::<u32>(), 3_002);
}

#[test]
fn the_plugin_drops_a_job_of_no_length_and_sends_fractions_of_a_second() {
    let instant = like(1, &[("/start_time", json!("2026-05-10T12:00:00Z"))]);
    let (theirs, ours) =
        both(CONFIG, &[instant, like(2, &[("/stop_time", json!("2026-05-10T12:00:00.5Z"))])]);
    assert_eq!([theirs.column("NumberOfJobs"), ours.column("NumberOfJobs")], [["1"], ["2"]]);
    for end in ["EarliestEndTime", "LatestEndTime"] {
        assert_eq!([theirs.column(end), ours.column(end)], [["1778414400.5"], ["1778414400"]]);
    }
}

#[test]
fn the_plugin_sends_none_and_a_score_of_0_where_we_list_the_job() {
    let (theirs, ours) = both(
        CONFIG,
        &[
            like(1, &[("/meta/user_id/0", json!("guest"))]),
            like(2, &[("/meta/voms/0", json!("%2Fatlas%2FRole=NULL"))]),
            like(3, &[("/components/0/scores/0/value", json!(0))]),
        ],
    );
    assert_eq!(theirs.column("VO"), ["None", "atlas", "atlas"]);
    assert_eq!(theirs.column("VORole")[0], "None");
    assert_eq!(theirs.column("NormalisedWallDuration")[0], "{HEPscore23: 0}");
    assert_eq!([ours.column("VO"), ours.column("VORole")], [["atlas"], [""]]);
    for said in ["it has no VO", "job-1", "is 0", "job-3"] {
        assert!(ours.log.contains(said), "{}", ours.log);
    }
}

#[test]
fn a_missing_score_ends_the_plugin_and_costs_us_one_job() {
    let (theirs, ours) =
        both(CONFIG, &[like(1, &[]), like(2, &[("/components/0/scores", json!([]))])]);
    assert!(theirs.log.contains("Score hepscore23 not found"), "{}", theirs.log);
    assert!(theirs.summaries.is_empty() && theirs.syncs.is_empty());
    assert_eq!(ours.column("NumberOfJobs"), ["1"]);
    assert!(ours.log.contains("job-2"), "{}", ours.log);
}

#[test]
fn the_plugin_rounds_a_binary_product_and_may_send_no_infrastructure() {
    let config = CONFIG.replace("    Infrastructure: !ConstantField {value: grid}\n", "");
    let start = ("/start_time", json!("2026-05-10T11:58:35Z"));
    let (theirs, ours) =
        both(&config, &[like(1, &[start, ("/components/0/scores/0/value", json!(17.9))])]);
    // 85 s times 17.9 is 1521.5.
    assert_eq!(theirs.column("NormalisedWallDuration"), ["{HEPscore23: 1521}"]);
    assert_eq!(ours.column("NormalisedWallDuration"), ["{HEPscore23: 1522}"]);
    assert_eq!([theirs.column("Infrastructure"), ours.column("Infrastructure")], [[""], ["grid"]]);
}

#[test]
fn the_plugin_mixes_up_counts_whose_digits_run_together() {
    let on = |id, nodes: u8, cores: u8| {
        like(id, &[("/components/2/amount", json!(nodes)), ("/components/0/amount", json!(cores))])
    };
    let (theirs, ours) = both(CONFIG, &[on(1, 1, 112), on(2, 11, 12)]);
    assert_eq!(theirs.column("NumberOfJobs"), ["2"]);
    assert_eq!(ours.column("Processors"), ["112", "12"]);
}

#[test]
fn the_plugin_sends_each_spelling_as_it_is() {
    let by = |id, name: &str| like(id, &[("/meta/subject/0", json!(name))]);
    let (theirs, ours) = both(CONFIG, &[by(1, "Ann"), by(2, "ann"), by(3, "Jürgen")]);
    assert_eq!(theirs.column("GlobalUserName"), ["Ann", "Jürgen", "ann"]);
    assert_eq!(ours.column("GlobalUserName"), ["Ann", r"J\xC3\xBCrgen"]);
    assert_eq!(ours.column("NumberOfJobs"), ["1", "2"]);
}
