//! Carrying out a plan: journal, write, read back, remember.
//!
//! A write is journalled before it is sent, so none can reach a cluster unrecorded, and it counts
//! only when the read-back shows it. Whatever is cut off in between, the next cycle settles.

use std::collections::BTreeMap;

use fairsync_ledger::{Ledger, Pending, StateChange};
use fairsync_model::{
    Action, Cause, ClusterKind, ClusterSnapshot, Fault, FaultKind, JournalEntry, Memory, Outcome,
    Owned, Plan, PlannedSetting, RuleUsage, Snapshot, Time,
};
use fairsync_targets::{Scope, Write};
use futures_util::future::join_all;

use crate::objects::{self, Sender};
use crate::survey::Survey;
use crate::{Clusters, Result};

pub struct Executor<'a> {
    pub ledger: &'a Ledger,
    pub clusters: &'a Clusters,
    pub survey: &'a Survey,
    /// The observation that the plan was made on.
    pub before: &'a Snapshot,
    pub author: Option<&'a str>,
    pub operator: Option<&'a str>,
    /// When the plan's usage was taken in, if it rests on any.
    pub usage_at: Option<Time>,
}

/// By cluster, the writes to send, each with its place among the plan's settings.
type Unsent = BTreeMap<String, Vec<(usize, Pending)>>;

impl Executor<'_> {
    /// The caller holds the site's lock.
    pub async fn execute(&self, plan: &mut Plan) -> Result<()> {
        let Self { ledger, clusters, survey, before, author, operator, .. } = *self;
        let reshaped =
            Sender { ledger, clusters, survey, before, author, operator }.send_all(plan).await?;
        // Accounts take long, and the next commit already serves the values that are pulled.
        if let Err(halted) = crate::Halt::check() {
            let is_due =
                |one: &&mut PlannedSetting| one.write().is_some() || one.action == Action::Release;
            plan.settings
                .iter_mut()
                .filter(is_due)
                .for_each(|one| one.error = Some(halted.message.clone()));
            return Ok(());
        }
        let by_cluster = self.journal(plan).await?;
        let site = &plan.site;
        let writing = by_cluster.into_iter().map(|(cluster, writes)| {
            let before = reshaped.get(&cluster).or(before.clusters.get(&cluster));
            self.write(site, cluster, before, writes)
        });
        for settled in join_all(writing).await {
            for (index, entry, fault) in settled? {
                let setting = &mut plan.settings[index];
                (setting.outcome, setting.error) = (Some(entry.outcome), entry.error);
                setting.fault = setting.error.is_some().then_some(fault);
            }
        }
        Ok(())
    }

    /// One transaction, which also carries out all that needs no call to a cluster.
    async fn journal(&self, plan: &mut Plan) -> Result<Unsent> {
        let mut by_cluster = Unsent::new();
        let mut change = self.ledger.change_state(&plan.site).await?;
        change.state.usage_at = self.usage_at.or(change.state.usage_at);
        if let Some(claims) = plan.claims.take() {
            change.state.accounts = claims;
        }
        let mut pulled = Vec::new();
        for (index, setting) in plan.settings.iter().enumerate() {
            // `decrease_after` must know of a value that is wanted, also if it is never reached.
            if let Some((owned, wanted)) =
                change.state.owned.get_mut(&setting.key()).zip(setting.wanted)
            {
                owned.memory.note_wanted(wanted);
            }
            let is_pulled = |kind: ClusterKind| kind.pulls(&setting.setting);
            if setting.write().is_some()
                && self.survey.kind(&setting.cluster).is_some_and(is_pulled)
            {
                // The state is where it is pulled from, so this commit is the write.
                change.append(self.entry(plan, setting, Outcome::Applied), None).await?;
                match setting.next.clone() {
                    Some(next) => change.state.owned.insert(setting.key(), next),
                    None => change.state.owned.remove(&setting.key()),
                };
                pulled.push(index);
            } else if setting.write().is_some() {
                let pending = change
                    .append(self.entry(plan, setting, Outcome::Pending), setting.next.clone())
                    .await?;
                by_cluster.entry(setting.cluster.clone()).or_default().push((index, pending));
            } else if setting.action == Action::Release {
                change.append(self.entry(plan, setting, Outcome::Released), None).await?;
                change.state.owned.remove(&setting.key());
            } else if let Some(next) = &setting.next {
                // The value got there by hand, or by a write that arrived late.
                if setting.last_applied.as_ref().is_some_and(|last| *last != next.applied) {
                    let mut entry = self.entry(plan, setting, Outcome::Applied);
                    entry.reason += "; the cluster already had this value";
                    change.append(entry, None).await?;
                }
                change.state.owned.insert(setting.key(), next.clone());
            }
        }
        change.commit().await?;
        for setting in plan.settings.iter_mut().filter(|setting| setting.action == Action::Release)
        {
            setting.outcome = Some(Outcome::Released);
        }
        for index in pulled {
            plan.settings[index].outcome = Some(Outcome::Applied);
        }
        Ok(by_cluster)
    }

    fn entry(&self, plan: &Plan, setting: &PlannedSetting, outcome: Outcome) -> JournalEntry {
        let rule = plan.rule_of(setting);
        let of_group =
            |usage: &Option<RuleUsage>| usage.as_ref()?.groups.get(&setting.group).copied();
        JournalEntry {
            time: plan.at,
            revision: plan.revision.clone(),
            author: self.author.map(str::to_owned),
            operator: self.operator.map(str::to_owned),
            rule: setting.rule.clone(),
            group: setting.group.clone(),
            cluster: setting.cluster.clone(),
            object: setting.object.clone(),
            setting: setting.setting.clone(),
            old: setting.observed.clone(),
            last_applied: setting.last_applied.clone(),
            new: setting.desired.clone(),
            cause: setting.cause.unwrap_or(Cause::Policy),
            reason: setting.reason.clone(),
            usage: rule.and_then(|rule| of_group(&rule.contributed)),
            consumed: rule.and_then(|rule| of_group(&rule.consumed)),
            outcome,
            error: None,
        }
    }

    async fn write(
        &self,
        site: &str,
        cluster: String,
        before: Option<&ClusterSnapshot>,
        pending: Vec<(usize, Pending)>,
    ) -> Result<Vec<(usize, JournalEntry, FaultKind)>> {
        let entries: Vec<&JournalEntry> =
            pending.iter().map(|(_, pending)| &pending.entry).collect();
        let (sent, after) = match self.send(&cluster, before, &entries).await {
            Ok(done) => done,
            // Nothing was sent, so the first observation still stands.
            Err(error) => (vec![Err(error); entries.len()], before.cloned().unwrap_or_default()),
        };
        let mut change = self.ledger.change_state(site).await?;
        let mut settled = Vec::new();
        for ((index, pending), sent) in pending.into_iter().zip(sent) {
            let fault = sent.as_ref().err().map(|fault| fault.kind);
            let entry = settle(&mut change, pending, &after, sent.err().map(String::from)).await?;
            // A write that was accepted and does not show has been refused in silence.
            let unseen = if entry.outcome == Outcome::Failed {
                FaultKind::Refused
            } else {
                FaultKind::Passing
            };
            settled.push((index, entry, fault.unwrap_or(unseen)));
        }
        change.commit().await?;
        Ok(settled)
    }

    /// What the cluster said to each write, and what it shows afterwards.
    async fn send(
        &self,
        cluster: &str,
        before: Option<&ClusterSnapshot>,
        entries: &[&JournalEntry],
    ) -> Result<(Vec<Result<(), Fault>>, ClusterSnapshot), Fault> {
        crate::Halt::check()?;
        let known = self.survey.kind(cluster).zip(before);
        let (kind, before) = known.ok_or_else(|| Fault::passing("the cluster was not observed"))?;
        let connection = self.clusters.connect(cluster, kind).map_err(Fault::misconfigured)?;
        let mut writes = Vec::new();
        for entry in entries {
            let value = entry.new.clone().ok_or_else(|| Fault::refused("a write has no value"))?;
            // The planner has checked this. It is the host's last word, so it is checked again.
            if let Some(permit) =
                connection.permit.as_ref().filter(|_| !before.goes_with_accounts(&entry.key()))
            {
                permit.check(&entry.key(), &value).map_err(Fault::refused)?;
            }
            writes.push(Write {
                setting: entry.setting.clone(),
                object: entry.object.clone(),
                value,
            });
        }
        let scope = Scope {
            settings: writes.iter().map(|write| write.setting.clone()).collect(),
            objects: Some(writes.iter().map(|write| write.object.clone()).collect()),
            ..Scope::default()
        };
        // A new account was made with its share.
        let is_there = |entry: &JournalEntry| before.value(&entry.key()).ok() == entry.new.as_ref();
        let mut each = entries.iter();
        writes.retain(|_| !each.next().is_some_and(|entry| is_there(entry)));
        let mut answers = connection.target.try_write(before, &writes).await.into_iter();
        let sent = entries
            .iter()
            .filter_map(|entry| if is_there(entry) { Some(Ok(())) } else { answers.next() })
            .collect();
        Ok((sent, connection.target.observe(&scope).await))
    }
}

/// Judges a write by what the cluster shows. If that cannot be seen, the write stays pending.
async fn settle(
    change: &mut StateChange,
    Pending { id, mut entry, intent }: Pending,
    after: &ClusterSnapshot,
    refusal: Option<String>,
) -> Result<JournalEntry> {
    let key = entry.key();
    if let Err(blind) = after.reading(&key) {
        entry.error = Some(refusal.unwrap_or_else(|| format!("sent, but not read back: {blind}")));
        return Ok(entry);
    }
    match after.value(&key) {
        Ok(shown) if Some(shown) == entry.new.as_ref() => {
            entry.outcome = Outcome::Applied;
            match intent {
                Some(owned) => change.state.owned.insert(key, owned),
                None => change.state.owned.remove(&key),
            };
        }
        shown => {
            let shown = shown.map_or_else(
                |gone| gone,
                |value| format!("the write was accepted, but {key} reads back as {value}"),
            );
            (entry.outcome, entry.error) = (Outcome::Failed, Some(refusal.unwrap_or(shown)));
            // The write may yet arrive, and must not then pass for the value that we first found.
            if let Some((intent, found)) =
                intent.zip(entry.old.clone().filter(|found| !found.is_new()))
            {
                let memory = Memory { replaced: Vec::new(), ..intent.memory.clone() };
                let untouched =
                    Owned { applied: found, memory, rule_digest: String::new(), ..intent };
                change.state.owned.entry(key).or_insert(untouched);
            }
        }
    }
    change.settle(id, &entry).await?;
    Ok(entry)
}

/// Settles the writes of an earlier cycle that never saw its read-back.
pub async fn settle_interrupted(
    ledger: &Ledger,
    site: &str,
    pending: Vec<Pending>,
    survey: &Survey,
    snapshot: &Snapshot,
) -> Result<()> {
    let mut change = ledger.change_state(site).await?;
    for mut pending in pending {
        let Some(cluster) = snapshot.clusters.get(&pending.entry.cluster) else { continue };
        // The intent knows nothing of what was wanted after it, so its decreases wait anew.
        pending.intent.iter_mut().for_each(|intent| intent.memory.lows.clear());
        let unseen = "the cycle was cut off, and the next observation did not show the value";
        if objects::object_of(&pending.entry, survey.kind(&pending.entry.cluster)).is_some() {
            objects::settle(&mut change, pending, cluster, Some(unseen.to_owned())).await?;
        } else {
            settle(&mut change, pending, cluster, Some(unseen.to_owned())).await?;
        }
    }
    Ok(change.commit().await?)
}
