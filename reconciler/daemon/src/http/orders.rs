//! Answering those who pull their settings.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::exchange::error;
use crate::Context;
use crate::order_cache::Orders;

pub async fn current(context: &Context) -> Result<Arc<Orders>, Response> {
    let orders = context.orders.get(&context.ledger, &context.config.site).await;
    orders.map_err(|why| error(StatusCode::SERVICE_UNAVAILABLE, why))
}

/// JSON, or 304 if the client has it. The tag is a digest, so every instance gives the same one.
pub fn conditional(request: &HeaderMap, value: &impl Serialize) -> Response {
    let body = match serde_json::to_vec(value) {
        Ok(body) => body,
        Err(why) => return error(StatusCode::INTERNAL_SERVER_ERROR, why),
    };
    let tag = format!("\"{}\"", hex::encode(&Sha256::digest(&body)[..16]));
    let lists = request.get_all(header::IF_NONE_MATCH).iter().filter_map(|list| list.to_str().ok());
    let is_known = lists
        .flat_map(|list| list.split(','))
        .map(|known| known.trim().trim_start_matches("W/"))
        .any(|known| known == tag || known == "*");
    let headers = [(header::ETAG, tag), (header::CACHE_CONTROL, "no-cache".to_owned())];
    if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, [(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}
