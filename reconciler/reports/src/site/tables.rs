//! Values, and the figures behind limits.

use std::collections::{BTreeSet, HashMap};

use fairsync_model::text::{count, excerpt};
use fairsync_model::{Action, Figure, Outcome, PlannedRule, PlannedSetting};
use maud::html;

use super::listing::{Row, link, listing, tables};
use super::moment::goal;
use super::words::{figure, value, when};
use super::{Audience, Moment, Visit, links};
use crate::html::{Markup, prose, table, text};

/// A row for each setting of the groups that are listed, and the way to the others.
fn rows(
    visit: &Visit,
    (moment, rule): (&Moment, &str),
    (settings, most): (&[&PlannedSetting], usize),
    cells: impl Fn(&Row, &PlannedSetting) -> Vec<Markup>,
) -> (Vec<Vec<Markup>>, Markup) {
    let mut by_group = HashMap::<&str, Vec<&PlannedSetting>>::new();
    settings.iter().for_each(|&one| by_group.entry(&one.group).or_default().push(one));
    let mut groups = moment.groups_of(rule);
    groups.retain(|group| by_group.contains_key(group));
    let each = by_group.values().map(Vec::len).max().unwrap_or(1);
    let listed = listing(visit, (moment, rule), &groups, most / each);
    let mut rows = Vec::new();
    for row in &listed.rows {
        rows.extend(by_group[row.group].iter().map(|setting| cells(row, setting)));
    }
    (rows, listed.pager)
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

pub fn values(visit: &Visit, moment: &Moment) -> Markup {
    let rule_table = |&rule: &&str, most: usize| {
        let settings = moment.settings_of(rule);
        let Some(&first) = settings.first() else { return Markup::default() };
        let cells = |row: &Row, setting: &PlannedSetting| {
            let mut why = excerpt(setting.error.as_ref().unwrap_or(&setting.reason), 240);
            if setting.setting != first.setting {
                why = format!("{}: {why}", setting.setting);
            }
            let explanation = links::explanation(moment, row.group, Some(rule));
            vec![
                row.name(visit),
                link(visit, &explanation, &value(goal(setting).as_ref())),
                text(&value(setting.standing())),
                html! { span.whole { (state(setting)) } },
                prose(&why),
            ]
        };
        // Those that fail come first, however deep in the tree they are.
        let failing: Vec<_> = settings.iter().filter(|one| one.error.is_some()).collect();
        let raised = &failing[..failing.len().min(most / 2)];
        let mut others = settings.clone();
        others.retain(|&one| raised.iter().all(|&&raised| !std::ptr::eq(one, raised)));
        let (listed, pager) = rows(visit, (moment, rule), (&others, most - raised.len()), cells);
        let rows = raised.iter().map(|one| cells(&Row::alone(&one.group), one)).chain(listed);
        let caption = format!("Rule {rule}: {}", first.setting);
        let on = format!(" on {}", first.cluster);
        let caption = if rule.ends_with(&on) { caption } else { caption + &on };
        let header = ["Group", "Desired", "Observed", "State", "Why"];
        html! {
            (table(&caption, "lrrll", &header, &Vec::from_iter(rows)))
            @if failing.len() > raised.len() { p.alert { "In all, " (count(failing.len(), "setting")) " of this rule fail." } }
            (pager)
        }
    };
    let rules = moment.rules();
    html! { @if !rules.is_empty() {
        p.dim { "Desired is the value that the policy leads to, and links to its arithmetic. Observed is what the scheduler held on " (when(moment.plan.at)) "."
            @if moment.plan.rules.iter().any(|rule| !rule.parents.is_empty()) { " Percentages under Why are among a group and its siblings." }
        }
        (tables(visit, &rules, rule_table))
    } }
}

/// Cloud limits, budgets and shared nodes.
pub fn figures(visit: &Visit, moment: &Moment) -> Markup {
    let shows_values = visit.audience != Audience::Public;
    let columns = |rule: &str| -> BTreeSet<Figure> {
        moment.settings_of(rule).iter().flat_map(|one| one.figures.keys().copied()).collect()
    };
    let mut rules: Vec<_> = moment.rules().into_iter().map(|rule| (rule, columns(rule))).collect();
    // What is due is in the tree.
    rules.retain(|(_, columns)| !columns.is_empty() && !columns.contains(&Figure::Due));
    tables(visit, &rules, |(rule, columns), most| {
        // Figures that no kind gave are those that pools report.
        let headings = moment.plan.rule(rule).and_then(PlannedRule::headings);
        let (title, main) = headings.unwrap_or(("Pool limits", "Core limit"));
        let header = ["Group"].into_iter().chain(shows_values.then_some(main));
        let header: Vec<_> = header.chain(columns.iter().map(|&column| column.label())).collect();
        let cells = |row: &Row, setting: &PlannedSetting| {
            let why = links::explanation(moment, row.group, Some(rule));
            let main = shows_values.then(|| link(visit, &why, &value(goal(setting).as_ref())));
            let cell = |&column: &Figure| {
                text(&setting.figures.get(&column).map_or("–".to_owned(), |&n| figure(column, n)))
            };
            [row.name(visit)].into_iter().chain(main).chain(columns.iter().map(cell)).collect()
        };
        let (rows, pager) = rows(visit, (moment, rule), (&moment.settings_of(rule), most), cells);
        let alignment = format!("l{}", "r".repeat(header.len()));
        html! { (table(&format!("{title}: rule {rule}"), &alignment, &header, &rows)) (pager) }
    })
}
