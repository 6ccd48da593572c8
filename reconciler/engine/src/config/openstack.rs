//! A cluster's `openstack` section.

use std::sync::Arc;
use std::time::Duration;

use fairsync_yaml::{Name, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::openstack::{CloudEntry, Project};
use fairsync_base::config::Checker;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["cloud"]))]
pub struct OpenstackSpec {
    /// The entry under `clouds` in clouds.yaml.
    pub cloud: Option<Name>,
    /// The clouds.yaml. Default: OS_CLIENT_CONFIG_FILE, else the first in the usual places.
    pub clouds_file: Option<Text>,
    /// The project to read. Default: the one that the entry logs in to.
    pub project_id: Option<Name>,
}

pub(super) fn openstack(
    checker: &Checker,
    spec: Option<&OpenstackSpec>,
    time_limit: Duration,
) -> Option<Arc<Project>> {
    let spec = spec?;
    let entry = CloudEntry {
        name: spec.cloud.as_ref()?.0.clone(),
        file: checker.path(&spec.clouds_file),
        first_directory: checker.base.clone(),
    };
    let id = spec.project_id.as_ref().map(|id| id.0.clone());
    Some(Arc::new(Project::new(entry, id, time_limit)))
}
