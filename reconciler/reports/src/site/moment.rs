//! One recorded plan, with the shares at its time.

use std::collections::HashSet;

use fairsync_model::{Plan, PlannedSetting, Standing, Time, Value};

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

/// Rules that give their groups the same shares, as one with several targets does.
pub(super) struct Alike<'a> {
    pub rules: Vec<&'a str>,
    /// Those of the first, largest first.
    pub shares: Vec<&'a Share>,
}

impl Moment {
    pub fn keep_groups(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.plan.settings.retain(|setting| is_kept(&setting.group));
        self.plan.settings.shrink_to_fit();
        self.plan.balances.retain(|balance| is_kept(&balance.group));
        self.shares.retain(|share| is_kept(&share.group));
        self.shares.shrink_to_fit();
    }

    /// Those that have a setting, a share or a balance.
    pub fn groups(&self) -> HashSet<&str> {
        let set = self.plan.settings.iter().map(|setting| &*setting.group);
        let funded = self.plan.balances.iter().map(|balance| &*balance.group);
        set.chain(funded).chain(self.shares.iter().map(|share| &*share.group)).collect()
    }

    /// The names of the rules that have settings, which includes those being released.
    pub(super) fn rules(&self) -> Vec<&str> {
        distinct(self.plan.settings.iter().map(|setting| &*setting.rule))
    }

    pub(super) fn settings_of<'a>(&'a self, rule: &str) -> Vec<&'a PlannedSetting> {
        self.plan.settings.iter().filter(|setting| setting.rule == rule).collect()
    }

    /// Largest first.
    pub(super) fn shares_of<'a>(&'a self, rule: &str) -> Vec<&'a Share> {
        let mut shares: Vec<_> = self.shares.iter().filter(|share| share.rule == rule).collect();
        shares.sort_by_key(|share| std::cmp::Reverse(share.fractions()));
        shares
    }

    pub(super) fn alike(&self) -> Vec<Alike<'_>> {
        let mut all = Vec::<Alike>::new();
        for rule in distinct(self.shares.iter().map(|share| &*share.rule)) {
            let shares = self.shares_of(rule);
            let is_same = |other: &&mut Alike| {
                let own = shares.iter().map(|share| share.figures());
                own.eq(other.shares.iter().map(|share| share.figures()))
            };
            match all.iter_mut().find(is_same) {
                Some(other) => other.rules.push(rule),
                None => all.push(Alike { rules: vec![rule], shares }),
            }
        }
        all
    }

    /// A rule's groups, those with the largest shares first.
    pub(super) fn groups_of(&self, rule: &str) -> Vec<&str> {
        let by_share = self.shares_of(rule).into_iter().map(|share| &*share.group);
        distinct(by_share.chain(self.settings_of(rule).into_iter().map(|one| &*one.group)))
    }

    pub(super) fn share(&self, rule: &str, group: &str) -> Option<&Share> {
        self.shares.iter().find(|share| share.rule == rule && share.group == group)
    }

    /// For contributed and for consumed usage: the unit shown, and the seconds in one.
    pub(super) fn units(&self, rule: &str) -> [(String, i64); 2] {
        let rule = self.plan.rule(rule);
        [rule.and_then(|r| r.contributed.as_ref()), rule.and_then(|r| r.consumed.as_ref())]
            .map(|usage| usage.map_or(("core-hours".to_owned(), 3_600), |usage| usage.shown_unit()))
    }
}

impl Share {
    fn fractions(&self) -> [Option<fairsync_model::Decimal>; 2] {
        [self.standing.contributed_share, self.standing.consumed_share]
    }

    fn figures(&self) -> impl PartialEq {
        (&self.group, self.fractions(), self.standing.consumed, self.totals, self.watched)
    }

    /// Due and delivered.
    pub(super) fn percents(&self) -> [Option<f64>; 2] {
        self.fractions().map(|share| Some(share?.to_f64() * 100.0))
    }
}

impl Alike<'_> {
    /// `Rule fair on cpu, gpu`.
    pub fn title(&self) -> String {
        let same = self.rules[0].rsplit_once(" on ").map(|(name, _)| format!("{name} on "));
        let others = self.rules[1..]
            .iter()
            .map(|&rule| same.as_ref().and_then(|same| rule.strip_prefix(same)).unwrap_or(rule));
        let all: Vec<_> = [self.rules[0]].into_iter().chain(others).collect();
        format!("Rule {}", fairsync_model::text::some_of(&all))
    }
}

/// Each once, where it first stands.
pub fn distinct<T: Copy + Eq + std::hash::Hash>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    all.filter(|&one| seen.insert(one)).collect()
}

/// The value that a setting's explanation arrives at. Where the planner refuses to write that, as
/// when the host does not allow it, `desired` is only what was last written.
pub fn goal(setting: &PlannedSetting) -> Option<Value> {
    let is_refused = setting.error.as_ref() == Some(&setting.reason);
    setting.wanted.filter(|_| is_refused).map(Value::Number).or_else(|| setting.desired.clone())
}
