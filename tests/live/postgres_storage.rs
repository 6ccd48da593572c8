//! A PostgreSQL ledger that is old, too new, damaged, or restored.

use crate::postgres_server::Database;
use crate::support::storage::*;
use crate::support::*;

#[test]
fn every_stored_postgres_dump_opens_whole() {
    for fixture in stored::fixtures() {
        let database = Database::start();
        let (url, dump) = (database.url(), fixture.join("postgres.sql"));
        sh(&format!("psql -qX -v ON_ERROR_STOP=1 -f {} {url}", dump.display()));
        stored::is_whole(&stored::unpack(&fixture, &url));
    }
}

#[test]
fn the_documented_backup_and_restore_work_on_postgres() {
    let (old, new) = (Database::start(), Database::start());
    backup::restores("PostgreSQL", &old.url(), &new.url());
}

#[test]
fn a_newer_or_damaged_database_stops_every_writer_and_loses_nothing() {
    for (fault, remedy, why) in [
        (NEWER, "DELETE FROM fairsync_format WHERE version = 99", "the ledger has format 99"),
        (
            "ALTER TABLE records RENAME TO gone",
            "ALTER TABLE gone RENAME TO records",
            "restore it from a backup",
        ),
    ] {
        let database = Database::start();
        let (url, site) = (database.url(), Site::with_all_writers(&database.url()));
        site.get_going();
        site.give_work();
        sql(&site, &url, fault);
        site.refuses_all(why, why);
        let daemon = site.start();
        assert!(post(&daemon.address(), "early"));
        site.logs(why);
        drop(daemon);
        assert_eq!(site.weights(), BEFORE);
        sql(&site, &url, remedy);
        site.recovers();
        site.outlasts(&url, (fault, remedy), why);
        assert!(site.record_ids().contains("early"));
    }
}

#[test]
fn a_working_password_is_shown_nowhere() {
    let database = Database::start();
    let site = Site::with_all_writers(&database.url().replace('@', ":canary@"));
    site.get_going();
    for line in
        ["validate", "apply", "plan --format json", "status", "doctor", "snapshot --output seen"]
    {
        let mut command = site.command(&format!("{line} --config host.yaml"));
        let ran = Ran::from(command.env("FAIRSYNC_LOG", "trace").output().unwrap()).exits(0);
        assert!(!(ran.stdout + &ran.stderr + &site.read("seen")).contains("canary"), "{line}");
    }
    assert!(!sh(&format!("pg_dump {}", database.url())).contains("canary"));
}

mod slow {
    use super::*;

    #[test]
    fn a_corrupt_page_moves_no_value_and_loses_no_record() {
        let database = Database::start();
        let site = Site::with_all_writers(&database.url());
        site.get_going();
        site.give_work();
        let before = site.record_ids();
        let table = database.administer("SELECT pg_relation_filepath('records')").exits(0).stdout;
        let table = database.file(table.trim());
        // A running server would go on with its cached pages.
        database.lab("down").exits(0);
        let whole = std::fs::read(&table).unwrap();
        let mut garbled = whole.clone();
        garbled[..8_192].fill(0xAA);
        std::fs::write(&table, garbled).unwrap();
        database.lab("up").exits(0);

        for line in ["import more", "export", "apply", "apel", "collect slurm --once"] {
            let failed = site.operate(line).exits(1);
            failed
                .says("the ledger is damaged (invalid page in block 0")
                .says("restore it from a backup");
        }
        site.operate("doctor").says("invalid page in block 0");
        let daemon = site.start();
        assert!(post(&daemon.address(), "spooled"));
        site.logs("invalid page in block 0");
        site.await_cycle();
        assert_eq!((site.weights(), site.jobs_at_apel()), (BEFORE, 1));
        drop(daemon);

        database.lab("down").exits(0);
        std::fs::write(&table, whole).unwrap();
        database.lab("up").exits(0);
        site.recovers();
        let _daemon = site.start();
        eventually("the spool is worked off", || site.record_ids().contains("spooled"));
        assert!(site.record_ids().is_superset(&before));
    }
}

#[test]
fn a_password_and_a_verified_certificate_open_the_database_and_nothing_less() {
    let (database, site) = (Database::start(), Site::new());
    for name in ["server", "other"] {
        let file = database.file(name).display().to_string();
        sh(&format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=DNS:localhost \
             -addext basicConstraints=CA:FALSE -keyout {file}.key -out {file}.crt"
        ));
        sh(&format!("chown postgres {file}.key"));
    }
    database.administer("ALTER ROLE fairsync PASSWORD 'p@ss:w/rd'").exits(0);
    database.administer("ALTER SYSTEM SET ssl = on").exits(0);
    std::fs::write(database.file("pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256\n")
        .unwrap();
    database.lab("restart").exits(0);
    site.write("records", lent([1; 4]));
    let import = |host: &str, mode: &str, authority: &str, password: &str| {
        let (url, authority) =
            (database.url().replace("127.0.0.1", host), database.file(authority));
        let mut import = site.command(&format!(
            "import records --ledger {url}?sslmode={mode}&sslrootcert={}",
            authority.display()
        ));
        let ran = Ran::from(import.env("PGPASSWORD", password).output().unwrap());
        assert!(!ran.stderr.contains(password), "{}", ran.stderr);
        ran
    };
    import("localhost", "verify-full", "server.crt", "s3cret")
        .exits(1)
        .says("password authentication failed");
    import("localhost", "disable", "server.crt", "p@ss:w/rd").exits(1).says("no encryption");
    import("localhost", "verify-full", "other.crt", "p@ss:w/rd").exits(1).says("certificate");
    import("127.0.0.1", "verify-full", "server.crt", "p@ss:w/rd").exits(1).says("certificate");
    import("localhost", "verify-full", "server.crt", "p@ss:w/rd").exits(0).says("4 new");
}
