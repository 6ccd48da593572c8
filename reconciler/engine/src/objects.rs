//! Carrying out a plan's changes to accounts: journal, send, read back, remember.

use std::collections::BTreeMap;

use fairsync_ledger::{Ledger, Pending, StateChange};
use fairsync_model::accounts::{AccountPermit, ObjectKey, ObjectKind, PlannedObject};
use fairsync_model::{ClusterKind, ClusterSnapshot, Fault, JournalEntry, Outcome, Plan, Snapshot};

use crate::survey::Survey;
use crate::{Clusters, Error, Result};

pub struct Sender<'a> {
    pub ledger: &'a Ledger,
    pub clusters: &'a Clusters,
    pub survey: &'a Survey,
    pub before: &'a Snapshot,
    pub author: Option<&'a str>,
    pub operator: Option<&'a str>,
}

impl Sender<'_> {
    /// Gives what the clusters that were changed show afterwards. The caller holds the site's lock.
    pub async fn send_all(&self, plan: &mut Plan) -> Result<BTreeMap<String, ClusterSnapshot>> {
        let mut after = BTreeMap::new();
        let mut by_cluster = BTreeMap::<String, Vec<usize>>::new();
        for (index, object) in
            plan.objects.iter().enumerate().filter(|(_, one)| one.error.is_none())
        {
            by_cluster.entry(object.cluster.clone()).or_default().push(index);
        }
        // One after another, since clusters may share a slurmdbd, and so their users and accounts.
        for (cluster, indices) in by_cluster {
            let mut change = self.ledger.change_state(&plan.site).await?;
            if let Some(claims) = plan.claims.take() {
                change.state.accounts = claims;
            }
            let mut pending = Vec::new();
            for &index in &indices {
                pending.push(change.append(self.entry(plan, &plan.objects[index]), None).await?);
            }
            change.commit().await?;
            let objects: Vec<_> = indices.iter().map(|&index| &plan.objects[index]).collect();
            let before = self.before.clusters.get(&cluster).cloned().unwrap_or_default();
            let (sent, shown) = match self.send(&cluster, &before, &objects).await {
                Ok(done) => done,
                Err(fault) => (vec![Err(fault); objects.len()], before),
            };
            let mut change = self.ledger.change_state(&plan.site).await?;
            for ((index, pending), sent) in indices.into_iter().zip(pending).zip(sent) {
                let entry =
                    settle(&mut change, pending, &shown, sent.err().map(String::from)).await?;
                let object = &mut plan.objects[index];
                (object.outcome, object.error) = (Some(entry.outcome), entry.error);
                let claims = change
                    .state
                    .accounts
                    .get_mut(&cluster)
                    .filter(|_| entry.outcome == Outcome::Applied);
                claims.into_iter().for_each(|claims| claims.confirm(object));
            }
            change.commit().await?;
            after.insert(cluster, shown);
        }
        Ok(after)
    }

    async fn send(
        &self,
        cluster: &str,
        before: &ClusterSnapshot,
        objects: &[&PlannedObject],
    ) -> Result<(Vec<Result<(), Fault>>, ClusterSnapshot), Fault> {
        let unseen = || Fault::passing("the cluster's accounts were not observed");
        let (kind, scope) = self.survey.scopes.get(cluster).ok_or_else(unseen)?;
        let connection = self.clusters.connect(cluster, *kind).map_err(Fault::misconfigured)?;
        // The planner has checked this. It is the host's last word, so it is checked again.
        let permit = connection
            .permit
            .as_ref()
            .map_or(Some(AccountPermit::plain()), |permit| permit.accounts.clone());
        let permit =
            permit.ok_or_else(|| Fault::refused("the host config does not allow accounts"))?;
        let mut inventory = before.accounts.iter().flatten().next().ok_or_else(unseen)?.clone();
        let mut admit = |object: &PlannedObject| {
            inventory.check(&permit, object).map(|()| inventory.apply(object))
        };
        let mut sent: Vec<_> =
            objects.iter().map(|object| admit(object).map_err(Fault::refused)).collect();
        let admitted: Vec<_> =
            objects.iter().zip(&sent).filter(|(_, own)| own.is_ok()).map(|(one, _)| *one).collect();
        let answers = connection.target.change(before, &admitted).await;
        sent.iter_mut()
            .filter(|own| own.is_ok())
            .zip(answers)
            .for_each(|(own, answer)| *own = answer);
        Ok((
            sent,
            ClusterSnapshot {
                permit: connection.permit.clone(),
                ..connection.target.observe(scope).await
            },
        ))
    }

    fn entry(&self, plan: &Plan, object: &PlannedObject) -> JournalEntry {
        let (old, new) = object.journalled();
        JournalEntry {
            time: plan.at,
            revision: plan.revision.clone(),
            author: self.author.map(str::to_owned),
            operator: self.operator.map(str::to_owned),
            rule: object.rule.clone(),
            group: object.group.clone(),
            cluster: object.cluster.clone(),
            object: object.name.clone(),
            setting: object.kind.name().to_owned(),
            old: Some(old),
            last_applied: None,
            new: Some(new),
            cause: object.cause,
            reason: format!("{}: {}", object.action.name(), object.reason),
            usage: None,
            consumed: None,
            outcome: Outcome::Pending,
            error: None,
        }
    }
}

/// The object that an entry is about, if it is about no setting.
pub fn object_of(entry: &JournalEntry, kind: Option<ClusterKind>) -> Option<ObjectKey> {
    let own: ObjectKind =
        entry.setting.parse().ok().filter(|_| kind == Some(ClusterKind::Slurm))?;
    Some(ObjectKey::new(own, &entry.object))
}

/// Judges a change by what the cluster shows. If that cannot be seen, it stays pending.
pub async fn settle(
    change: &mut StateChange,
    Pending { id, mut entry, .. }: Pending,
    after: &ClusterSnapshot,
    refusal: Option<String>,
) -> Result<JournalEntry> {
    let known = object_of(&entry, Some(ClusterKind::Slurm)).zip(entry.new.clone());
    let Some((inventory, (key, new))) = after.accounts.iter().flatten().next().zip(known) else {
        entry.error = Some(refusal.unwrap_or("sent, but not read back".to_owned()));
        return Ok(entry);
    };
    (entry.outcome, entry.error) = match inventory.shows(&key, &new) {
        Ok(()) => (Outcome::Applied, None),
        Err(how) => (
            Outcome::Failed,
            Some(refusal.unwrap_or(format!("the change was accepted, but {how}"))),
        ),
    };
    change.settle(id, &entry).await?;
    Ok(entry)
}

/// Lets the deletions that a plan refuses with `code` past `max_deletes`, with those of the same
/// cluster that still wait for their jobs.
pub async fn approve(ledger: &Ledger, plan: &Plan, code: &str, by: &str) -> Result<()> {
    let refused = plan.objects.iter().find(|one| one.approval.as_deref() == Some(code));
    let Some((cluster, claims)) =
        refused.and_then(|one| plan.claims.as_ref()?.get_key_value(&one.cluster))
    else {
        return Err(Error::Other(format!(
            "no deletion waits for the code {code}, so nothing was done; run `fairsync plan` to see what would be deleted now"
        )));
    };
    let mut claims = claims.clone();
    for claim in claims.objects.values_mut().filter(|claim| claim.is_leaving) {
        claim.approved_by.get_or_insert_with(|| by.to_owned());
    }
    let mut change = ledger.change_state(&plan.site).await?;
    change.state.accounts.insert(cluster.clone(), claims);
    Ok(change.commit().await?)
}
