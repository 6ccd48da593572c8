//! The tree, with what each group was due against what it got.

use std::collections::HashMap;

use fairsync_model::RuleUsage;
use fairsync_model::text::some_of;
use maud::html;

use super::listing::{Row, link, listing, tables};
use super::moment::Alike;
use super::words::{amount, of_its_due, percent, when};
use super::{Audience, Moment, Share, Visit, links};
use crate::html::{Markup, table_with, text};

pub fn section(visit: &Visit, moment: &Moment) -> Markup {
    tables(visit, &moment.alike(), |alike, most| tree(visit, moment, alike, most))
}

/// One sentence for each of a group's shares.
pub fn summary(moment: &Moment, group: &str) -> Vec<String> {
    let all = moment.alike();
    let sentence = |alike: &Alike| {
        let percents = moment.share(alike.rules[0], group)?.percents();
        let part = of_its_due(percents).map(|part| format!(", which is {part} of its due"));
        Some(format!(
            "{}{group} was due {} of all usage, and got {}{}.",
            if all.len() > 1 { format!("{}: ", alike.title()) } else { String::new() },
            percent(percents[0]?),
            percent(percents[1]?),
            part.unwrap_or_default()
        ))
    };
    all.iter().filter_map(sentence).collect()
}

fn tree(visit: &Visit, moment: &Moment, alike: &Alike, most: usize) -> Markup {
    let rule = alike.rules[0];
    let groups: Vec<_> = alike.shares.iter().map(|share| &*share.group).collect();
    let shares: HashMap<_, _> = groups.iter().copied().zip(alike.shares.iter().copied()).collect();
    let listed = listing(visit, (moment, rule), &groups, most);
    // Beside its own bar, those of a group's many subgroups would be too short to see.
    let has_bar = |row: &&Row| listed.rows.len() < 10 || visit.group.as_deref() != Some(row.group);
    let drawn = listed.rows.iter().filter(has_bar);
    let percents = drawn.flat_map(|row| shares[row.group].percents()).flatten();
    let largest = percents.fold(f64::MIN_POSITIVE, f64::max);
    let [_, (unit, seconds)] = moment.units(rule);
    let row = |row: &Row| {
        let share = shares[row.group];
        let only = (alike.rules.len() == 1).then_some(rule);
        let why = links::explanation(moment, row.group, only);
        let [due, got] = share.percents();
        let plain = |cell: Option<String>| cell.map_or_else(unknown, |cell| text(&cell));
        vec![
            row.name(visit),
            plain(due.map(percent)),
            got.map_or_else(unknown, |got| link(visit, &why, &percent(got))),
            text(&of_its_due([due, got]).unwrap_or("–".to_owned())),
            if has_bar(&row) { gauge(share, largest) } else { Markup::default() },
            plain(share.standing.consumed.map(|sum| amount(sum, seconds))),
        ]
    };
    let used = format!("Used, in {unit}");
    let header = ["Group", "Due", "Delivered", "Of its due", "Bar: delivered. Mark: due", &used];
    let meaning = html! { p.dim { (text(&meaning(visit, moment, alike))) } };
    let rows: Vec<_> = listed.rows.iter().map(row).collect();
    html! { (table_with(&alike.title(), meaning, "lrrrlr", &header, &rows)) (listed.pager) }
}

fn unknown() -> Markup {
    html! { span.dim { "unknown" } }
}

fn gauge(share: &Share, largest: f64) -> Markup {
    let [due, got] = share.percents().map(|part| Some(format!("{:.1}%", 100.0 * part? / largest)));
    html! { span.gauge {
        @if let Some(got) = got { i style={ "width:" (got) } {} }
        @if let Some(due) = due { b style={ "left:" (due) } {} }
    } }
}

/// What the columns mean, and which time they cover.
fn meaning(visit: &Visit, moment: &Moment, alike: &Alike) -> String {
    let rule = moment.plan.rule(alike.rules[0]);
    let counted = |verb: &str, usage: &RuleUsage| {
        let clusters = Vec::from_iter(usage.last_seen.keys());
        let is_named = visit.audience != Audience::Public && !clusters.is_empty();
        let on = if is_named { format!(" on {}", some_of(&clusters)) } else { String::new() };
        let period = match usage.half_life {
            Some(age) => format!("up to {}, where usage counts half after {age}", when(usage.to)),
            None => format!("from {} to {}", when(usage.from), when(usage.to)),
        };
        format!("its part of all {} {verb}{on} {period}", usage.shown_unit().0)
    };
    let due = match rule.and_then(|rule| rule.contributed.as_ref()) {
        Some(usage) => counted("contributed", usage),
        None => "the part of all usage that the policy gives it".to_owned(),
    };
    let watched = alike.shares.first().and_then(|share| share.watched);
    let got = match (rule.and_then(|rule| rule.consumed.as_ref()), watched) {
        (Some(usage), _) => counted("used", usage),
        (None, Some((from, to))) => format!(
            "its part of all core-hours used on the rule's cluster from {} to {}",
            when(from),
            when(to)
        ),
        (None, None) => "not known".to_owned(),
    };
    let is_tree = rule.is_some_and(|rule| !rule.parents.is_empty());
    let tree = if is_tree { " A group includes those below it." } else { "" };
    format!("A group is due {due}. Delivered is {got}.{tree}")
}
