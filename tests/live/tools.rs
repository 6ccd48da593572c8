//! Other people's programs that several tests use.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{Ran, Site};

/// Where `ci/install` put it.
pub fn tool(path: &str) -> PathBuf {
    let tools = std::env::var_os("FAIRSYNC_TOOLS").unwrap_or("/opt/fairsync-ci".into());
    let tool = PathBuf::from(tools).join(path);
    assert!(tool.exists(), "{} is missing; run ci/install", tool.display());
    tool
}

/// A path in the HTCondor under test, which `ci/test-scheduler` may choose.
pub fn htcondor(path: &str) -> PathBuf {
    let version = std::env::var("FAIRSYNC_HTCONDOR").unwrap_or("htcondor".to_owned());
    tool(&format!("{version}/htcondor/{path}"))
}

/// Runs it in the site's directory. `line` is split at spaces.
#[track_caller]
pub fn openssl(site: &Site, line: &str) {
    let mut openssl = Command::new("openssl");
    openssl.args(line.split_whitespace()).current_dir(site.path(""));
    Ran::from(openssl.output().unwrap()).exits(0);
}
