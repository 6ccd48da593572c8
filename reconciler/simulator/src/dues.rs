//! What each group was due over a span.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fairsync_model::{Decimal, Plan, Time, Usage};
use fairsync_planner::{standings, tree_dues};
use fairsync_policy::{Due, Group, Policy, Rule};

/// About how many plans are asked.
const SAMPLES: i64 = 200;

/// The mean over `span`. Pledges are parts of `rate`.
pub fn of_tree(groups: &[Group], rate: f64, span: &Range<i64>) -> Vec<f64> {
    let dates = groups.iter().flat_map(Group::dates).map(|date| date.timestamp());
    let dates = dates.filter(|date| span.contains(date)).chain([span.start, span.end]);
    let dates = Vec::from_iter(BTreeSet::from_iter(dates));
    let rate = Decimal::from_f64(rate).unwrap_or_default();
    let mut means = vec![0.0; groups.len()];
    for pair in dates.windows(2) {
        let at = Time::from_timestamp(pair[0], 0).unwrap_or_default();
        let weight = (pair[1] - pair[0]) as f64 / (span.end - span.start) as f64;
        let dues = tree_dues(groups, rate, at);
        means.iter_mut().zip(dues).for_each(|(mean, due)| *mean += due.to_f64() * weight);
    }
    means
}

/// Where the tree says nothing: what the first rule that has shares or contributions says.
pub struct RuleDues {
    /// Its name.
    rule: Option<String>,
    pause: i64,
    /// By time and group.
    samples: BTreeMap<i64, Vec<Option<f64>>>,
}

impl RuleDues {
    pub fn new(policy: &Policy, span: &Range<i64>) -> Self {
        let tree_speaks = policy.groups.iter().any(|group| group.due != Due::default())
            || policy.rules.iter().any(|rule| rule.takes_tree_shares);
        let speaks =
            |rule: &Rule| rule.declared_shares().is_some() || rule.kind.contributed().is_some();
        let rule = policy
            .rules
            .iter()
            .find(|rule| speaks(rule) && !tree_speaks)
            .map(|rule| rule.name.clone());
        Self { rule, pause: (span.end - span.start) / SAMPLES, samples: BTreeMap::new() }
    }

    pub fn sample(&mut self, policy: &Policy, plan: &Plan, usage: &Usage) {
        let now = plan.at.timestamp();
        let is_due = self.samples.last_key_value().is_none_or(|(last, _)| now - last >= self.pause);
        let Some(name) = self.rule.as_ref().filter(|_| is_due) else { return };
        let Some(position) = policy.rules.iter().position(|rule| rule.name == *name) else {
            // It rests, so nothing has changed.
            let last = self.samples.last_key_value().map(|(_, dues)| (now, dues.clone()));
            return self.samples.extend(last);
        };
        let (rule, mut dues) = (&policy.rules[position], vec![None; policy.groups.len()]);
        let standings = standings(policy, rule, &plan.rules[position], usage);
        for (member, standing) in rule.members.iter().zip(standings) {
            dues[member.position] = standing.contributed_share.map(Decimal::to_f64);
        }
        self.samples.insert(now, dues);
    }

    /// Nothing where the tree says what is due. Else a group's sum over the samples, and their number.
    pub fn total(&self, group: usize, since: i64) -> Option<(f64, f64)> {
        let known = self.samples.range(since..).filter_map(|(_, dues)| dues[group]);
        self.rule
            .as_ref()
            .map(|_| known.fold((0.0, 0.0), |(sum, samples), due| (sum + due, samples + 1.0)))
    }
}
