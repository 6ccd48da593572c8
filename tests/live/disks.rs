//! Real file systems that are full, or read-only.

use std::io::Write;
use std::path::PathBuf;

use crate::support::storage::*;
use crate::support::*;

struct Mount(PathBuf);

impl Mount {
    fn small(site: &Site, directory: &str) -> Self {
        Self::of_size(site.path(directory), "8m")
    }

    fn of_size(path: PathBuf, size: &str) -> Self {
        std::fs::create_dir_all(&path).unwrap();
        sh(&format!("mount -t tmpfs -o size={size} tmpfs {}", path.display()));
        Self(path)
    }

    fn read_only(site: &Site, directory: &str) -> Self {
        let path = site.path(directory);
        sh(&format!("mount --bind -o ro {0} {0}", path.display()));
        Self(path)
    }

    /// Leaves this many pages free.
    fn fill(&self, spare: u64) {
        let filler = std::fs::File::options().append(true).create(true).open(self.0.join("filler"));
        let mut filler = filler.unwrap();
        while filler.write_all(&[0; 4_096]).is_ok() {}
        filler.set_len(filler.metadata().unwrap().len() - spare * 4_096).unwrap();
    }

    fn free(&self) {
        std::fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = std::process::Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn host_on(ledger: &str, directory: &str) -> (Site, Mount) {
    let site = Site::with_all_writers(ledger);
    let disk = Mount::small(&site, directory);
    site.get_going();
    site.give_work();
    (site, disk)
}

#[test]
fn a_full_disk_stops_every_writer_until_there_is_room() {
    let (site, disk) = host_on(SQLITE, "state");
    disk.fill(0);
    site.refuses_all("disk may be full", "disk may be full");
    // Room to open the ledger, and to begin.
    disk.free();
    disk.fill(40);
    site.write("many", apel::jobs(10..5_000, "2026-04-10T12:00:00Z"));
    let before = site.record_ids();
    site.operate("import many").exits(1).says("free some space; nothing was lost");
    assert_eq!(site.record_ids(), before);
    site.operate("backup backup").exits(0);
    disk.fill(12);
    site.operate("backup state/backup").exits(1).says("no backup was written");
    disk.free();
    site.recovers();
}

#[test]
fn wherever_the_room_ends_every_write_is_journalled() {
    let (site, disk) = host_on(SQLITE, "state");
    let mut cut_off = 0;
    for spare in 8.. {
        site.meddle(GROUPS[0], &spare.to_string());
        disk.fill(spare);
        let applied = site.operate("apply");
        disk.free();
        site.has_journalled_every_write();
        cut_off += site.history("").iter().filter(|entry| entry["outcome"] == "pending").count();
        if applied.code == 0 {
            break;
        }
        applied.exits(1).says("full");
    }
    assert!(cut_off > 0);
    site.recovers();
    assert!(site.history("").iter().all(|entry| entry["outcome"] != "pending"));
}

#[test]
fn a_full_queue_leaves_no_part_of_a_message() {
    let (site, disk) = host_on(SQLITE, "queue");
    let before = apel::messages(&site);
    disk.fill(0);
    site.operate("apel").exits(1).says("cannot write to the APEL queue").says("No space left");
    disk.free();
    assert_eq!(apel::messages(&site), before);
    site.recovers();
}

#[test]
fn a_daemon_on_a_full_disk_loses_nothing_and_needs_no_restart() {
    for (ledger, directory) in [(SQLITE, "state"), ("disk/ledger.db", "disk")] {
        let (site, disk) = host_on(ledger, directory);
        let daemon = site.start();
        let (address, mut acknowledged) = (daemon.address(), Vec::new());
        site.reaches(AFTER);
        site.await_cycle();
        disk.fill(0);
        // SQLite's log has some room of its own.
        for id in (0..2_000).map(|number| format!("sent-{number}")) {
            let is_taken = post(&address, &id);
            acknowledged.extend(is_taken.then_some(id));
            if site.read("log").contains("records go to the spool") {
                assert_eq!(
                    is_taken,
                    directory == "disk",
                    "the spool has room only on another disk"
                );
                break;
            }
        }
        site.logs("free some space");
        site.end_job(2);
        site.logs("collector slurm hpc is failing");
        site.meddle(GROUPS[1], "88");
        site.logs("the last cycle failed");
        assert!(daemon.get("/metrics").1.contains("kind=\"cycle_failed\",site=\"lab\"} 1"));

        disk.free();
        site.repairs_drift(&daemon, AFTER);
        eventually("all is stored", || {
            let ids = site.record_ids();
            acknowledged.iter().all(|id| ids.contains(id)) && site.has_job(2)
        });
        daemon.stop();
        site.operate("doctor").exits(0);
    }
}

#[test]
fn a_read_only_state_directory_stops_every_writer_and_no_reader() {
    let site = Site::with_all_writers(SQLITE);
    site.get_going();
    site.give_work();
    let mount = Mount::read_only(&site, "state");
    site.refuses_all("on a file system that is not read-only", "Read-only file system");
    site.operate("run").exits(1).says("cannot use the state directory").says("Read-only");
    assert_eq!(
        site.operate("plan --format json").exits(0).column("desired"),
        serde_json::json!(AFTER)
    );
    site.operate("status").exits(0);
    site.operate("backup copy").exits(0);
    drop(mount);
    site.recovers();
}

#[test]
fn a_daemons_collector_keeps_its_place_while_the_state_directory_is_read_only() {
    let site = Site::with_all_writers("ledger.db");
    site.get_going();
    let daemon = site.start();
    site.await_cycle();
    let mount = Mount::read_only(&site, "state");
    site.reports("Read-only file system");
    site.end_job(1);
    assert!(post(&daemon.address(), "sent"));
    drop(mount);
    eventually("the job is stored", || site.has_job(1));
    site.repairs_drift(&daemon, BEFORE);
}

mod slow {
    use super::*;
    use crate::postgres_server::Database;

    #[test]
    fn a_full_disk_on_the_postgres_server_loses_nothing() {
        let parent = Site::new();
        let disk = Mount::of_size(parent.path("disk"), "128m");
        sh(&format!("chmod 755 {}", parent.path("").display()));
        let database = Database::start_in(tempfile::tempdir_in(&disk.0).unwrap());
        let site = Site::with_all_writers(&database.url());
        site.get_going();
        site.give_work();

        // A table cannot grow.
        site.write("many", apel::jobs(10..5_000, "2026-04-10T12:00:00Z"));
        let before = site.record_ids();
        disk.fill(0);
        let refused = site.operate("import many").exits(1).says("No space left on device");
        refused.says("free some space on the database server; nothing was lost");
        disk.free();
        assert_eq!(site.record_ids(), before);
        site.recovers();

        // The write-ahead log cannot grow, which ends the server.
        let (daemon, mut acknowledged) = (site.start(), Vec::new());
        site.await_cycle();
        disk.fill(0);
        database.administer("SELECT pg_switch_wal()");
        eventually("records are spooled", || {
            let id = format!("sent-{}", acknowledged.len());
            assert!(post(&daemon.address(), &id));
            acknowledged.push(id);
            site.read("log").contains("records go to the spool")
        });
        eventually("the server has ended", || !database.file("postmaster.pid").exists());
        site.end_job(2);
        site.meddle(GROUPS[1], "88");
        site.logs("records wait in the spool");
        assert_eq!(site.weights()[1], 88);

        disk.free();
        database.lab("up").exits(0);
        site.repairs_drift(&daemon, AFTER);
        eventually("all is stored", || {
            let ids = site.record_ids();
            before.iter().chain(&acknowledged).all(|id| ids.contains(id)) && site.has_job(2)
        });
        daemon.stop();
    }
}
