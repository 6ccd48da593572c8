//! Putting back the values of a past time, by the journal.

use std::collections::BTreeMap;

use fairsync_ledger::{JournalFilter, Ledger};
use fairsync_model::{
    Action, Cause, JournalEntry, Memory, Outcome, Owned, Plan, PlannedSetting, Setting, SettingKey,
    Snapshot, State, Suspension, Time, Value, stamp,
};

use crate::cycle::{LOCK_PATIENCE, observe_and_settle};
use crate::execute::Executor;
use crate::objects::object_of;
use crate::survey::Survey;
use crate::suspension::suspend;
use crate::{Clusters, Error, Result, Retries};

/// Puts back the values that stood at a past time.
pub struct Rollback<'a> {
    pub ledger: &'a Ledger,
    pub clusters: &'a Clusters,
    pub site: &'a str,
    pub to: Time,
    /// The suspension that keeps the daemon from undoing it. Its rule limits the rollback.
    pub order: Suspension,
}

impl Rollback<'_> {
    /// What [`Rollback::apply`] would do.
    pub async fn plan(&self) -> Result<Plan> {
        let (past, state) = (self.past_values().await?, self.ledger.state(self.site).await?);
        let snapshot = self.clusters.observe(&self.survey(&past, &state), self.order.since).await;
        Ok(self.plan_on(past, &snapshot, &state))
    }

    /// Suspends first, so that nothing moves the values again in between.
    pub async fn apply(&self) -> Result<Plan> {
        let (ledger, site) = (self.ledger, self.site);
        // One that is refused suspends nothing.
        self.past_values().await?;
        suspend(ledger, site, self.order.clone()).await?;
        let _lock = ledger.lock_site(site, LOCK_PATIENCE).await?;
        let mut survey = self.survey(&self.past_values().await?, &ledger.state(site).await?);
        let (snapshot, state) = observe_and_settle(
            ledger,
            self.clusters,
            site,
            &mut survey,
            &Retries::default(),
            &|| self.order.since,
        )
        .await?;
        let mut plan = self.plan_on(self.past_values().await?, &snapshot, &state);
        let operator = Some(&*self.order.by);
        let executor = Executor {
            ledger,
            clusters: self.clusters,
            survey: &survey,
            before: &snapshot,
            author: None,
            operator,
            usage_at: None,
        };
        executor.execute(&mut plan).await?;
        Ok(plan)
    }

    /// For each setting written since, its value then, and the first entry that replaced it.
    async fn past_values(&self) -> Result<BTreeMap<SettingKey, (Value, JournalEntry)>> {
        if let Some(horizon) =
            self.ledger.journal_horizon(self.site).await?.filter(|&at| self.to < at)
        {
            return Err(Error::Other(format!(
                "the journal up to {} was moved to the archive; import its history files first",
                stamp(horizon)
            )));
        }
        let since = self.to + std::time::Duration::from_secs(1);
        let filter = JournalFilter {
            since: Some(since),
            rule: self.order.rule.clone(),
            ..JournalFilter::default()
        };
        let mut past = BTreeMap::new();
        let mut entries = self.ledger.numbered_journal(self.site, &filter).await?;
        // After a release, a value may change with no entry, before a rule takes it up again.
        entries.retain(|(_, entry)| matches!(entry.outcome, Outcome::Applied | Outcome::Released));
        entries.sort_by_key(|&(number, _)| number);
        let now = fairsync_model::now().max(self.order.since);
        let [before, after] = self.ledger.journal_around(self.site, self.to, now).await?;
        for (number, entry) in entries {
            // Its clock was ahead, so only its place among the others says when it was written.
            if entry.time > now && before.is_some_and(|before| number < before) {
                continue;
            } else if entry.time > now && after.is_none_or(|after| number < after) {
                return Err(Error::Other(format!(
                    "a change of {} is dated {}, in the future, so it may be from before {} or after; choose a time at which `fairsync history` shows another change",
                    entry.key(),
                    stamp(entry.time),
                    stamp(self.to)
                )));
            }
            // Accounts go back by reverting their commit, and a new one had no share before.
            if object_of(&entry, self.clusters.kind(&entry.cluster)).is_some()
                || entry.old.as_ref().is_some_and(Value::is_new)
            {
                continue;
            }
            // What fairsync had set counts, not a value that someone else had put in its place.
            if let Some(value) = entry.last_applied.clone().or(entry.old.clone()) {
                past.entry(entry.key()).or_insert((value, entry));
            }
        }
        Ok(past)
    }

    fn survey(&self, past: &BTreeMap<SettingKey, (Value, JournalEntry)>, state: &State) -> Survey {
        let mut survey = Survey::default();
        for key in past.keys() {
            let kind =
                state.owned.get(key).map(|owned| owned.kind).or(self.clusters.kind(&key.cluster));
            if let Some(kind) = kind {
                survey.add_key(key, kind);
            }
        }
        survey
    }

    fn plan_on(
        &self,
        past: BTreeMap<SettingKey, (Value, JournalEntry)>,
        snapshot: &Snapshot,
        state: &State,
    ) -> Plan {
        let snapshot = snapshot.with_pulled(state, |_| None);
        let setting = |(key, (value, entry)): (SettingKey, (Value, JournalEntry))| {
            let owned = state.owned.get(&key);
            let observed = snapshot.value(&key);
            let error = observed.clone().and_then(|_| snapshot.permits(&key, &value)).err();
            let differs = error.is_none() && observed != Ok(&value);
            let next = owned.filter(|_| error.is_none()).map(|owned| Owned {
                applied: value.clone(),
                memory: Memory::default(),
                rule_digest: String::new(),
                ..owned.clone()
            });
            PlannedSetting {
                observed: observed.ok().cloned(),
                action: if differs {
                    Action::Update
                } else if error.is_some() {
                    Action::Hold
                } else {
                    Action::None
                },
                last_applied: owned.map(|owned| owned.applied.clone()),
                cause: differs.then_some(Cause::Rollback),
                desired: Some(value),
                custom: owned
                    .is_some_and(|owned| owned.kind.setting(&key.setting) == Some(Setting::Custom)),
                error,
                next,
                ..PlannedSetting::new(
                    &entry.rule,
                    &entry.group,
                    &key,
                    format!("its value at {}", stamp(self.to)),
                )
            }
        };
        // Nothing would ever bring a released setting forward again.
        let (past, released): (Vec<_>, Vec<_>) =
            past.into_iter().partition(|(key, _)| state.owned.contains_key(key));
        let changed =
            released.into_iter().filter(|(_, (_, first))| first.outcome == Outcome::Applied);
        let left_alone = |(key, (value, _)): (SettingKey, (Value, _))| {
            format!("{key} was {value}, but has been released since, and is left alone")
        };
        let mut settings: Vec<_> = past.into_iter().map(setting).collect();
        settings.sort_by(|a, b| a.rule.cmp(&b.rule));
        Plan {
            scheduled: Vec::new(),
            objects: Vec::new(),
            strangers: Vec::new(),
            balances: Vec::new(),
            claims: None,
            site: self.site.to_owned(),
            revision: "rollback".to_owned(),
            at: self.order.since,
            observed_at: Some(snapshot.taken_at),
            warnings: changed.map(left_alone).collect(),
            rules: Vec::new(),
            apel_mapping: Vec::new(),
            settings,
        }
    }
}
