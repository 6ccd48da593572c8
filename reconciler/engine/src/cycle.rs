//! Observe, plan, and if asked apply.

use std::time::Duration;

use fairsync_ledger::{Ledger, Pending, SiteLock};
use fairsync_model::{Plan, Revision, Snapshot, Span, State, Suspension, Time, now};
use fairsync_planner::Inputs;
use fairsync_policy::Policy;

use crate::execute::{Executor, settle_interrupted};
use crate::objects::{approve, object_of};
use crate::survey::Survey;
use crate::{Clusters, Intake, Result, Retries};

/// How long to wait for another fairsync to finish its cycle.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(120);
/// A client that outlives a killed fairsync gets this long to finish, before its work is judged.
const ORPHAN_GRACE: Duration = Duration::from_secs(1);
/// After this long there is no such client to wait for.
const ORPHANS_GONE: Span = Span::from_seconds(600);

/// How often a cycle that is writing looks for a new suspension.
const LOOK_AGAIN: Duration = Duration::from_millis(400);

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
        self.plan_with(&mut Retries::default()).await
    }

    pub(crate) async fn plan_with(&self, retries: &mut Retries) -> Result<Plan> {
        let state = self.ledger.state(&self.policy.site).await?;
        let survey = Survey::of(self.policy, &state);
        let snapshot = self.clusters.observe_but(&survey, (self.clock)(), retries).await;
        retries.observed(&snapshot);
        Ok(self.plan_on(Some(&snapshot), &state))
    }

    /// Plans on the live clusters and writes what differs. The plan comes back with its outcomes.
    pub async fn apply(&self) -> Result<Plan> {
        self.ledger.check_writable().await?;
        let lock = self.ledger.lock_site(&self.policy.site, LOCK_PATIENCE).await?;
        self.apply_locked(&lock, &mut Retries::default()).await
    }

    /// Lets the deletions that a plan refuses with this code past the host's `max_deletes`.
    pub async fn approve_deletes(&self, code: &str) -> Result<()> {
        let _lock = self.ledger.lock_site(&self.policy.site, LOCK_PATIENCE).await?;
        approve(self.ledger, &self.plan().await?, code, self.operator.unwrap_or("an operator"))
            .await
    }

    pub(crate) async fn apply_locked(
        &self,
        lock: &SiteLock,
        retries: &mut Retries,
    ) -> Result<Plan> {
        let (ledger, clusters, site) = (self.ledger, self.clusters, &self.policy.site);
        let mut survey = Survey::of(self.policy, &ledger.state(site).await?);
        let (snapshot, mut state) =
            observe_and_settle(ledger, clusters, site, &mut survey, retries, self.clock).await?;
        let known = state.suspensions.clone();
        // An operator may set the clock, but that is no way around a suspension.
        if self.operator.is_some() {
            let is_outrun = |order: &&mut Suspension| {
                order.is_active(now()) && !order.is_active((self.clock)())
            };
            state.suspensions.iter_mut().filter(is_outrun).for_each(|order| order.until = None);
        }
        retries.observed(&snapshot);
        let mut plan = self.plan_on(Some(&snapshot), &state);
        retries.defer(&mut plan);
        if !lock.is_held().await {
            return Err(crate::Error::Other(
                "the site's lock was lost, so nothing was written".to_owned(),
            ));
        }
        let executor = Executor {
            ledger,
            clusters,
            survey: &survey,
            before: &snapshot,
            author: self.revision.author.as_deref(),
            operator: self.operator,
            usage_at: Some(self.intake.usage.at),
        };
        let order = new_suspension(ledger, site, &known);
        crate::Halt::current().watch(executor.execute(&mut plan), order).await?;
        retries.written(&plan);
        Ok(plan)
    }

    /// Keeps a plan and its policy, so that its values can be explained later.
    pub async fn record(&self, plan: &Plan) -> Result<()> {
        self.ledger.keep_revision(&plan.site, self.revision).await?;
        self.ledger.keep_plan(plan, self.intake.last_record).await?;
        Ok(self.ledger.pack_journal(&plan.site).await?)
    }
}

/// Waits for an order that is not among `known`, and describes it.
async fn new_suspension(ledger: &Ledger, site: &str, known: &[Suspension]) -> String {
    loop {
        tokio::time::sleep(LOOK_AGAIN).await;
        // A ledger that fails here fails the cycle's own next write too.
        let orders = ledger.suspensions(site).await.unwrap_or_default();
        if let Some(order) = orders.iter().find(|order| !known.contains(order)) {
            return order.describe();
        }
    }
}

/// Observes, and settles by that the writes of any cycle that was cut off. The caller holds the lock.
pub(crate) async fn observe_and_settle(
    ledger: &Ledger,
    clusters: &Clusters,
    site: &str,
    survey: &mut Survey,
    retries: &Retries,
    clock: &(dyn Fn() -> Time + Sync),
) -> Result<(Snapshot, State)> {
    let interrupted = ledger.pending(site).await?;
    for Pending { entry, intent, .. } in &interrupted {
        let kind = intent.as_ref().map(|intent| intent.kind).or(clusters.kind(&entry.cluster));
        match kind {
            Some(_) if object_of(entry, kind).is_some() => _ = survey.add_accounts(&entry.cluster),
            Some(kind) => survey.add_key(&entry.key(), kind),
            None => {}
        }
    }
    if interrupted.iter().any(|pending| clock() - pending.entry.time < ORPHANS_GONE.delta()) {
        tokio::time::sleep(ORPHAN_GRACE).await;
    }
    let snapshot = clusters.observe_but(survey, clock(), retries).await;
    if !interrupted.is_empty() {
        settle_interrupted(ledger, site, interrupted, survey, &snapshot).await?;
    }
    // Read last, so that a suspension ordered while a cluster was slow to answer is obeyed.
    Ok((snapshot, ledger.state(site).await?))
}
