//! What the planner asks the ledgers.

use std::collections::BTreeSet;

use fairsync_model::{GROUP_ID, SITE_ID, Time, UsageQuery};
use fairsync_policy::{Metering, Policy};

/// What a plan at `at` needs from the ledger of each cluster.
pub fn queries(policy: &Policy, at: Time) -> BTreeSet<(String, UsageQuery)> {
    let meterings = policy.rules.iter().flat_map(|rule| rule.kind.meterings());
    meterings.flat_map(|metering| queries_of(policy, metering, at)).collect()
}

/// A metering's query, with each cluster that it is put to.
pub fn queries_of(
    policy: &Policy,
    metering: &Metering,
    at: Time,
) -> impl Iterator<Item = (String, UsageQuery)> {
    let query = query(policy, metering, at);
    metering.sources.iter().map(move |source| (source.name.clone(), query.clone()))
}

pub fn query(policy: &Policy, metering: &Metering, at: Time) -> UsageQuery {
    // The default keys are always there, to name usage that matches nothing.
    let mut keys = BTreeSet::from([GROUP_ID, SITE_ID]);
    for source in &metering.sources {
        let groups = policy.groups.iter().map(|group| group.matcher_for(&source.name));
        let matchers = groups.chain([&source.matcher]);
        keys.extend(matchers.flat_map(|matcher| matcher.0.keys().map(String::as_str)));
    }
    UsageQuery {
        keys: keys.into_iter().map(str::to_owned).collect(),
        measure: metering.measure.clone(),
        from: metering.window.start(at),
        to: at,
        half_life: None,
    }
}
