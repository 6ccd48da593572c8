//! What the daemon knows of itself. Status, metrics, health and alerts are all read from here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fairsync_engine::config::HostConfig;
use fairsync_engine::source::Accepted;
use fairsync_engine::{Policy, Reconciled, Standings};
use fairsync_model::{Cause, Outcome, Plan, SettingKey, SourceStatus, Status};

/// Every call in a cycle has a time limit, so one that takes this long is stuck.
const LONGEST_CYCLE: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Default)]
pub struct Board {
    pub status: Status,
    pub plan: Option<Arc<Plan>>,
    /// The policy in force.
    pub policy: Option<Arc<Policy>>,
    /// They follow the plan, and may still be those of the revision before.
    pub standings: Option<Arc<Standings>>,
    /// Another daemon reconciles.
    pub standby: bool,
    pub cycle_began: Option<Instant>,
    /// Since the start of this process.
    pub writes: BTreeMap<&'static str, u64>,
    pub drift_repairs: BTreeMap<SettingKey, u64>,
}

impl Board {
    pub fn new(config: &HostConfig) -> Self {
        let source = SourceStatus {
            location: config
                .policy
                .as_ref()
                .map(|policy| policy.source.to_string())
                .unwrap_or_default(),
            ..SourceStatus::default()
        };
        let status = Status {
            site: config.site.clone(),
            mode: config.mode,
            drift_interval: Some(config.drift_interval),
            source,
            ..Status::default()
        };
        let writes = [Outcome::Applied, Outcome::Failed, Outcome::Pending]
            .map(|outcome| (outcome.name(), 0));
        Self { status, writes: writes.into(), ..Self::default() }
    }

    pub fn is_alive(&self) -> bool {
        self.cycle_began.is_none_or(|began| began.elapsed() < LONGEST_CYCLE)
    }

    /// The policy is copied only when its revision changes.
    pub fn note_in_force(&mut self, accepted: Option<&Accepted>) {
        let known = self.policy.as_ref().map(|policy| &policy.revision);
        if known != accepted.map(|accepted| &accepted.revision.id) {
            self.policy = accepted.map(|accepted| accepted.policy.clone().into());
            self.status.in_force = accepted.map(|accepted| (&accepted.revision).into());
        }
    }

    pub fn note(&mut self, Reconciled { plan, usage_at, usage_error, contested }: Reconciled) {
        for setting in &plan.settings {
            let repaired =
                setting.outcome == Some(Outcome::Applied) && setting.cause == Some(Cause::Drift);
            *self.drift_repairs.entry(setting.key()).or_default() += u64::from(repaired);
            if let Some(count) =
                setting.outcome.and_then(|outcome| self.writes.get_mut(outcome.name()))
            {
                *count += 1;
            }
        }
        let status = &mut self.status;
        let error = usage_error.map(|error| format!("usage could not be read: {error}"));
        status.note(&plan, status.in_force.clone(), error);
        status.usage_at = Some(usage_at);
        status.contested = contested.iter().map(SettingKey::to_string).collect();

        self.plan = Some(Arc::new(plan));
    }
}
