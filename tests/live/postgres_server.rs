//! A real PostgreSQL on loopback, which each test starts for itself.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

/// A server of this test's own, so that it may be stopped.
pub struct Database {
    directory: tempfile::TempDir,
    pub port: u16,
}

impl Database {
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap())
    }

    pub fn start_in(directory: tempfile::TempDir) -> Self {
        let database = Self { directory, port: web::free_port() };
        std::fs::set_permissions(&database.directory, PermissionsExt::from_mode(0o755)).unwrap();
        database.lab("up").exits(0);
        database
    }

    /// A file in the server's data directory.
    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join("data").join(name)
    }

    /// Runs a statement as the superuser.
    pub fn administer(&self, statement: &str) -> Ran {
        let url = self.url().replace("fairsync@", "postgres@");
        Command::new("psql").args(["-XAt", "-c", statement, &url]).output().unwrap().into()
    }

    pub fn lab(&self, verb: &str) -> Ran {
        let mut lab = Command::new(repository().join("ci/labs/postgres-lab"));
        lab.arg(verb).arg(self.directory.path()).arg(self.port.to_string()).output().unwrap().into()
    }

    pub fn url(&self) -> String {
        format!("postgres://fairsync@127.0.0.1:{}/fairsync", self.port)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.lab("crash");
    }
}
