//! Files of records, snapshots and credentials.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::support::daemon::{GIT, fixed, weights};
use crate::support::*;

const IMPORT: &str = "import records --ledger ledger.db --site-id lab";
const CSV: &str = "group_id,cores,start_time,stop_time\n";
const SACCT: &str = "JobID|Account|NCPUS|Start|End\n";

/// `start`, and then `piece` until it is 8 GiB.
fn bomb(start: &str, piece: &str) -> Vec<u8> {
    let gzip = |text: &str| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    [gzip(start), gzip(&piece.repeat((1 << 20) / piece.len())).repeat(8 << 10)].concat()
}

#[test]
fn a_huge_line_is_refused_in_every_format() {
    let site = Site::new();
    for (start, reason) in [
        ("", "cannot tell the format"),
        ("{\"record_id\": \"", "line 1: the record that starts here is longer than 1 MiB"),
        ("[{\"JobStatus\": \"", "line 1: the record that starts here is longer than 16 MiB"),
        ("JobStatus = 4\n", "line 2: cannot read on: 32 MiB hold no record"),
        ("; UnixStartTime: 0\n", "line 2: the line is longer than 1 MiB"),
        (CSV, "line 2: the line is longer than 1 MiB"),
        (SACCT, "line 2: the line is longer than 1 MiB"),
    ] {
        site.write_huge("records", start);
        site.refuses(IMPORT, reason);
    }
}

#[test]
fn a_gzip_bomb_is_refused_whatever_it_holds() {
    let (site, long) = (Site::new(), "x".repeat(1_000));
    for (start, piece, reason) in [
        (CSV, long.clone(), "the line is longer than 1 MiB"),
        (
            &format!("{CSV}a,\"\n"),
            format!("\"{}\"\n", ",".repeat(1_000)),
            "line 2: a quote opens here",
        ),
        ("JobStatus = 4\n", format!("Env = {long}\n"), "cannot read on: 32 MiB hold no record"),
        ("{\"record_id\":", "{\"a\":".to_owned(), "is longer than 1 MiB"),
        ("{\"record_id\":\"r\"}", " ".to_owned(), "not an AUDITOR record"),
        ("[", " ".to_owned(), "32 MiB hold no record"),
    ] {
        site.write("records", bomb(start, &piece));
        site.refuses(IMPORT, reason);
    }
}

#[test]
fn deeply_nested_json_is_refused() {
    let (site, deep) = (Site::new(), "[".repeat(400_000) + &"]".repeat(400_000));
    for (key, reason) in
        [("record_id", "not an AUDITOR record"), ("JobStatus", "has no GlobalJobId")]
    {
        site.write("records", format!("{{\"{key}\": {deep}}}"));
        site.refuses(IMPORT, reason);
    }
    site.write("policy/lab.yaml", policy(&[]));
    site.write("snapshot.json", format!("{{\"format\": 1, \"snapshot\": {deep}}}"));
    site.refuses("plan --policy policy --snapshot snapshot.json", "is not a snapshot");
}

#[test]
fn a_huge_snapshot_is_refused() {
    let site = Site::new();
    site.write("policy/lab.yaml", policy(&[&fixed("qos.priority", [1; 4])]));
    site.write_huge("snapshot.json", "{");
    site.refuses("plan --policy policy --snapshot snapshot.json", "larger than 256 MiB");
}

#[test]
fn huge_keys_and_certificates_are_refused() {
    let site = Site::on_files(&format!("{GIT}, trusted_keys: huge"), "");
    site.write_huge("huge", "");
    site.push(&weights([2; 4]));
    site.refuses("plan --config host.yaml", "huge: it is larger than 2 MiB");
    // The files are read before anything is sent.
    site.configure("git: 'ssh://git@127.0.0.1:1/policy', known_hosts: huge", "");
    site.refuses("plan --config host.yaml", "huge: it is larger than 64 MiB");
    let server = web::Server::start(|_| None);
    let agent =
        format!("agent --once --node n1 --drop-in d --state-dir a --url http://{}", server.address);
    for flags in ["--token-file huge", "--ca-file huge", "--cert-file huge --key-file huge"] {
        site.refuses(&format!("{agent} {flags}"), "huge: it is larger than 2 MiB");
    }
}

#[test]
fn huge_state_files_are_refused_and_kept() {
    let site = Site::collector("ledger.db", "kind: slurm, site_id: hpc, backlog: 1h");
    let collect = "collect slurm --once --config host.yaml";
    site.stand_in_for_sacct("cat rows");
    site.write("rows", "");
    site.end_job(1);
    site.write_huge("state/slurm+hpc.cursor", "{");
    site.refuses(collect, "slurm+hpc.cursor is larger than 1 GiB");
    std::fs::remove_file(site.path("state/slurm+hpc.cursor")).unwrap();

    // What waits behind it in the spool goes on.
    site.write_huge("state/spool/slurm+hpc/0.json", "[");
    let collected = Ran::from(site.capped(collect).output().unwrap());
    collected.exits(0).says("set aside as .refused: 0.json is larger than 1 GiB");
    assert!(site.has_job(1) && site.path("state/spool/slurm+hpc/0.refused").exists());

    site.write_huge("agent/assignment.json", "{");
    let server = web::Server::start(|_| None);
    let agent = "agent --once --node n1 --drop-in d --state-dir agent";
    site.refuses(
        &format!("{agent} --url http://{}", server.address),
        "assignment.json is larger than 1 GiB",
    );
}
