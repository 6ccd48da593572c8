use std::os::unix::fs::PermissionsExt;

use crate::support::backup::restores;
use crate::support::storage::{SQLITE, sql};
use crate::support::*;

#[test]
fn the_documented_backup_and_restore_work_on_sqlite() {
    let site = restores("SQLite", SQLITE, SQLITE);
    // These bytes say that it keeps a write-ahead log, so that readers hold up no writer.
    assert_eq!(std::fs::read(site.path(SQLITE)).unwrap()[18..20], [2, 2]);
}

#[test]
fn a_backup_holds_what_waits_in_the_spool() {
    let server = web::Server::start(|_| Some(("503 Away".to_owned(), String::new())));
    let site = Site::with_all_writers(&format!("http://{}", server.address));
    site.end_job(1);
    site.operate("collect slurm --once").exits(1).says("records wait in the spool");
    site.operate("backup copy").exits(0).says("no ledger, and 2 files");
    assert_eq!(site.path("copy").metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let restored = Site::with_all_writers(SQLITE);
    std::fs::rename(site.path("copy"), restored.path("state")).unwrap();
    restored.write("rows", site.read("rows"));
    restored.operate("collect slurm --once").exits(0).says("0 records sent");
    assert!(restored.has_job(1));
}

#[test]
fn a_backup_that_cannot_be_whole_leaves_nothing() {
    let site = Site::with("", &lent([1; 4]));
    site.write("backups/kept/file", "");
    let fails = |line: &str, why| {
        site.run(&format!("backup backups/{line}")).exits(1).says(why);
        assert_eq!(site.path("backups").read_dir().unwrap().count(), 1);
    };
    fails("kept --ledger ledger.db", "it exists; name a new directory");
    fails("new --ledger other.db", "there is no ledger at other.db");
    let server = web::Server::start(|_| None);
    let url = format!("postgres://{}/fairsync", server.address);
    fails(&format!("new --ledger {url}"), "give --state-only, and then run pg_dump");
    sql(&site, "ledger.db", "DROP TABLE plans");
    fails("new --ledger ledger.db", "the ledger is damaged (no such table: plans)");
}
