//! A running daemon, and a cluster made of files for it to keep in line.

use serde_json::Value;

use super::{GROUPS, Process, Site, eventually, policy, sh, web};

pub const GIT: &str = "git: remote.git, branch: main, path: policies, poll: 1s";
pub const DIRECTORY: &str = "dir: policy, poll: 1s";
pub const FROM_USAGE: &str =
    "kind: contribution, ubs: nemo, window: 14d, set: queue.weight, p_min: 0, p_max: 1000";
pub const HTTP: &str = "http: {listen: '127.0.0.1:0', auth: none}";
/// The cluster `bfg`, whose setting `queue.weight` is a file a group.
pub const FILE_CLUSTER: &str = "clusters:
  bfg:
    allow: [queue.weight]
    settings: {queue.weight: {observe: [bin/show], apply: [bin/set, '{object}', '{value}']}}";

/// A rule that sets these values.
pub fn fixed(setting: &str, values: [u32; 4]) -> String {
    let values: Vec<_> =
        GROUPS.iter().zip(values).map(|(group, value)| format!("{group}: {value}")).collect();
    format!("kind: fixed, set: {setting}, values: {{{}}}", values.join(", "))
}

/// A policy with these rules for [`FILE_CLUSTER`].
pub fn file_policy(rules: &[&str]) -> String {
    policy(rules).replace("kind: slurm", "kind: command")
}

pub fn weights(values: [u32; 4]) -> String {
    file_policy(&[&fixed("queue.weight", values)])
}

/// A host on [`FILE_CLUSTER`] that follows this policy in a directory.
pub fn with_policy(policy: &str, rest: &str) -> Site {
    let site = Site::on_files(DIRECTORY, rest);
    site.write("policy/lab.yaml", policy);
    site
}

/// Imports [`lent_lately`].
pub fn lend(site: &Site, cores: [u32; 4]) {
    site.write("records", lent_lately(cores));
    site.operate("import records").exits(0);
}

impl Site {
    /// With `host.yaml`, whose `policy` has these keys, and then `rest`.
    pub fn host(source: &str, rest: &str) -> Self {
        let site = Self::new();
        site.configure(source, rest);
        site
    }

    pub fn configure(&self, source: &str, rest: &str) {
        let pace = if rest.contains("drift_interval") { "" } else { "drift_interval: 1s\n" };
        self.write("host.yaml", format!("site: lab\nledger: ledger.db\nstate_dir: state\npolicy: {{{source}}}\n{pace}{rest}\n"));
    }

    /// With [`FILE_CLUSTER`], all of whose values are 1.
    pub fn on_files(source: &str, rest: &str) -> Self {
        let site = Self::host(source, &format!("{rest}\n{FILE_CLUSTER}"));
        GROUPS.iter().for_each(|group| site.write(&format!("queues/{group}"), "1"));
        site.script(
            "show",
            "[ ! -e down ] || exit 1\nfor q in queues/*; do echo \"${q#*/} $(cat $q)\"; done",
        );
        site.script("set", "echo \"$1 $2\" >> writes\n[ ! -e refuse ] || exit 3\necho \"$2\" > new.$1 && mv new.$1 \"queues/$1\"");
        site
    }

    pub fn weights(&self) -> [u32; 4] {
        GROUPS.map(|group| self.read(&format!("queues/{group}")).trim().parse().unwrap_or(0))
    }

    /// Changes a value behind fairsync's back, in one step.
    pub fn meddle(&self, group: &str, value: &str) {
        self.write("meddled", value);
        std::fs::rename(self.path("meddled"), self.path(&format!("queues/{group}"))).unwrap();
    }

    #[track_caller]
    pub fn reaches(&self, values: [u32; 4]) {
        eventually(&format!("the values are {values:?}"), || self.weights() == values);
    }

    pub fn operate(&self, line: &str) -> super::Ran {
        self.run(&format!("{line} --config host.yaml"))
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.operate("status --format json").stdout).unwrap_or_default()
    }

    /// Waits until `status` says `text`.
    #[track_caller]
    pub fn reports(&self, text: &str) {
        eventually(&format!("status says {text:?}"), || {
            self.operate("status").stdout.contains(text)
        });
    }

    #[track_caller]
    pub fn has_applied(&self, revision: &str) {
        eventually("the revision is applied", || self.status()["applied"]["id"] == revision);
    }

    /// Waits until a whole cycle has begun and ended.
    #[track_caller]
    pub fn await_cycle(&self) {
        for _ in 0..2 {
            let before = self.status()["last_cycle"].clone();
            eventually("another cycle has run", || self.status()["last_cycle"] != before);
        }
    }

    pub fn history(&self, filter: &str) -> Vec<Value> {
        self.operate(&format!("history --format json {filter}")).exits(0).json()["entries"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub fn start(&self) -> Daemon<'_> {
        self.start_with(self.command("run --config host.yaml"))
    }

    pub fn start_with(&self, mut command: std::process::Command) -> Daemon<'_> {
        let log = std::fs::File::create(self.path("log")).unwrap();
        Daemon { site: self, process: Process(command.stderr(log).spawn().unwrap()) }
    }
}

/// It is killed when dropped.
pub struct Daemon<'a> {
    site: &'a Site,
    process: Process,
}

impl Daemon<'_> {
    #[track_caller]
    pub fn address(&self) -> String {
        eventually("the daemon listens", || self.site.read("log").contains("listening on"));
        let log = self.site.read("log");
        let (_, rest) = log.split_once("://127.0.0.1:").unwrap();
        format!("127.0.0.1:{}", rest.split(|c: char| !c.is_ascii_digit()).next().unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        web::request(&self.address(), &format!("GET {path}"), &[], "")
    }

    pub fn signal(&self, name: &str) {
        sh(&format!("kill -{name} {}", self.process.0.id()));
    }

    #[track_caller]
    pub fn stop(mut self) {
        self.signal("TERM");
        eventually("the daemon has stopped", || self.process.0.try_wait().unwrap().is_some());
        assert_eq!(self.process.0.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- log\n{}--- status\n{}",
                self.site.read("log"),
                self.site.operate("status").stdout
            );
        }
    }
}

/// Lets the clock, which counts whole seconds, move on. Gives a time between before and after.
pub fn mark_time() -> String {
    let mark = fairsync_model::now();
    eventually("the next second has begun", || fairsync_model::now() > mark);
    fairsync_model::stamp(mark)
}

/// Each group lends this many cores for one day that ended a day ago.
pub fn lent_lately(cores: [u32; 4]) -> String {
    let day = |ago: i64| (fairsync_model::now().timestamp() - ago * 86_400).to_string();
    super::lent(cores).replace("2026-01-13", &day(2)).replace("2026-01-14", &day(1))
}
