//! A cluster's values, by the group that they belong to.

use std::collections::BTreeMap;

use fairsync_model::{ClusterKind, ClusterSnapshot, Decimal, Value};
use fairsync_policy::{Group, Policy};

/// What the groups are called on one cluster.
pub struct Objects {
    /// For each group.
    own: Vec<String>,
    /// By setting that a rule sets, and group.
    ruled: BTreeMap<String, Vec<Option<String>>>,
}

impl Objects {
    pub fn new(policy: &Policy, cluster: &str, kind: ClusterKind) -> Self {
        let plain = |group: &Group| match kind {
            ClusterKind::Htcondor => group.path.to_lowercase(),
            ClusterKind::Slurm => group.name.to_lowercase(),
            _ => group.name.clone(),
        };
        let (mut own, mut ruled) =
            (Vec::from_iter(policy.groups.iter().map(plain)), BTreeMap::new());
        for rule in policy.rules.iter().filter(|rule| rule.cluster == cluster) {
            let all = vec![None; policy.groups.len()];
            let all = ruled.entry(rule.setting.clone()).or_insert(all);
            for member in &rule.members {
                all[member.position] = Some(member.object.clone());
                if !rule.setting.starts_with("partition.") && !rule.setting.starts_with("qos.") {
                    own[member.position].clone_from(&member.object);
                }
            }
        }
        Self { own, ruled }
    }

    pub fn is_ruled(&self, setting: &str) -> bool {
        self.ruled.contains_key(setting)
    }

    /// The group's object in the rule that gives it this setting.
    pub fn ruled(&self, setting: &str, group: usize) -> Option<&str> {
        self.ruled.get(setting)?.get(group)?.as_deref()
    }

    /// Its account or accounting group. Nothing for the jobs of no group.
    pub fn of(&self, group: usize) -> Option<&str> {
        self.own.get(group).map(String::as_str)
    }
}

pub struct Values<'a> {
    pub objects: &'a Objects,
    pub snapshot: &'a ClusterSnapshot,
}

impl Values<'_> {
    pub fn of_object(&self, setting: &str, object: &str) -> Option<&Value> {
        let reading = self.snapshot.settings.get(setting).filter(|one| one.no_effect.is_none())?;
        reading.values.get(object).or(reading.unlisted.as_ref())
    }

    pub fn of_group(&self, setting: &str, group: usize) -> Option<&Value> {
        self.snapshot.settings.get(setting)?;
        self.of_object(setting, self.objects.ruled(setting, group).or(self.objects.of(group))?)
    }

    pub fn number(&self, setting: &str, group: usize) -> Option<f64> {
        self.of_group(setting, group)?.number().map(Decimal::to_f64)
    }

    /// Of all objects, managed or not.
    pub fn largest(&self, setting: &str) -> f64 {
        let values =
            self.snapshot.settings.get(setting).into_iter().flat_map(|r| r.values.values());
        values.filter_map(Value::number).max().map_or(0.0, Decimal::to_f64)
    }
}
