//! A plan, or the outcome of applying one.

use std::collections::{HashMap, HashSet};

use anstyle::Style;
use fairsync_model::text::{count, grouped, short};
use fairsync_model::{
    Action, Amounts, Balance, Outcome, Plan, PlannedSetting, Summary, Value, day_or_stamp, stamp,
};
use serde::Serialize;

use crate::table::Table;
use crate::{BAD, BOLD, DIM, GOOD, NOTICE, WAITING, paint, warnings};

#[derive(Serialize)]
pub struct Json<'a> {
    #[serde(flatten)]
    plan: &'a Plan,
    summary: Summary,
}

pub fn json(plan: &Plan) -> Json<'_> {
    Json { plan, summary: plan.summary() }
}

pub(crate) fn heading(plan: &Plan) -> String {
    let observed = match plan.observed_at {
        None => " (offline: nothing was observed)".to_owned(),
        Some(time) if (time - plan.at).num_seconds().abs() < 60 => String::new(),
        Some(time) => format!(
            " (on a snapshot of {}, {} old)",
            stamp(time),
            fairsync_model::Span::roughly(time, plan.at)
        ),
    };
    let revision = short(&plan.revision);
    paint(BOLD, &format!("Site {}, policy {revision}, at {}", plan.site, stamp(plan.at)))
        + &observed
        + "\n\n"
}

/// What changes, fails or waits. The rest is counted.
pub fn planned(plan: &Plan) -> String {
    body(plan, false) + &planned_total(plan)
}

/// With every setting, balance and date.
pub fn planned_in_full(plan: &Plan) -> String {
    body(plan, true) + &planned_total(plan)
}

/// What changed, failed or waits. The rest is counted.
pub fn applied(plan: &Plan) -> String {
    body(plan, false) + &applied_total(plan)
}

/// With every setting, balance and date.
pub fn applied_in_full(plan: &Plan) -> String {
    body(plan, true) + &applied_total(plan)
}

fn planned_total(plan: &Plan) -> String {
    let Summary { update, release, .. } = plan.summary();
    let opening = match update + release {
        0 => paint(GOOD.bold(), "No changes:"),
        _ => format!("{} {update} to change, {release} to release,", paint(BOLD, "Plan:")),
    };
    opening + &remainder(plan)
}

fn applied_total(plan: &Plan) -> String {
    let Summary { update, release, failing, .. } = plan.summary();
    let title = if failing > 0 {
        paint(BAD.bold(), "Apply failed:")
    } else {
        paint(GOOD.bold(), "Applied:")
    };
    format!("{title} {update} changed, {release} released,{}", remainder(plan))
}

fn remainder(plan: &Plan) -> String {
    let Summary { hold, failing, unchanged, .. } = plan.summary();
    let failing = if failing > 0 { format!(", {failing} failing") } else { String::new() };
    format!(" {hold} held, {unchanged} unchanged{failing}.\n")
}

fn body(plan: &Plan, in_full: bool) -> String {
    let mut out = heading(plan) + &crate::objects::terminal(&plan.objects);
    let same_block = |a: &PlannedSetting, b: &PlannedSetting| {
        (&a.rule, &a.cluster, &a.setting) == (&b.rule, &b.cluster, &b.setting)
    };
    out.extend(plan.settings.chunk_by(same_block).map(|block| settings(plan, block, in_full)));
    if in_full && !plan.apel_mapping.is_empty() {
        let mut table = Table::new("ll");
        plan.apel_mapping.iter().for_each(|(name, value)| table.row(DIM, [name, value]));
        out += &format!("{}\n{}\n", paint(BOLD, "APEL mapping"), table.render("     "));
    }
    out + &balances(plan, in_full) + &scheduled(plan, in_full) + &warnings(&plan.warnings)
}

/// Why it stands still, if it is held or fails.
fn obstacle(setting: &PlannedSetting) -> Option<&String> {
    setting.error.as_ref().or((setting.action == Action::Hold).then_some(&setting.reason))
}

/// The groups that change or wait, and those above them.
fn newsworthy<'a>(plan: &'a Plan, block: &'a [PlannedSetting]) -> HashSet<&'a String> {
    // One outage or hold gives every row the same reason.
    const MOST_ALIKE: usize = 4;
    let (rule, mut alike) = (plan.rule_of(&block[0]), HashMap::<_, usize>::new());
    let mut groups = HashSet::new();
    for setting in block {
        let is_news = match obstacle(setting) {
            Some(why) => *alike.entry(why).and_modify(|n| *n += 1).or_insert(1) <= MOST_ALIKE,
            None => setting.action != Action::None || setting.delayed,
        };
        let mut next = is_news.then_some(&setting.group);
        while let Some(group) = next.filter(|&group| groups.insert(group)) {
            next = rule.and_then(|rule| rule.parents.get(group));
        }
    }
    groups
}

/// Those of one rule, cluster and setting.
fn settings(plan: &Plan, block: &[PlannedSetting], in_full: bool) -> String {
    let news = newsworthy(plan, block);
    let (listed, rest): (Vec<_>, Vec<_>) =
        block.iter().partition(|setting| in_full || news.contains(&setting.group));
    if listed.is_empty() {
        return String::new();
    }
    let mut table = Table::new("lllrlrl");
    let (mut last, rule) = (None, plan.rule_of(&block[0]));
    for setting in listed {
        let why = obstacle(setting);
        let reason =
            why.map_or(&*setting.reason, |why| if last == Some(why) { "(the same)" } else { why });
        let name = rule.map_or(setting.group.clone(), |rule| rule.indented(&setting.group));
        row(&mut table, setting, &name, reason);
        last = why;
    }
    let failing = rest.iter().filter(|setting| setting.error.is_some()).count();
    let held = rest.iter().filter_map(|setting| obstacle(setting)).count() - failing;
    let counts = [
        (failing, "more failing"),
        (held, "more held"),
        (rest.len() - failing - held, "unchanged"),
    ];
    format!("{}\n{}{}\n", title(plan, &block[0]), table.render("  "), left_out(&counts))
}

fn left_out(counts: &[(usize, &str)]) -> String {
    let some = counts.iter().filter(|(number, _)| *number > 0);
    let some = Vec::from_iter(some.map(|(number, what)| format!("{} {what}", grouped(number))));
    match some.is_empty() {
        true => String::new(),
        false => {
            format!("     {}\n", paint(DIM, &format!("and {} (--all lists them)", some.join(", "))))
        }
    }
}

/// Unless `in_full`, only the first few of those that are spent or unknown.
fn balances(plan: &Plan, in_full: bool) -> String {
    const FEW: usize = 12;
    let mut out = String::new();
    for all in plan.balances.chunk_by(|a, b| a.rule == b.rule) {
        let is_spent = |one: &&Balance| one.amounts.as_ref().is_some_and(Amounts::is_spent);
        let news = all.iter().filter(|one| is_spent(one) || one.amounts.is_none()).take(FEW);
        let listed: Vec<_> = if in_full { all.iter().collect() } else { news.collect() };
        let mut table = Table::new("ll");
        for one in &listed {
            table.row(if is_spent(one) { NOTICE } else { DIM }, [&one.group, &one.in_words()]);
        }
        let (title, spent) =
            (paint(BOLD, &format!("Rule {}", all[0].rule)), all.iter().filter(is_spent).count());
        let more = if listed.is_empty() { 0 } else { all.len() - listed.len() };
        out += &format!(
            "{title} (grants): spent by {spent} of {}\n{}{}\n",
            count(all.len(), "group"),
            table.render("     "),
            left_out(&[(more, "more")])
        );
    }
    out
}

fn scheduled(plan: &Plan, in_full: bool) -> String {
    const FEW: usize = 4;
    if plan.scheduled.is_empty() {
        return String::new();
    }
    let listed = if in_full { plan.scheduled.len() } else { plan.scheduled.len().min(FEW) };
    let mut table = Table::new("ll");
    for next in &plan.scheduled[..listed] {
        table.row(DIM, [&day_or_stamp(next.at), &next.change]);
    }
    let title = paint(BOLD, "Scheduled") + " (--at DATE plans for that day)";
    let more = left_out(&[(plan.scheduled.len() - listed, "more")]);
    format!("{title}\n{}{more}\n", table.render("     "))
}

pub(crate) fn title(plan: &Plan, setting: &PlannedSetting) -> String {
    let kind = plan.rule(&setting.rule).map(|rule| format!(" ({})", rule.kind)).unwrap_or_default();
    let rest = format!("{kind}: {} on {}", setting.setting, setting.cluster);
    paint(BOLD, &format!("Rule {}", setting.rule)) + &paint(Style::new(), &rest)
}

pub(crate) fn shown(value: Option<&Value>) -> String {
    value.map_or("?".to_owned(), Value::brief)
}

fn row(table: &mut Table, setting: &PlannedSetting, name: &str, reason: &str) {
    let (sign, style) = match setting.action {
        _ if setting.error.is_some() => ("!", BAD),
        _ if setting.outcome == Some(Outcome::Applied) => ("✓", GOOD),
        Action::Update => ("~", NOTICE),
        Action::Release => ("-", NOTICE),
        Action::Hold => ("=", WAITING),
        Action::None => (" ", DIM),
    };
    let (old, arrow, new) = match setting.write() {
        Some(value) => (shown(setting.current()), "→", value.brief()),
        None => (String::new(), "", shown(setting.current())),
    };
    let object = if setting.object == setting.group {
        String::new()
    } else {
        format!("({})", setting.object)
    };
    let why = if setting.error.is_some() { BAD } else { Style::new() };
    let cells = [
        (style, sign),
        (style, name),
        (DIM, &object),
        (style, &old),
        (style, arrow),
        (style, &new),
        (why, reason),
    ];
    table.styled_row(cells);
}
