//! A page, or why there is none, as an HTTP response.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use fairsync_engine::ledger;
use fairsync_reports::html::CONTENT_SECURITY_POLICY;
use fairsync_reports::site::{self, Audience, Visit};

use crate::Context;

pub enum Failure {
    BadRequest(String),
    NotFound(String),
    /// The group is not among the reader's.
    Forbidden,
    Ledger(ledger::Error),
    Busy,
}

impl From<ledger::Error> for Failure {
    fn from(error: ledger::Error) -> Self {
        Self::Ledger(error)
    }
}

pub fn respond(status: StatusCode, caching: &str, page: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, caching),
    ];
    (status, headers, page).into_response()
}

pub fn answer(context: &Context, visit: &Visit, page: Result<String, Failure>) -> Response {
    let is_operator = visit.audience == Audience::Operators;
    let (status, title, why) = match page {
        Ok(page) => return respond(StatusCode::OK, "no-store", page),
        Err(Failure::BadRequest(why)) => {
            (StatusCode::BAD_REQUEST, "This address has a mistake", why)
        }
        Err(Failure::NotFound(why)) => (StatusCode::NOT_FOUND, "Nothing is recorded", why),
        Err(Failure::Forbidden) => {
            let why = "you may see only your own groups; the site's administrators can add one";
            (StatusCode::FORBIDDEN, "This is not one of your groups", why.to_owned())
        }
        Err(Failure::Ledger(error)) => {
            let why = if is_operator { error.to_string() } else { "try again later".to_owned() };
            (StatusCode::SERVICE_UNAVAILABLE, "The ledger cannot be read", why)
        }
        Err(Failure::Busy) => {
            let why = "there are too many readers, or the ledger is slow; try again shortly";
            (StatusCode::SERVICE_UNAVAILABLE, "The page is busy", why.to_owned())
        }
    };
    let mut reasons = vec![why];
    // Without its ledger, the daemon still knows what is wrong.
    if status.is_server_error() && is_operator {
        reasons.extend(context.board.borrow().status.problems().into_iter().map(|one| one.text));
    }
    respond(status, "no-store", site::notice_for(visit, title, &reasons))
}
