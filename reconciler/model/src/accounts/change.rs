//! What a plan does to an object.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::key::{ObjectKey, ObjectKind};
use crate::{Cause, Decimal, Outcome, SettingKey, Value};

/// How the journal spells an object that is not there, and one of which no field is named.
pub(super) const ABSENT: &str = "absent";
pub(super) const PRESENT: &str = "present";
pub(super) const BETWEEN_FIELDS: &str = "; ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ObjectAction {
    Create,
    Update,
    Move,
    Close,
    Delete,
}

impl ObjectAction {
    pub const ALL: [Self; 5] = [Self::Create, Self::Update, Self::Move, Self::Close, Self::Delete];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A side is absent where the field is not set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldChange {
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedObject {
    pub rule: String,
    pub group: String,
    pub cluster: String,
    pub kind: ObjectKind,
    pub name: String,
    pub action: ObjectAction,
    /// By field.
    pub changes: BTreeMap<String, FieldChange>,
    pub cause: Cause,
    pub reason: String,
    /// Why it is not done, or failed.
    pub error: Option<String>,
    /// The code with which an operator lets a refused deletion through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

impl PlannedObject {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.kind, &self.name)
    }

    /// What the journal files it under.
    pub fn setting_key(&self) -> SettingKey {
        let (cluster, object) = (self.cluster.clone(), self.name.clone());
        SettingKey { cluster, setting: self.kind.name().to_owned(), object }
    }

    /// The value that a field gets.
    pub fn sets(&self, field: &str) -> Option<&str> {
        self.changes.get(field)?.new.as_deref()
    }

    /// The journal's old value and its new one.
    pub fn journalled(&self) -> (Value, Value) {
        let side = |value: fn(&FieldChange) -> &Option<String>| {
            let pairs = (self.changes.iter()).map(|(field, change)| {
                format!("{field}={}", value(change).as_deref().unwrap_or(""))
            });
            let text = pairs.collect::<Vec<_>>().join(BETWEEN_FIELDS);
            Value::Word(if text.is_empty() { PRESENT.to_owned() } else { text })
        };
        let (old, new) = (side(|change| &change.old), side(|change| &change.new));
        match self.action {
            ObjectAction::Create => (Value::Word(ABSENT.to_owned()), new),
            ObjectAction::Delete => (old, Value::Word(ABSENT.to_owned())),
            ObjectAction::Update | ObjectAction::Move | ObjectAction::Close => (old, new),
        }
    }

    /// Its changes, for people to read.
    pub fn in_words(&self) -> String {
        let shown = |value: &Option<String>| value.clone().unwrap_or("unset".to_owned());
        let changes =
            self.changes.iter().map(|(field, FieldChange { old, new })| match self.action {
                ObjectAction::Create => format!("{field} {}", shown(new)),
                _ => format!("{field} {} → {}", shown(old), shown(new)),
            });
        changes.collect::<Vec<_>>().join(BETWEEN_FIELDS)
    }
}

/// An account or a member under the managed root that the policy does not name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stranger {
    pub cluster: String,
    pub kind: ObjectKind,
    pub name: String,
    /// The account that it is directly under.
    pub parent: String,
    /// Its fraction of the shares there.
    pub part: Decimal,
}

impl Stranger {
    /// Its name, with its part.
    pub fn brief(&self) -> String {
        let key = ObjectKey::new(self.kind, &self.name);
        let noun = if self.kind == ObjectKind::Account { "account" } else { "user" };
        format!("the {noun} {} ({:.1}%)", key.user(), self.part.to_f64() * 100.0)
    }

    /// Whether it is an account that has more shares than all its siblings together.
    pub fn dominates(&self) -> bool {
        self.kind == ObjectKind::Account && self.part.to_f64() > 0.5 && self.part < Decimal::ONE
    }
}
