//! How one rule is doing, as its plan shows.

use serde::{Deserialize, Serialize};

use crate::hostlist::compress;
use crate::text::{count, excerpt};
use crate::{Action, Outcome, Plan, PlannedRule, PlannedSetting, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RuleState {
    InSync,
    /// A guard is letting the values through slowly, or nodes or pools have yet to pull them.
    Converging,
    /// A dry run has found changes.
    Pending,
    Held,
    Suspended,
    Failing,
}

impl RuleState {
    pub const ALL: [Self; 6] =
        [Self::InSync, Self::Converging, Self::Pending, Self::Held, Self::Suspended, Self::Failing];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleStatus {
    pub rule: String,
    pub state: RuleState,
    pub reason: String,
    /// The nodes or pools that do not show their value yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lagging: Vec<String>,
}

impl RuleStatus {
    /// One for each rule of the plan, and for each whose settings are being released.
    pub fn of(plan: &Plan) -> Vec<Self> {
        let mut rules = Vec::<(&str, Vec<&PlannedSetting>)>::new();
        for setting in plan.settings.iter().filter(|setting| !setting.is_released()) {
            match rules.iter_mut().rfind(|(rule, _)| *rule == setting.rule) {
                Some((_, settings)) => settings.push(setting),
                None => rules.push((&setting.rule, vec![setting])),
            }
        }
        // A rule that manages objects may have no setting of its own.
        for PlannedRule { rule, .. } in &plan.rules {
            if rules.iter().all(|(known, _)| known != rule) {
                rules.push((rule, Vec::new()));
            }
        }
        let status = |(rule, settings): (&str, Vec<&PlannedSetting>)| {
            let (mut state, mut reason) = judge(plan, rule, &settings);
            let lagging: Vec<String> = settings.iter().flat_map(|s| s.lagging.clone()).collect();
            if !lagging.is_empty() && state != RuleState::Pending {
                let (noun, names) = if settings.iter().any(|s| s.typed() == Setting::POOL_MAX_CORES)
                {
                    ("pool", lagging.join(", "))
                } else {
                    ("node", compress(&lagging))
                };
                let names = excerpt(&names, 300);
                reason += &format!("; {} lagging: {names}", count(lagging.len(), noun));
                if state == RuleState::InSync {
                    state = RuleState::Converging;
                }
            }
            Self { rule: rule.to_owned(), state, reason, lagging }
        };
        rules.into_iter().map(status).collect()
    }
}

fn judge(plan: &Plan, rule: &str, settings: &[&PlannedSetting]) -> (RuleState, String) {
    let planned = || plan.rules.iter().filter(|planned| planned.rule == rule);
    let errors: Vec<&String> =
        settings.iter().filter_map(|setting| setting.error.as_ref()).collect();
    let undone = |s: &&&PlannedSetting| {
        matches!(s.action, Action::Update | Action::Release) && s.outcome != Some(Outcome::Applied)
    };
    let pending = settings.iter().filter(undone).count();
    let objects = || plan.objects.iter().filter(|object| object.rule == rule);
    let mut refused = objects().filter_map(|object| Some((object.key(), object.error.as_ref()?)));
    if let Some(order) = planned().find_map(|rule| rule.suspended.clone()) {
        (RuleState::Suspended, order)
    } else if let Some((key, first)) = refused.next() {
        (
            RuleState::Failing,
            format!("{}, such as {key}: {first}", count(1 + refused.count(), "object")),
        )
    } else if let Some(first) = errors.first() {
        (
            RuleState::Failing,
            format!("{} of {}: {first}", errors.len(), count(settings.len(), "setting")),
        )
    } else if let Some(why) = planned().find_map(|rule| rule.held.clone()) {
        (RuleState::Held, why)
    } else if let undone @ 1.. = objects().filter(|object| object.outcome.is_none()).count() {
        (RuleState::Pending, format!("{} would change", count(undone, "object")))
    } else if pending > 0 {
        (RuleState::Pending, format!("{} would change", count(pending, "setting")))
    } else if let Some(waiting) = settings.iter().find(|setting| setting.action == Action::Hold) {
        (RuleState::Suspended, waiting.reason.clone())
    } else if let Some(slowed) = settings.iter().find(|setting| setting.delayed) {
        (RuleState::Converging, format!("{}: {}", slowed.group, slowed.reason))
    } else if settings.is_empty() {
        (RuleState::InSync, "nothing to change".to_owned())
    } else {
        (RuleState::InSync, count(settings.len(), "setting"))
    }
}
