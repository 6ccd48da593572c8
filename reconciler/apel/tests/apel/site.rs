//! A ledger, a policy, a queue, and the server that it is delivered to.

use fairsync_apel::{Layout, Months, Publisher, Queue, Report, Result};
use fairsync_ledger::{Ledger, OnClash};
use fairsync_model::{Component, Record, Revision, Score, Time, parse_time};
use fairsync_policy::{PolicySet, digest};

use crate::server::Server;

pub const POLICY: &str = r"version: 1
site: home
clusters: {one: {}, two: {}}
rules: []
apel:
  sites: {EXAMPLE-T2: [one, two]}
  publish_since: 2026-04-01
  benchmark: {type: HEPscore23, score: HS23}
  cpu_time: {component: TotalCPU, unit: seconds}
  fields:
    VO:
      - {meta: voms, regex: '(?<=/)[^/]+'}
      - {meta: issuer, issuers: {'https://cms-auth.example.org/': cms}}
    VOGroup: {meta: voms, regex: '^(.*?)/Role='}
    VORole: {meta: voms, regex: 'Role=\w+'}
    GlobalUserName: {meta: subject}
    SubmitHost: {value: 'ce.example.org:9619/grid'}
";

pub struct Site {
    pub ledger: Ledger,
    pub policy: String,
    pub now: Time,
    pub allowed: Option<Vec<String>>,
    pub queue: Queue,
    pub server: Server,
    /// Of the last delivery.
    pub messages: Vec<String>,
    _directory: tempfile::TempDir,
}

/// An hour on 8 cores of the cluster `one`, for ATLAS.
pub fn record(id: &str, end: &str) -> Record {
    let stop = parse_time(end).unwrap();
    let meta = [("site_id", "one"), ("voms", "/atlas/Role=production/Capability=NULL")];
    let component = |name: &str, amount, scores| Component { name: name.into(), amount, scores };
    let scores = vec![Score { name: "HS23".into(), value: 12.5 }];
    Record {
        record_id: id.into(),
        meta: meta.map(|(key, value)| (key.into(), vec![value.into()])).into(),
        components: vec![component("Cores", 8, scores), component("TotalCPU", 27_000, Vec::new())],
        start_time: stop - chrono::TimeDelta::hours(1),
        stop_time: Some(stop),
    }
}

/// An empty value removes the key.
pub fn with(mut record: Record, key: &str, value: &str) -> Record {
    record.meta.remove(key);
    record.meta.extend((!value.is_empty()).then(|| (key.to_owned(), vec![value.to_owned()])));
    record
}

impl Site {
    /// In the middle of June 2026.
    pub async fn new(records: Vec<Record>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let site = Self {
            ledger: Ledger::scratch().await.unwrap(),
            policy: POLICY.to_owned(),
            now: parse_time("2026-06-15").unwrap(),
            allowed: None,
            queue: Queue { path: directory.path().to_owned(), layout: Layout::Directory },
            server: Server::default(),
            messages: Vec::new(),
            _directory: directory,
        };
        site.add(records).await;
        site
    }

    pub async fn add(&self, records: Vec<Record>) {
        self.ledger.store(records, OnClash::Replace).await.unwrap();
    }

    pub fn edit(&mut self, old: &str, new: &str) -> &mut Self {
        assert!(self.policy.contains(old), "{old}");
        self.policy = self.policy.replacen(old, new, 1);
        self
    }

    pub fn send_jobs(&mut self) -> &mut Self {
        self.edit("  fields:", "  messages: jobs\n  fields:")
    }

    /// Publishes, and delivers what is then in the queue.
    pub async fn try_publish(&mut self, months: Months) -> Result<Vec<Report>> {
        let files = [("home.yaml".to_owned(), self.policy.clone())].into();
        let revision = Revision { id: digest([&self.policy]), author: None, subject: None, files };
        let set = PolicySet::new(&revision, Vec::new());
        let publisher = Publisher {
            ledger: &self.ledger,
            policy: set.site(None).unwrap(),
            revision: &revision,
            queue: Some(&self.queue),
            sites: self.allowed.as_deref(),
            now: self.now,
            listed: 2,
            force: false,
        };
        let reports = publisher.publish(months).await;
        let entries = std::fs::read_dir(&self.queue.path).into_iter().flatten();
        let mut files: Vec<_> =
            entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
        files.sort();
        self.messages.clear();
        for file in files {
            self.messages.push(std::fs::read_to_string(&file).unwrap());
            self.server.load(self.messages.last().unwrap(), self.now);
            std::fs::remove_file(file).unwrap();
        }
        reports
    }

    /// The outcome of each month, in words.
    pub async fn publish(&mut self, months: Months) -> String {
        let reports = self.try_publish(months).await.unwrap();
        reports.iter().map(|report| format!("{:?}", report.outcome)).collect::<Vec<_>>().join(" ")
    }
}

pub fn one(month: &str) -> Months {
    Months::One(month.parse().unwrap())
}
