//! Taking in the usage that a policy needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fairsync_ledger::{Error, Ledger};
use fairsync_model::{Field, Record, Search, Time, Usage, UsageQuery, UsageTable};
use fairsync_planner::queries;
use fairsync_policy::Policy;

use crate::remote::{Endpoint, Peers};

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
            usage: read_tables(ledger, peers, needed, at, true).await,
            last_record: ledger.last_record().await.unwrap_or(i64::MAX),
        }
    }

    /// The answers to any queries that end at `at`, each from the ledger of its cluster.
    pub async fn answers(
        ledger: &Ledger,
        peers: &Peers,
        needed: Vec<(String, UsageQuery)>,
        at: Time,
    ) -> Usage {
        read(ledger, peers, needed, at).await
    }

    /// Builds the sums that `policy` needs, which may take long. What fails here fails the intake.
    pub(crate) async fn prepare(ledger: &Ledger, peers: &Peers, policy: &Policy, at: Time) {
        let own =
            queries(policy, at).into_iter().filter(|(cluster, _)| peers.of(cluster).is_none());
        for query in BTreeSet::from_iter(own.map(|(_, query)| query)) {
            if ledger.prepare(&query).await.is_err() {
                return;
            }
        }
    }

    /// The earliest time whose usage a plan at `at` reads.
    pub fn earliest(policy: &Policy, at: Time) -> Option<Time> {
        queries(policy, at).into_iter().map(|(_, query)| query.from).min()
    }

    /// Why some usage is missing, if any is.
    pub fn failure(&self) -> Option<&String> {
        self.usage.tables.values().find_map(|table| table.as_ref().err())
    }
}

pub(crate) async fn read(
    ledger: &Ledger,
    peers: &Peers,
    needed: Vec<(String, UsageQuery)>,
    at: Time,
) -> Usage {
    read_tables(ledger, peers, needed, at, false).await
}

async fn read_tables(
    ledger: &Ledger,
    peers: &Peers,
    needed: Vec<(String, UsageQuery)>,
    at: Time,
    with_hints: bool,
) -> Usage {
    let own = needed.iter().filter(|(cluster, _)| peers.of(cluster).is_none());
    let mut own = read_own(ledger, own.map(|(_, query)| query).collect()).await;
    let mut answers = BTreeMap::new();
    let mut tables = BTreeMap::new();
    for (cluster, query) in needed {
        let peer = peers.of(&cluster);
        let question = (peer.map(|peer| peer.url.clone()), query.clone());
        if !answers.contains_key(&question) {
            let mut answer = match peer {
                Some(peer) => peer.usage(&query).await,
                None => own.remove(&query).unwrap_or_else(|| Err("it was not read".to_owned())),
            };
            if let Some(table) = answer.as_mut().ok().filter(|t| with_hints && t.lacks_names()) {
                table.note_names(&query.measure, &sample(ledger, peer).await);
            }
            answers.insert(question.clone(), answer.map(Arc::new));
        }
        tables.insert((cluster, query), answers[&question].clone());
    }
    Usage { at, tables }
}

/// The latest records. They only give hints, so a failure gives none.
async fn sample(ledger: &Ledger, peer: Option<&Endpoint>) -> Vec<Record> {
    const MOST: usize = 500;
    if let Some(peer) = peer {
        return peer.latest_records(MOST).await.unwrap_or_default();
    }
    let order = Some((Field::StopTime, true));
    let search = Search { order, limit: Some(MOST as u64), ..Search::default() };
    // There is room for every batch, however small.
    let (sender, mut batches) = tokio::sync::mpsc::channel(MOST + 1);
    ledger.search(&search, sender).await.ok();
    std::iter::from_fn(|| batches.try_recv().ok()).flatten().collect()
}

/// Queries that differ only in `from` are answered together, since the planner subtracts them.
async fn read_own(
    ledger: &Ledger,
    needed: BTreeSet<&UsageQuery>,
) -> BTreeMap<UsageQuery, Result<UsageTable, String>> {
    let mut alike = BTreeMap::<_, Vec<Time>>::new();
    for query in needed {
        alike.entry(UsageQuery { from: query.to, ..query.clone() }).or_default().push(query.from);
    }
    let mut answers = BTreeMap::new();
    for (query, mut starts) in alike {
        while !starts.is_empty() {
            let asked = |from: Time| UsageQuery { from, ..query.clone() };
            match ledger.usage_from_each(&query, &starts).await {
                Ok((closed, open)) => {
                    answers.extend(starts.drain(..).zip(closed).map(|(from, closed)| {
                        let table =
                            UsageTable { origin: ledger.name(), closed, open: open.clone() };
                        (asked(from), Ok(table))
                    }))
                }
                Err(error) => {
                    // A window that reaches into the archive must not fail the shorter ones.
                    let failed = if matches!(error, Error::Pruned(_)) { 1 } else { starts.len() };
                    answers.extend(
                        starts.drain(..failed).map(|from| (asked(from), Err(error.to_string()))),
                    );
                }
            }
        }
    }
    answers
}
