//! Taking in the usage that a policy needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use fairsync_ledger::Ledger;
use fairsync_model::{Plan, RecordShare, Standing, Time, Usage, UsageQuery};
use fairsync_planner::{Attribution, queries, standing_queries, standings};
use fairsync_policy::Policy;

use crate::Result;
use crate::remote::Peers;

pub struct Intake {
    pub usage: Usage,
    /// The ledger's newest record at the time.
    pub last_record: i64,
}

impl Intake {
    /// A source that cannot be read does not fail the intake: the rules that need it will hold.
    pub async fn take(ledger: &Ledger, peers: &Peers, policy: &Policy, at: Time) -> Self {
        Self::take_for_all(ledger, peers, &[policy], at).await
    }

    /// Asks each question once, so that policies which agree get the same answer.
    pub async fn take_for_all(
        ledger: &Ledger,
        peers: &Peers,
        policies: &[&Policy],
        at: Time,
    ) -> Self {
        let needed: Vec<_> = policies.iter().flat_map(|policy| queries(policy, at)).collect();
        Self {
            usage: read(ledger, peers, needed, at).await,
            last_record: ledger.last_record().await.unwrap_or(i64::MAX),
        }
    }

    /// Why some usage is missing, if any is.
    pub fn failure(&self) -> Option<&String> {
        self.usage.tables.values().find_map(|table| table.as_ref().err())
    }
}

async fn read(
    ledger: &Ledger,
    peers: &Peers,
    needed: Vec<(String, UsageQuery)>,
    at: Time,
) -> Usage {
    let mut answers = BTreeMap::new();
    let mut tables = BTreeMap::new();
    for (cluster, query) in needed {
        let peer = peers.of(&cluster);
        let question = (peer.map(|peer| peer.url.clone()), query.clone());
        if !answers.contains_key(&question) {
            let answer = match peer {
                Some(peer) => peer.usage(&query).await,
                None => ledger.usage(&query).await.map_err(|error| error.to_string()),
            };
            answers.insert(question.clone(), answer.map(Arc::new));
        }
        tables.insert((cluster, query), answers[&question].clone());
    }
    Usage { at, tables }
}

/// For each of a group's rules, the `most` records that count most, up to the mark `last_record`.
/// Unlike a plan, this reads every record.
pub async fn largest_records(
    ledger: &Ledger,
    policy: &Policy,
    group: &str,
    (at, last_record): (Time, i64),
    most: usize,
) -> Result<Vec<RecordShare>> {
    let rules =
        policy.rules.iter().filter(|rule| rule.members.iter().any(|member| member.group == group));
    let mut lists = Vec::new();
    for rule in rules.filter(|_| most > 0) {
        for (metering, consumed) in [(rule.kind.contributed(), false), (rule.kind.consumed(), true)]
        {
            lists.extend(metering.map(|m| {
                (rule, consumed, Attribution::new(policy, m, at), Vec::<RecordShare>::new())
            }));
        }
    }
    let Some(from) = lists.iter().map(|(_, _, attribution, _)| attribution.query.from).min() else {
        return Ok(Vec::new());
    };
    let visit = ledger.visit((from, at), last_record, |record| {
        for (rule, consumed, attribution, top) in &mut lists {
            let share = attribution
                .of(&record)
                .filter(|(owner, _, amount)| *owner == group && amount.millionths() > 0);
            let Some((_, cluster, amount)) = share else { continue };
            let rank = top.partition_point(|other| {
                (amount, &other.record_id) < (other.amount, &record.record_id)
            });
            if rank < most {
                let share = RecordShare {
                    rule: rule.name.clone(),
                    consumed: *consumed,
                    record_id: record.record_id.clone(),
                    cluster: cluster.to_owned(),
                    start_time: record.start_time,
                    stop_time: record.stop_time,
                    amount,
                };
                top.insert(rank, share);
                top.truncate(most);
            }
        }
    });
    visit.await?;
    Ok(lists.into_iter().flat_map(|(.., top)| top).collect())
}

/// What each group is due and what it got, under one revision.
pub struct Standings {
    pub revision: String,
    /// By rule and group.
    pub groups: BTreeMap<(String, String), Standing>,
}

impl Standings {
    /// Reads the consumption that `plan`, whose usage is of `at`, did not need. What cannot be
    /// read is left out.
    pub async fn take(
        ledger: &Ledger,
        peers: &Peers,
        policy: &Policy,
        plan: &Plan,
        at: Time,
    ) -> Self {
        let watched = policy.rules.iter().filter_map(|rule| rule.watched.as_ref());
        let sources: Vec<_> = watched.flat_map(|metering| &metering.sources).collect();
        let mut needed = standing_queries(policy, at);
        needed.retain(|(cluster, _)| sources.iter().any(|source| source.name == *cluster));
        let usage = read(ledger, peers, needed.into_iter().collect(), at).await;
        let mut groups = BTreeMap::new();
        for rule in &policy.rules {
            let Some(planned) = plan.rule(&rule.name) else { continue };
            let keys = rule.members.iter().map(|member| (rule.name.clone(), member.group.clone()));
            groups.extend(keys.zip(standings(policy, rule, planned, &usage)));
        }
        Self { revision: plan.revision.clone(), groups }
    }
}
