//! Which of a rule's groups a table shows, so that a page's size does not grow with the site's.

use std::collections::HashMap;

use fairsync_model::text::{count, grouped};
use maud::html;

use super::{Audience, Moment, Visit, links};
use crate::html::{Markup, text};

/// In one section of a page.
const MOST_TABLES: usize = 12;

pub struct Row<'a> {
    pub group: &'a str,
    depth: usize,
    /// How many groups below it have no row.
    folded: usize,
}

pub struct Listing<'a> {
    pub rows: Vec<Row<'a>>,
    /// Leads to the other rows, if there are any.
    pub pager: Markup,
}

/// A table for each of the first rules. `table` is told how many rows it may have.
pub fn tables<T>(visit: &Visit, rules: &[T], table: impl Fn(&T, usize) -> Markup) -> Markup {
    let (all, most) = if visit.audience == Audience::Public { (500, 500) } else { (60, 40) };
    let rows = (all / rules.len().clamp(1, MOST_TABLES)).min(most);
    html! {
        @for rule in rules.iter().take(MOST_TABLES) { (table(rule, rows)) }
        @if rules.len() > MOST_TABLES {
            p.dim { "And " (count(rules.len() - MOST_TABLES, "more rule")) ", on the pages of their groups." }
        }
    }
}

/// As many whole levels of the tree as fit into `most` rows, each group before those below it.
/// A level that is too long by itself goes on over pages. Siblings keep the order of `groups`.
pub fn listing<'a>(
    visit: &Visit,
    (moment, rule): (&'a Moment, &str),
    groups: &[&'a str],
    most: usize,
) -> Listing<'a> {
    let ranks: HashMap<&str, usize> = groups.iter().copied().zip(0..).collect();
    // What a search finds has no tree.
    let parents = moment.plan.rule(rule).filter(|_| visit.search.is_none());
    let way_down = |&group: &&'a str| {
        let parent = |group: &&str| parents?.parents.get(*group).map(String::as_str);
        // A stored plan may hold a circle.
        let up = std::iter::successors(Some(group), parent).take(32);
        let mut way: Vec<usize> = up.filter_map(|group| ranks.get(group).copied()).collect();
        way.reverse();
        (way, group)
    };
    let mut ways: Vec<_> = groups.iter().map(way_down).collect();
    ways.sort();
    let within = |levels: usize| ways.iter().filter(|(way, _)| way.len() <= levels).count();
    let mut levels = 1;
    while within(levels) < ways.len() && (within(levels) <= 1 || within(levels + 1) <= most) {
        levels += 1;
    }
    let mut rows = Vec::<Row>::new();
    for (way, group) in &ways {
        match rows.last_mut().filter(|_| way.len() > levels) {
            Some(above) => above.folded += 1,
            None => rows.push(Row { group, depth: way.len().saturating_sub(1), folded: 0 }),
        }
    }
    let pager = turn_to(visit, ("page", visit.page, "shares"), &mut rows, most);
    Listing { rows, pager }
}

/// Keeps the page of `rows` that the query's `key` asks for, and gives the links to its neighbours.
pub fn turn_to<T>(
    visit: &Visit,
    (key, page, anchor): (&'static str, usize, &str),
    rows: &mut Vec<T>,
    most: usize,
) -> Markup {
    let (all, most) = (rows.len(), most.max(1));
    let last = all.saturating_sub(1) / most;
    let page = page.min(last);
    rows.drain(..page * most);
    rows.truncate(most);
    let to = |page: usize| {
        format!("{}#{anchor}", links::again(visit, vec![(key, (page + 1).to_string())]))
    };
    html! { @if last > 0 { p.pager {
        span.dim { "Rows " (grouped(page * most + 1)) " to " (grouped(page * most + rows.len())) " of " (grouped(all)) "." }
        @if visit.audience != Audience::Public {
            @if page > 0 { " " a href=(to(page - 1)) rel="prev" { "Previous" } }
            @if page < last { " " a href=(to(page + 1)) rel="next" { "Next" } }
        }
    } } }
}

/// Words that lead somewhere, for all but the public.
pub fn link(visit: &Visit, address: &str, words: &str) -> Markup {
    html! { @if visit.audience == Audience::Public { (text(words)) } @else { a href=(address) { (text(words)) } } }
}

impl<'a> Row<'a> {
    pub fn alone(group: &'a str) -> Self {
        Self { group, depth: 0, folded: 0 }
    }

    /// Its first cell.
    pub fn name(&self, visit: &Visit) -> Markup {
        html! {
            ("\u{2003}".repeat(self.depth))
            (link(visit, &links::group(self.group, &visit.range), self.group))
            @if self.folded > 0 { " " small.dim { "+\u{a0}" (grouped(self.folded)) "\u{a0}below" } }
        }
    }
}
