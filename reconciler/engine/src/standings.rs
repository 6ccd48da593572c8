//! Reading what the groups got, beyond what a plan needs.

use std::collections::BTreeMap;

use fairsync_ledger::Ledger;
use fairsync_model::{Plan, Standing, Time};
use fairsync_planner::{standing_queries, standings};
use fairsync_policy::Policy;

use crate::intake::read;
use crate::remote::Peers;

/// What each group is due and what it got, under one revision.
pub struct Standings {
    pub revision: String,
    /// By rule and group. A rule whose targets count different usage is there as `RULE on CLUSTER`.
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
        for (rule, planned) in policy.rules.iter().zip(&plan.rules) {
            let mut namesakes = policy.rules.iter().filter(|other| other.name == rule.name);
            let is_alike =
                namesakes.all(|other| (&other.kind, &other.watched) == (&rule.kind, &rule.watched));
            let name = if is_alike { rule.name.clone() } else { policy.title(rule) };
            let keys = rule.members.iter().map(|member| (name.clone(), member.group.clone()));
            groups.extend(keys.zip(standings(policy, rule, planned, &usage)));
        }
        Self { revision: plan.revision.clone(), groups }
    }
}
