//! Observe, plan, and if asked apply.

use std::time::Duration;

use fairsync_ledger::Ledger;
use fairsync_model::{Plan, Revision, Snapshot, State, Time};
use fairsync_planner::Inputs;
use fairsync_policy::Policy;

use crate::clusters::Survey;
use crate::execute::{Executor, settle_interrupted};
use crate::{Clusters, Intake, Result};

/// How long to wait for another fairsync to finish its cycle.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(120);
/// A client that outlives a killed fairsync gets this long to finish, before its work is judged.
const ORPHAN_GRACE: Duration = Duration::from_secs(1);

/// Everything that one cycle works with.
#[derive(Clone, Copy)]
pub struct Cycle<'a> {
    pub ledger: &'a Ledger,
    pub clusters: &'a Clusters,
    pub policy: &'a Policy,
    pub revision: &'a Revision,
    pub intake: &'a Intake,
    pub clock: &'a (dyn Fn() -> Time + Sync),
    pub ignore_guards: bool,
    /// Who ran the command; absent in the daemon.
    pub operator: Option<&'a str>,
}

impl Cycle<'_> {
    /// Plans on given observations, or offline on none.
    pub fn plan_on(&self, snapshot: Option<&Snapshot>, state: &State) -> Plan {
        fairsync_planner::plan(Inputs {
            policy: self.policy,
            usage: &self.intake.usage,
            snapshot,
            state,
            at: (self.clock)(),
            ignore_guards: self.ignore_guards,
        })
    }

    /// Plans on the live clusters, and changes nothing.
    pub async fn plan(&self) -> Result<Plan> {
        let state = self.ledger.state(&self.policy.site).await?;
        let snapshot =
            self.clusters.observe(&Survey::of(self.policy, &state), (self.clock)()).await;
        Ok(self.plan_on(Some(&snapshot), &state))
    }

    /// Plans on the live clusters and writes what differs. The plan comes back with its outcomes.
    pub async fn apply(&self) -> Result<Plan> {
        let site = &self.policy.site;
        self.ledger.check_writable().await?;
        let _lock = self.ledger.lock_site(site, LOCK_PATIENCE).await?;
        let mut state = self.ledger.state(site).await?;
        let interrupted = self.ledger.pending(site).await?;
        let mut survey = Survey::of(self.policy, &state);
        for pending in &interrupted {
            pending
                .intent
                .as_ref()
                .inspect(|intent| survey.add_key(&pending.entry.key(), intent.kind));
        }
        if !interrupted.is_empty() {
            tokio::time::sleep(ORPHAN_GRACE).await;
        }
        let snapshot = self.clusters.observe(&survey, (self.clock)()).await;
        if !interrupted.is_empty() {
            state = settle_interrupted(self.ledger, site, interrupted, &snapshot).await?;
        }
        let mut plan = self.plan_on(Some(&snapshot), &state);
        let executor = Executor {
            ledger: self.ledger,
            clusters: self.clusters,
            survey: &survey,
            before: &snapshot,
            author: self.revision.author.as_deref(),
            operator: self.operator,
        };
        executor.execute(&mut plan).await?;
        Ok(plan)
    }

    /// Keeps a plan and its policy, so that its values can be explained later.
    pub async fn record(&self, plan: &Plan) -> Result<()> {
        self.ledger.keep_revision(&plan.site, self.revision).await?;
        Ok(self.ledger.keep_plan(plan, self.intake.last_record).await?)
    }
}
