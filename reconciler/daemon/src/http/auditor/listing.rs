//! Giving records out, one to a line.

use std::time::Duration;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use fairsync_model::Search;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, mpsc};

use crate::context::Shared;
use crate::http::exchange::{HangUp, error};
use crate::http::query;

const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];
/// Each list holds a connection to the database, at times two, and writers need some too.
static LISTS: Semaphore = Semaphore::const_new(4);

pub async fn one(State(context): Shared, Path(id): Path<String>) -> Response {
    let (sender, mut found) = mpsc::channel(1);
    let search = Search { record_id: Some(id), ..Search::default() };
    match (context.ledger.search_lines(&search, sender).await, found.recv().await) {
        (Err(why), _) => error(StatusCode::INTERNAL_SERVER_ERROR, why),
        (Ok(()), Some(record)) => (JSON, record).into_response(),
        (Ok(()), None) => error(StatusCode::NOT_FOUND, "there is no record with this id"),
    }
}

pub async fn list(State(context): Shared, RawQuery(query): RawQuery) -> Response {
    let search = match query::parse(&query.unwrap_or_default()) {
        Ok(search) => search,
        Err(why) => return error(StatusCode::BAD_REQUEST, why),
    };
    let (out, mut chunks) = mpsc::channel::<std::io::Result<Bytes>>(2);
    let (verdict, is_whole) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let (_place, (sender, mut batches)) = (LISTS.acquire().await, mpsc::channel::<Vec<u8>>(2));
        let forwarding = async move {
            while let Some(batch) = batches.recv().await {
                // A reader that stalls must not keep the database's snapshot for ever.
                out.send_timeout(Ok(batch.into()), Duration::from_secs(300))
                    .await
                    .map_err(|_| "the reader stalled".to_owned())?;
            }
            Ok(())
        };
        let (found, forwarded) =
            tokio::join!(context.ledger.search_lines(&search, sender), forwarding);
        // A reader that has left needs no verdict.
        let _ = verdict.send(found.map_err(|error| error.to_string()).and(forwarded));
    });
    // Only a clear success ends the body in good order. Anything else breaks the connection.
    let ending = futures_util::stream::once(is_whole).map(|verdict| {
        let verdict = verdict
            .unwrap_or(Err("it broke off".to_owned()))
            .inspect_err(|why| tracing::warn!("a list failed: {why}"));
        verdict.map(|()| Bytes::new()).map_err(std::io::Error::other)
    });
    let mut body =
        futures_util::stream::poll_fn(move |task| chunks.poll_recv(task)).chain(ending).boxed();
    match body.next().await {
        Some(Ok(first)) => {
            (JSON, Body::from_stream(futures_util::stream::iter([Ok(first)]).chain(body)))
                .into_response()
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, Extension(HangUp)).into_response(),
    }
}
