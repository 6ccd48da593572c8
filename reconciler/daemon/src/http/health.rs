//! Probes and metrics.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::Context;

/// Fails only when a restart would help.
pub async fn alive(State(context): State<Arc<Context>>) -> (StatusCode, &'static str) {
    if context.board.borrow().is_alive() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "a cycle is stuck\n")
    }
}

pub async fn ready(State(context): State<Arc<Context>>) -> (StatusCode, &'static str) {
    if !matches!(
        tokio::time::timeout(Duration::from_secs(5), context.ledger.ping()).await,
        Ok(Ok(()))
    ) {
        return (StatusCode::SERVICE_UNAVAILABLE, "the ledger does not answer\n");
    }
    let board = context.board.borrow();
    match (board.standby, &board.plan) {
        (true, _) => (StatusCode::OK, "standing by\n"),
        _ if context.config.policy.is_none() => (StatusCode::OK, "ok\n"),
        (_, Some(_)) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "no valid policy has been planned yet\n"),
    }
}

pub async fn metrics(State(context): State<Arc<Context>>) -> Response {
    let board = context.board.borrow().clone();
    match crate::metrics::render(
        &board,
        fairsync_engine::spool::Spool::backlog(&context.config.state_dir).0,
    ) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
