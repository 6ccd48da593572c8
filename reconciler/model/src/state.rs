//! What fairsync remembers between cycles.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::accounts::Claims;
use crate::{
    Allotment, Assignment, ClusterKind, Decimal, OnRemove, Setting, SettingKey, Time, Value, stamp,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    #[serde(with = "as_pairs")]
    pub owned: BTreeMap<SettingKey, Owned>,
    pub suspensions: Vec<Suspension>,
    /// The latest suspensions that someone ended, oldest first.
    pub resumed: Vec<Resumed>,
    /// When the usage behind the last apply was taken in.
    pub usage_at: Option<Time>,
    /// By cluster.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub accounts: BTreeMap<String, Claims>,
}

/// A setting that a rule manages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owned {
    pub rule: String,
    pub group: String,
    pub kind: ClusterKind,
    /// The rule's own choice, kept because it is needed once the rule is gone.
    pub on_remove: Option<OnRemove>,
    /// The last value that a read-back confirmed.
    pub applied: Value,
    /// The value before the first write.
    pub original: Value,
    /// The rule's text when the value last settled, to tell a policy change from new usage.
    pub rule_digest: String,
    /// Likewise for the overrides that bore on the value.
    pub overrides_digest: String,
    pub memory: Memory,
}

/// What the guards need to know of the past.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// Values that were replaced within the last hour, each with the time of its replacement.
    pub replaced: Vec<Since>,
    /// Pending decreases, highest first: the rule has wanted `value` or less since `time`.
    pub lows: Vec<Since>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Since {
    pub time: Time,
    pub value: Decimal,
}

/// An operator's order to write nothing, for one rule or for all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspension {
    pub rule: Option<String>,
    pub by: String,
    pub reason: String,
    pub since: Time,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resumed {
    pub suspension: Suspension,
    pub by: String,
    pub at: Time,
}

impl Memory {
    /// A pending decrease may not go below what the rule has wanted since it began.
    pub fn note_wanted(&mut self, wanted: Decimal) {
        self.lows.iter_mut().for_each(|low| low.value = low.value.max(wanted));
    }
}

impl Suspension {
    /// What it covers, in words.
    pub fn scope(&self) -> String {
        self.rule.as_ref().map_or("all rules".to_owned(), |rule| format!("rule {rule}"))
    }

    pub fn is_active(&self, at: Time) -> bool {
        self.until.is_none_or(|until| at < until)
    }

    pub fn describe(&self) -> String {
        let until = self.until.map_or("resumed".to_owned(), stamp);
        format!("suspended by {} until {until}: {}", self.by, self.reason)
    }
}

impl State {
    /// The managed values of one setting, on all clusters.
    pub fn owned_of(&self, setting: Setting) -> impl Iterator<Item = (&SettingKey, &Owned)> {
        self.owned
            .iter()
            .filter(move |(key, owned)| owned.kind.setting(&key.setting) == Some(setting))
    }

    /// What each node is told, by cluster and node. A node that two owners hold, because only one
    /// of them could be written, is told nothing and so stays as it is.
    pub fn assignments(&self) -> BTreeMap<(String, String), Assignment> {
        let mut all = BTreeMap::new();
        for (key, owned) in self.owned_of(Setting::SHARED_GROUPS) {
            let allotment = Allotment::read(&owned.applied).unwrap_or_default();
            for node in allotment.nodes() {
                all.entry((key.cluster.clone(), node.clone()))
                    .and_modify(|first| *first = None)
                    .or_insert_with(|| Some(allotment.assignment(&key.object, node)));
            }
        }
        all.into_iter().filter_map(|(node, assignment)| Some((node, assignment?))).collect()
    }

    /// Of the orders that cover a rule, the one that lasts longest.
    pub fn suspension(&self, rule: &str, at: Time) -> Option<&Suspension> {
        let covers = |order: &&Suspension| {
            order.is_active(at) && order.rule.as_ref().is_none_or(|name| name == rule)
        };
        self.suspensions
            .iter()
            .filter(covers)
            .max_by_key(|order| (order.until.is_none(), order.until))
    }
}

/// JSON objects take only text as keys.
mod as_pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{BTreeMap, Owned, SettingKey};

    type Map = BTreeMap<SettingKey, Owned>;

    pub fn serialize<S: Serializer>(map: &Map, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map, D::Error> {
        Ok(Vec::<(SettingKey, Owned)>::deserialize(deserializer)?.into_iter().collect())
    }
}
