//! What `ci/write-fixture` stored, which every later release must find whole.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::records::objects;
use super::*;

const REVISION: &str = "ad02441dd38620e2aa85111b7d43a6b51963eb29";

/// One directory for each format.
pub fn fixtures() -> Vec<PathBuf> {
    let entries = repository().join("tests/fixtures").read_dir().unwrap();
    let all = entries.map(|entry| entry.unwrap().path());
    let found: Vec<_> = all.filter(|path| path.join("ledger.db").exists()).collect();
    assert!(!found.is_empty());
    found
}

/// The fixture's host, with its state directories, and `ledger` in place of its own.
pub fn unpack(fixture: &Path, ledger: &str) -> Site {
    // The remote is gone, so the policy can come only from the clone or the ledger.
    let site = Site::on_files(
        &format!("git: gone.git, commit: {REVISION}"),
        "collectors: [{kind: slurm, site_id: hpc}, {kind: htcondor, site_id: htc}]",
    );
    let host = site.read("host.yaml").replace("ledger.db", ledger);
    site.write("host.yaml", host + "  drones: {allow: [pool.max_cores]}\n");
    site.write("format", fixture.to_str().unwrap().rsplit('-').next().unwrap());
    let (archive, root) = (fixture.join("state.tar.gz"), site.path(""));
    let mut tar = Command::new("tar");
    Ran::from(tar.arg("xzof").arg(archive).current_dir(root).output().unwrap()).exits(0);
    GROUPS
        .iter()
        .zip(["350", "303", "250", "250"])
        .for_each(|(group, now)| site.meddle(group, now));
    site
}

#[track_caller]
pub fn is_whole(site: &Site) {
    has_its_records(site);
    has_its_memory(site);
    has_its_journal(site);
    has_its_packs(site);
    goes_on_from_its_spools_and_cursors(site);
}

fn columns(rows: &[Value], pointers: &[&str]) -> Value {
    let cells = |row: &Value| pointers.iter().map(|at| row.pointer(at).cloned()).collect::<Value>();
    rows.iter().map(cells).collect()
}

fn records(site: &Site) -> Vec<Value> {
    let mut records = objects(&site.operate("export").exits(0).stdout);
    records.sort_by_key(|record| record["record_id"].to_string());
    records
}

fn has_its_records(site: &Site) {
    let records = records(site);
    let shown =
        ["/record_id", "/meta/group_id/0", "/components/0/amount", "/stop_time", "/runtime"];
    assert_eq!(
        columns(&records, &shown),
        json!([
            ["condor-ap#1.0#1", "atljak", 8, "2026-01-14T23:00:00Z", 1800],
            ["december", "atlher", 8, "2025-12-10T01:00:00.250Z", 3600],
            ["january", "atlher", 8, "2026-01-10T02:00:00Z", 7200],
            ["lent-1", "atlher", 40, "2026-01-14T00:00:00Z", 86400],
            ["lent-2", "atljak", 30, "2026-01-14T00:00:00Z", 86400],
            ["lent-3", "atlsch", 40, "2026-01-01T12:00:00Z", 86400],
            ["open", "atlpr", 10, null, null],
            ["slurm-c-1-1768433400", "atlher", 4, "2026-01-14T23:40:00Z", 600],
            ["slurm-c-2-1768434000", "atlher", 4, null, null],
            ["unscored", "atlher", 8, "2026-01-11T01:00:00Z", 3600],
        ])
    );
    assert_eq!(
        records[1]["components"],
        json!([
            {"name": "Cores", "amount": 8, "scores": [{"name": "HEPscore23", "value": 12.5}]},
            {"name": "TotalCPU", "amount": 3000, "scores": []},
        ])
    );
    // Cores × seconds × 12.5, where half of lent-3 is before the window.
    let usage = site.operate(&format!("usage --last-good --at {AT} --format json")).exits(0).json();
    assert_eq!(
        usage["rules"][0]["groups"],
        json!({"atlher": 43_200_000, "atljak": 32_400_000, "atlsch": 21_600_000, "atlpr": 10_800_000})
    );
    site.operate("plan --last-good --offline --at 2024-01-10")
        .says("records that stopped by 2024-01-02T00:00:00Z were moved to the archive");
    assert_eq!(site.operate("export --refused").json()["body"], "not a record");
}

fn has_its_memory(site: &Site) {
    let plan = site
        .operate("plan --last-good --offline --at 2026-01-15T00:50:00Z --format json")
        .says("max_step 100 an hour slows the move from 350 to 404")
        .says("decrease_after 1d delays 105 until 2026-01-16T00:00:00Z");
    assert_eq!(plan.column("last_applied"), json!([350, 300, 250, 250, 16]));
    assert_eq!(plan.column("desired"), json!([350, 303, 250, 250, 16]));
    for (pointer, expected) in [
        ("/applied/id", json!(REVISION)),
        ("/problems/0/subject", json!("the APEL mapping")),
        ("/suspensions/0/reason", json!("a new pool")),
        ("/resumed/0/suspension/reason", json!("maintenance")),
        ("/pools/0/report", json!({"at": AT, "max_cores": 16, "demand": 40, "interval": 60})),
        ("/records/collectors/0", json!({"site_id": "hpc", "collector": "slurm hpc", "time": AT})),
        ("/records/spooled_files", json!(3)),
        ("/records/spool_files_set_aside", json!(1)),
    ] {
        assert_eq!(site.status().pointer(pointer), Some(&expected), "{pointer}");
    }
    let apel = site.operate("apel --last-good --dry-run --at 2026-01-16 --format json").json();
    assert_eq!(
        columns(
            apel["months"].as_array().unwrap(),
            &["/month", "/outcome", "/totals/LAB/atlas/wall"]
        ),
        json!([["2025-12", "unchanged", 3600], ["2026-01", "unchanged", 7200]])
    );
}

fn has_its_journal(site: &Site) {
    let journal =
        || columns(&site.history(""), &["/object", "/old", "/new", "/operator", "/outcome"]);
    let mut expected = json!([
        ["atlher", 250, 350, null, "applied"],
        ["atljak", 250, 300, null, "applied"],
        ["atlher", "unset", 16, null, "applied"],
        ["atljak", 7, 303, "operator", "pending"],
    ]);
    assert_eq!(journal(), expected);
    site.operate("explain atlher --at 2026-01-15T00:05:00Z")
        .says("From the journal")
        .says("value = 12,000 / 30,000 × (1000 − 0) + 0 = 400")
        .says("lent-1");
    // The write that was cut off had arrived.
    site.operate("apply --last-good --at 2026-01-15T00:50:00Z").exits(0);
    expected[3][4] = "applied".into();
    assert_eq!((journal(), site.read("writes")), (expected, String::new()));
}

/// From format 6 on, a second site has a long journal.
fn has_its_packs(site: &Site) {
    site.write("long.yaml", site.read("host.yaml").replace("site: lab", "site: long"));
    let history = site.run("history --group g --format json --config long.yaml").exits(0).json();
    let values =
        Vec::from_iter(history["entries"].as_array().unwrap().iter().map(|one| &one["new"]));
    let expected = [vec![1; 8_199], vec![2]].concat();
    assert!(
        json!(values)
            == json!(if site.read("format").parse::<u8>().unwrap() < 6 {
                &[]
            } else {
                &expected[..]
            })
    );
}

fn goes_on_from_its_spools_and_cursors(site: &Site) {
    // Slurm has forgotten job 2, and fails after the first day. From format 5 on, the cursor also
    // marks the last end that it saw, five minutes before its position.
    site.stand_in_for_sacct(
        "echo \"$*\" >> asked; case $* in *--starttime=2026-01-14T23:1[05]:00*|*--jobs=2) ;; *) exit 1;; esac",
    );
    site.operate("collect slurm --once").exits(1).says("slurm-c-2-1768434000 is set aside");
    site.script("condor_q", "true");
    site.script("condor_history", "echo \"$*\" >> asked");
    site.operate("collect htcondor --once").exits(0);
    assert!(site.read("asked").contains("GlobalJobId == \"ap#1.0#1\""));

    let spool = site.path("state/spool/http");
    let files = spool.read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.for_each(|file| std::fs::rename(&file, file.with_extension("json")).unwrap());
    site.write("host.yaml", site.read("host.yaml").replace("collectors:", "mode: dry-run #"));
    let daemon = site.start();
    eventually("the spool is empty", || spool.read_dir().unwrap().count() == 0);
    eventually("the clone is read", || site.read("log").contains("found revision ad02441d"));
    daemon.stop();
    let stops = columns(&records(site)[6..12], &["/record_id", "/stop_time"]);
    assert_eq!(
        stops,
        json!([
            ["open", "2026-01-14T23:00:00Z"],
            ["overtaken", "2026-01-15T00:30:00Z"],
            ["set-aside", "2026-01-14T01:00:00Z"],
            ["slurm-c-1-1768433400", "2026-01-14T23:40:00Z"],
            ["slurm-c-2-1768434000", "2026-01-15T00:15:00Z"],
            ["slurm-c-3-1768435200", "2026-01-15T00:10:00Z"],
        ])
    );
}
