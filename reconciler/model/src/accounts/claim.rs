//! What fairsync remembers of the objects that a policy has named. Only these are ever removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::change::{ObjectAction, PlannedObject};
use super::field::Fields;
use super::key::{ObjectKey, ObjectKind};
use crate::Time;

/// Those on one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    /// The system's own name for the cluster. On another one, these mean nothing.
    pub identity: Option<String>,
    pub objects: BTreeMap<ObjectKey, Claim>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// Of an account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The fields that are managed, each with its last confirmed value, or else empty.
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub fields: Fields,
    /// It was to be made, and has not been seen yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unseen: bool,
    /// The policy never named it, and it is closed only under `strangers: remove`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_stranger: bool,
    /// A limit of someone else's that closing replaced, and reopening puts back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_closing: Option<String>,
    /// When it was first found to be leaving.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Time>,
    /// It counts towards `max_deletes`. Only a plan knows that.
    #[serde(skip)]
    pub is_leaving: bool,
    /// Who let its deletion past `max_deletes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
}

impl Claims {
    /// Takes note of a change that a read-back has shown.
    pub fn confirm(&mut self, done: &PlannedObject) {
        if done.action == ObjectAction::Delete {
            self.objects.remove(&done.key());
        } else if let Some(claim) = self.objects.get_mut(&done.key()) {
            claim.is_unseen = false;
            claim.fields.retain(|field, value| match done.changes.get(field) {
                Some(change) => change.new.as_ref().map(|new| value.clone_from(new)).is_some(),
                None => true,
            });
        }
    }

    /// Leaves only the accounts, for a file that is published.
    pub fn drop_names(&mut self) {
        self.objects.retain(|key, _| key.kind == ObjectKind::Account);
        let approvers = self.objects.values_mut().filter_map(|claim| claim.approved_by.as_mut());
        approvers.for_each(|name| *name = "an operator".to_owned());
    }
}
