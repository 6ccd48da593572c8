//! Ledgers and state directories of earlier releases.

use crate::support::stored::{fixtures, is_whole, unpack};
use crate::support::web::Server;

#[test]
fn every_stored_sqlite_ledger_opens_whole() {
    for fixture in fixtures() {
        let site = unpack(&fixture, "ledger.db");
        let stored = std::fs::read(fixture.join("ledger.db")).unwrap();
        site.write("ledger.db", &stored);
        // A backup is what an upgrade can be undone with.
        site.operate("backup copy").exits(0);
        assert!(std::fs::read(site.path("ledger.db")).unwrap() == stored);
        std::fs::rename(site.path("copy/ledger.db"), site.path("copied.db")).unwrap();
        is_whole(&site);
        assert_eq!(site.run("export --ledger copied.db").stdout.lines().count(), 10);
    }
}

#[test]
fn an_agent_goes_on_from_its_stored_assignment() {
    let daemon = Server::start(|_| Some(("503 Away".to_owned(), String::new())));
    for fixture in fixtures() {
        let (stored, worker) = (unpack(&fixture, "ledger.db"), crate::agent::worker());
        let root = worker.path("").canonicalize().unwrap().display().to_string();
        let memory = stored.read("agent/assignment.json").replace("/srv/lab", &root);
        worker.write("kept/assignment.json", memory);
        worker
            .run(&crate::agent::agent(&daemon.address, "--once"))
            .says("owned by bes and shared with dyw,juno");
    }
}
