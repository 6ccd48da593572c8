//! What the daemon does each time it wakes. It has no timers, and is given its clock.

use std::collections::BTreeMap;

use fairsync_ledger::{JournalFilter, Ledger};
use fairsync_model::{Cause, Mode, Outcome, Plan, Setting, SettingKey, Span, Time};

use crate::config::HostConfig;
use crate::cycle::LOCK_PATIENCE;
use crate::source::{Accepted, last_good_unless, remember_good};
use crate::{Clusters, Cycle, Intake, Result, Retries};

/// This many repairs of one setting within [`CONTEST_WINDOW`] mean another writer. That catches an
/// hourly cron job, and not a working day's odd `scontrol reconfigure`.
const CONTEST_REPAIRS: usize = 3;
const CONTEST_WINDOW: Span = Span::from_seconds(4 * 3_600);

pub struct Reconciler {
    ledger: Ledger,
    clusters: Clusters,
    peers: crate::remote::Peers,
    mode: Mode,
    interval: Span,
    drift_interval: Span,
    in_force: Option<Accepted>,
    /// The revision in force has been stored as the last good one.
    remembered: bool,
    intake: Option<Intake>,
    retries: Retries,
    /// The last plan that was stored for `explain`.
    recorded: Option<Plan>,
}

/// What one cycle found and did.
pub struct Reconciled {
    pub plan: Plan,
    pub usage_at: Time,
    pub usage_error: Option<String>,
    pub contested: Vec<SettingKey>,
}

impl Reconciler {
    pub fn new(ledger: Ledger, config: &HostConfig) -> Self {
        Self {
            ledger,
            clusters: config.clusters.clone(),
            peers: config.peers.clone(),
            mode: config.mode,
            interval: config.interval,
            drift_interval: config.drift_interval,
            in_force: None,
            remembered: false,
            intake: None,
            retries: Retries::new(config.drift_interval.duration()),
            recorded: None,
        }
    }

    pub fn in_force(&self) -> Option<&Accepted> {
        self.in_force.as_ref()
    }

    /// Puts a valid revision in force. It may be the mend for what was failing, so all waits end.
    pub fn adopt(&mut self, accepted: Accepted) {
        (self.in_force, self.remembered, self.intake) = (Some(accepted), false, None);
        self.retries = Retries::new(self.drift_interval.duration());
    }

    /// When to wake next, if the last cycle began at `began`.
    pub fn next_wake(&self, began: Time, now: Time) -> Time {
        let usage = self.intake.as_ref().map(|intake| intake.usage.at + self.interval.delta());
        let date = self.in_force.as_ref().and_then(|accepted| accepted.policy.next_date(began));
        let early = [usage.filter(|&due| due > began), date, self.retries.next_due(now)];
        early.into_iter().flatten().fold(began + self.drift_interval.delta(), Time::min)
    }

    /// Does nothing until a revision is in force.
    pub async fn cycle(&mut self, clock: &(dyn Fn() -> Time + Sync)) -> Result<Option<Reconciled>> {
        let Some(site) = self.in_force.as_ref().map(|accepted| accepted.policy.site.clone()) else {
            return Ok(None);
        };
        // Before the lock, which `suspend` waits for.
        if let Some(accepted) = self.in_force.as_ref().filter(|_| self.intake.is_none()) {
            Intake::prepare(&self.ledger, &self.peers, &accepted.policy, clock()).await;
        }
        let lock = self.ledger.lock_site(&site, LOCK_PATIENCE).await?;
        // A manual apply may have fetched a newer revision, which the older one must not undo.
        if let Some(ours) = self.in_force.as_ref().filter(|_| self.remembered)
            && let Some(newer) = last_good_unless(&self.ledger, &site, &ours.revision.id).await?
        {
            self.adopt(newer);
        }
        let Some(Accepted { policy, revision, .. }) = &self.in_force else { return Ok(None) };
        let (ledger, site) = (&self.ledger, &policy.site);
        if !self.remembered {
            remember_good(ledger, site, revision).await?;
            self.remembered = true;
        }
        let (now, applied_usage) = (clock(), ledger.state(site).await?.usage_at);
        let intake = match self.intake.take() {
            Some(old)
                if old.failure().is_none()
                    && policy.next_date(old.usage.at).is_none_or(|date| now < date)
                    && (old.usage.at..old.usage.at + self.interval.delta()).contains(&now) =>
            {
                // After a manual apply on newer usage, the older usage would move the values back.
                match applied_usage.filter(|&at| old.usage.at < at && at <= now) {
                    Some(at) => Intake::take(ledger, &self.peers, policy, at).await,
                    None => old,
                }
            }
            _ => Intake::take(ledger, &self.peers, policy, now).await,
        };
        let intake = &*self.intake.insert(intake);
        let cycle = Cycle {
            ledger,
            clusters: &self.clusters,
            policy,
            revision,
            intake,
            clock,
            ignore_guards: false,
            operator: None,
        };
        let mut plan = match self.mode {
            Mode::Apply => cycle.apply_locked(&lock, &mut self.retries).await?,
            Mode::DryRun => cycle.plan_with(&mut self.retries).await?,
        };
        for setting in plan.settings.iter_mut().filter(|s| s.typed() == Setting::POOL_MAX_CORES) {
            setting.note_report(ledger.pool_report(site, &setting.key()).await?, plan.at);
        }
        // Live figures move with every cycle, and are kept once an interval.
        let is_news = |last: &Plan| {
            !last.decides_like(&plan)
                || (last.settings != plan.settings && last.at + self.interval.delta() <= plan.at)
        };
        if self.recorded.as_ref().is_none_or(is_news) {
            cycle.record(&plan).await?;
            self.recorded = Some(plan.clone());
        }
        let contested = contested(ledger, site, plan.at).await?;
        Ok(Some(Reconciled {
            plan,
            usage_at: intake.usage.at,
            usage_error: intake.failure().cloned(),
            contested,
        }))
    }
}

/// Read from the journal, so that a restart does not forget a fight.
async fn contested(ledger: &Ledger, site: &str, at: Time) -> Result<Vec<SettingKey>> {
    let filter = JournalFilter {
        since: Some(at - CONTEST_WINDOW.delta()),
        // A clock that was once ahead has left entries that would count until it catches up.
        until: Some(at),
        cause: Some(Cause::Drift),
        outcome: Some(Outcome::Applied),
        ..JournalFilter::default()
    };
    let mut repairs = BTreeMap::<SettingKey, usize>::new();
    for entry in ledger.journal(site, &filter).await? {
        *repairs.entry(entry.key()).or_default() += 1;
    }
    Ok(repairs
        .into_iter()
        .filter(|&(_, count)| count >= CONTEST_REPAIRS)
        .map(|(key, _)| key)
        .collect())
}
