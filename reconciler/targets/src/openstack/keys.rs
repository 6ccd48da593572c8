//! A cluster's `openstack` section.

use std::sync::Arc;
use std::time::Duration;

use fairsync_base::config::Checker;
use fairsync_yaml::{Name, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::CloudEntry;
use super::project::Project;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["cloud"]))]
pub struct OpenstackSpec {
    /// The entry under `clouds` in clouds.yaml.
    cloud: Option<Name>,
    /// The clouds.yaml. Default: OS_CLIENT_CONFIG_FILE, else the first in the usual places.
    clouds_file: Option<Text>,
    /// The project to read. Default: the one that the entry logs in to.
    project_id: Option<Name>,
}

impl OpenstackSpec {
    /// Nothing if the section names no cloud, which its schema has reported.
    pub fn project(&self, checker: &Checker, time_limit: Duration) -> Option<Arc<Project>> {
        let entry = CloudEntry {
            name: self.cloud.as_ref()?.0.clone(),
            file: checker.path(&self.clouds_file),
            first_directory: checker.base.clone(),
        };
        let id = self.project_id.as_ref().map(|id| id.0.clone());
        Some(Arc::new(Project::new(entry, id, time_limit)))
    }
}
