//! What each group is due beside what it got, for people to judge a rule by.

use std::collections::BTreeSet;

use fairsync_model::{Decimal, PlannedRule, RuleUsage, Standing, Time, Usage, UsageQuery};
use fairsync_policy::{Form, Policy, Rule, Total};
use num_bigint::BigUint;
use num_traits::{One, Zero};

use crate::due::{Dues, part_of};
use crate::exact::{big, ratio};
use crate::metering::{mean_rate, meter};
use crate::queries::{queries, queries_of, query};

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
    let used = planned.consumed.as_ref().or(watched.as_ref());
    let consumed = amounts(used);
    let due = match rule.declared_shares() {
        None if !rule.takes_tree_shares => {
            contributed.as_deref().and_then(|all| fractions(rule, all))
        }
        numbers => {
            let dues = Dues { groups: &policy.groups, rule, numbers: numbers.unwrap_or_default() };
            let metering = rule.kind.consumed().or(rule.watched.as_ref());
            metering.and_then(|metering| declared(dues, &query(policy, metering, usage.at), used))
        }
    };
    let got = consumed.as_deref().and_then(|all| fractions(rule, all));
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

/// Of the whole, which is what the members at the top have.
fn fractions(rule: &Rule, amounts: &[Decimal]) -> Option<Vec<Decimal>> {
    let top = rule.members.iter().zip(amounts).filter(|(member, _)| member.parent.is_none());
    let total: BigUint = top.map(|(_, amount)| big(amount.millionths())).sum();
    let fraction = |amount: &Decimal| ratio(&big(amount.millionths()), &total);
    (!total.is_zero()).then(|| amounts.iter().map(fraction).collect())
}

/// The fraction of the whole that each member is due over the window of `query`.
fn declared(dues: Dues, query: &UsageQuery, used: Option<&RuleUsage>) -> Option<Vec<Decimal>> {
    let members = &dues.rule.members;
    let mut parts = vec![(BigUint::zero(), BigUint::one()); members.len()];
    for family in dues.rule.families() {
        let whole = (BigUint::one(), BigUint::one());
        let (above, of) = family.parent.map_or(whole, |at| parts[at].clone());
        let rate = match dues.rule.form {
            Form::Split(Total::Number(total))
                if dues.rule.kind.consumed().is_none() && !dues.rule.spec.is_fraction() =>
            {
                Some(part_of(total, &above, &of))
            }
            _ => used.map(|used| {
                let amount = |index: usize| {
                    used.groups.get(&members[index].group).copied().unwrap_or_default()
                };
                dues.consumed(
                    &family,
                    |index| mean_rate(&big(amount(index).millionths()), query),
                    query.to,
                )
            }),
        };
        let weights = dues.over(&family, &rate.ok_or_else(String::new), query).ok()?;
        let weights = if family.parent.is_none() { weights.unless_void().ok()? } else { weights };
        let sum = weights.sum();
        for (&index, weight) in family.members.iter().zip(weights.members) {
            parts[index] = (&above * weight.amount, &of * &sum);
        }
    }
    let mut parts: Vec<i128> =
        parts.iter().map(|(part, of)| ratio(part, of).millionths()).collect();
    for (index, member) in members.iter().enumerate().rev() {
        if let Some(parent) = member.parent.filter(|&parent| members[parent].passes_through) {
            parts[parent] += parts[index];
        }
    }
    Some(parts.into_iter().map(Decimal::from_millionths).collect())
}
