//! Asking the clusters what a survey wants to know.

use fairsync_model::{
    ClusterKind, ClusterSnapshot, Fault, Permit, SlurmSetting, Snapshot, State, Time,
};
use fairsync_policy::Policy;
use fairsync_targets::openstack;
use futures_util::future::{join, join_all};

use crate::clusters::{Clusters, Connection};
use crate::retries::Retries;
use crate::survey::Survey;

impl Clusters {
    /// Observes all clusters at once, so that one that hangs costs its time limit and no more.
    pub async fn observe(&self, survey: &Survey, taken_at: Time) -> Snapshot {
        self.observe_but(survey, taken_at, &Retries::default()).await
    }

    /// The queues of the clusters that a policy writes to, with the order of Slurm's accounts.
    pub async fn observe_queues(&self, policy: &Policy, taken_at: Time) -> Snapshot {
        let mut survey = Survey::of(policy, &State::default());
        for (kind, scope) in survey.scopes.values_mut() {
            (scope.demand, scope.accounts) = (true, None);
            scope.settings.extend(
                (*kind == ClusterKind::Slurm).then(|| SlurmSetting::Fairshare.name().to_owned()),
            );
        }
        self.observe(&survey, taken_at).await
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
                            Some(fault) => fault.clone().into(),
                            None => target.observe(scope).await,
                        }
                    };
                    let asked = survey.properties.get(name);
                    match join(settings, openstack::properties(openstack.as_deref(), asked)).await {
                        (seen, Ok(properties)) => ClusterSnapshot { permit, properties, ..seen },
                        (seen, Err(fault)) => {
                            ClusterSnapshot { permit, property_error: Some(fault.message), ..seen }
                        }
                    }
                }
                Err(error) => {
                    let permit = matches!(self, Self::Configured(_)).then(Permit::default);
                    ClusterSnapshot { permit, ..Fault::misconfigured(error).into() }
                }
            };
            (name.clone(), cluster)
        });
        Snapshot { taken_at, clusters: join_all(observing).await.into_iter().collect() }
    }
}
