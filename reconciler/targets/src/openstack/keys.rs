//! A cluster's `openstack` section, and the other keys of an OpenStack cluster.

use std::sync::Arc;
use std::time::Duration;

use fairsync_base::config::Checker;
use fairsync_yaml::{Name, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::CloudEntry;
use super::project::Project;
use super::target::Openstack;
use crate::section::HostKeys;
use crate::{Section, Target};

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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct TargetKeys {
    /// For openstack: whether Nova takes its limits from Keystone. Default: false.
    unified_limits: Option<bool>,
    /// For openstack with unified limits: the resource class that counts as GPUs. Default: VGPU.
    gpu_class: Option<Name>,
}

impl HostKeys for TargetKeys {
    fn build(self, Section { checker, path, openstack, .. }: Section) -> Arc<dyn Target> {
        if !checker.document.mentions(&path.at("openstack")) {
            checker.document.key_error(
                path,
                "`openstack` is missing",
                "add `openstack: {cloud: NAME}`",
            );
        }
        let has_unified_limits = self.unified_limits == Some(true);
        if !has_unified_limits {
            checker.document.forbid(path, &["gpu_class"], "without `unified_limits: true`");
        }
        let gpu_class = self.gpu_class.map_or("VGPU".to_owned(), |name| name.0);
        Arc::new(Openstack { project: openstack, has_unified_limits, gpu_class })
    }

    fn without_config(_: Duration) -> Option<Arc<dyn Target>> {
        None
    }
}
