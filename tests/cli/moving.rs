//! Remote ledgers, and moving records in and out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::daemon::*;
use crate::support::records::*;
use crate::support::web::{Server, request};
use crate::support::*;

/// With a record across the window's start, and an open one.
fn filled() -> (Site, String) {
    let (site, address) = Site::ledger_server("auth: none");
    site.write("policy/lab.yaml", policy(&[PRIORITIES]));
    let more = "atlpr,nemo,7,2025-12-20,2026-01-02\natljak,nemo,5,2026-01-12,\n";
    site.write("records.csv", lent([130, 100, 20, 1]) + more);
    site.run("import records.csv --ledger ledger.db").exits(0);
    (site, address)
}

/// Stands in for an AUDITOR with RBAC whose database fails: it gives 200 with nothing when `down`.
fn auditor(behind: String, down: Arc<AtomicBool>) -> Server {
    Server::start(move |asked| {
        let (status, body) = match asked.line.as_str() {
            line if !line.contains("/records") => (403, "Insufficient permissions".to_owned()),
            _ if down.load(Ordering::SeqCst) => (200, String::new()),
            line => request(&behind, line, &[], ""),
        };
        Some((format!("{status} Status"), body.replace('\n', "")))
    })
}

#[test]
fn a_plan_from_another_fairsync_or_an_auditor_equals_the_local_one() {
    let (site, address) = filled();
    let (daemon, down) = (site.start(), Arc::new(AtomicBool::new(false)));
    daemon.address();
    let old = auditor(address.clone(), down.clone());
    let plan = |ledger: &str| {
        site.run(&format!(
            "plan --offline --format json --policy policy --at {AT} --ledger {ledger}"
        ))
    };
    let local = plan("ledger.db").column("desired");
    // 130, 100 + 15, 20 and 1 + 7 core-days.
    assert_eq!(local, json!([31208, 27607, 4802, 1921]));
    assert_eq!(plan(&format!("http://{address}")).column("desired"), local);
    assert_eq!(plan(&format!("http://{}", old.address)).column("desired"), local);
    down.store(true, Ordering::SeqCst);
    plan(&format!("http://{}", old.address)).says("is its database down?");
}

#[test]
fn migrate_copies_every_record_and_an_export_imports_again() {
    let (site, address) = filled();
    let daemon = site.start();
    daemon.address();
    let new = Site::new();
    let migrate =
        || new.run(&format!("migrate records --from http://{address} --ledger ledger.db"));
    let add = |id: &str, stop: String| {
        let mut late = record(id, "nemo", "atlher");
        late["stop_time"] = json!(stop);
        assert_eq!(request(&address, "POST /record", &[JSON], &late.to_string()).0, 200);
    };
    add("from a wrong clock", "2100-01-01T00:00:00Z".to_owned());
    migrate().exits(0).says("7 copied");
    add("late", fairsync_model::stamp(fairsync_model::now()));
    migrate().exits(0).says("1 copied");
    assert_eq!(new.exported(), site.exported());
    let again = Site::with("", &new.run("export --ledger ledger.db").stdout);
    assert_eq!(again.exported(), site.exported());
}

#[test]
fn the_priority_plugins_config_gives_the_plugins_values() {
    let site = Site::new();
    site.write(
        "plugin.yaml",
        "auditor: {addr: 127.0.0.1, port: 8000}\nduration: 1209600\ncomponents: {Cores: HEPSPEC06}\n\
         group_mapping: {atlher: [partA], atljak: [partB], atlsch: [partC]}\nmin_priority: 1\nmax_priority: 65535\n",
    );
    site.run("migrate config plugin.yaml --site lab").exits(0);
    site.write("records.csv", lent([1, 2, 3, 0]));
    let plan = site.run(&format!(
        "plan --offline --format json --policy policies --records records.csv --at {AT}"
    ));
    assert_eq!(plan.column("desired"), json!([10923, 21846, 32768]));
    assert_eq!(plan.column("object"), json!(["partA", "partB", "partC"]));
    site.run("validate policies --config fairsync.yaml").exits(0);
    site.run("migrate config plugin.yaml --site lab").exits(1).says("Nothing was written");
    std::fs::create_dir(site.path("linked")).unwrap();
    std::os::unix::fs::symlink("elsewhere", site.path("linked/fairsync.yaml")).unwrap();
    site.run("migrate config plugin.yaml --site lab --out linked").exits(1).says("exists");
}

#[test]
fn a_rule_holds_while_its_peer_is_away() {
    let (peer, address) = Site::ledger_server("auth: none");
    peer.write("records.csv", lent_lately([1, 2, 3, 4]));
    peer.run("import records.csv --ledger ledger.db").exits(0);
    let site = Site::on_files("dir: policy", "");
    site.write(
        "host.yaml",
        site.read("host.yaml") + &format!("  nemo: {{ledger: 'http://{address}'}}\n"),
    );
    let rule =
        "kind: contribution, ubs: nemo, window: 14d, set: queue.weight, p_min: 0, p_max: 100";
    site.write("policy/lab.yaml", file_policy(&[rule]));
    let _daemon = site.start();
    site.reports(&address);
    site.await_cycle();
    assert_eq!(site.read("writes"), "");
    let _peer = peer.start();
    site.reaches([10, 20, 30, 40]);
}

#[test]
fn retention_archives_what_it_drops() {
    let (site, _) = Site::ledger_server("auth: none");
    site.write("host.yaml", site.read("host.yaml") + "retention: {keep: 30d, archive: old}\n");
    site.write("records.csv", lent_lately([1, 2, 3, 4]) + "atlpr,nemo,7,2020-01-01,2020-01-02\n");
    site.run("import records.csv --ledger ledger.db").exits(0);
    let (before, daemon) = (site.exported(), site.start());
    // A missing directory may be a disk that is not mounted.
    site.reports("nothing was dropped");
    assert_eq!(site.exported(), before);
    std::fs::create_dir(site.path("old")).unwrap();
    eventually("the old record is gone", || site.exported().len() == 4);
    daemon.stop();
    let new = Site::new();
    for file in std::fs::read_dir(site.path("old")).unwrap() {
        new.run(&format!("import {} --ledger ledger.db", file.unwrap().path().display())).exits(0);
    }
    assert_eq!(new.exported(), before[..1]);
}

#[test]
fn a_daemon_without_a_policy_does_not_keep_the_reconciler_waiting() {
    let site = Site::on_files("dir: policy", "");
    site.write("policy/lab.yaml", weights([2; 4]));
    site.write("keeper.yaml", format!("site: lab\nledger: ledger.db\nstate_dir: keeper\n{HTTP}\n"));
    let _keeper = site.start_with(site.command("run --config keeper.yaml"));
    site.reports("daemon running");
    let reconciler = site.start();
    site.reaches([2; 4]);
    reconciler.stop();
    site.operate("status --check").exits(1);
}

#[test]
fn a_migrated_apel_mapping_shows_the_plugins_months_and_never_sends_them() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut jobs: Vec<_> = (0..7).map(|id| apel_plugin::job(id, 1, &mut random)).collect();
    jobs[0]["stop_time"] = json!(fairsync_model::stamp(fairsync_model::now()));
    jobs[1]["meta"]["site_id"] = json!(["unlisted"]);
    jobs[1]["meta"]["site"] = json!(["bfg"]);
    let site = Site::with("", &jobs.iter().map(|job| format!("{job}\n")).collect::<String>());
    // The plugin sends no optional field that is listed as mandatory.
    let config = apel_plugin::CONFIG.replace("  optional:\n", "");
    let config = config.replace("field: site_id", "field: [site_id, site]");
    site.write("plugin.yaml", format!("\u{feff}{}", config.replace('\n', "\r\n")));
    site.run("migrate config plugin.yaml --site lab")
        .exits(0)
        .says("VORole is left out")
        .says("for milliseconds, but fairsync's collectors")
        .says("stop the plugin before");
    let policy = site.read("policies/lab.yaml");
    assert!(policy.contains("would count twice") && !policy.contains("VORole"), "{policy}");
    site.run("validate policies --config fairsync.yaml").exits(0);
    let shown = site.run("apel --config fairsync.yaml --dry-run --month 2026-05 --format json");
    let month = &shown.exits(0).json()["months"][0];
    assert_eq!(month["outcome"], "skipped");
    assert_eq!(month["totals"]["LAB"]["atlas"]["jobs"], 6);
    let send = "apel --policy policies --ledger ledger.db --out queue";
    site.run(send).exits(0);
    site.run(&format!("{send} --month 2026-05")).exits(1).says("before `publish_since`");
    assert_eq!(apel::messages(&site), [""; 0]);
}

#[test]
fn what_the_apel_plugin_does_and_we_cannot_is_an_error() {
    let site = Site::new();
    for (old, new, error) in [
        ("by: 1000", "by: 60", "`CpuDuration` cannot be converted"),
        ("*cpu", "!ComponentField {name: TotalCPU}", "`NormalisedCpuDuration` cannot"),
        ("*score", "!ScoreField {name: other, component_name: Cores}", "`NormalisedCpuDuration`"),
        ("score: *score", "score: *score\n      base_value: *cpu", "`NormalisedWallDuration`"),
        ("!ComponentField {name: Cores}", "!MetaField {name: Cores}", "`Processors` cannot"),
        ("!MetaField {name: subject}", "!RecordField {name: record_id}", "`GlobalUserName` cannot"),
        ("name: vo_mapping", "name: other", "`VO` cannot"),
        ("pilot)'", r"pilot)\1'", r"without `\1`"),
        ("pilot)'", "pilot'", "not a valid regular expression"),
        ("value: grid", "value: cloud", "`grid` or `local`"),
        ("NodeCount:", "WallDuration:", "no setting for `WallDuration`"),
        ("    SubmitHost: !MetaField {name: headnode}\n", "", "lacks `SubmitHost`"),
        ("[bfg, nemo]", "[bfg]\n    OTHER: [bfg]", "`bfg` counts twice"),
        ("[bfg, nemo]", "[bfg]\n    LAB: [nemo]", "a repeated key"),
        ("[bfg, nemo]", "[bfg", "not valid YAML"),
        ("type: HEPscore23", "type: HS23", "`benchmark_type` cannot"),
    ] {
        site.write("plugin.yaml", apel_plugin::CONFIG.replace(old, new));
        site.run("migrate config plugin.yaml --site lab").exits(1).says(error);
        assert!(!site.path("policies").exists());
    }
}
