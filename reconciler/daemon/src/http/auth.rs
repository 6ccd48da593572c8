//! Who may use the server.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fairsync_engine::config::{Auth, Token};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::Context;

/// Takes the same time wherever two secrets differ, and whatever their lengths.
pub fn same_secret(one: &[u8], other: &[u8]) -> bool {
    Sha256::digest(one)[..].ct_eq(&Sha256::digest(other)[..]).into()
}

pub async fn require(
    State(context): State<Arc<Context>>,
    request: Request,
    next: Next,
) -> Response {
    let tokens = match context.config.http.as_ref().map(|http| &http.auth) {
        Some(Auth::None) => return next.run(request).await,
        Some(Auth::Tokens(tokens)) => &tokens[..],
        None => &[],
    };
    let header = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let offered = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim());
    if offered.is_some_and(|offered| tokens.iter().any(|token| accepts(token, offered))) {
        return next.run(request).await;
    }
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        "a valid bearer token is needed\n",
    )
        .into_response()
}

fn accepts(token: &Token, offered: &str) -> bool {
    let secret = token
        .secret
        .reveal()
        .inspect_err(|error| tracing::warn!("the token of {} cannot be used: {error}", token.name));
    secret.is_ok_and(|secret| same_secret(secret.as_bytes(), offered.as_bytes()))
}
