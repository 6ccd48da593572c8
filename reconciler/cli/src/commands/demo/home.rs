//! The demo's directory.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use fairsync_daemon::lock::try_lock;
use fairsync_engine::config::HostConfig;
use fairsync_model::Time;
use tempfile::TempDir;

use super::example::{CAMPUS, Example, FREIBURG};
use crate::output;

/// Marks a directory as the demo's own, and is locked while one runs there.
const MARK: &str = ".fairsync-demo";

pub struct Home {
    path: PathBuf,
    pub example: &'static Example,
    _lock: File,
    temporary: Option<TempDir>,
}

impl Home {
    pub fn open(named: Option<PathBuf>) -> Result<Self> {
        let (path, temporary) = match named {
            Some(path) => (std::path::absolute(path)?, None),
            None => {
                let made = TempDir::with_prefix("fairsync-demo-")
                    .context("cannot make a temporary directory; give --dir")?;
                (std::path::absolute(made.path())?, Some(made))
            }
        };
        let shown = path.display();
        let unusable = || format!("cannot use the directory {shown}");
        fs::create_dir_all(&path).with_context(unusable)?;
        let mark = path.join(MARK);
        if !mark.is_file() && path.read_dir().with_context(unusable)?.next().is_some() {
            bail!("{shown} is not empty, and not a demo's; name a new or empty directory");
        }
        let is_older = path.join("policy").join(FREIBURG.files[0].0).exists();
        let example = if is_older { &FREIBURG } else { &CAMPUS };
        match try_lock(&mark).with_context(unusable)? {
            Some(lock) => Ok(Self { path, example, _lock: lock, temporary }),
            None => bail!("a demo is running in {shown}; stop it first"),
        }
    }

    pub fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    pub fn policy(&self) -> PathBuf {
        self.path.join("policy")
    }

    pub fn host_config(&self) -> PathBuf {
        self.path.join("host.yaml")
    }

    pub fn ledger(&self) -> PathBuf {
        self.path.join("ledger.db")
    }

    /// Writes the host config anew, and the policy if there is none. The config names no cluster,
    /// so no other command that is given it can reach a scheduler either.
    pub fn configure(&self, listen: SocketAddr, present: Time) -> Result<HostConfig> {
        if !self.policy().join(self.example.files[0].0).exists() {
            for (name, text) in self.example.policy(present).into_iter().rev() {
                output::file(&self.policy().join(name), &text)?;
            }
        }
        let site = self.example.site;
        let config = format!(
            "# Written by `fairsync demo` at each start. Edits have no effect on it.\n\
             site: {site}\n\
             ledger: ledger.db\n\
             state_dir: state\n\
             policy: {{dir: policy, poll: 5s}}\n\
             interval: 5m\n\
             drift_interval: 10s\n\
             http: {{listen: '{listen}', auth: none}}\n"
        );
        output::file(&self.host_config(), &config)?;
        Ok(HostConfig::read(&self.host_config())?)
    }

    /// Copies a closed ledger in, whole or not at all.
    pub fn adopt_ledger(&self, from: &str) -> Result<()> {
        let partial = self.path.join("ledger.partial");
        // These would be taken for a part of the new one.
        for stale in ["ledger.db-wal", "ledger.db-shm"] {
            let _ = fs::remove_file(self.path.join(stale));
        }
        fs::copy(from, &partial)
            .and_then(|_| fs::rename(&partial, self.ledger()))
            .with_context(|| format!("cannot write {}", self.ledger().display()))
    }
}
