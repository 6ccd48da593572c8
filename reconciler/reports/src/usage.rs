//! Each group's usage under each rule.

use std::collections::BTreeMap;

use anstyle::Style;
use fairsync_model::text::grouped;
use fairsync_model::{Decimal, Plan, RuleUsage, Time, stamp};
use serde::Serialize;

use crate::table::Table;
use crate::{BOLD, DIM, paint, warnings};

#[derive(Serialize)]
pub struct Json<'a> {
    site: &'a str,
    rules: Vec<RuleJson<'a>>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct RuleJson<'a> {
    rule: &'a str,
    from: Time,
    to: Time,
    /// Which usage `groups` is: `contributed`, or `consumed` where shares are declared.
    of: &'static str,
    unit: &'a str,
    groups: &'a BTreeMap<String, Decimal>,
    unassigned: Decimal,
    unmeasured_records: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    consumed: Option<&'a RuleUsage>,
}

pub fn json(plan: &Plan) -> Json<'_> {
    let rules = plan.rules.iter().filter_map(|rule| {
        let (of, usage) = rule.usages().next()?;
        Some(RuleJson {
            rule: &rule.rule,
            from: usage.from,
            to: usage.to,
            of,
            unit: &usage.unit,
            groups: &usage.groups,
            unassigned: usage.unassigned,
            unmeasured_records: usage.unmeasured_records,
            consumed: rule.consumed.as_ref(),
        })
    });
    Json { site: &plan.site, rules: rules.collect(), warnings: &plan.warnings }
}

pub fn text(plan: &Plan) -> String {
    let mut out = String::new();
    for rule in &plan.rules {
        for (side, usage) in rule.usages() {
            let period = format!(": {side} from {} to {}", stamp(usage.from), stamp(usage.to));
            out += &format!(
                "{}{period}\n{}\n",
                paint(BOLD, &format!("Rule {}", rule.rule)),
                table(usage)
            );
        }
    }
    if out.is_empty() {
        out += "No rule reads usage.\n\n";
    }
    (out + &warnings(&plan.warnings)).trim_end().to_owned() + "\n"
}

fn table(usage: &RuleUsage) -> String {
    let total = usage.total();
    let exact = |amount: Decimal| {
        if usage.cumulative {
            String::new()
        } else {
            format!("{} {}-seconds", grouped(amount), usage.unit)
        }
    };
    let mut table = Table::new("lrrr");
    for (group, &amount) in &usage.groups {
        let share =
            if total == Decimal::ZERO { 0.0 } else { 100.0 * amount.to_f64() / total.to_f64() };
        table.row(
            Style::new(),
            [group.clone(), format!("{share:.1}%"), usage.show(amount), exact(amount)],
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
