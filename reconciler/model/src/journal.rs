//! The account of what was written, and under which policy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Decimal, SettingKey, Time, Value};

/// What a change answers to.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    Policy,
    Usage,
    Drift,
    Override,
    Rollback,
}

impl Cause {
    pub const ALL: [Self; 5] =
        [Self::Policy, Self::Usage, Self::Drift, Self::Override, Self::Rollback];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One version of a policy directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// The commit id, or for a plain directory a digest of its files.
    pub id: String,
    pub author: Option<String>,
    pub subject: Option<String>,
    /// Each file's text by its name.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Journalled before the write, and not read back yet.
    Pending,
    /// The read-back showed the new value.
    Applied,
    /// The read-back showed another value.
    Failed,
    /// The setting was given up without a write.
    Released,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalEntry {
    pub time: Time,
    pub revision: String,
    /// The revision's author.
    pub author: Option<String>,
    /// Who ran the command; absent when the daemon acted.
    pub operator: Option<String>,
    pub rule: String,
    pub group: String,
    pub cluster: String,
    pub object: String,
    pub setting: String,
    /// What the cluster showed.
    pub old: Option<Value>,
    /// What fairsync had last set, which differs from `old` after drift.
    pub last_applied: Option<Value>,
    pub new: Option<Value>,
    pub cause: Cause,
    pub reason: String,
    /// The group's contributed usage, in amount-seconds.
    pub usage: Option<Decimal>,
    /// The group's consumed usage, under a `balance` rule.
    pub consumed: Option<Decimal>,
    pub outcome: Outcome,
    pub error: Option<String>,
}

impl JournalEntry {
    pub fn key(&self) -> SettingKey {
        SettingKey {
            cluster: self.cluster.clone(),
            setting: self.setting.clone(),
            object: self.object.clone(),
        }
    }
}
