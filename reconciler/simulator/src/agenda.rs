//! Which rules a plan needs. Most of a plan's time goes by its settings, and those of a `fixed` rule
//! without guards stay as they are until one of the policy's dates.

use fairsync_model::{Plan, State, Time};
use fairsync_policy::{Group, Guards, Policy, Rule, RuleKind};

pub struct Agenda {
    all: Policy,
    /// Without the rules that can rest.
    restless: Policy,
    /// When those are planned again.
    next_date: Time,
}

impl Agenda {
    pub fn new(all: Policy) -> Self {
        let can_rest = |rule: &Rule| {
            let rivals = all.rules.iter().filter(|other| other.cluster == rule.cluster);
            matches!(rule.kind, RuleKind::Fixed(_))
                && rule.is_terse
                && rule.guards == Guards::default()
                && rivals
                    .filter(|other| other.setting == rule.setting || other.grants().is_some())
                    .count()
                    == 1
        };
        let rules = all.rules.iter().filter(|rule| !can_rest(rule)).cloned().collect();
        Self { restless: Policy { rules, ..all.clone() }, all, next_date: Time::MIN_UTC }
    }

    /// Whether the plan at `at` is of all rules.
    pub fn is_whole(&self, at: Time) -> bool {
        at >= self.next_date
    }

    pub fn policy(&self, at: Time) -> &Policy {
        if self.is_whole(at) { &self.all } else { &self.restless }
    }

    /// The time of the next whole plan, after one.
    pub fn date_after(&self, plan: &Plan) -> Time {
        let is_resting = |name: &str| self.restless.rule(name).is_none();
        // A rule that holds is counted in each plan.
        if plan.rules.iter().any(|rule| rule.held.is_some() && is_resting(&rule.rule)) {
            return plan.at;
        }
        let dates = self.all.groups.iter().flat_map(Group::dates).filter(|&date| date > plan.at);
        dates.chain(self.all.next_date(plan.at)).min().unwrap_or(Time::MAX_UTC)
    }

    /// Forgets the settings of the rules that rest, so that no plan releases them.
    pub fn rest_until(&mut self, date: Time, state: &mut State) {
        self.next_date = date;
        state.owned.retain(|key, owned| {
            self.restless
                .rules
                .iter()
                .any(|rule| rule.name == owned.rule && rule.cluster == key.cluster)
        });
    }
}
