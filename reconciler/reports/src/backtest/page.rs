//! A backtest as one HTML file: who gains and what differs first, then each rule's figures.

use fairsync_model::text::{count, grouped, short};
use fairsync_model::{Backtest, stamp};
use maud::html;

use super::caveats;
use super::compared::{self, Compared, Means, difference, number};
use super::plots::Plots;
use crate::document::{self, Block};
use crate::document_html::blocks;
use crate::html::{Markup, list, page, table, text};
use crate::numbers::{percent, points};

const MOST_ROWS: usize = 100;
const MOST_CHANGES: usize = 10;

pub fn html(backtest: &Backtest) -> String {
    let (rules, plots) = (compared::rules(backtest), Plots { times: &backtest.times });
    let head = short(&backtest.head.revision);
    let policies = match &backtest.base {
        Some(base) => format!("Policy {head} (head) against {} (base)", short(&base.revision)),
        None => format!("Policy {head}"),
    };
    let [from, to] = [backtest.times.first(), backtest.times.last()]
        .map(|end| stamp(end.copied().unwrap_or_default()));
    let changes =
        Block::List(backtest.changes.iter().map(|one| vec![document::text(one)]).collect());
    let changes = changes.fold_after(MOST_CHANGES, |rows| format!("And {} more", grouped(rows)));
    let mut findings = Vec::<(Vec<usize>, Markup)>::new();
    for (index, rule) in rules.iter().enumerate() {
        let said = match (&backtest.base, rule.sides) {
            (Some(_), [None, _]) => list(&["Only the head has this rule.".to_owned()]),
            (Some(_), [_, None]) => list(&["Only the base has this rule.".to_owned()]),
            _ => match rule.findings() {
                none if none.is_empty() => continue,
                lines => blocks(&[Block::List(lines)]),
            },
        };
        match findings.iter_mut().find(|(_, other)| other.0 == said.0) {
            Some((indices, _)) => indices.push(index),
            None => findings.push((vec![index], said)),
        }
    }
    let body = html! {
        p.dim {
            (policies) ", planned every " (backtest.step) " from " (from) " to " (to) ": "
            (count(backtest.times.len(), "step")) "."
            @if plots.stride() > 1 { " Plots show one step in " (plots.stride()) "; the means count all." }
        }
        @if !findings.is_empty() {
            h2 { @if backtest.base.is_some() { "Who gains" } @else { "Due and consumed, on average" } }
        }
        @for (indices, said) in &findings {
            nav { @for &index in indices {
                a href=(format!("#rule-{index}")) { "Rule " (text(&rules[index].newest.rule)) }
            } }
            (said)
        }
        @if backtest.base.is_some() {
            h2 { "What differs" }
            @if backtest.changes.is_empty() { p { "The two policies mean the same." } }
            (blocks(&changes))
        }
        h2 { "What a replay cannot tell" }
        (list(&caveats(backtest)))
        @for (index, rule) in rules.iter().enumerate() {
            h2 id=(format!("rule-{index}")) { "Rule " (text(&rule.newest.rule)) }
            p.dim { (text(&format!("{}: sets {} on {}.", rule.newest.kind, rule.newest.setting, rule.newest.cluster))) }
            (means(rule))
            (plots.rule(rule))
        }
    };
    page(&format!("Backtest of {}", backtest.site), body)
}

type Column = (&'static str, fn(&Means) -> Option<String>);

const COMPARED: &[Column] = &[
    ("Value, base", |one| one.value[0].map(number)),
    ("Value, head", |one| one.value[1].map(number)),
    ("Change", |one| {
        difference(one.value).map(|by| format!("{}{}", if by > 0.0 { "+" } else { "" }, number(by)))
    }),
    ("Due, base", |one| one.due[0].map(percent)),
    ("Due, head", |one| one.due[1].map(percent)),
    ("Consumed", |one| one.consumed[1].or(one.consumed[0]).map(percent)),
    ("Writes, base", |one| Some(grouped(one.sides[0]?.changes))),
    ("Writes, head", |one| Some(grouped(one.sides[1]?.changes))),
];

const ALONE: &[Column] = &[
    ("Due", |one| one.due[1].or(one.due[0]).map(percent)),
    ("Consumed", |one| one.consumed[1].or(one.consumed[0]).map(percent)),
    ("Points apart", |one| one.excess().map(|by| points(by * 100.0))),
    ("Value", |one| one.value[1].or(one.value[0]).map(number)),
    ("Lowest", |one| one.newest.values.iter().flatten().min().map(grouped)),
    ("Highest", |one| one.newest.values.iter().flatten().max().map(grouped)),
    ("Writes", |one| Some(grouped(one.newest.changes))),
];

/// Without the columns that the rule has no figure for.
fn means(rule: &Compared) -> Markup {
    let groups = &rule.groups[..rule.groups.len().min(MOST_ROWS)];
    let columns = if rule.has_both() { COMPARED } else { ALONE }.iter();
    let columns =
        Vec::from_iter(columns.filter(|(_, of)| groups.iter().any(|one| of(one).is_some())));
    let header = Vec::from_iter(["Group"].into_iter().chain(columns.iter().map(|column| column.0)));
    let row = |one: &Means| {
        let cells = columns.iter().map(|(_, of)| text(of(one).as_deref().unwrap_or("-")));
        let parent = one.newest.parent.as_ref();
        let name = html! {
            (text(&one.newest.group)) @if let Some(parent) = parent { span.dim { " in " (text(parent)) } }
        };
        [name].into_iter().chain(cells).collect()
    };
    let order = if rule.has_both() { "the largest move first" } else { "the largest group first" };
    html! {
        (table(&format!("Means over the steps, {order}"), "lrrrrrrrr", &header, &Vec::from_iter(groups.iter().map(row))))
        @if rule.groups.len() > groups.len() { p.dim {
            "These are " (groups.len()) " of " (grouped(rule.groups.len())) " groups. The CSV and the JSON have every step of each."
        } }
    }
}
