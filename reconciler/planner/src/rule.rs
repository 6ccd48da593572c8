//! One rule's part of a plan.

use fairsync_model::{PlannedRule, PlannedSetting};
use fairsync_policy::Rule;

use crate::case::{Case, Counted, Settled};
use crate::{Inputs, kinds};

pub fn plan(
    inputs: Inputs,
    rule: &Rule,
    warnings: &mut Vec<String>,
) -> (PlannedRule, Vec<PlannedSetting>) {
    let mut case = Case::new(inputs, rule, warnings);
    let Settled { held, settings, heading } = kinds::plan(&mut case);
    let report = |counted: Counted| Some(counted.0.ok()?.report);
    let planned = PlannedRule {
        rule: rule.name.clone(),
        kind: rule.kind.name().to_owned(),
        held,
        suspended: inputs.state.suspension(&rule.name, inputs.at).map(|order| order.describe()),
        contributed: report(case.contributed),
        consumed: report(case.consumed),
        heading,
        cluster: inputs.policy.has_several_targets(rule).then(|| rule.cluster.clone()),
        parents: rule.explain(|| rule.parents()),
    };
    (planned, settings)
}
