//! Shares, values, figures and changes.

use std::collections::BTreeSet;

use fairsync_model::text::{count, short};
use fairsync_model::{
    Action, Cause, Figure, JournalEntry, Outcome, PlannedRule, PlannedSetting, stamp,
};
use maud::html;

use super::words::{amount, figure, value};
use super::{Moment, Past, Share, links};
use crate::history::responsible;
use crate::html::{Bar, BarChart, Markup, prose, table, text};
use crate::numbers::share_cells;

const MOST_BARS: usize = 8;

/// Whom a table is for. The public gets no links, and no setting's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Readers,
    Public,
}

/// A group's name and its cells. For readers, they lead to its page and to their explanation.
fn row(
    moment: &Moment,
    (rule, group): (&str, &str),
    cells: impl IntoIterator<Item = Option<String>>,
    audience: Audience,
) -> Vec<Markup> {
    let link = |address: &str, words: &str| {
        html! { @if audience == Audience::Readers { a href=(address) { (text(words)) } } @else { (text(words)) } }
    };
    let why = links::explanation(moment, group, Some(rule));
    let unknown = || html! { span.dim { "unknown" } };
    let cells = cells.into_iter().map(|cell| cell.map_or_else(unknown, |cell| link(&why, &cell)));
    let name = moment.plan.rule(rule).map_or(group.to_owned(), |rule| rule.indented(group));
    let indent = "\u{2002}".repeat(name.len() - group.len());
    [html! { (indent) (link(&links::group(group), group)) }].into_iter().chain(cells).collect()
}

pub fn shares(moment: &Moment, audience: Audience) -> Markup {
    let rules = moment.rules().into_iter().map(|rule| (rule, moment.shares_in_order(rule)));
    html! { @for (rule, shares) in rules.filter(|(_, shares)| !shares.is_empty()) {
        (shares_of_rule(moment, rule, &shares, audience))
    } }
}

fn shares_of_rule(moment: &Moment, rule: &str, shares: &[&Share], audience: Audience) -> Markup {
    let units = moment.units(rule);
    let (is_declared, due) = (moment.declares_shares(rule), moment.basis(rule));
    let amounts = [format!("Consumed {}", units[1].0), format!("Contributed {}", units[0].0)];
    let mut header = vec!["Group", due, "Consumed", "Points apart"];
    header.extend(amounts.iter().take(if is_declared { 1 } else { 2 }).rev().map(String::as_str));
    let rows = shares.iter().map(|share| {
        let mut cells = Vec::from(share_cells(share.percents()));
        if !is_declared {
            cells.push(share.standing.contributed.map(|sum| amount(sum, units[0].1)));
        }
        cells.push(share.standing.consumed.map(|sum| amount(sum, units[1].1)));
        row(moment, (rule, &share.group), cells, audience)
    });
    let bar = |share: &&Share| Bar { label: share.group.clone(), values: share.percents().into() };
    // Bars of parents and of their subgroups would show the same usage twice.
    let is_top = |share: &&&Share| {
        moment.plan.rule(rule).is_none_or(|rule| !rule.parents.contains_key(&share.group))
    };
    let top: Vec<&Share> = shares.iter().filter(is_top).copied().collect();
    let title = match top.len() {
        ..=MOST_BARS => "Shares, in percent".to_owned(),
        all => format!("The {MOST_BARS} largest of {all} groups, in percent"),
    };
    let half_life = moment.plan.rule(rule).and_then(|rule| rule.usages().next()?.1.half_life);
    let decay = half_life.map(|age| format!(": usage is halved for each {age} of age"));
    let bars = top.iter().take(MOST_BARS).map(bar).collect();
    html! {
        (table(&format!("Rule {rule}{}", decay.unwrap_or_default()), "lrrrrr", &header, &Vec::from_iter(rows)))
        @if top.len() > 1 { (BarChart { title: &title, series: &[&due.to_lowercase(), "consumed"], bars }.render()) }
    }
}

fn state(setting: &PlannedSetting) -> String {
    match setting.action {
        _ if setting.error.is_some() => "✗ failing".to_owned(),
        _ if setting.is_released() => "released".to_owned(),
        _ if !setting.lagging.is_empty() => format!("→ {} lagging", setting.lagging.len()),
        Action::Hold => "‖ held".to_owned(),
        Action::Release => "→ to be released".to_owned(),
        Action::Update if setting.outcome != Some(Outcome::Applied) => "→ to change".to_owned(),
        _ if setting.delayed => "→ converging".to_owned(),
        _ => "✓ in sync".to_owned(),
    }
}

pub fn values(moment: &Moment) -> Markup {
    let rule_table = |rule: &str| {
        let mut settings = moment.settings_of(rule);
        let first = *settings.first()?;
        let order = moment.shares_in_order(rule);
        settings.sort_by_cached_key(|setting| {
            (setting.error.is_none(), order.iter().position(|share| share.group == setting.group))
        });
        let rows = settings.iter().map(|setting| {
            let cells = [setting.desired.as_ref(), setting.standing()];
            let cells = cells.map(|cell| cell.map(|cell| value(Some(cell))));
            let mut row = row(moment, (rule, &setting.group), cells, Audience::Readers);
            let mut why = setting.error.as_ref().unwrap_or(&setting.reason).clone();
            if setting.setting != first.setting {
                why = format!("{}: {why}", setting.setting);
            }
            row.extend([text(&state(setting).replace(' ', "\u{a0}")), prose(&why)]);
            row
        });
        let caption = format!("Rule {rule}: {} on {}", first.setting, first.cluster);
        let header = ["Group", "Desired", "Observed", "State", "Why"];
        Some(table(&caption, "lrrll", &header, &Vec::from_iter(rows)))
    };
    html! {
        p.dim { "From the plan of " (stamp(moment.plan.at)) ". Each number links to its explanation." }
        @for table in moment.rules().into_iter().filter_map(rule_table) { (table) }
    }
}

/// Cloud limits, budgets and shared nodes.
pub fn figures(moment: &Moment, audience: Audience) -> Markup {
    let shows_values = audience == Audience::Readers;
    let rule_table = |rule: &str| {
        let settings = moment.settings_of(rule);
        let columns: BTreeSet<Figure> =
            settings.iter().flat_map(|setting| setting.figures.keys().copied()).collect();
        columns.first()?;
        // Figures that no kind gave are those that pools report.
        let headings = moment.plan.rule(rule).and_then(PlannedRule::headings);
        let (title, main) = headings.unwrap_or(("Pool limits", "Core limit"));
        let header = ["Group"].into_iter().chain(shows_values.then_some(main));
        let header: Vec<_> = header.chain(columns.iter().map(|&column| column.label())).collect();
        let rows = settings.iter().map(|setting| {
            let main = shows_values.then(|| setting.desired.as_ref().map(|main| value(Some(main))));
            let cell = |&column| Some(figure(column, *setting.figures.get(&column)?));
            let cells = main.into_iter().chain(columns.iter().map(cell));
            row(moment, (rule, &setting.group), cells, audience)
        });
        let alignment = format!("l{}", "r".repeat(header.len()));
        Some(table(&format!("{title}: rule {rule}"), &alignment, &header, &Vec::from_iter(rows)))
    };
    html! { @for table in moment.rules().into_iter().filter_map(rule_table) { (table) } }
}

pub fn history(past: &Past) -> Markup {
    let row = |entry: &JournalEntry| {
        // A rollback follows no plan, so its reason is all that there is to say.
        let link = |words: &str| match entry.cause {
            Cause::Rollback => text(words),
            _ => html! { a href=(links::change(entry)) { (text(words)) } },
        };
        let by = responsible(entry).map(|name| format!(", {name}"));
        let why = entry.error.as_ref().unwrap_or(&entry.reason);
        vec![
            link(&entry.time.format("%Y-%m-%d %H:%M").to_string()),
            html! { a href=(links::group(&entry.group)) { (text(&entry.group)) } },
            link(&value(entry.old.as_ref())),
            link(&entry.new.as_ref().map_or("none".to_owned(), |new| value(Some(new)))),
            text(entry.outcome.name()),
            text(entry.cause.name()),
            prose(&format!("{}: {why}", entry.rule)),
            text(&format!("{}{}", short(&entry.revision), by.unwrap_or_default())),
        ]
    };
    let header = ["Time (UTC)", "Group", "Old", "New", "Outcome", "Cause", "Why", "Revision"];
    let rows: Vec<_> = past.changes.iter().map(row).collect();
    let caption = format!("The range's last {}", count(rows.len(), "change"));
    html! {
        @if !rows.is_empty() { (table(&caption, "llrrllll", &header, &rows)) }
        @if past.has_more_changes { p.dim { "For older changes, end the range earlier, or run " code { "fairsync history" } "." } }
        @else if rows.is_empty() { p { "Nothing was changed in this range." } }
    }
}
