//! Two daemons on one PostgreSQL database, while one of the three fails.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::postgres_server::Database;
use crate::support::daemon::*;
use crate::support::records::{JSON, objects, record};
use crate::support::*;

const WANTED: [u32; 4] = [4, 3, 2, 5];

impl Database {
    /// Two hosts with one remote and one cluster. Each notes its own writes to the cluster.
    fn hosts(&self) -> [Site; 2] {
        let hosts = [(); 2].map(|()| Site::on_files(GIT, HTTP));
        hosts[0].push(&weights(WANTED));
        std::fs::remove_dir_all(hosts[1].path("queues")).unwrap();
        for shared in ["queues", "remote.git"] {
            std::os::unix::fs::symlink(hosts[0].path(shared), hosts[1].path(shared)).unwrap();
        }
        for host in &hosts {
            host.write("host.yaml", host.read("host.yaml").replace("ledger.db", &self.url()));
        }
        hosts
    }

    #[track_caller]
    fn holds(&self, acknowledged: &BTreeSet<String>) {
        let export = Site::new().run(&format!("export --ledger {}", self.url())).exits(0);
        let id = |record: &serde_json::Value| record["record_id"].as_str().unwrap().to_owned();
        let stored: BTreeSet<_> = objects(&export.stdout).iter().map(id).collect();
        println!("{} acknowledged, {} stored", acknowledged.len(), stored.len());
        assert_eq!(Vec::from_iter(acknowledged.difference(&stored)), [""; 0]);
    }
}

/// Senders that go to each address in turn.
struct Senders {
    acknowledged: Arc<Mutex<BTreeSet<String>>>,
    is_over: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

/// Whether it was acknowledged. The daemon may die at any point of this.
fn post(address: &str, id: &str) -> std::io::Result<bool> {
    let (body, mut status) = (record(id, "nemo", GROUPS[0]).to_string(), [0; 12]);
    let mut stream = TcpStream::connect(address)?;
    let head = format!("POST /record HTTP/1.0\r\n{JSON}\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    stream.read_exact(&mut status).map(|()| status.ends_with(b" 200"))
}

impl Senders {
    fn start(addresses: [String; 2]) -> Self {
        let mut senders =
            Self { acknowledged: Arc::default(), is_over: Arc::default(), threads: Vec::new() };
        for sender in 0..32 {
            let (acknowledged, is_over) = (senders.acknowledged.clone(), senders.is_over.clone());
            let mut addresses = addresses.to_vec();
            senders.threads.push(std::thread::spawn(move || {
                for turn in (sender..).take_while(|_| !is_over.load(Relaxed)) {
                    let (id, which) = (format!("{sender}-{turn}"), turn % addresses.len());
                    match post(&addresses[which], &id) {
                        Ok(true) => drop(acknowledged.lock().unwrap().insert(id)),
                        Ok(false) => panic!("{id} was refused"),
                        // A dead daemon's port may go to another test.
                        Err(_) => drop(addresses.remove(which)),
                    }
                    std::thread::sleep(Duration::from_millis(20));
                }
            }));
        }
        senders
    }

    #[track_caller]
    fn get_further(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let before = count();
        eventually("more records are acknowledged", || count() > before + 500);
    }

    fn finish(mut self) -> BTreeSet<String> {
        self.is_over.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| thread.join().unwrap());
        self.acknowledged.lock().unwrap().clone()
    }
}

impl Drop for Senders {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
    }
}

/// Makes drift, and gives the one host that repairs it.
#[track_caller]
fn repairer(hosts: &[Site; 2]) -> usize {
    hosts.iter().for_each(|host| host.write("writes", ""));
    hosts[0].meddle(GROUPS[0], "77");
    hosts[0].reaches(WANTED);
    let writes = hosts.each_ref().map(|host| host.read("writes"));
    assert_eq!(writes.concat(), format!("{} {}\n", GROUPS[0], WANTED[0]));
    usize::from(writes[0].is_empty())
}

#[test]
fn a_killed_leader_loses_no_record_and_the_other_takes_over() {
    let database = Database::start();
    let hosts = database.hosts();
    // Together, so that they also race to make the tables.
    let daemons = hosts.each_ref().map(Site::start);
    let senders = Senders::start(daemons.each_ref().map(Daemon::address));
    hosts[0].reaches(WANTED);
    hosts[0].await_cycle();
    senders.get_further();
    let leader = usize::from(hosts[0].read("writes").is_empty());
    assert_eq!(hosts[1 - leader].read("writes"), "");
    assert_eq!(repairer(&hosts), leader);
    hosts[0].await_cycle();
    assert!(!hosts[1 - leader].read("log").contains("leading"));

    daemons[leader].signal("KILL");
    let killed = Instant::now();
    assert_eq!(repairer(&hosts), 1 - leader);
    println!("drift was repaired {:.1?} after the kill", killed.elapsed());
    senders.get_further();
    let acknowledged = senders.finish();
    database.holds(&acknowledged);
    assert!(hosts[1 - leader].history("").len() >= 6);
}

#[test]
fn a_database_outage_loses_no_record_and_one_daemon_leads_again() {
    let database = Database::start();
    let hosts = database.hosts();
    let daemons = hosts.each_ref().map(Site::start);
    let senders = Senders::start(daemons.each_ref().map(Daemon::address));
    let spooled = |host: &Site| {
        let spools = host.path("state/spool").read_dir().unwrap();
        spools.map(|spool| spool.unwrap().path().read_dir().unwrap().count()).sum::<usize>()
    };
    hosts[0].reaches(WANTED);
    for outage in ["down", "crash"] {
        hosts[0].await_cycle();
        senders.get_further();
        database.lab(outage).exits(0);
        senders.get_further();
        assert!(hosts.iter().all(|host| spooled(host) > 0));

        // Without its lock, nobody may write to the cluster.
        hosts[0].meddle(GROUPS[1], "88");
        assert_ne!(daemons[0].get("/records").0, 200);
        assert_eq!(hosts[0].weights()[1], 88);

        database.lab("up").exits(0);
        let back = Instant::now();
        hosts[0].reaches(WANTED);
        println!("drift was repaired {:.1?} after the {outage} ended", back.elapsed());
        eventually("the spools are empty", || hosts.iter().all(|host| spooled(host) == 0));
        hosts[0].await_cycle();
        assert_eq!(repairer(&hosts), repairer(&hosts));
    }
    let acknowledged = senders.finish();
    eventually("the spools are empty", || hosts.iter().all(|host| spooled(host) == 0));
    database.holds(&acknowledged);
    for daemon in daemons {
        let (status, listed) = daemon.get("/records");
        assert_eq!((status, objects(&listed).len()), (200, acknowledged.len()));
        daemon.stop();
    }
}

#[test]
fn a_ledger_that_is_partitioned_as_the_manual_says_works_on() {
    let (database, site) = (Database::start(), Site::new());
    let import = |ids: std::ops::Range<u32>, group: &str, flags: &str| {
        let lines = ids.map(|id| format!("{}\n", record(&id.to_string(), "nemo", group)));
        site.write("records.jsonl", lines.collect::<String>());
        site.run(&format!("import records.jsonl --ledger {}{flags}", database.url())).exits(0);
    };
    import(0..40, "atlher", "");
    let manual = std::fs::read_to_string(repository().join("docs/internals/scale.md")).unwrap();
    let script = manual.split_once("postgres.rs\n").unwrap().1.split_once("```").unwrap().0;
    let mut psql = std::process::Command::new("psql");
    Ran::from(psql.args([&database.url(), "-c", script]).output().unwrap()).exits(0);
    import(30..50, "atlpr", " --replace");
    database.holds(&(0..50).map(|id| id.to_string()).collect());
    let rule = "kind: contribution, ubs: nemo, window: 14d, set: account.fairshare, total: 100";
    site.write("lab.yaml", policy(&[rule]));
    let usage =
        format!("usage --policy lab.yaml --ledger {} --at {AT} --format json", database.url());
    let groups = &site.run(&usage).exits(0).json()["rules"][0]["groups"];
    assert_eq!([&groups["atlher"], &groups["atlpr"]], [30 * 8 * 86_400, 20 * 8 * 86_400]);
}
