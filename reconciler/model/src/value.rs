//! The values that settings take.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use crate::Decimal;

/// What a limit that is not set reads as.
pub const UNLIMITED: &str = "unlimited";
/// The share of a Slurm account whose children compete with its siblings.
pub const PARENT: &str = "parent";
/// The priority of a Slurm account that has none of its own.
pub const INHERITED: &str = "inherited";
/// The share of an account that the same plan makes.
pub const NEW: &str = "new";

const WITH_DEFAULT: &str = " with default ";

/// A setting's value. Rules give numbers; a system may also hold a word, such as `unlimited`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(Decimal),
    Word(String),
}

impl From<Decimal> for Value {
    fn from(number: Decimal) -> Self {
        Self::Number(number)
    }
}

impl Value {
    pub fn whole(units: i64) -> Self {
        Self::Number(Decimal::whole(units))
    }

    pub fn parse(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Word(text.to_owned()), Self::Number)
    }

    pub fn is_unlimited(&self) -> bool {
        matches!(self, Self::Word(word) if word == UNLIMITED)
    }

    /// Whether its object is yet to be made, so that it has no value to go back to.
    pub fn is_new(&self) -> bool {
        matches!(self, Self::Word(word) if word == NEW)
    }

    /// The value of `account.qos`, from sacctmgr's two fields.
    pub fn of_qos(list: &str, default: &str) -> Self {
        let list = if list.is_empty() { INHERITED } else { list };
        Self::Word(if default.is_empty() {
            list.to_owned()
        } else {
            format!("{list}{WITH_DEFAULT}{default}")
        })
    }

    /// Those two fields, each empty where it is inherited.
    pub fn qos(&self) -> Option<(&str, &str)> {
        let Self::Word(word) = self else { return None };
        let (list, default) = word.split_once(WITH_DEFAULT).unwrap_or((word, ""));
        Some((if list == INHERITED { "" } else { list }, default))
    }

    pub fn number(&self) -> Option<Decimal> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Word(_) => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => f.pad(word),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        serde_json::from_str(raw.get())
            .map(Self::Number)
            .or_else(|_| serde_json::from_str(raw.get()).map(Self::Word))
            .map_err(|_| de::Error::custom("expected a number or a word"))
    }
}
