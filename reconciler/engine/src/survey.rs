//! What to ask each cluster.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{ACCEPT_SURPLUS, ClusterKind, SettingKey, State};
use fairsync_policy::Policy;
use fairsync_targets::Scope;

use crate::Clusters;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub scopes: BTreeMap<String, (ClusterKind, Scope)>,
    /// Of each cluster's OpenStack project.
    pub properties: BTreeMap<String, BTreeSet<String>>,
}

impl Survey {
    /// What the rules write, and what fairsync still owns.
    pub fn of(policy: &Policy, state: &State) -> Self {
        Self::of_all(&[policy], state)
    }

    pub fn of_all(policies: &[&Policy], state: &State) -> Self {
        let mut survey = Self::default();
        for rule in policies.iter().flat_map(|policy| &policy.rules) {
            let scope = survey.add(&rule.cluster, rule.cluster_kind, &rule.setting);
            scope.pool |= rule.needs_pool();
            scope.demand |= rule.reads_demand();
            // Without surplus a quota is a cap, and must not stand idle.
            let is_quota = rule.reads_demand() && rule.cluster_kind == ClusterKind::Htcondor;
            scope.settings.extend(is_quota.then(|| ACCEPT_SURPLUS.to_owned()));
            scope.settings.extend(rule.accept_surplus.map(|_| ACCEPT_SURPLUS.to_owned()));
            if let Some(name) = rule.property() {
                survey.properties.entry(rule.cluster.clone()).or_default().insert(name.to_owned());
            }
        }
        state.owned.iter().for_each(|(key, owned)| survey.add_key(key, owned.kind));
        survey
    }

    /// Adds what a policy that is yet to be written could set: every built-in setting of this
    /// one's clusters, and all that the host allows.
    pub fn widen(mut self, policy: &Policy, clusters: &Clusters) -> Self {
        for (cluster, connection) in clusters.configured() {
            for permission in connection.permit.iter().flat_map(|permit| &permit.allow) {
                self.add(cluster, connection.kind, &permission.set);
            }
        }
        for (cluster, &kind) in &policy.targets {
            for (setting, _) in kind.settings() {
                self.add(cluster, kind, setting).pool = true;
            }
        }
        self
    }

    pub fn add_key(&mut self, key: &SettingKey, kind: ClusterKind) {
        self.add(&key.cluster, kind, &key.setting);
    }

    pub fn add(&mut self, cluster: &str, kind: ClusterKind, setting: &str) -> &mut Scope {
        let (_, scope) = self.scopes.entry(cluster.to_owned()).or_insert((kind, Scope::default()));
        scope.settings.insert(setting.to_owned());
        scope
    }

    pub fn kind(&self, cluster: &str) -> Option<ClusterKind> {
        self.scopes.get(cluster).map(|&(kind, _)| kind)
    }
}
