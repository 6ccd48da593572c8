//! The planner: a pure function of policy, usage, snapshot, state and time.
//!
//! It has no clock and does no I/O. A preview, a manual apply and the daemon all call [`plan`],
//! so they cannot differ.

mod allot;
mod apportion;
mod decide;
mod exact;
mod forecast;
mod goal;
mod guards;
mod kinds;
mod metering;
mod queries;
mod release;
mod rule;
mod standings;
mod values;
mod warnings;

use std::collections::HashSet;

use fairsync_model::{
    ClusterSnapshot, Decimal, Plan, SettingKey, Snapshot, State, Time, Usage, Value,
};
use fairsync_policy::{Policy, Rule};

pub use forecast::forecast;
pub use metering::Attribution;
pub use queries::{queries, queries_of, query};
pub use standings::{standing_queries, standings};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub policy: &'a Policy,
    /// The answers to [`queries`].
    pub usage: &'a Usage,
    /// Absent when planning offline.
    pub snapshot: Option<&'a Snapshot>,
    pub state: &'a State,
    pub at: Time,
    /// Lifts `max_step`, `min_change` and `decrease_after`. Stale data still holds a rule.
    pub ignore_guards: bool,
}

impl<'a> Inputs<'a> {
    /// What was observed of the cluster that a rule writes to.
    fn cluster(&self, rule: &Rule) -> Option<&'a ClusterSnapshot> {
        self.snapshot?.clusters.get(&rule.cluster)
    }

    /// The last applied value, else the observed one.
    fn standing_value(&self, key: &SettingKey) -> Option<&Value> {
        let applied = self.state.owned.get(key).map(|owned| &owned.applied);
        applied.or_else(|| self.snapshot?.value(key).ok())
    }

    /// The number that a move starts from. One that no 64-bit scheduler holds could overflow a sum.
    fn standing(&self, key: &SettingKey) -> Option<Decimal> {
        let is_plausible = |number: &Decimal| number.rounded().abs() <= 10_i128.pow(20);
        self.standing_value(key)?.number().filter(is_plausible)
    }
}

pub fn plan(inputs: Inputs) -> Plan {
    let kind_of = |cluster: &str| {
        inputs
            .policy
            .rules
            .iter()
            .find(|rule| rule.cluster == cluster)
            .map(|rule| rule.cluster_kind)
    };
    let snapshot = inputs.snapshot.map(|snapshot| snapshot.with_pulled(inputs.state, kind_of));
    let inputs = Inputs { snapshot: snapshot.as_deref(), ..inputs };
    let mut plan = Plan {
        site: inputs.policy.site.clone(),
        revision: inputs.policy.revision.clone(),
        at: inputs.at,
        observed_at: inputs.snapshot.map(|snapshot| snapshot.taken_at),
        warnings: Vec::new(),
        rules: Vec::new(),
        settings: Vec::new(),
        apel_mapping: inputs.policy.apel.iter().flat_map(|mapping| mapping.facts()).collect(),
    };
    for rule in &inputs.policy.rules {
        let (planned, settings) = rule::plan(inputs, rule, &mut plan.warnings);
        plan.rules.push(planned);
        plan.settings.extend(settings);
        if let Some(surplus) = rule.surplus_rule() {
            plan.settings.extend(rule::plan(inputs, &surplus, &mut plan.warnings).1);
        }
    }
    let released = release::plan(inputs, &plan.settings, &mut plan.warnings);
    plan.settings.extend(released);
    if let Some(snapshot) = inputs.snapshot {
        plan.warnings.extend(warnings::about_clusters(snapshot, &plan.settings));
    }
    let mut seen = HashSet::new();
    plan.warnings.retain(|warning| seen.insert(warning.clone()));
    plan
}
