//! What is left of each group's grants, and when that runs out.

use fairsync_model::text::grouped;
use fairsync_model::{Amounts, Balance, Decimal, Time};
use maud::html;

use super::listing::{Row, link, turn_to};
use super::moment::distinct;
use super::words::{day, when};
use super::{Moment, Visit, links};
use crate::html::{Markup, table_with, text};
use crate::numbers::rounded;

const MOST_ROWS: usize = 20;

pub fn section(visit: &Visit, moment: &Moment) -> Markup {
    let mut balances: Vec<_> = moment.plan.balances.iter().collect();
    if balances.is_empty() {
        return Markup::default();
    }
    let units = distinct(balances.iter().map(|balance| &*balance.unit));
    let has_several = distinct(balances.iter().map(|balance| &*balance.rule)).len() > 1;
    let caption = if has_several { "In force".to_owned() } else { format!("In {}", units[0]) };
    balances
        .sort_by_key(|balance| (visit.group.as_ref() != Some(&balance.group), urgency(balance)));
    let known = || moment.plan.balances.iter().filter_map(|balance| balance.amounts.as_ref());
    let ending = known().filter(|all| all.runs_out.is_some() && !all.is_spent()).count();
    let spent = known().filter(|all| all.is_spent()).count();
    let pager = turn_to(visit, ("grants", visit.grants_page, "grants"), &mut balances, MOST_ROWS);
    let row = |balance: &&Balance| {
        let statement = links::statement(&balance.group, has_several.then_some(&balance.rule));
        let amounts = balance.amounts.as_ref();
        let cell = |of: fn(&Amounts) -> Decimal| {
            amounts.map_or("unknown".to_owned(), |amounts| rounded(of(amounts)))
        };
        let mut row = vec![
            Row::alone(&balance.group).name(visit),
            html! { span.whole { (text(&outlook(balance))) } },
            link(visit, &statement, &cell(|all| all.left)),
            text(&cell(|all| all.used)),
            text(&cell(|all| all.granted)),
            html! { span.whole { (amounts.map(period).unwrap_or_default()) } },
        ];
        row.extend(has_several.then(|| text(&format!("{}, in {}", balance.rule, balance.unit))));
        row
    };
    let header = ["Group", "Runs out", "Left", "Used", "Granted", "Period", "Rule"];
    let header = &header[..6 + usize::from(has_several)];
    let meaning = html! { p.dim {
        "As of " (when(moment.plan.at)) ": " (grouped(ending)) " running out early, and " (grouped(spent)) " spent. A date holds if the group keeps its mean pace since its grants began. A group's grants cover those below it. What is left links to the statement."
    } };
    let rows: Vec<_> = balances.iter().map(row).collect();
    html! { (table_with(&caption, meaning, "llrrrll", header, &rows)) (pager) }
}

/// One sentence for each of a group's balances.
pub fn summary(moment: &Moment, group: &str) -> Vec<String> {
    let sentence = |balance: &Balance| match &balance.amounts {
        None => "What is left of its grants is not known.".to_owned(),
        Some(amounts) if amounts.grants.is_empty() => "It has no grant in force.".to_owned(),
        Some(amounts) => {
            let end = match amounts.runs_out {
                _ if amounts.is_spent() => "Its grants are spent".to_owned(),
                Some(time) => format!("At this pace they run out on {}", day(time)),
                None => "At this pace they last".to_owned(),
            };
            let (left, granted) = (rounded(amounts.left), rounded(amounts.granted));
            format!("It has {left} of {granted} {} left. {end}.", balance.unit)
        }
    };
    moment.plan.balances.iter().filter(|balance| balance.group == group).map(sentence).collect()
}

/// The unknown come first, then those that will run out, the spent, and those that last.
pub fn urgency(balance: &Balance) -> Option<(bool, Time, bool)> {
    let amounts = balance.amounts.as_ref()?;
    let end = amounts.runs_out.unwrap_or(Time::MAX_UTC);
    Some((amounts.grants.is_empty(), end, !amounts.is_spent()))
}

fn outlook(balance: &Balance) -> String {
    let Some(amounts) = &balance.amounts else { return "unknown".to_owned() };
    let outlook = match amounts.runs_out {
        _ if amounts.grants.is_empty() && amounts.is_spent() => "✗ no grant in force".to_owned(),
        _ if amounts.is_spent() => return "✗ spent".to_owned(),
        Some(time) => format!("→ {}", day(time)),
        None => "✓ lasts".to_owned(),
    };
    if balance.doubt.is_some() { outlook + ", but usage is missing" } else { outlook }
}

/// From the first day of the grants in force through the last.
fn period(amounts: &Amounts) -> String {
    let ends: Option<Vec<Time>> = amounts.grants.iter().map(|grant| grant.until).collect();
    let end = ends.and_then(|ends| ends.into_iter().max());
    match (amounts.since(), end) {
        (Some(from), Some(end)) => {
            format!("{} to {}", day(from), day(end - chrono::TimeDelta::seconds(1)))
        }
        (Some(from), None) => format!("since {}", day(from)),
        (None, _) => String::new(),
    }
}
