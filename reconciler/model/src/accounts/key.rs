//! What an object is called.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a host allows, and a target is asked for, in place of a setting.
pub const ACCOUNTS: &str = "accounts";
/// The account above all others.
pub const ROOT: &str = "root";

/// Its name is the `setting` of a journal entry.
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
pub enum ObjectKind {
    Account,
    /// A user's associations with an account, in all partitions.
    Member,
    /// A user's default account.
    User,
    Coordinator,
}

impl ObjectKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The name is in lower case, and for a member or a coordinator `account/user`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectKey {
    pub kind: ObjectKind,
    pub name: String,
}

impl ObjectKey {
    pub fn new(kind: ObjectKind, name: &str) -> Self {
        Self { kind, name: name.to_ascii_lowercase() }
    }

    pub fn of_account(name: &str) -> Self {
        Self::new(ObjectKind::Account, name)
    }

    /// A member or a coordinator.
    pub fn within(kind: ObjectKind, account: &str, user: &str) -> Self {
        Self::new(kind, &format!("{account}/{user}"))
    }

    /// The account that it is, or belongs to.
    pub fn account(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(account, _)| account)
    }

    pub fn user(&self) -> &str {
        self.name.split_once('/').map_or(&self.name, |(_, user)| user)
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.name)
    }
}

impl From<ObjectKey> for String {
    fn from(key: ObjectKey) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for ObjectKey {
    type Error = strum::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (kind, name) = text.split_once(' ').unwrap_or_default();
        Ok(Self::new(kind.parse()?, name))
    }
}
