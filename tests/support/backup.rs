//! The commands of docs/reference/backup.md, run as they stand there.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;

use super::storage::{AFTER, BEFORE, post, sql};
use super::*;

const DOCUMENTED_DATABASE: &str = "postgres://fairsync@db.example.org/fairsync";

#[track_caller]
fn follow(site: &Site, heading: &str, ledger: &str) {
    let page = std::fs::read_to_string(repository().join("docs/reference/backup.md")).unwrap();
    let section = page.split_once(&format!("## {heading}\n")).unwrap().1;
    let commands = section.split_once("backup.rs\n").unwrap().1.split_once("```").unwrap().0;
    let path = |name| site.path(name).display().to_string();
    let commands = commands
        .replace("/var/lib/fairsync", &path("state"))
        .replace("/srv/backup", &path("backups"))
        .replace(DOCUMENTED_DATABASE, ledger);
    site.script("fairsync", &format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_fairsync")));
    let mut shell = Command::new("sh");
    shell.args(["-ec", &commands]).env("FAIRSYNC_CONFIG", path("host.yaml"));
    shell.env("PATH", format!("{}:{}", path("bin"), std::env::var("PATH").unwrap()));
    Ran::from(shell.current_dir(site.path("")).output().unwrap()).exits(0);
}

/// Backs a busy host up, damages its ledger later, and restores it into `new_ledger`.
pub fn restores(database: &str, ledger: &str, new_ledger: &str) -> Site {
    let site = Site::with_all_writers(ledger);
    std::fs::create_dir(site.path("backups")).unwrap();
    site.get_going();
    let daemon = site.start();
    let (address, sent, is_over) =
        (daemon.address(), Mutex::new(Vec::new()), AtomicBool::new(false));
    let acknowledged = std::thread::scope(|scope| {
        scope.spawn(|| {
            for id in (0..2_000).take_while(|_| !is_over.load(Relaxed)).map(|n| format!("sent-{n}"))
            {
                assert!(post(&address, &id));
                sent.lock().unwrap().push(id);
            }
        });
        eventually("records arrive", || sent.lock().unwrap().len() > 20);
        let before = sent.lock().unwrap().clone();
        follow(&site, &format!("Backing up {database}"), ledger);
        is_over.store(true, Relaxed);
        before
    });
    daemon.stop();

    site.give_work();
    let daemon = site.start();
    site.reaches(AFTER);
    eventually("all is passed on", || site.has_job(1) && site.jobs_at_apel() == 2);
    assert!(post(&daemon.address(), "after-the-backup"));
    sql(&site, ledger, "DROP TABLE records");
    assert!(post(&daemon.address(), "spooled"));
    drop(daemon);
    site.operate("doctor").exits(1).says("the ledger is damaged");

    site.write("host.yaml", site.read("host.yaml").replace(ledger, new_ledger));
    follow(&site, &format!("Restoring {database}"), new_ledger);
    let (daemon, queued) = (site.start(), apel::files(&site));
    eventually("the collector and the spool have caught up", || {
        site.has_job(1) && site.record_ids().contains("spooled")
    });
    let ids = site.record_ids();
    assert!(acknowledged.iter().all(|id| ids.contains(id)) && !ids.contains("after-the-backup"));
    site.await_cycle();
    daemon.stop();
    assert_eq!((site.weights(), apel::files(&site)), (AFTER, queued.clone()));
    assert_eq!(site.operate("plan --format json").column("last_applied"), json!(BEFORE));

    for line in ["import lent.csv jobs", "resume", "apply --ignore-guards", "apel", "doctor"] {
        site.operate(line).exits(0);
    }
    assert_eq!((site.weights(), site.jobs_at_apel()), (AFTER, 2));
    assert!(apel::files(&site).len() > queued.len());
    site
}
