//! The demo, as someone runs it who has only the binary.

use std::collections::BTreeSet;
use std::time::Duration;

use fairsync_model::{now, parse_time, stamp};
use serde_json::Value;

use crate::support::daemon::Daemon;
use crate::support::page::{shows, words};
use crate::support::records::objects;
use crate::support::*;

/// Temporary files go to `tmp`, and any call of a Slurm client leaves the file `touched`.
fn site() -> Site {
    let site = Site::new();
    std::fs::create_dir(site.path("tmp")).unwrap();
    for client in ["scontrol", "sacctmgr", "sinfo"] {
        site.script(client, &format!("touch {}", site.path("touched").display()));
    }
    site
}

fn launch<'a>(site: &'a Site, flags: &str) -> Daemon<'a> {
    let mut command = site.command(&format!("demo {flags}"));
    command
        .env("TMPDIR", site.path("tmp"))
        .stdout(std::fs::File::create(site.path("out")).unwrap());
    site.start_with(command)
}

fn start<'a>(site: &'a Site, flags: &str) -> Daemon<'a> {
    let demo = launch(site, flags);
    within(Duration::from_secs(300), "the demo has started", || {
        site.read("out").contains("Ctrl-C")
    });
    demo
}

fn plan(demo: &Daemon) -> Value {
    serde_json::from_str(&demo.get("/api/v1/plan").1).unwrap()
}

fn temporary_files(site: &Site) -> usize {
    site.path("tmp").read_dir().unwrap().count()
}

#[test]
fn it_has_a_past_follows_its_policy_and_goes_on_from_its_directory() {
    let site = site();
    let run = |line: &str| site.run(&format!("{line} --config kept/host.yaml"));
    let history = || {
        let entries = run("history --format json").exits(0).json();
        entries["entries"].as_array().unwrap().clone()
    };
    let demo = start(&site, "--dir kept");
    let said = site.read("out");
    for part in [&format!("http://{}/\n", demo.address()), "synthetic", "kept/policy"] {
        assert!(said.contains(part), "no {part:?} in {said}");
    }

    let page = shows(&demo, "/?range=90d", "Rule fair on cpu, gpu");
    assert!(page.contains("<svg") && page.len() < 200_000);
    assert!(words(&page).contains("hep ✓ lasts") && !words(&page).contains("unknown"), "{page}");
    let settings = plan(&demo)["settings"].take();
    let figures = &settings
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["group"] == "science")
        .unwrap()["figures"];
    let apart = figures["due"].as_f64().unwrap() - figures["delivered"].as_f64().unwrap();
    assert!(apart.abs() < 0.06, "{figures}");
    let report = run("report").exits(0).says("chem2").says("kWh").stdout;
    assert!(!report.contains("unknown"), "{report}");

    let past = history();
    let all = |field: &str| -> BTreeSet<&str> {
        past.iter().map(|entry| entry[field].as_str().unwrap()).collect()
    };
    assert_eq!(all("cause"), ["drift", "policy", "usage"].into());
    assert_eq!((all("cluster"), all("revision").len()), (["cpu", "gpu"].into(), 3));
    assert!((now() - parse_time(all("time").first().unwrap()).unwrap()).num_days() >= 58);
    let long_ago = stamp(now() - chrono::TimeDelta::days(50));
    run(&format!("explain hep --at {long_ago}")).exits(0).says("From the journal");
    eventually("nothing is wrong", || run("status --check").code == 0);
    site.run("demo --dir kept").exits(1).says("a demo is running");

    let tree = site.read("kept/policy/uni.yaml");
    site.write("kept/policy/uni.yaml", tree.replace("hours: 1800000", "hours: 1"));
    shows(&demo, "/group?name=chemistry", "chemistry 0 0 ✓ in sync the grants are spent");
    let beat = || run("status --format json").json()["records"]["collectors"][0]["time"].clone();
    let before = beat();
    eventually("the collectors go on", || beat() != before);

    // Neither another cluster in the policy nor the demo's host config leads to a real Slurm.
    run("apply").exits(1).says("does not list it");
    let policy = site.read("kept/policy/campus.yaml");
    site.write("kept/policy/campus.yaml", policy.replace("cpu", "real"));
    eventually("the cluster is refused", || plan(&demo).to_string().contains("does not list it"));
    site.write("kept/policy/campus.yaml", policy);
    eventually("the cluster is back", || !plan(&demo).to_string().contains("does not list it"));
    demo.stop();

    let before = history();
    site.write("kept/host.yaml", site.read("kept/host.yaml") + "collectors: [{kind: slurm}]\n");
    let demo = start(&site, "--dir kept");
    shows(&demo, "/", "chemistry ✗ spent");
    let after = history();
    assert_eq!(after[..before.len()], before);
    assert!(after[before.len()..].iter().all(|entry| entry["cause"] == "usage"));
    demo.stop();
    assert!(!site.path("touched").exists());
}

/// That release wrote the archive. Its older rows and its sums were deleted, to keep it small.
#[test]
fn the_directory_of_an_earlier_release_keeps_its_site_and_its_past_and_goes_on() {
    let site = site();
    let archive = repository().join("tests/fixtures/demo-c9b7bb8.tar.gz");
    sh(&format!("tar xzof {} -C {}", archive.display(), site.path("").display()));
    let run = |line: &str| site.run(&format!("{line} --config kept/host.yaml"));
    let policy = site.read("kept/policy/freiburg.yaml");
    let demo = start(&site, "--dir kept");
    assert!(site.read("out").contains("the freiburg example"));
    assert_eq!(site.path("kept/policy").read_dir().unwrap().count(), 1);
    assert_eq!(site.read("kept/policy/freiburg.yaml"), policy);
    shows(&demo, "/history?from=2026-01-01&cause=drift", "atlher 16,384");
    shows(&demo, "/", "No problems");
    run("explain atlpr --at 2026-01-01").exits(0).says("From the journal");
    // What it left running has ended, and the collectors are up to date.
    let records = objects(&run("export").exits(0).stdout);
    let is_old = |record: &&Value| record["record_id"].as_str().unwrap().starts_with("drone-");
    let old: Vec<_> = records.iter().filter(is_old).collect();
    assert!(old.len() > 100 && old.iter().all(|record| record["stop_time"].is_string()));
    let beat = run("status --format json").json()["records"]["collectors"][0]["time"].take();
    assert!((now() - parse_time(beat.as_str().unwrap()).unwrap()).num_minutes() < 10);
}

#[test]
fn a_signal_leaves_no_temporary_file_during_the_start_or_after_it() {
    let site = site();
    let demo = launch(&site, "");
    eventually("the history is being made", || site.read("log").contains("synthetic history"));
    demo.stop();
    assert_eq!(temporary_files(&site), 0);

    let demo = start(&site, "");
    assert_eq!((demo.get("/readyz").0, temporary_files(&site)), (200, 1));
    demo.signal("INT");
    eventually("its directory is gone", || temporary_files(&site) == 0);
}

#[test]
fn a_foreign_directory_and_an_open_or_taken_address_are_refused() {
    let site = site();
    site.write("mine/host.yaml", "mine");
    site.run("demo --dir mine").exits(1).says("not empty");
    site.run("demo --dir mine/host.yaml").exits(1).says("cannot use the directory");
    assert_eq!(site.path("mine").read_dir().unwrap().count(), 1);
    assert_eq!(site.read("mine/host.yaml"), "mine");

    // The directory is refused too, so nothing is served even if the address were let through.
    site.run("demo --dir mine --listen 0.0.0.0:0").exits(1).says("listens only on 127.0.0.1");
    site.run("demo --listen 8000").exits(1).says("such as 127.0.0.1:8000");
    let taken = web::Server::start(|_| None);
    site.run(&format!("demo --dir new --listen {}", taken.address)).exits(1).says("cannot listen");
    assert!(!site.path("new").exists());
}
