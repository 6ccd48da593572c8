//! An HTCondor cluster's keys in the host config.

use std::sync::Arc;
use std::time::Duration;

use fairsync_yaml::{Name, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::knob::Knob;
use super::setup::{Htcondor, NodeAttributes, Setup};
use crate::section::HostKeys;
use crate::{Section, Target};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Keys {
    /// For HTCondor's quotas: the file that fairsync owns, in the negotiator's LOCAL_CONFIG_DIR.
    drop_in: Option<Text>,
    /// For HTCondor: its root config file. Default: CONDOR_CONFIG, else HTCondor's own default.
    condor_config: Option<Text>,
    /// For a shared HTCondor pool: the attributes in which startds advertise their groups.
    node_attributes: NodeAttributesSpec,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
struct NodeAttributesSpec {
    /// The groups that own the node. Default: FAIRSYNC_OWNING_GROUPS.
    owning: Option<Name>,
    /// The groups that may be guests on it. Default: FAIRSYNC_SHARED_GROUPS.
    shared: Option<Name>,
}

impl HostKeys for Keys {
    fn build(self, section: Section) -> Arc<dyn Target> {
        let time_limit = section.time_limit;
        Arc::new(Htcondor::new(setup(section, &self), time_limit))
    }

    /// It can be observed, but only a host config can name a file to write.
    fn without_config(time_limit: Duration) -> Option<Arc<dyn Target>> {
        Some(Arc::new(Htcondor::new(Setup::default(), time_limit)))
    }
}

fn setup(Section { checker, path, allowed, .. }: Section, spec: &Keys) -> Setup {
    let needs_file = |name: &&str| Knob::of_setting(name).is_ok();
    if allowed.iter().any(needs_file) && !checker.document.mentions(&path.at("drop_in")) {
        let hint = "name a file for fairsync to own, such as /etc/condor/config.d/90-fairsync.conf";
        checker.document.key_error(path, "quotas need `drop_in`", hint);
    }
    let mut attribute = |key, given: &Option<Name>, usual| {
        let Some(Name(name)) = given else { return usual };
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_plain || name.starts_with(|c: char| c.is_ascii_digit()) {
            checker.document.error(
                &path.at("node_attributes").at(key),
                format!("`{name}` cannot name an attribute"),
                "use letters, digits and `_`, and start with a letter",
            );
        }
        name.clone()
    };
    let (given, usual) = (&spec.node_attributes, NodeAttributes::default());
    let node_attributes = NodeAttributes {
        owning: attribute("owning", &given.owning, usual.owning),
        shared: attribute("shared", &given.shared, usual.shared),
    };
    let (drop_in, condor_config) = (checker.path(&spec.drop_in), checker.path(&spec.condor_config));
    Setup { drop_in, condor_config, node_attributes }
}
