//! What each group is due beside what it got, for people to judge a rule by.

use std::collections::BTreeSet;

use fairsync_model::{Decimal, PlannedRule, RuleUsage, Standing, Time, Usage, UsageQuery};
use fairsync_policy::{Policy, Rule};

use crate::exact::{big, ratio};
use crate::metering::meter;
use crate::queries::{queries, queries_of};

/// What a plan needs, and what [`standings`] do beyond that.
pub fn standing_queries(policy: &Policy, at: Time) -> BTreeSet<(String, UsageQuery)> {
    let watched = policy.rules.iter().filter_map(|rule| rule.watched.as_ref());
    let more = watched.flat_map(|metering| queries_of(policy, metering, at));
    queries(policy, at).into_iter().chain(more).collect()
}

/// One for each member. `planned` is the rule's part of a plan on the same usage.
pub fn standings(
    policy: &Policy,
    rule: &Rule,
    planned: &PlannedRule,
    usage: &Usage,
) -> Vec<Standing> {
    let watched =
        rule.watched.as_ref().map(|metering| meter(policy, rule, metering, usage, &mut Vec::new()));
    let watched = watched.and_then(Result::ok).map(|metered| metered.report);
    let amounts = |usage: Option<&RuleUsage>| -> Option<Vec<Decimal>> {
        // A cluster that has never shown life is not known to be idle.
        let usage = usage.filter(|usage| usage.last_seen.values().any(Option::is_some))?;
        rule.members.iter().map(|member| usage.groups.get(&member.group).copied()).collect()
    };
    let contributed = amounts(planned.contributed.as_ref());
    let consumed = amounts(planned.consumed.as_ref().or(watched.as_ref()));
    let due = rule.declared_shares().or(contributed.as_deref());
    let (due, got) = (due.and_then(fractions), consumed.as_deref().and_then(fractions));
    let standing = |index: usize| {
        let of = |all: &Option<Vec<Decimal>>| all.as_ref()?.get(index).copied();
        Standing {
            contributed: of(&contributed),
            consumed: of(&consumed),
            contributed_share: of(&due),
            consumed_share: of(&got),
        }
    };
    (0..rule.members.len()).map(standing).collect()
}

fn fractions(amounts: &[Decimal]) -> Option<Vec<Decimal>> {
    let total = amounts.iter().fold(0_i128, |sum, amount| sum.saturating_add(amount.millionths()));
    let fraction = |amount: &Decimal| ratio(&big(amount.millionths()), &big(total));
    (total > 0).then(|| amounts.iter().map(fraction).collect())
}
