//! Each group's usage under each rule.

use std::collections::BTreeMap;

use anstyle::Style;
use fairsync_model::text::grouped;
use fairsync_model::{Decimal, Plan, PlannedRule, RuleUsage, Span, Time, stamp};
use serde::Serialize;

use crate::table::Table;
use crate::{BOLD, DIM, paint, warnings};

#[derive(Serialize)]
pub struct Json<'a> {
    site: &'a str,
    rules: Vec<RuleJson>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct RuleJson {
    rule: String,
    /// For a rule whose targets count different usage.
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    from: Time,
    to: Time,
    /// Which usage `groups` is: `contributed`, or `consumed` where shares are declared.
    of: &'static str,
    unit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    half_life: Option<Span>,
    groups: BTreeMap<String, Decimal>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    parents: BTreeMap<String, String>,
    unassigned: Decimal,
    unmeasured_records: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    consumed: Option<RuleUsage>,
}

pub fn json(plan: &Plan) -> Json<'_> {
    let rules = plan.rules_by_usage().into_iter().filter_map(|rule| {
        let (of, usage) = rule.usages().next().map(|(of, usage)| (of, usage.clone()))?;
        Some(RuleJson {
            rule: rule.rule,
            cluster: rule.cluster,
            from: usage.from,
            to: usage.to,
            of,
            unit: usage.unit,
            half_life: usage.half_life,
            groups: usage.groups,
            parents: usage.parents,
            unassigned: usage.unassigned,
            unmeasured_records: usage.unmeasured_records,
            consumed: rule.consumed,
        })
    });
    Json { site: &plan.site, rules: rules.collect(), warnings: &plan.warnings }
}

pub fn text(plan: &Plan) -> String {
    let mut out = String::new();
    for rule in &plan.rules_by_usage() {
        for (side, usage) in rule.usages() {
            let period = format!(": {side} from {} to {}", stamp(usage.from), stamp(usage.to));
            let decay = usage
                .half_life
                .map(|age| format!(", halved for each {age} of age"))
                .unwrap_or_default();
            out += &format!(
                "{}{period}{decay}\n{}\n",
                paint(BOLD, &format!("Rule {}", rule.title())),
                table(rule, usage)
            );
        }
    }
    if out.is_empty() {
        out += "No rule reads usage.\n\n";
    }
    (out + &warnings(&plan.warnings)).trim_end().to_owned() + "\n"
}

fn table(rule: &PlannedRule, usage: &RuleUsage) -> String {
    let total = usage.total();
    let exact = |amount: Decimal| {
        if usage.cumulative {
            String::new()
        } else {
            format!("{} {}-seconds", grouped(amount), usage.unit)
        }
    };
    let mut table = Table::new("lrrr");
    for (group, amount) in usage.in_tree_order() {
        let share =
            if total == Decimal::ZERO { 0.0 } else { 100.0 * amount.to_f64() / total.to_f64() };
        table.row(
            Style::new(),
            [rule.indented(group), format!("{share:.1}%"), usage.show(amount), exact(amount)],
        );
    }
    table.row(BOLD, ["total".to_owned(), String::new(), usage.show(total), exact(total)]);
    if usage.unassigned > Decimal::ZERO {
        table.row(
            DIM,
            [
                "no group".to_owned(),
                String::new(),
                usage.show(usage.unassigned),
                exact(usage.unassigned),
            ],
        );
    }
    table.render("  ")
}
