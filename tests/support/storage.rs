//! A host with every kind of writer, for what happens when its storage fails.

use std::collections::BTreeSet;
use std::io::Write;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use super::daemon::{Daemon, HTTP, file_policy, lent_lately};
use super::records::{JSON, objects, record};
use super::*;

pub const SQLITE: &str = "state/ledger.db";
pub const BEFORE: [u32; 4] = [10, 20, 30, 40];
pub const AFTER: [u32; 4] = [40, 20, 20, 20];
pub const NEWER: &str = "INSERT INTO fairsync_format VALUES (99)";
const RULE: &str =
    "kind: contribution, ubs: nemo, window: 14d, set: queue.weight, p_min: 0, p_max: 100";
const MAY: &str = "2026-05-10T12:00:00Z";

/// Runs statements on a database, behind fairsync's back.
#[track_caller]
pub fn sql(site: &Site, ledger: &str, statements: &str) {
    sqlx::any::install_default_drivers();
    let in_file = format!("sqlite://{}", site.path(ledger).display());
    let running = async {
        let url = if ledger.contains("://") { ledger } else { &in_file };
        let mut connection = AnyConnection::connect(url).await?;
        sqlx::raw_sql(AssertSqlSafe(statements.to_owned())).execute(&mut connection).await?;
        connection.close().await
    };
    tokio::runtime::Runtime::new().unwrap().block_on(running).unwrap();
}

/// Whether the record was acknowledged.
pub fn post(address: &str, id: &str) -> bool {
    web::request(address, "POST /record", &[JSON], &record(id, "other", "none").to_string()).0
        == 200
}

impl Site {
    /// Nothing is stored yet.
    pub fn with_all_writers(ledger: &str) -> Self {
        let site = Self::on_files(
            "dir: policy",
            &format!(
                "{HTTP}\napel: {{sites: [LAB], queue: queue, interval: 1s}}\n\
                 collectors: [{{kind: slurm, site_id: hpc, backlog: 1h, interval: 1s}}]"
            ),
        );
        site.write("host.yaml", site.read("host.yaml").replace("ledger.db", ledger));
        let mapping = &apel::POLICY[apel::POLICY.find("apel:").unwrap()..];
        site.write("policy/lab.yaml", file_policy(&[RULE]) + mapping);
        site.stand_in_for_sacct("cat rows");
        site.write("rows", "");
        site.write("more", record("imported", "other", "none").to_string());
        std::fs::create_dir(site.path("queue")).unwrap();
        site
    }

    /// Runs each writer once, which leaves the cluster at [`BEFORE`].
    pub fn get_going(&self) {
        self.write("lent.csv", lent_lately([1, 2, 3, 4]));
        self.write("jobs", apel::jobs(0..1, MAY));
        for line in ["import lent.csv jobs", "apply", "apel", "collect slurm --once"] {
            self.operate(line).exits(0);
        }
        assert_eq!(self.weights(), BEFORE);
    }

    /// Gives each writer something to do: the cluster is to go to [`AFTER`].
    pub fn give_work(&self) {
        self.write("lent.csv", lent_lately([31, 14, 13, 12]));
        self.write("jobs", apel::jobs(1..2, MAY));
        self.operate("import lent.csv jobs").exits(0);
        self.end_job(1);
    }

    /// Slurm has a new job, whose record's id starts with `slurm-c-NUMBER-`.
    pub fn end_job(&self, number: u32) {
        let end = fairsync_model::now().timestamp() - 60;
        let row =
            format!("c|{number}|g|u|p|q|COMPLETED|{}|{end}|60|4|cpu=4|01:30|n1||\n", end - 60);
        let mut rows = std::fs::File::options().append(true).open(self.path("rows")).unwrap();
        rows.write_all(row.as_bytes()).unwrap();
    }

    /// Every writer fails with `why`, the collector with `collectors_why`, and nothing gets out.
    #[track_caller]
    pub fn refuses_all(&self, why: &str, collectors_why: &str) {
        let outside = || (self.read("writes"), apel::files(self));
        let before = outside();
        for line in ["import more", "apply", "apel", "doctor"] {
            self.operate(line).exits(1).says(why);
        }
        self.operate("collect slurm --once").exits(1).says(collectors_why);
        assert_eq!(outside(), before);
    }

    /// Every writer does what [`Site::give_work`] gave it.
    #[track_caller]
    pub fn recovers(&self) {
        self.operate("import more").exits(0).says("1 new");
        for line in ["apply", "apel", "collect slurm --once", "doctor"] {
            self.operate(line).exits(0);
        }
        assert_eq!((self.weights(), self.jobs_at_apel()), (AFTER, 2));
        assert!(self.has_job(1));
        self.has_journalled_every_write();
    }

    /// By the last sync record.
    pub fn jobs_at_apel(&self) -> u32 {
        let all = apel::messages(self).concat();
        all.rsplit_once("NumberOfJobs: ").unwrap().1.lines().next().unwrap().parse().unwrap()
    }

    #[track_caller]
    pub fn record_ids(&self) -> BTreeSet<String> {
        let records = objects(&self.operate("export").exits(0).stdout);
        records.iter().map(|record| record["record_id"].as_str().unwrap().to_owned()).collect()
    }

    pub fn has_job(&self, number: u32) -> bool {
        self.record_ids().iter().any(|id| id.starts_with(&format!("slurm-c-{number}-")))
    }

    #[track_caller]
    pub fn has_journalled_every_write(&self) {
        let line =
            |entry: &Value| format!("{} {}", entry["object"].as_str().unwrap(), entry["new"]);
        let mut journalled: Vec<_> = self.history("").iter().map(line).collect();
        for write in self.read("writes").lines() {
            let found = journalled.iter().position(|entry| entry == write);
            journalled.remove(found.unwrap_or_else(|| panic!("{write} is not in the journal")));
        }
    }

    #[track_caller]
    pub fn logs(&self, text: &str) {
        eventually(&format!("the log says {text:?}"), || self.read("log").contains(text));
    }

    /// Puts the running daemon's ledger under `fault`, and later has `remedy` end that.
    #[track_caller]
    pub fn outlasts(&self, ledger: &str, (fault, remedy): (&str, &str), why: &str) {
        let daemon = self.start();
        self.await_cycle();
        sql(self, ledger, fault);
        assert!(post(&daemon.address(), "spooled"));
        self.end_job(2);
        self.logs("collector slurm hpc is failing");
        self.logs(why);
        assert!(self.path("state/spool/http").read_dir().unwrap().count() > 0);
        sql(self, ledger, remedy);
        eventually("all is stored", || self.record_ids().contains("spooled") && self.has_job(2));
        self.repairs_drift(&daemon, AFTER);
    }

    #[track_caller]
    pub fn repairs_drift(&self, daemon: &Daemon, values: [u32; 4]) {
        self.meddle(GROUPS[0], "77");
        self.reaches(values);
        eventually("the daemon has no problem", || {
            self.status()["problems"] == Value::Array(vec![])
        });
        assert!(post(&daemon.address(), "last"));
        self.has_journalled_every_write();
    }
}
