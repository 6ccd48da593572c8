//! What to ask each cluster.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{ACCEPT_SURPLUS, ClusterKind, SettingKey, SlurmSetting, State};
use fairsync_policy::{Members, Policy};
use fairsync_targets::{Names, Scope};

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
            scope
                .objects
                .get_or_insert_default()
                .extend(rule.members.iter().map(|m| m.object.clone()));
            scope.demand |= rule.reads_demand();
            // Without surplus a quota is a cap, and must not stand idle.
            let is_quota = rule.reads_demand() && rule.cluster_kind == ClusterKind::Htcondor;
            scope.settings.extend(is_quota.then(|| ACCEPT_SURPLUS.to_owned()));
            scope.settings.extend(rule.accept_surplus.map(|_| ACCEPT_SURPLUS.to_owned()));
            let sanctions = rule.grants().into_iter().flat_map(|terms| &terms.sanctions);
            scope.settings.extend(sanctions.map(|sanction| sanction.setting.clone()));
            if let Some(name) = rule.property() {
                survey.properties.entry(rule.cluster.clone()).or_default().insert(name.to_owned());
            }
        }
        for policy in policies {
            for rule in &policy.rules {
                let Some(terms) = rule.accounts() else { continue };
                let names = survey.add_accounts(&rule.cluster);
                for (position, _) in &terms.names {
                    match &policy.groups[*position].account.members {
                        Some(Members::Listed(users)) => names.users.extend(users.iter().cloned()),
                        Some(Members::OfUnixGroup(name)) => {
                            _ = names.unix_groups.insert(name.clone())
                        }
                        None => {}
                    }
                }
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
            if connection.permit.as_ref().is_some_and(|permit| permit.accounts.is_some()) {
                self.add_accounts(cluster);
            }
        }
        for (cluster, &kind) in &policy.targets {
            for (setting, _) in kind.settings() {
                self.add(cluster, kind, setting).pool = true;
            }
        }
        self.scopes.values_mut().for_each(|(_, scope)| scope.objects = None);
        self
    }

    pub fn add_key(&mut self, key: &SettingKey, kind: ClusterKind) {
        let is_new = !self.scopes.contains_key(&key.cluster);
        let objects = &mut self.add(&key.cluster, kind, &key.setting).objects;
        if is_new || objects.is_some() {
            objects.get_or_insert_default().insert(key.object.clone());
        }
    }

    pub fn add(&mut self, cluster: &str, kind: ClusterKind, setting: &str) -> &mut Scope {
        let (_, scope) = self.scopes.entry(cluster.to_owned()).or_insert((kind, Scope::default()));
        scope.settings.insert(setting.to_owned());
        scope
    }

    /// Of a Slurm cluster, with their shares.
    pub fn add_accounts(&mut self, cluster: &str) -> &mut Names {
        self.add(cluster, ClusterKind::Slurm, SlurmSetting::Fairshare.name())
            .accounts
            .get_or_insert_default()
    }

    pub fn kind(&self, cluster: &str) -> Option<ClusterKind> {
        self.scopes.get(cluster).map(|&(kind, _)| kind)
    }
}
