//! A Slurm cluster's keys in the host config.

use std::sync::Arc;
use std::time::Duration;

use fairsync_yaml::{Name, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::target::Slurm;
use crate::section::HostKeys;
use crate::{Section, Target};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Keys {
    /// For Slurm: its slurm.conf. Default: SLURM_CONF, else Slurm's own default.
    slurm_conf: Option<Text>,
    /// For Slurm: the ClusterName to expect. With any other, nothing is written.
    cluster_name: Option<Name>,
}

impl HostKeys for Keys {
    fn build(self, Section { checker, time_limit, .. }: Section) -> Arc<dyn Target> {
        let name = self.cluster_name.map(|name| name.0);
        Arc::new(Slurm::new(checker.path(&self.slurm_conf).as_deref(), name, time_limit))
    }

    fn without_config(time_limit: Duration) -> Option<Arc<dyn Target>> {
        Some(Arc::new(Slurm::new(None, None, time_limit)))
    }
}
