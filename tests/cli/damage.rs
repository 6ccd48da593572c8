//! A SQLite ledger that is damaged, or of a newer release.

use crate::support::storage::*;
use crate::support::*;

const PAGE: usize = 4_096;

/// A host with work to do, and its ledger's bytes.
fn host() -> (Site, Vec<u8>) {
    let site = Site::with_all_writers(SQLITE);
    site.get_going();
    site.give_work();
    // Without free pages, every page matters.
    sql(&site, SQLITE, "VACUUM");
    let whole = std::fs::read(site.path(SQLITE)).unwrap();
    (site, whole)
}

fn put(site: &Site, bytes: &[u8]) {
    for ending in ["-wal", "-shm"] {
        let _ = std::fs::remove_file(site.path(&format!("{SQLITE}{ending}")));
    }
    site.write(SQLITE, bytes);
}

fn garbled(whole: &[u8], range: std::ops::Range<usize>) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    fastrand::Rng::with_seed(range.start as u64).fill(&mut bytes[range]);
    bytes
}

#[test]
fn a_ledger_that_cannot_be_opened_stops_every_writer_and_is_left_as_it_is() {
    let (site, whole) = host();
    sql(&site, SQLITE, NEWER);
    let newer = std::fs::read(site.path(SQLITE)).unwrap();
    for (bytes, why) in [
        (newer, "the ledger has format 99, and this release reads up to"),
        (garbled(&whole, 0..100), "restore it from a backup"),
        (garbled(&whole, PAGE..whole.len()), "restore it from a backup"),
        (whole[..whole.len() / 2].to_vec(), "restore it from a backup"),
        (Vec::new(), "is empty); restore it from a backup"),
    ] {
        put(&site, &bytes);
        site.refuses_all(why, why);
        site.operate("run").exits(1).says(why);
        assert!(std::fs::read(site.path(SQLITE)).unwrap() == bytes, "{why}");
    }
    put(&site, &whole);
    site.recovers();
}

#[test]
fn no_garbled_page_leads_to_a_wrong_write_or_escapes_doctor() {
    let (site, whole) = host();
    let mut refusals = 0;
    for start in (PAGE..whole.len()).step_by(PAGE) {
        put(&site, &garbled(&whole, start..start + PAGE));
        GROUPS.iter().zip(BEFORE).for_each(|(group, old)| site.meddle(group, &old.to_string()));
        site.write("writes", "");
        site.operate("doctor").exits(1).says("restore it from a backup");
        let applied = site.operate("apply");
        if site.read("writes").is_empty() {
            applied.exits(1).says("restore it from a backup");
            refusals += 1;
        } else {
            assert_eq!(site.weights(), AFTER, "page at {start}");
            // An apply reads no packs of the journal, and writes none of their pages.
            if site.operate("history --format json").stderr.contains("restore it from a backup") {
                let mut now = std::fs::read(site.path(SQLITE)).unwrap();
                now[start..start + PAGE].copy_from_slice(&whole[start..start + PAGE]);
                put(&site, &now);
            }
            site.has_journalled_every_write();
        }
    }
    assert!(refusals > 5);
}

#[test]
fn a_missing_table_stops_every_writer_and_the_daemon_spools_until_it_is_back() {
    let (site, _) = host();
    let gone = ("ALTER TABLE records RENAME TO gone", "ALTER TABLE gone RENAME TO records");
    let why = "the ledger is damaged (no such table: records); restore it from a backup";
    sql(&site, SQLITE, gone.0);
    site.refuses_all(why, why);
    sql(&site, SQLITE, gone.1);
    site.recovers();
    site.outlasts(SQLITE, gone, why);
}

#[test]
fn a_daemon_stops_writing_when_a_newer_release_upgrades_its_ledger() {
    let (site, _) = host();
    site.recovers();
    site.outlasts(SQLITE, (NEWER, "DELETE FROM fairsync_format WHERE version = 99"), "format 99");
}

#[test]
fn an_epilog_spools_its_job_while_the_ledger_cannot_be_opened() {
    let site = Site::collector("ledger.db", "kind: slurm-epilog, site_id: hpc");
    site.script(
        "squeue",
        "echo \"$SLURM_JOB_ID|g|u|p|q|COMPLETED|1768433400|1768434000|10:00|4|n1\"",
    );
    let epilog = |job| {
        let mut command = site.command("collect slurm-epilog --once --config host.yaml");
        Ran::from(command.env("SLURM_CLUSTER_NAME", "c").env("SLURM_JOB_ID", job).output().unwrap())
    };
    site.write("ledger.db", "garbled ".repeat(100));
    epilog("1").exits(1).says("records wait in the spool");
    std::fs::remove_file(site.path("ledger.db")).unwrap();
    epilog("2").exits(0);
    assert!(site.has_job(1) && site.has_job(2));
}

#[test]
fn a_log_on_a_full_disk_does_not_end_the_daemon() {
    let site = Site::on_files("dir: policy", "");
    site.write("policy/lab.yaml", daemon::weights(AFTER));
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let _daemon = Process(site.command("run --config host.yaml").stderr(full).spawn().unwrap());
    site.reaches(AFTER);
}
