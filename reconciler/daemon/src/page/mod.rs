//! The status page's routes. `fairsync_reports::site` draws what is read here.

mod public;
mod query;
mod reader;
mod turns;

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use fairsync_engine::ledger::{self, Pin};
use fairsync_reports::html::CONTENT_SECURITY_POLICY;
use fairsync_reports::site::{self, Duty};
use fairsync_reports::status::Report;

pub use public::{PublicCache, public};

use crate::{Context, status_report};
use query::Query;
use reader::Reader;
use turns::in_turn;

/// Those that a browser opens, and for which it must be asked for a password.
pub const GUARDED: [&str; 3] = ["/", "/group", "/explain"];

type Shared = State<Arc<Context>>;

enum Failure {
    BadRequest(String),
    NotFound(String),
    Ledger(ledger::Error),
    Busy,
}

impl From<ledger::Error> for Failure {
    fn from(error: ledger::Error) -> Self {
        Self::Ledger(error)
    }
}

fn respond(status: StatusCode, caching: &str, page: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, caching),
    ];
    (status, headers, page).into_response()
}

fn answer(context: &Context, page: Result<String, Failure>) -> Response {
    let (status, title, why) = match page {
        Ok(page) => return respond(StatusCode::OK, "no-store", page),
        Err(Failure::BadRequest(why)) => {
            (StatusCode::BAD_REQUEST, "This address has a mistake", why)
        }
        Err(Failure::NotFound(why)) => (StatusCode::NOT_FOUND, "Nothing is recorded", why),
        Err(Failure::Ledger(error)) => {
            (StatusCode::SERVICE_UNAVAILABLE, "The ledger cannot be read", error.to_string())
        }
        Err(Failure::Busy) => {
            let why = "there are too many readers, or the ledger is slow; try again shortly";
            (StatusCode::SERVICE_UNAVAILABLE, "The page is busy", why.to_owned())
        }
    };
    let mut reasons = vec![why];
    // Without its ledger, the daemon still knows what is wrong.
    if status.is_server_error() {
        reasons.extend(context.board.borrow().status.problems().into_iter().map(|one| one.text));
    }
    respond(status, "no-store", site::notice(title, &reasons))
}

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
