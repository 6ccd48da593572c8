//! The status page's routes. `fairsync_reports::site` draws what is read here.

mod public;
mod query;
mod reader;
mod response;
mod turns;

use axum::extract::{RawQuery, State};
use axum::response::Response;
use fairsync_engine::ledger::Pin;
use fairsync_reports::site::{self, Duty};
use fairsync_reports::status::Report;

pub use public::public;

use crate::context::{Context, Shared};
use crate::status_report;
use query::Query;
use reader::Reader;
use response::{Failure, answer};
use turns::in_turn;

async fn report(context: &Context) -> Result<(Report, Duty), Failure> {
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
    Ok((report, duty))
}

pub async fn front(State(context): Shared, query: RawQuery) -> Response {
    let page = in_turn(&context, async |context| {
        let (range, mut reader) = (Query::new(query).range()?, Reader::new(context));
        let (report, duty) = report(context).await?;
        let now = reader.moment(Pin::Latest).await?;
        let plotted = now.as_ref().map(site::plotted_groups).unwrap_or_default();
        let past = reader.past(range, &plotted, None).await?;
        Ok(site::front(&report, duty, now.as_ref(), &past))
    });
    answer(&context, page.await)
}

pub async fn group(State(context): Shared, query: RawQuery) -> Response {
    let page = in_turn(&context, async |context| {
        let (query, mut reader) = (Query::new(query), Reader::new(context));
        let (name, range) = (query.need("name")?, query.range()?);
        let now = reader.moment_of(name, Pin::Latest).await?;
        let past = reader.past(range, &[name].into(), Some(name)).await?;
        Ok(site::group(name, report(context).await?.0.problems.len(), &now, &past))
    });
    answer(&context, page.await)
}

pub async fn explain(State(context): Shared, query: RawQuery) -> Response {
    let page = in_turn(&context, async |context| {
        let query = Query::new(query);
        let group = query.need("group")?;
        let moment = Reader::new(context).moment_of(group, query.pin()?).await?;
        Ok(site::explanation(&moment, group, query.get("rule")))
    });
    answer(&context, page.await)
}
