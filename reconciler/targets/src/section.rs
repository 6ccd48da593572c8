//! One cluster's section of the host config, from which its system builds a target.

use std::sync::Arc;
use std::time::Duration;

use fairsync_base::Secret;
use fairsync_base::config::Checker;
use fairsync_yaml::Path;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::Target;
use crate::openstack::Project;

/// What the keys that all clusters share have said, and where a system adds its own findings.
pub struct Section<'a> {
    pub checker: &'a mut Checker,
    /// The cluster's name in the policy.
    pub name: &'a str,
    pub path: &'a Path,
    /// For one call to the cluster.
    pub time_limit: Duration,
    /// The settings that `allow` names.
    pub allowed: &'a [&'a str],
    /// The settings that the cluster has: the built-in ones, and any that its keys define.
    pub settings: &'a mut Vec<String>,
    /// What its `openstack` key names.
    pub openstack: Option<Arc<Project>>,
    /// The secrets that `doctor` is to check, each with what it calls it.
    pub secrets: &'a mut Vec<(String, Secret)>,
}

/// The keys that one system adds to a cluster's section.
pub(crate) trait HostKeys: Default + DeserializeOwned + JsonSchema {
    /// Reports what is wrong, and builds the target all the same. It opens nothing.
    fn build(self, section: Section) -> Arc<dyn Target>;

    /// The cluster that this shell's clients reach, if the system can do without a host config.
    fn without_config(time_limit: Duration) -> Option<Arc<dyn Target>>;
}
