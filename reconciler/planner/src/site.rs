//! A site's plan: every rule, and then what no rule covers any more.

use std::collections::HashSet;

use fairsync_model::Plan;

use crate::decide::refuse_twins;
use crate::kinds::accounts::{Objects, look_ahead};
use crate::kinds::grants::Sanctions;
use crate::{Inputs, release, rule, tree_warnings, warnings};

/// Every managed setting, what it should be, and why.
pub fn plan(inputs: Inputs) -> Plan {
    let kind_of = |cluster: &str| {
        inputs
            .policy
            .rules
            .iter()
            .find(|rule| rule.cluster == cluster)
            .map(|rule| rule.cluster_kind)
    };
    let mut warnings = Vec::new();
    let objects = Objects::plan(inputs, &mut warnings);
    let mut snapshot = inputs.snapshot.map(|snapshot| snapshot.with_pulled(inputs.state, kind_of));
    if let Some(snapshot) = snapshot.as_mut().filter(|_| !objects.changes.is_empty()) {
        look_ahead(snapshot.to_mut(), &objects.changes);
    }
    let inputs = Inputs { snapshot: snapshot.as_deref(), ..inputs };
    let mut plan = Plan {
        site: inputs.policy.site.clone(),
        revision: inputs.policy.revision.clone(),
        at: inputs.at,
        observed_at: inputs.snapshot.map(|snapshot| snapshot.taken_at),
        warnings,
        objects: Vec::new(),
        strangers: Vec::new(),
        balances: Vec::new(),
        claims: None,
        rules: Vec::new(),
        settings: Vec::new(),
        scheduled: inputs.policy.scheduled(inputs.at),
        apel_mapping: inputs.policy.apel.iter().flat_map(|mapping| mapping.facts()).collect(),
    };
    let mut sanctions = Sanctions::new(inputs, &mut plan.warnings);
    for rule in &inputs.policy.rules {
        let (planned, settings) = rule::plan(inputs, &sanctions.over(rule), &mut plan.warnings);
        plan.rules.push(planned);
        plan.settings.extend(settings);
        if let Some(surplus) = rule.surplus_rule() {
            plan.settings
                .extend(rule::plan(inputs, &sanctions.over(&surplus), &mut plan.warnings).1);
        }
    }
    plan.settings.extend(sanctions.settings(inputs, &mut plan.warnings));
    inputs.snapshot.inspect(|snapshot| refuse_twins(snapshot, &mut plan.settings));
    let released = release::plan(inputs, &plan.settings, &mut plan.warnings);
    plan.settings.extend(released);
    sanctions.join(&mut plan);
    objects.join(&mut plan);
    if let Some(snapshot) = inputs.snapshot {
        plan.warnings.extend(warnings::about_clusters(snapshot, &plan.settings));
    }
    plan.warnings.extend(tree_warnings::about_trees(inputs, &plan.settings));
    let mut seen = HashSet::new();
    plan.warnings.retain(|warning| seen.insert(warning.clone()));
    plan
}
