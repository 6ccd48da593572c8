//! Which records belong to a group or a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fairsync_model::Meta;
use regex::Regex;

#[derive(Clone, Debug)]
pub enum Condition {
    AnyOf(BTreeSet<String>),
    /// Found anywhere in a value, unless anchored.
    Pattern(Regex),
}

/// Conditions on meta keys, all of which must hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Matcher(pub BTreeMap<String, Condition>);

impl Condition {
    pub fn accepts(&self, value: &str) -> bool {
        match self {
            Self::AnyOf(values) => values.contains(value),
            Self::Pattern(pattern) => pattern.is_match(value),
        }
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::AnyOf(ours), Self::AnyOf(theirs)) => ours == theirs,
            (Self::Pattern(ours), Self::Pattern(theirs)) => ours.as_str() == theirs.as_str(),
            _ => false,
        }
    }
}

impl Matcher {
    pub fn equals(key: &str, value: &str) -> Self {
        Self([(key.to_owned(), Condition::AnyOf([value.to_owned()].into()))].into())
    }

    pub fn matches(&self, meta: &Meta) -> bool {
        self.0.iter().all(|(key, condition)| {
            meta.get(key).is_some_and(|values| values.iter().any(|value| condition.accepts(value)))
        })
    }

    pub(crate) fn has_pattern(&self) -> bool {
        self.0.values().any(|condition| matches!(condition, Condition::Pattern(_)))
    }

    /// Each key and value that the matcher names outright.
    pub(crate) fn literals(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(key, condition)| {
            let values = match condition {
                Condition::AnyOf(values) => Some(values),
                Condition::Pattern(_) => None,
            };
            values.into_iter().flatten().map(move |value| (key.as_str(), value.as_str()))
        })
    }

    /// Whether one record with one value a key could satisfy both, as far as can be told:
    /// they share a key, and agree on all that they share.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let mut shared =
            self.0.iter().filter_map(|(key, ours)| Some((ours, other.0.get(key)?))).peekable();
        shared.peek().is_some()
            && shared.all(|pair| match pair {
                (Condition::AnyOf(values), other) | (other, Condition::AnyOf(values)) => {
                    values.iter().any(|value| other.accepts(value))
                }
                (ours, theirs) => ours == theirs,
            })
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|(key, condition)| match condition {
            Condition::AnyOf(values) => {
                format!("{key} = {}", values.iter().cloned().collect::<Vec<_>>().join(" or "))
            }
            Condition::Pattern(pattern) => format!("{key} ~ /{pattern}/"),
        });
        f.write_str(&parts.collect::<Vec<_>>().join(" and "))
    }
}
