//! Taking in the usage that a policy needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use fairsync_ledger::Ledger;
use fairsync_model::{Time, Usage, UsageQuery};
use fairsync_planner::queries;
use fairsync_policy::Policy;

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

pub(crate) async fn read(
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
