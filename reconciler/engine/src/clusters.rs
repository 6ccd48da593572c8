//! The way from a policy's cluster names to the systems behind them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fairsync_model::{
    ACCEPT_SURPLUS, ClusterKind, ClusterSnapshot, Permit, SettingKey, Snapshot, State, Time,
};
use fairsync_policy::{Form, Policy, Total};
use fairsync_targets::cobald::Cobald;
use fairsync_targets::htcondor::{Htcondor, Setup};
use fairsync_targets::slurm::Slurm;
use fairsync_targets::{Scope, Target};
use futures_util::future::{join, join_all};

use crate::Retries;
use crate::openstack::{self, Project};

/// How long one call to a cluster may take, unless the host config says otherwise.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Connection {
    pub kind: ClusterKind,
    pub target: Arc<dyn Target>,
    /// Absent without a host config.
    pub permit: Option<Permit>,
    pub(crate) openstack: Option<Arc<Project>>,
}

#[derive(Clone)]
pub enum Clusters {
    /// No host config: every Slurm or HTCondor cluster is the one that this shell's clients reach.
    AtKeyboard,
    Configured(BTreeMap<String, Connection>),
}

/// What to observe on each cluster.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    scopes: BTreeMap<String, (ClusterKind, Scope)>,
    /// Of each cluster's OpenStack project.
    properties: BTreeMap<String, BTreeSet<String>>,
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
            scope.pool |= rule.form == Form::Split(Total::Pool);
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
        if let Clusters::Configured(all) = clusters {
            for (cluster, connection) in all {
                for grant in connection.permit.iter().flat_map(|permit| &permit.allow) {
                    self.add(cluster, connection.kind, &grant.set);
                }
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

impl Clusters {
    /// One cluster, on which everything is allowed.
    pub fn only(name: &str, kind: ClusterKind, target: Arc<dyn Target>) -> Self {
        let connection = Connection { kind, target, permit: None, openstack: None };
        Self::Configured([(name.to_owned(), connection)].into())
    }

    pub fn connect(&self, name: &str, kind: ClusterKind) -> Result<Connection, String> {
        match (self, kind) {
            (Self::AtKeyboard, ClusterKind::Slurm) => {
                let target = Arc::new(Slurm::new(None, None, DEFAULT_TIME_LIMIT));
                Ok(Connection { kind, target, permit: None, openstack: None })
            }
            // It can be observed, but only a host config can name a file to write.
            (Self::AtKeyboard, ClusterKind::Htcondor) => {
                let target = Arc::new(Htcondor::new(Setup::default(), DEFAULT_TIME_LIMIT));
                Ok(Connection { kind, target, permit: None, openstack: None })
            }
            (Self::AtKeyboard, ClusterKind::Cobald) => {
                Ok(Connection { kind, target: Arc::new(Cobald), permit: None, openstack: None })
            }
            (Self::AtKeyboard, _) => {
                Err(format!("a {kind} cluster needs a host config; give --config"))
            }
            (Self::Configured(all), _) => match all.get(name) {
                Some(connection) if connection.kind == kind => Ok(connection.clone()),
                Some(other) => Err(format!(
                    "the policy calls it a {kind} cluster, and the host config describes a {} one",
                    other.kind
                )),
                None => Err("the host config does not list it under `clusters`".to_owned()),
            },
        }
    }

    /// The kind that the host config gives a cluster.
    pub fn kind(&self, name: &str) -> Option<ClusterKind> {
        match self {
            Self::AtKeyboard => Some(ClusterKind::Slurm),
            Self::Configured(all) => all.get(name).map(|connection| connection.kind),
        }
    }

    /// Observes all clusters at once, so that one that hangs costs its time limit and no more.
    pub async fn observe(&self, survey: &Survey, taken_at: Time) -> Snapshot {
        self.observe_but(survey, taken_at, &Retries::default()).await
    }

    /// Like [`Clusters::observe`], but a cluster that failed a moment ago is not called.
    pub(crate) async fn observe_but(
        &self,
        survey: &Survey,
        taken_at: Time,
        retries: &Retries,
    ) -> Snapshot {
        let observing = survey.scopes.iter().map(|(name, (kind, scope))| async move {
            let cluster = match self.connect(name, *kind) {
                Ok(Connection { target, permit, openstack, .. }) => {
                    let settings = async {
                        match retries.resting(name, taken_at) {
                            Some(error) => ClusterSnapshot::failed(error.clone()),
                            None => target.observe(scope).await,
                        }
                    };
                    let asked = survey.properties.get(name);
                    match join(settings, openstack::properties(openstack.as_deref(), asked)).await {
                        (seen, Ok(properties)) => ClusterSnapshot { permit, properties, ..seen },
                        (seen, Err(error)) => {
                            ClusterSnapshot { permit, property_error: Some(error), ..seen }
                        }
                    }
                }
                Err(error) => {
                    let permit = matches!(self, Self::Configured(_)).then(Permit::default);
                    ClusterSnapshot { permit, ..ClusterSnapshot::failed(error) }
                }
            };
            (name.clone(), cluster)
        });
        Snapshot { taken_at, clusters: join_all(observing).await.into_iter().collect() }
    }
}
