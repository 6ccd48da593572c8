//! Each group's balance under one rule, and what its contacts should hear.

use std::collections::BTreeMap;

use fairsync_model::{Amounts, Balance, Decimal, MILLION, Notice, Time, day_or_stamp};
use fairsync_policy::{Grant, Grants, Member, Metering, Rule};

use super::book::Book;
use crate::Inputs;
use crate::history::{self, History, MOST_DATES, grants_of};
use crate::metering::{to_limits, unit};

/// By group's position, millionths of an hour on all clusters.
type Hours = Result<Vec<i128>, String>;

/// For each member, unless it has no grant of its own. `doubt` is that about recent usage.
pub fn balances(
    inputs: Inputs,
    rule: &Rule,
    terms: &Grants,
    doubt: Option<&String>,
) -> Vec<Option<Balance>> {
    let (policy, at) = (inputs.policy, inputs.usage.at);
    let hours = |metering: &Metering, to_limit| -> Hours {
        let clusters = to_limits(policy, metering, inputs.usage, to_limit)?;
        if let Some(blind) = clusters.iter().find(|cluster| cluster.is_unmeasurable) {
            return Err(format!("no record of {} can be measured", blind.cluster));
        }
        let seconds = |group: usize| {
            clusters.iter().map(|one| one.groups[group].millionths()).fold(0, i128::saturating_add)
        };
        Ok((0..policy.groups.len()).map(|group| seconds(group) / 3_600).collect())
    };
    let since = |date| (date, hours(&terms.spent.since(date), None));
    let used: BTreeMap<Time, Hours> =
        history::dates(policy, rule, at).into_iter().map(since).collect();
    let held: Option<Hours> = terms.hold_running.map(|usual| {
        let (with, without) = (hours(&terms.spent, Some(usual))?, hours(&terms.spent, None)?);
        Ok(with.iter().zip(without).map(|(with, without)| with - without).collect())
    });
    let balance = |member: &Member| {
        let group = &policy.groups[member.position];
        let grants = Some(grants_of(group, rule)).filter(|own| !own.is_empty())?;
        let found = amounts(&grants, terms, at, member.position, &used, held.as_ref());
        let mut balance = Balance {
            rule: rule.name.clone(),
            group: group.name.clone(),
            unit: format!("{}-hours", unit(&terms.spent)),
            doubt: found.as_ref().err().or(doubt).cloned(),
            amounts: found.ok(),
            notices: Vec::new(),
        };
        balance.notices = rule.explain(|| notices(&balance, &grants, terms, at));
        Some(balance)
    };
    rule.members.iter().map(balance).collect()
}

fn amounts(
    grants: &[&Grant],
    terms: &Grants,
    at: Time,
    group: usize,
    used: &BTreeMap<Time, Hours>,
    held: Option<&Hours>,
) -> Result<Amounts, String> {
    let history = History::new(grants, terms.repays_debt, at);
    let history = history.ok_or_else(|| {
        format!("its grants chain more than {MOST_DATES} dates; use longer periods")
    })?;
    let own = |all: &Hours| all.as_ref().map(|all| all[group]).map_err(String::clone);
    let since = |date: &Time| Ok((*date, own(used.get(date).ok_or("no usage was read")?)?));
    let since: BTreeMap<_, _> = history.dates.iter().map(since).collect::<Result<_, String>>()?;
    let since = |date: Time| since.get(&date).copied().unwrap_or(0);
    let book = Book::keep(&history, terms.repays_debt, at, since);
    let mut amounts = book.amounts(terms.repays_debt, at);
    amounts.held = Decimal::from_millionths(held.map(own).transpose()?.unwrap_or(0));
    let pace = amounts.since().map(|start| (since(start), (at - start).num_seconds().into()));
    amounts.runs_out = pace.and_then(|pace| book.runs_out(grants, at, pace));
    Ok(amounts)
}

/// The highest threshold that is reached, and each grant that ends soon.
fn notices(balance: &Balance, grants: &[&Grant], terms: &Grants, at: Time) -> Vec<Notice> {
    let Some(amounts) = &balance.amounts else { return Vec::new() };
    let notice = |id: String, text: String| Notice {
        id: format!("{} {} {id}", balance.rule, balance.group),
        text: format!("{} {text}: {}", balance.group, balance.in_words()),
    };
    let is_reached = |percent: &&Decimal| {
        amounts.granted > Decimal::ZERO
            && (amounts.granted.millionths() - amounts.left.millionths()) * 100 * MILLION
                >= amounts.granted.millionths().saturating_mul(percent.millionths())
    };
    // A new period or a refund begins the count anew.
    let newest = amounts.grants.iter().map(|grant| grant.from.timestamp()).max().unwrap_or(0);
    let given: i128 = amounts.grants.iter().map(|grant| grant.hours.millionths()).sum();
    let threshold = terms.warn_at.iter().filter(is_reached).max().map(|percent| {
        let mut own = notice(
            format!("{newest} {given} {percent}%"),
            format!("has used {percent}% of its grants"),
        );
        own.text += &format!(". While they are spent, {}", terms.when_spent);
        own
    });
    let ends = grants.iter().filter(|grant| grant.from <= at).filter_map(|grant| grant.until);
    let soon = ends.filter(|&until| at < until && until <= at + terms.warn_before.delta());
    let ending = soon.map(|until| {
        notice(
            format!("{} ends", until.timestamp()),
            format!("has a grant that ends at {}", day_or_stamp(until)),
        )
    });
    threshold.into_iter().chain(ending).collect()
}
