//! The status page's routes. `fairsync_reports::site` draws what is read here.

mod changes;
mod public;
mod query;
mod reader;
mod response;
mod sight;
mod statement;
mod turns;

use axum::Extension;
use axum::extract::{RawQuery, State};
use axum::response::Response;
use fairsync_engine::config::Caller;
use fairsync_engine::ledger::Pin;
use fairsync_model::now;
use fairsync_reports::site::{self, Audience, Duty, Place, Visit};
use fairsync_reports::status::Report;

pub use public::public;

use crate::context::{Context, Shared};
use crate::status_report;
use query::Query;
use reader::Reader;
use response::{Failure, answer};
use turns::in_turn;

type Who = Extension<Caller>;

pub async fn front(context: Shared, caller: Who, query: RawQuery) -> Response {
    serve(Place::Front, context, caller, query).await
}

pub async fn group(context: Shared, caller: Who, query: RawQuery) -> Response {
    serve(Place::Group, context, caller, query).await
}

pub async fn explain(context: Shared, caller: Who, query: RawQuery) -> Response {
    serve(Place::Explanation, context, caller, query).await
}

pub async fn history(context: Shared, caller: Who, query: RawQuery) -> Response {
    serve(Place::History, context, caller, query).await
}

pub async fn statement(context: Shared, caller: Who, query: RawQuery) -> Response {
    serve(Place::Statement, context, caller, query).await
}

/// Every page comes through here, and reads through a reader that knows what its caller may see.
async fn serve(
    place: Place,
    State(context): Shared,
    Extension(caller): Who,
    query: RawQuery,
) -> Response {
    let audience = if caller.may_read { Audience::Operators } else { Audience::Viewers };
    let query = Query::new(query);
    let asked = query.subject(place, audience);
    let visit = asked.clone();
    let page = in_turn(&context, async move |context| {
        let mut visit = query.complete(visit)?;
        let own = (!caller.may_read).then(|| caller.parts.groups.unwrap_or_default());
        let mut reader = Reader::new(context, own).await?;
        if let Some(group) = &visit.group {
            visit.above = reader.admit(group)?;
        }
        match place {
            Place::Front => front_page(context, reader, visit).await,
            Place::Group => group_page(context, reader, visit, query.need("name")?).await,
            Place::Explanation => explanation(reader, visit, &query).await,
            Place::History => {
                let (changes, older) = reader.changes(&visit, changes::PAGE).await?;
                Ok(site::history(&visit, &changes, older))
            }
            Place::Statement => statement::page(context, reader, visit, &query).await,
        }
    });
    answer(&context, &asked, page.await)
}

/// Nothing for those who see only some groups.
async fn health(context: &Context, visit: &Visit) -> Result<Option<(Report, Duty)>, Failure> {
    if visit.audience != Audience::Operators {
        return Ok(None);
    }
    let config = &context.config;
    let mut report = status_report(&context.ledger, &config.site, Some(&config.state_dir)).await?;
    let board = context.board.borrow();
    // A leader that cannot write to the ledger has problems that are not stored there.
    for problem in board.status.problems().into_iter().filter(|_| !board.standby) {
        if !report.problems.iter().any(|stored| stored.is(&problem)) {
            report.problems.push(problem);
        }
    }
    let duty = match config.policy {
        None => Duty::KeepsRecords,
        Some(_) if board.standby => Duty::StandsBy,
        Some(_) => Duty::Reconciles,
    };
    Ok(Some((report, duty)))
}

async fn front_page(
    context: &Context,
    mut reader: Reader<'_>,
    visit: Visit,
) -> Result<String, Failure> {
    let mut now = reader.moment(Pin::Latest).await?;
    if let Some(part) = visit.search.as_ref().map(|part| part.to_lowercase()) {
        now.iter_mut().for_each(|now| now.keep_groups(|name| name.to_lowercase().contains(&part)));
        return Ok(site::search(&visit, now.as_ref()));
    }
    let health = health(context, &visit).await?;
    let plotted = now.as_ref().map(site::plotted_groups).unwrap_or_default();
    let present = now.as_ref().map(site::Moment::groups).unwrap_or_default();
    let past =
        reader.past(&visit, |name| plotted.contains(name) || !present.contains(name)).await?;
    let health = health.as_ref().map(|(report, duty)| (report, *duty));
    Ok(site::front_for(&visit, &context.config.site, health, now.as_ref(), &past))
}

async fn group_page(
    context: &Context,
    mut reader: Reader<'_>,
    mut visit: Visit,
    name: &str,
) -> Result<String, Failure> {
    let present = reader.branch(&mut visit, Pin::Latest).await?;
    let past = reader.past(&visit, |group| group == name).await?;
    let now = match present {
        Some(now) => now,
        None => {
            let missing = || Failure::NotFound(format!("no rule covers a group `{name}`"));
            let pin = reader.last_seen(name, &past).await?.ok_or_else(missing)?;
            let last = reader.branch(&mut visit, pin).await?.ok_or_else(missing)?;
            let day = last.plan.at.date_naive();
            visit
                .remarks
                .push(format!("No rule covers {name} any more. This is how it stood on {day}."));
            last
        }
    };
    let problems = health(context, &visit).await?.map_or(0, |(report, _)| report.problems.len());
    Ok(site::group_for(&visit, problems, &now, &past))
}

async fn explanation(
    mut reader: Reader<'_>,
    mut visit: Visit,
    query: &Query,
) -> Result<String, Failure> {
    let group = query.need("group")?;
    let missing = || Failure::NotFound(format!("no plan had a rule for `{group}` at that time"));
    let mut moment = reader.branch(&mut visit, query.pin()?).await?.ok_or_else(missing)?;
    moment.keep_groups(|name| name == group);
    if moment.groups().is_empty() {
        return Err(missing());
    }
    visit.remarks.extend(visit.day.and_then(|day| match day {
        _ if day > now().date_naive() => {
            Some(format!("{day} is in the future. This is the latest plan."))
        }
        _ if day > moment.plan.at.date_naive() => {
            Some(format!("No plan was recorded on {day}. This earlier one was still in force."))
        }
        _ => None,
    }));
    Ok(site::explanation_for(&visit, &moment, query.get("rule")))
}
