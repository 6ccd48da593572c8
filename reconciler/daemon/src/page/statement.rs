//! A group's statement, from the last recorded plan. No scheduler is asked.

use std::time::Duration;

use fairsync_engine::Intake;
use fairsync_engine::ledger::Pin;
use fairsync_planner::queries_of;
use fairsync_reports::site::{self, Audience, Visit};
use fairsync_reports::statement::Statement;
use tokio::time::timeout;

use super::query::Query;
use super::reader::Reader;
use super::response::Failure;
use crate::Context;

/// For the sums, and again for the records.
const PATIENCE: Duration = Duration::from_secs(8);
const MOST_ROWS: usize = 500;

pub async fn page(
    context: &Context,
    mut reader: Reader<'_>,
    mut visit: Visit,
    query: &Query,
) -> Result<String, Failure> {
    let group = query.need("group")?;
    let missing = || Failure::NotFound(format!("no rule covers a group `{group}`"));
    let plan = reader.branch(&mut visit, Pin::Latest).await?.ok_or_else(missing)?.plan;
    let policy = reader.policy(&plan.revision).await?.ok_or_else(missing)?;
    // An older plan's policy may have groups below this one that have since moved away.
    let below = super::sight::branches(Some(&policy), [group.to_owned()]);
    if !policy.groups.iter().any(|one| one.name == group)
        || !below.iter().all(|one| reader.sees(one))
    {
        return Err(missing());
    }
    let usages = plan.rules.iter().flat_map(|rule| rule.usages());
    let at = usages.map(|(_, usage)| usage.to).min().unwrap_or(plan.at);
    let mut covering = [group].into_iter().chain(visit.above.iter().rev().map(String::as_str));
    let nearest = covering.find_map(|name| plan.balances.iter().find(|one| one.group == name));
    let rule = query.get("rule").or(nearest.map(|balance| &*balance.rule));
    let mut statement =
        Statement::new(&policy, &plan, at, group, rule).map_err(Failure::NotFound)?;

    let (ledger, peers) = (&context.ledger, &context.config.peers);
    let needed = queries_of(&policy, statement.metering(), at).collect();
    let reading = timeout(PATIENCE, Intake::answers(ledger, peers, needed, at));
    let mut usage = reading.await.map_err(|_| Failure::Busy)?;
    if visit.audience != Audience::Operators {
        let errors = usage.tables.values_mut().filter_map(|table| table.as_mut().err());
        errors.for_each(|error| *error = "it could not be read".to_owned());
    }
    statement.add_usage(&policy, &usage);
    let why_not = match peers.all {
        Some(_) => Some("another server holds the records"),
        None => match timeout(PATIENCE, statement.add_users(&policy, ledger)).await {
            Ok(added) => added.map(|()| None)?,
            Err(_) => Some("there are too many records"),
        },
    };
    visit.remarks.extend(why_not.map(|why| {
        format!("Usage by user is left out, since {why}. `fairsync statement` reads them all.")
    }));
    statement.shorten(MOST_ROWS);
    Ok(site::statement(&visit, &statement))
}
