//! A real PostgreSQL on loopback, which each test starts for itself.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// A server of this test's own, so that it may be stopped.
pub struct Database {
    directory: tempfile::TempDir,
    port: u16,
}

impl Database {
    pub fn start() -> Self {
        let database = Self { directory: tempfile::tempdir().unwrap(), port: web::free_port() };
        std::fs::set_permissions(&database.directory, PermissionsExt::from_mode(0o755)).unwrap();
        database.lab("up").exits(0);
        database
    }

    pub fn lab(&self, verb: &str) -> Ran {
        let mut lab = std::process::Command::new(repository().join("ci/labs/postgres-lab"));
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
