//! What the planner asks the ledgers.

use std::collections::BTreeSet;

use fairsync_model::{COLLECTOR_TYPE, GROUP_ID, PARTITION, QOS, SITE_ID, Time, UsageQuery};
use fairsync_policy::{Metering, Policy, Rule};

use crate::history;
use crate::terms::{Term, terms};

/// What a plan at `at` needs from the ledger of each cluster.
pub fn queries(policy: &Policy, at: Time) -> BTreeSet<(String, UsageQuery)> {
    policy.rules.iter().flat_map(|rule| queries_of_rule(policy, rule, at)).collect()
}

/// One rule's part of that.
pub fn queries_of_rule(policy: &Policy, rule: &Rule, at: Time) -> Vec<(String, UsageQuery)> {
    let mut all: Vec<_> =
        rule.kind.meterings().flat_map(|own| queries_of(policy, own, at)).collect();
    if let Some(terms) = rule.grants() {
        for date in history::dates(policy, rule, at) {
            all.extend(queries_of(policy, &terms.spent.since(date), at));
        }
    }
    all
}

/// A metering's queries, each with the cluster that it is put to.
pub fn queries_of(
    policy: &Policy,
    metering: &Metering,
    at: Time,
) -> impl Iterator<Item = (String, UsageQuery)> {
    let query = query(policy, metering, at);
    metering.sources.iter().flat_map(move |source| {
        let terms = terms(metering, source, &query);
        let asked = terms.iter().flat_map(Term::queries);
        asked.map(|query| (source.name.clone(), query.clone())).collect::<Vec<_>>()
    })
}

/// The metering's own measure over its whole window. A cluster with prices is asked for its parts.
pub fn query(policy: &Policy, metering: &Metering, at: Time) -> UsageQuery {
    // The default keys are always there, to name usage that matches nothing.
    let mut keys = BTreeSet::from([GROUP_ID, SITE_ID, COLLECTOR_TYPE]);
    for source in &metering.sources {
        let groups = policy.groups.iter().map(|group| group.matcher_for(&source.name));
        let matchers = groups.chain([&source.matcher]);
        keys.extend(matchers.flat_map(|matcher| matcher.0.keys().map(String::as_str)));
        if let Some(tariff) = &source.tariff {
            keys.extend((!tariff.partition_prices.is_empty()).then_some(PARTITION));
            keys.extend((!tariff.qos_factors.is_empty()).then_some(QOS));
        }
    }
    UsageQuery {
        keys: keys.into_iter().map(str::to_owned).collect(),
        measure: metering.measure.clone(),
        from: metering.window.start(at),
        to: at,
        half_life: metering.window.half_life(),
    }
}
