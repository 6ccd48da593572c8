//! A plan, or the outcome of applying one.

use anstyle::Style;
use fairsync_model::text::{count, short};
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

pub fn planned(plan: &Plan) -> String {
    let Summary { update, release, .. } = plan.summary();
    let opening = match update + release {
        0 => paint(GOOD.bold(), "No changes:"),
        _ => format!("{} {update} to change, {release} to release,", paint(BOLD, "Plan:")),
    };
    body(plan) + &opening + &remainder(plan)
}

pub fn applied(plan: &Plan) -> String {
    let Summary { update, release, failing, .. } = plan.summary();
    let title = if failing > 0 {
        paint(BAD.bold(), "Apply failed:")
    } else {
        paint(GOOD.bold(), "Applied:")
    };
    format!("{}{title} {update} changed, {release} released,{}", body(plan), remainder(plan))
}

fn remainder(plan: &Plan) -> String {
    let Summary { hold, failing, unchanged, .. } = plan.summary();
    let failing = if failing > 0 { format!(", {failing} failing") } else { String::new() };
    format!(" {hold} held, {unchanged} unchanged{failing}.\n")
}

fn body(plan: &Plan) -> String {
    let mut out = heading(plan) + &crate::objects::terminal(&plan.objects);
    let same_block = |a: &PlannedSetting, b: &PlannedSetting| {
        (&a.rule, &a.cluster, &a.setting) == (&b.rule, &b.cluster, &b.setting)
    };
    for block in plan.settings.chunk_by(same_block) {
        let mut table = Table::new("lllrlrl");
        let (mut last_reason, rule) = ("", plan.rule_of(&block[0]));
        for setting in block {
            // One outage or hold gives every row the same long reason.
            let reason = setting.error.as_ref().unwrap_or(&setting.reason);
            let repeats = reason == last_reason
                && (setting.action == Action::Hold || setting.error.is_some());
            let name = rule.map_or(setting.group.clone(), |rule| rule.indented(&setting.group));
            row(&mut table, setting, &name, if repeats { "(the same)" } else { reason });
            last_reason = reason;
        }
        out += &format!("{}\n{}\n", title(plan, &block[0]), table.render("  "));
    }
    if !plan.apel_mapping.is_empty() {
        let mut table = Table::new("ll");
        plan.apel_mapping.iter().for_each(|(name, value)| table.row(DIM, [name, value]));
        out += &format!("{}\n{}\n", paint(BOLD, "APEL mapping"), table.render("     "));
    }
    out + &balances(plan) + &scheduled(plan) + &warnings(&plan.warnings)
}

/// Of many, only those that are spent or unknown.
fn balances(plan: &Plan) -> String {
    const FEW: usize = 12;
    let mut out = String::new();
    for all in plan.balances.chunk_by(|a, b| a.rule == b.rule) {
        let is_spent = |one: &&Balance| one.amounts.as_ref().is_some_and(Amounts::is_spent);
        let mut table = Table::new("ll");
        for one in
            all.iter().filter(|one| all.len() <= FEW || is_spent(one) || one.amounts.is_none())
        {
            table.row(if is_spent(&one) { NOTICE } else { DIM }, [&one.group, &one.in_words()]);
        }
        let (title, spent) =
            (paint(BOLD, &format!("Rule {}", all[0].rule)), all.iter().filter(is_spent).count());
        out += &format!(
            "{title} (grants): spent by {spent} of {}\n{}\n",
            count(all.len(), "group"),
            table.render("     ")
        );
    }
    out
}

fn scheduled(plan: &Plan) -> String {
    const SHOWN: usize = 20;
    if plan.scheduled.is_empty() {
        return String::new();
    }
    let mut table = Table::new("ll");
    for next in plan.scheduled.iter().take(SHOWN) {
        table.row(DIM, [&day_or_stamp(next.at), &next.change]);
    }
    let more = plan.scheduled.len().checked_sub(SHOWN).filter(|&more| more > 0);
    let more = more.map(|more| format!("     and {more} more, which --format json lists\n"));
    let title = paint(BOLD, "Scheduled") + " (--at DATE plans for that day)";
    format!("{title}\n{}{}\n", table.render("     "), more.unwrap_or_default())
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
