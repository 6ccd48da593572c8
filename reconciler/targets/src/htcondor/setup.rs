//! Where a pool's config is, and how its tools are run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fairsync_model::Fault;

use crate::process::Runner;

/// The attributes in which a startd advertises its groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeAttributes {
    pub owning: String,
    pub shared: String,
}

impl Default for NodeAttributes {
    fn default() -> Self {
        Self { owning: "FAIRSYNC_OWNING_GROUPS".into(), shared: "FAIRSYNC_SHARED_GROUPS".into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Without it nothing can be written.
    pub drop_in: Option<PathBuf>,
    /// Without it the tools find their own.
    pub condor_config: Option<PathBuf>,
    pub node_attributes: NodeAttributes,
}

pub struct Htcondor {
    pub(super) runner: Runner,
    pub(super) setup: Setup,
}

impl Htcondor {
    pub fn new(setup: Setup, time_limit: Duration) -> Self {
        let mut runner = Runner::new(time_limit);
        if let Some(root) = &setup.condor_config {
            runner = reading(&runner, root);
        }
        Self { runner, setup }
    }

    pub(super) fn drop_in(&self) -> Result<&Path, Fault> {
        self.setup.drop_in.as_deref().ok_or_else(|| {
            Fault::misconfigured("fairsync needs a config file of its own to write to; give --config, with `drop_in` for this cluster")
        })
    }
}

/// A runner whose tools start from another config file.
pub fn reading(runner: &Runner, root: &Path) -> Runner {
    let mut runner = runner.clone();
    runner.environment.push(("CONDOR_CONFIG".into(), Some(root.into())));
    runner
}
