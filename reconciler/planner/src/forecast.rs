//! Where values end up once guards have let them through, if usage stays as it is.

use std::collections::BTreeMap;

use fairsync_model::{Forecast, Plan, SettingKey, Span, State, Time};
use fairsync_policy::{Override, Policy};

use crate::{Inputs, advance, plan};

/// Settings planned, over all rounds, before the forecast gives up.
const MOST_WORK: usize = 200_000;

/// Runs the planner itself forward in time. Only settings that are given a value have an entry.
pub fn forecast(inputs: Inputs) -> BTreeMap<SettingKey, Forecast> {
    let policy = with_overrides_frozen(inputs.policy, inputs.at);
    // A suspension ends some day, and the policy is what is being judged.
    let mut state = State { suspensions: Vec::new(), ..inputs.state.clone() };
    let mut forecasts = BTreeMap::<SettingKey, Forecast>::new();
    let next_date = policy
        .rules
        .iter()
        .flat_map(|rule| &rule.dates)
        .filter(|&&date| date > inputs.at)
        .min()
        .copied();
    let (mut at, mut work) = (inputs.at, 0);
    loop {
        let round = plan(Inputs { policy: &policy, state: &state, at, ..inputs });
        let after =
            Span::from_seconds((at - inputs.at).num_seconds().try_into().unwrap_or(u32::MAX));
        work += round.settings.len();
        let next = next_chance(&policy, &round).filter(|_| work < MOST_WORK);
        // From its next date on, it is another policy.
        let next = next.filter(|&next| next_date.is_none_or(|date| next < date));
        for setting in &round.settings {
            if let Some(value) = setting.desired.clone().filter(|_| setting.error.is_none()) {
                let (value, unfinished) = match setting.wanted {
                    Some(wanted) if setting.delayed && next.is_none() => {
                        (fairsync_model::Value::Number(wanted), true)
                    }
                    _ => (value, false),
                };
                let key = setting.key();
                if forecasts.get(&key).is_none_or(|known| known.value != value) {
                    forecasts.insert(key, Forecast { value, after, unfinished });
                }
            }
        }
        let Some(time) = next else { return forecasts };
        (at, (state, _)) = (time, advance(state, None, round));
    }
}

/// An override that begins or ends on the way would be mistaken for the work of a guard.
fn with_overrides_frozen(policy: &Policy, at: Time) -> Policy {
    let mut policy = policy.clone();
    let members = policy.rules.iter_mut().flat_map(|rule| &mut rule.members);
    for member in members {
        let in_force = member.overrides().find(|given| given.lifetime().holds(at)).cloned();
        member.overridden = in_force.map(|given| Override { until: None, ..given });
        member.more_overrides.clear();
    }
    policy
}

/// The first time at which a guard will let more through, if one is holding anything back.
fn next_chance(policy: &Policy, round: &Plan) -> Option<Time> {
    let is_slowed = |rule: &str| {
        round.settings.iter().any(|s| s.rule == rule && s.delayed && s.error.is_none())
    };
    let slowed = policy.rules.iter().filter(|rule| is_slowed(&rule.name));
    let chances = slowed.flat_map(|rule| {
        let memories = round
            .settings
            .iter()
            .filter(|s| s.rule == rule.name)
            .filter_map(|s| Some(&s.next.as_ref()?.memory));
        memories.flat_map(|memory| {
            let steps = memory.replaced.iter().map(|entry| entry.time + Span::HOUR.delta());
            steps.chain(
                memory
                    .lows
                    .iter()
                    .filter_map(|low| Some(low.time + rule.guards.decrease_after?.delta())),
            )
        })
    });
    chances.filter(|&time| time > round.at).min()
}
