//! Running the binary in a directory of its own.

pub mod apel;
#[allow(dead_code, reason = "only the live tests run the plugin")]
pub mod apel_plugin;
pub mod backup;
pub mod csv2;
pub mod daemon;
pub mod forge;
pub mod git;
pub mod page;
pub mod records;
pub mod storage;
pub mod stored;
pub mod throttling;
pub mod web;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use std::time::{Duration, Instant};

use serde_json::Value;

pub const AT: &str = "2026-01-15T00:00:00Z";
pub const GROUPS: [&str; 4] = ["atlher", "atljak", "atlsch", "atlpr"];

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Waits for `condition`, and fails the test if it does not come.
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    within(Duration::from_secs(60), what, condition);
}

/// The same, for work that a busy machine takes longer over.
#[track_caller]
pub fn within(patience: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + patience;
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Runs another program, which must succeed. `line` is split at spaces.
#[track_caller]
pub fn sh(line: &str) -> String {
    let mut words = line.split_whitespace();
    Ran::from(Command::new(words.next().unwrap()).args(words).output().unwrap()).exits(0).stdout
}

/// A process that ends with the test.
pub struct Process(pub std::process::Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Site(tempfile::TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    /// One field of every setting of a plan.
    #[track_caller]
    pub fn column(&self, field: &str) -> Value {
        self.json()["settings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|setting| setting[field].clone())
            .collect()
    }
}

/// A policy for the four groups, on the clusters `nemo` and `bfg`, with these rules.
pub fn policy(rules: &[&str]) -> String {
    let groups = GROUPS.map(|group| format!("{group}: {{}}")).join(", ");
    let rules: Vec<_> = rules
        .iter()
        .zip(1..)
        .map(|(rule, n)| format!("\n  {{name: rule{n}, obs: bfg, {rule}}}"))
        .collect();
    format!(
        "version: 1\nsite: lab\ngroups: {{{groups}}}\nclusters: {{nemo: {{}}, bfg: {{kind: slurm}}}}\nrules: [{}]\n",
        rules.join(",")
    )
}

pub const PRIORITIES: &str = "kind: contribution, ubs: nemo, window: 14d, set: partition.priority_job_factor, p_min: 1, p_max: 65535";

/// Each group lends this many cores for one day before [`AT`].
pub fn lent(cores: [u32; 4]) -> String {
    let rows = GROUPS
        .iter()
        .zip(cores)
        .map(|(group, cores)| format!("{group},nemo,{cores},2026-01-13,2026-01-14\n"));
    format!("group_id,site_id,cores,start_time,stop_time\n{}", rows.collect::<String>())
}

impl Site {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a policy in `policy/` and these records in `ledger.db`.
    pub fn with(policy: &str, records: &str) -> Self {
        let site = Self::new();
        site.write("policy/lab.yaml", policy);
        site.write("records", records);
        site.run("import records --ledger ledger.db").exits(0);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// An executable in `bin/`, which comes first on the PATH of every command.
    pub fn script(&self, name: &str, body: &str) {
        use std::os::unix::fs::PermissionsExt;
        self.write(&format!("bin/{name}"), format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(
            self.path(&format!("bin/{name}")),
            PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fairsync"));
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .env("PATH", path)
            .env("USER", "tester");
        // These tests may themselves run in a forge's pipeline, which they must never comment on.
        let outer = ["SUDO_USER", "CLICOLOR_FORCE", "FAIRSYNC_", "CI_", "GITHUB_", "GITLAB_"];
        for (name, _) in
            std::env::vars().filter(|(name, _)| outer.iter().any(|start| name.starts_with(start)))
        {
            command.env_remove(name);
        }
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// Runs a planning command on `policy/` and `ledger.db`, at [`AT`] unless it names a time.
    pub fn on_ledger(&self, line: &str) -> Ran {
        let at = if line.contains("--at") { String::new() } else { format!("--at {AT}") };
        self.run(&format!("{line} --policy policy --ledger ledger.db {at}"))
    }
}
