//! One recorded plan, with the shares at its time.

use std::collections::HashMap;

use fairsync_model::{Plan, PlannedRule, PlannedSetting, Standing, Time};

pub struct Moment {
    /// The plan's number in the ledger.
    pub id: i64,
    pub plan: Plan,
    /// By rule, and within it in the policy's order.
    pub shares: Vec<Share>,
}

/// One group's standing under one rule.
pub struct Share {
    pub rule: String,
    pub group: String,
    pub standing: Standing,
    /// The contributed and the consumed usage of all the rule's groups.
    pub totals: [fairsync_model::Decimal; 2],
    /// The window of consumed usage, if the plan did not use it and so did not record it.
    pub watched: Option<(Time, Time)>,
}

impl Moment {
    pub fn keep_groups(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.plan.settings.retain(|setting| is_kept(&setting.group));
        self.plan.settings.shrink_to_fit();
        self.shares.retain(|share| is_kept(&share.group));
    }

    /// The names of the rules that have settings, which includes those being released.
    pub(super) fn rules(&self) -> Vec<&str> {
        let mut rules = Vec::new();
        for setting in &self.plan.settings {
            rules.extend((!rules.contains(&&*setting.rule)).then_some(&*setting.rule));
        }
        rules
    }

    pub(super) fn settings_of<'a>(&'a self, rule: &str) -> Vec<&'a PlannedSetting> {
        self.plan.settings.iter().filter(|setting| setting.rule == rule).collect()
    }

    pub(super) fn shares_of<'a>(&'a self, rule: &str) -> Vec<&'a Share> {
        self.shares.iter().filter(|share| share.rule == rule).collect()
    }

    /// Largest first, each followed by the groups below it.
    pub(super) fn shares_in_order<'a>(&'a self, rule: &str) -> Vec<&'a Share> {
        let mut shares = by_size(self.shares_of(rule));
        let Some(PlannedRule { parents, .. }) = self.plan.rule(rule) else { return shares };
        let ranks: HashMap<_, _> = shares.iter().map(|share| &share.group).zip(0..).collect();
        shares.sort_by_cached_key(|share| {
            let up = std::iter::successors(Some(&share.group), |group| parents.get(*group));
            let up: Vec<Option<usize>> =
                up.take(32).map(|group| ranks.get(group).copied()).collect();
            up.into_iter().rev().collect::<Vec<_>>()
        });
        shares
    }

    /// A group's main setting under a rule, which comes before any such as `accept_surplus`.
    pub(super) fn setting(&self, rule: &str, group: &str) -> Option<&PlannedSetting> {
        self.plan.settings.iter().find(|setting| setting.rule == rule && setting.group == group)
    }

    pub(super) fn share(&self, rule: &str, group: &str) -> Option<&Share> {
        self.shares.iter().find(|share| share.rule == rule && share.group == group)
    }

    /// Whether a rule's groups are due what they gave, or what the policy says.
    pub(super) fn basis(&self, rule: &str) -> &'static str {
        if self.declares_shares(rule) { "Declared" } else { "Contributed" }
    }

    pub(super) fn declares_shares(&self, rule: &str) -> bool {
        self.plan.rule(rule).is_some_and(|rule| rule.contributed.is_none())
            && self.shares_of(rule).iter().any(|share| share.standing.contributed_share.is_some())
    }

    /// For contributed and for consumed usage: the unit shown, and the seconds in one.
    pub(super) fn units(&self, rule: &str) -> [(String, i64); 2] {
        let rule = self.plan.rule(rule);
        [rule.and_then(|r| r.contributed.as_ref()), rule.and_then(|r| r.consumed.as_ref())]
            .map(|usage| usage.map_or(("core-hours".to_owned(), 3_600), |usage| usage.shown_unit()))
    }
}

impl Share {
    /// Contributed and consumed.
    pub(super) fn percents(&self) -> [Option<f64>; 2] {
        [self.standing.contributed_share, self.standing.consumed_share]
            .map(|share| Some(share?.to_f64() * 100.0))
    }
}

/// Largest first, by the greater of the two shares.
pub fn by_size(mut shares: Vec<&Share>) -> Vec<&Share> {
    shares.sort_by_key(|share| {
        std::cmp::Reverse(share.standing.contributed_share.max(share.standing.consumed_share))
    });
    shares
}
