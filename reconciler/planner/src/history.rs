//! How far back a balance must look, and at which dates usage must be known.

use std::collections::BTreeSet;

use fairsync_model::Time;
use fairsync_policy::{Grant, Group, Instalment, Policy, Rule};

/// Each date costs a query. A group whose grants need more has an unknown balance.
pub const MOST_DATES: usize = 2_000;

/// One group's grants under one rule, as far as they bear on its balance at one time.
pub struct History<'a> {
    /// Each with its grant.
    pub instalments: Vec<(&'a Grant, Instalment)>,
    pub withdrawals: Vec<&'a Grant>,
    /// Before that time. Between two of them, the same hours can be drawn on.
    pub dates: BTreeSet<Time>,
}

pub fn grants_of<'a>(group: &'a Group, rule: &Rule) -> Vec<&'a Grant> {
    group.grants.iter().filter(|grant| grant.belongs_to(&rule.name)).collect()
}

impl<'a> History<'a> {
    /// It begins at the last moment that no grant spans, since nothing but debt crosses that.
    pub fn new(grants: &[&'a Grant], repays_debt: bool, at: Time) -> Option<Self> {
        let first = grants.iter().map(|grant| grant.from).min().filter(|_| repays_debt);
        let mut since = first.map_or(at, |first| first.min(at));
        for _ in 0..MOST_DATES {
            let spanning = grants.iter().flat_map(|grant| grant.instalments(since, since));
            match spanning.map(|one| one.opens).min().filter(|&opens| opens < since) {
                Some(earlier) => since = earlier,
                None => return Self::from(grants, since, at),
            }
        }
        None
    }

    fn from(grants: &[&'a Grant], since: Time, at: Time) -> Option<Self> {
        let instalments = grants
            .iter()
            .flat_map(|&grant| grant.instalments(since, at).map(move |one| (grant, one)));
        let instalments: Vec<_> = instalments.take(MOST_DATES + 1).collect();
        let is_taken = |grant: &&Grant| grant.is_withdrawal() && (since..=at).contains(&grant.from);
        let withdrawals: Vec<_> = grants.iter().copied().filter(is_taken).collect();
        let dates = instalments.iter().flat_map(|(_, one)| one.clone().dates());
        let dates: BTreeSet<_> =
            dates.chain(withdrawals.iter().map(|one| one.from)).filter(|&date| date < at).collect();
        (instalments.len().max(dates.len()) <= MOST_DATES).then_some(Self {
            instalments,
            withdrawals,
            dates,
        })
    }
}

/// The dates from which any of a rule's balances needs usage.
pub fn dates(policy: &Policy, rule: &Rule, at: Time) -> BTreeSet<Time> {
    let Some(terms) = rule.grants() else { return BTreeSet::new() };
    let groups = rule.members.iter().map(|member| &policy.groups[member.position]);
    let histories =
        groups.filter_map(|group| History::new(&grants_of(group, rule), terms.repays_debt, at));
    histories.flat_map(|history| history.dates).collect()
}
