//! What the clusters looked like at one time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::accounts::Inventory;
use crate::{
    Assignment, ClusterKind, Csv2Setting, Fault, FaultKind, KubernetesSetting, Multifactor, Permit,
    Setting, SettingKey, State, Time, Value,
};

/// Whether the built-in setting of this name is pulled. [`ClusterKind::pulls`] is right for a
/// `command` cluster too.
pub fn is_published(setting: &str) -> bool {
    ClusterKind::with_built_in(setting).is_some_and(|kind| kind.pulls(setting))
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub taken_at: Time,
    pub clusters: BTreeMap<String, ClusterSnapshot>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterSnapshot {
    /// The system's own name for the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// Why nothing could be observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What kind of failure `error` is, if its target said. It is not saved.
    #[serde(skip)]
    pub fault: Option<FaultKind>,
    pub settings: BTreeMap<String, Reading>,
    /// Cores that can run jobs.
    pub pool_cores: Option<i64>,
    /// Absent when there is no host config, which allows everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permit: Option<Permit>,
    /// The workers that are up, by their full names in lower case.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub nodes: BTreeMap<String, Node>,
    /// By group; one without jobs need not be listed. Absent when it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demand: Option<BTreeMap<String, Demand>>,
    /// By group and by the scheduler's word for why, how many jobs wait.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub waiting: BTreeMap<String, BTreeMap<String, u64>>,
    /// Of the properties of the cloud's project that were asked for, those that are set.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, Value>,
    /// Why they could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub property_error: Option<String>,
    /// Of a Slurm cluster, for a simulation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multifactor: Option<Multifactor>,
    /// Of a Slurm cluster, if they were asked for, or why they could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accounts: Option<Result<Inventory, String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub cores: i64,
    /// The cores that each group's jobs hold.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub used: BTreeMap<String, i64>,
    /// The groups that it advertises, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Assignment>,
}

/// The cores of a group's jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Demand {
    pub running: i64,
    pub idle: i64,
}

/// One setting across all objects of a cluster, managed or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub values: BTreeMap<String, Value>,
    /// Why this setting could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What kind of failure `error` is, if its target said. It is not saved.
    #[serde(skip)]
    pub fault: Option<FaultKind>,
    /// Why the system ignores this setting, as it is configured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_effect: Option<String>,
    /// Each value counts only in proportion to the largest one.
    pub relative: bool,
    /// The value of any other object, where a write creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<Value>,
    /// By object, what keeps its value from working as meant, or why it has none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub caveats: BTreeMap<String, String>,
    /// Where the objects form a tree: by object, the one above it. Only the root has no entry.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parents: BTreeMap<String, String>,
    /// By object, the usage that the scheduler itself holds against its value: Slurm's RawUsage, or
    /// what is in use of a quota.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub usage: BTreeMap<String, crate::Decimal>,
    /// By object, its full name, where the system has a short one too.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub full_names: BTreeMap<String, String>,
    /// By object, the lowest value that the system takes for it, and why.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub least: BTreeMap<String, (crate::Decimal, String)>,
}

impl Reading {
    pub fn failed(error: String) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

impl From<Fault> for Reading {
    fn from(Fault { kind, message }: Fault) -> Self {
        Self { fault: Some(kind), ..Self::failed(message) }
    }
}

impl From<Fault> for ClusterSnapshot {
    fn from(Fault { kind, message }: Fault) -> Self {
        Self { fault: Some(kind), ..Self::failed(message) }
    }
}

impl ClusterSnapshot {
    /// Why not one setting could be read. A failure of no stated kind may pass.
    pub fn outage(&self) -> Option<Fault> {
        let fault = |error: &Option<String>, kind: Option<FaultKind>| {
            Some(Fault { kind: kind.unwrap_or(FaultKind::Passing), message: error.clone()? })
        };
        fault(&self.error, self.fault).or_else(|| {
            let faults = self.settings.values().map(|reading| fault(&reading.error, reading.fault));
            faults.collect::<Option<Vec<_>>>()?.into_iter().next()
        })
    }

    pub fn failed(error: String) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    /// Whether leave for `accounts` covers the key: a field of an account below `under`, where its
    /// setting has no entry of its own in `allow`.
    pub fn goes_with_accounts(&self, key: &SettingKey) -> bool {
        let Some((permit, reading)) = self.permit.as_ref().zip(self.settings.get(&key.setting))
        else {
            return false;
        };
        // Only accounts have parents on Slurm. A file may hold a circle.
        let parent = |name: &String| reading.parents.get(name);
        let above = || std::iter::successors(parent(&key.object), |name| parent(name)).take(64);
        permit.allow.iter().all(|permission| permission.set != key.setting)
            && permit.accounts.as_ref().is_some_and(|own| above().any(|above| *above == own.under))
    }

    /// Shows a value as a cluster would once it has taken a write.
    pub fn set(&mut self, setting: &str, object: &str, value: Value) {
        self.settings
            .entry(setting.to_owned())
            .or_default()
            .values
            .insert(object.to_owned(), value);
    }

    /// The observed value, or why there is none.
    pub fn value(&self, key: &SettingKey) -> Result<&Value, String> {
        let reading = self.reading(key)?;
        reading.values.get(&key.object).or(reading.unlisted.as_ref()).ok_or_else(|| {
            if let Some(why) = reading.caveats.get(&key.object) {
                return format!("{key}: {why}");
            }
            let lacks = match KubernetesSetting::named(&key.setting).map(Setting::Kubernetes) {
                Some(setting) if setting.hard_quota().is_some() => ", or has no such ResourceQuota",
                Some(setting) if setting.flat_quota().is_some() => ", or has no such flavor with that resource",
                _ => "",
            };
            let noun = match key.setting.split_once('.') {
                // The cloud is the cluster, and its objects are groups.
                _ if Csv2Setting::named(&key.setting).is_some() => "group",
                parts => parts.map_or("object", |(noun, _)| noun),
            };
            format!(
                "{noun} `{}` does not exist on {}{lacks}; create it, or name the right one under `objects`",
                key.object, key.cluster
            )
        })
    }

    /// All values of the key's setting, or why they are unknown.
    pub fn reading(&self, key: &SettingKey) -> Result<&Reading, String> {
        let reading = self.settings.get(&key.setting);
        if let Some(error) = self.error.as_ref().or(reading.and_then(|r| r.error.as_ref())) {
            return Err(format!("cannot observe {}: {error}", key.cluster));
        }
        reading.ok_or_else(|| format!("{} was not observed on {}", key.setting, key.cluster))
    }
}

impl Snapshot {
    /// [`Snapshot::with_pulled`], where only the state knows the clusters' kinds.
    pub fn with_published(&self, state: &State) -> Cow<'_, Self> {
        self.with_pulled(state, |_| None)
    }

    /// With the values of the pulled settings, which only the state knows. `kind_of` gives a
    /// cluster's kind; failing that, the state does, or else the setting's name.
    pub fn with_pulled(
        &self,
        state: &State,
        kind_of: impl Fn(&str) -> Option<ClusterKind>,
    ) -> Cow<'_, Self> {
        let mut whole = Cow::Borrowed(self);
        for (name, cluster) in &self.clusters {
            let kind = kind_of(name).or_else(|| {
                state
                    .owned
                    .iter()
                    .find(|(key, _)| key.cluster == *name)
                    .map(|(_, owned)| owned.kind)
            });
            let is_pulled = |setting: &&String| {
                kind.or_else(|| ClusterKind::with_built_in(setting))
                    .is_some_and(|kind| kind.pulls(setting))
            };
            for setting in cluster.settings.keys().filter(is_pulled) {
                let cluster = whole.to_mut().clusters.get_mut(name);
                let Some(reading) = cluster.and_then(|c| c.settings.get_mut(setting)) else {
                    continue;
                };
                reading.unlisted = Some(Value::Word("unset".to_owned()));
                reading.values = (state.owned.iter())
                    .filter(|(key, _)| (&key.cluster, &key.setting) == (name, setting))
                    .map(|(key, owned)| (key.object.clone(), owned.applied.clone()))
                    .collect();
            }
        }
        whole
    }

    fn permit(&self, key: &SettingKey) -> Option<&Permit> {
        let cluster = self.clusters.get(&key.cluster)?;
        cluster.permit.as_ref().filter(|_| !cluster.goes_with_accounts(key))
    }

    /// Says why the host would not let `key` be written at all, if it would not.
    pub fn covers(&self, key: &SettingKey) -> Result<(), String> {
        self.permit(key).map_or(Ok(()), |permit| permit.permissions(key).map(drop))
    }

    /// The key's object by its full name.
    pub fn full_name<'a>(&'a self, key: &'a SettingKey) -> &'a str {
        self.reading(key)
            .ok()
            .and_then(|all| all.full_names.get(&key.object))
            .unwrap_or(&key.object)
    }

    /// Says why the host or the system would refuse this write, if it would.
    pub fn permits(&self, key: &SettingKey, value: &Value) -> Result<(), String> {
        let least = self.reading(key).ok().and_then(|all| all.least.get(&key.object));
        if let Some((_, why)) =
            least.filter(|(least, _)| value.number().is_some_and(|number| number < *least))
        {
            return Err(why.clone());
        }
        self.permit(key).map_or(Ok(()), |permit| permit.check(key, value))
    }

    /// The cluster of `key`, or why it is unknown.
    pub fn cluster(&self, key: &SettingKey) -> Result<&ClusterSnapshot, String> {
        self.named(&key.cluster)
    }

    /// The cluster of this name, or why it is unknown.
    pub fn named(&self, name: &str) -> Result<&ClusterSnapshot, String> {
        self.clusters
            .get(name)
            .ok_or_else(|| format!("the snapshot does not hold the cluster {name}"))
    }

    /// The observed value, or why there is none.
    pub fn value(&self, key: &SettingKey) -> Result<&Value, String> {
        self.cluster(key)?.value(key)
    }

    /// All values of the key's setting, or why they are unknown.
    pub fn reading(&self, key: &SettingKey) -> Result<&Reading, String> {
        self.cluster(key)?.reading(key)
    }
}
