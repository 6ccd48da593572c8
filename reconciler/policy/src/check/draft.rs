//! A rule while it is being checked.

use fairsync_model::{ClusterKind, OnRemove, SettingSpec};

use crate::document::{Name, Path};
use crate::{Form, Guards, Member};

/// What is known of a rule when its kind's turn comes. Whatever is absent was reported.
pub struct Draft<'a> {
    pub path: &'a Path,
    pub target: Option<&'a str>,
    /// This one among them.
    pub all_targets: &'a [Name],
    pub set: Option<&'a str>,
    pub on_remove: Option<OnRemove>,
    pub cluster_kind: Option<ClusterKind>,
    pub spec: Option<SettingSpec>,
    /// The groups that it covers. The kind may change this and what follows.
    pub members: Vec<Member>,
    pub form: Option<Form>,
    pub guards: Guards,
    pub takes_tree_shares: bool,
}

impl Draft<'_> {
    /// What its setting counts, if that is a hard quota.
    pub fn hard_quota(&self) -> Option<fairsync_model::Resource> {
        self.cluster_kind?.setting(self.set?)?.hard_quota()
    }
}
