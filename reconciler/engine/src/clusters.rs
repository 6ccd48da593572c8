//! The way from a policy's cluster names to the systems behind them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fairsync_model::{ClusterKind, ClusterSnapshot, Permit, Snapshot, Time};
use fairsync_targets::Target;
use fairsync_targets::cobald::Cobald;
use fairsync_targets::htcondor::{Htcondor, Setup};
use fairsync_targets::slurm::Slurm;
use futures_util::future::{join, join_all};

use crate::Retries;
use crate::openstack::{self, Project};
use crate::survey::Survey;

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

impl Connection {
    fn unrestricted(kind: ClusterKind, target: Arc<dyn Target>) -> Self {
        Self { kind, target, permit: None, openstack: None }
    }
}

fn at_keyboard(kind: ClusterKind) -> Result<Arc<dyn Target>, String> {
    match kind {
        ClusterKind::Slurm => Ok(Arc::new(Slurm::new(None, None, DEFAULT_TIME_LIMIT))),
        // It can be observed, but only a host config can name a file to write.
        ClusterKind::Htcondor => Ok(Arc::new(Htcondor::new(Setup::default(), DEFAULT_TIME_LIMIT))),
        ClusterKind::Cobald => Ok(Arc::new(Cobald)),
        _ => Err(format!("a {kind} cluster needs a host config; give --config")),
    }
}

impl Clusters {
    /// One cluster, on which everything is allowed.
    pub fn only(name: &str, kind: ClusterKind, target: Arc<dyn Target>) -> Self {
        Self::Configured([(name.to_owned(), Connection::unrestricted(kind, target))].into())
    }

    pub fn connect(&self, name: &str, kind: ClusterKind) -> Result<Connection, String> {
        match self {
            Self::AtKeyboard => Ok(Connection::unrestricted(kind, at_keyboard(kind)?)),
            Self::Configured(all) => match all.get(name) {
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
