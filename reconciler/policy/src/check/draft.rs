//! A rule while it is being checked.

use fairsync_model::{ClusterKind, OnRemove, SettingSpec};

use crate::document::Path;
use crate::{Form, Guards, Member};

/// What is known of a rule when its kind's turn comes. Whatever is absent was reported.
pub struct Draft<'a> {
    pub path: &'a Path,
    pub obs: Option<&'a str>,
    pub set: Option<&'a str>,
    pub on_remove: Option<OnRemove>,
    pub cluster_kind: Option<ClusterKind>,
    pub spec: Option<SettingSpec>,
    /// The groups that it covers. The kind may change these three.
    pub members: Vec<Member>,
    pub form: Option<Form>,
    pub guards: Guards,
}
