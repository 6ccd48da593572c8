//! The page that needs no credential.

use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fairsync_engine::ledger::Pin;
use fairsync_reports::site;

use super::reader::Reader;
use super::response::respond;
use super::turns::in_turn;
use crate::context::Shared;

const PUBLIC_LIFE: Duration = Duration::from_secs(60);

pub async fn public(State(context): Shared) -> Response {
    // As a task of its own, the reading is kept even if its reader leaves.
    let reading = tokio::spawn(async move {
        let mut cache = context.public_page.lock().await;
        if cache.as_ref().is_none_or(|(due, _)| *due <= Instant::now()) {
            *cache = Some((Instant::now() + PUBLIC_LIFE, None));
            let page = in_turn(&context, async |context| {
                let now = Reader::new(context, None).await?.moment(Pin::Latest).await?;
                Ok(site::public(&context.config.site, now.as_ref()))
            });
            *cache = Some((Instant::now() + PUBLIC_LIFE, page.await.ok()));
        }
        cache.as_ref().and_then(|(_, page)| page.clone())
    });
    match reading.await.ok().flatten() {
        Some(page) => respond(StatusCode::OK, "public, max-age=60", page),
        None => (StatusCode::SERVICE_UNAVAILABLE, "try again in a minute\n").into_response(),
    }
}
