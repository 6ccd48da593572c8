//! AUDITOR's REST API. Its clients look at little but the body `RECORD_EXISTS`, so whatever is
//! refused here is also kept, and what must be tried again ends in a broken connection.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Path, RawQuery, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use fairsync_engine::config::Account;
use fairsync_model::{
    Change, Delivery, OnClash, Receipt, Record, Refused, Search, Submission, Time, now,
};
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::{Semaphore, mpsc};

use super::{HangUp, PATIENCE, query};
use crate::Context;

const LARGEST_BODY: usize = 2 << 20;
const KEPT_OF_A_BODY: usize = 256 << 10;
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];
/// Each list holds a connection to the database, and writers need some too.
static LISTS: Semaphore = Semaphore::const_new(4);

type Shared = State<Arc<Context>>;
type Refusal = (StatusCode, String);

pub fn error(status: StatusCode, why: impl ToString) -> Response {
    (status, Json(serde_json::json!({"error": why.to_string()}))).into_response()
}

pub async fn health_check(State(context): Shared) -> StatusCode {
    if matches!(tokio::time::timeout(PATIENCE, context.ledger.ping()).await, Ok(Ok(()))) {
        StatusCode::OK
    } else {
        StatusCode::INTERNAL_SERVER_ERROR
    }
}

/// Reads a body into `bytes`, up to a limit on its size and on its time.
pub async fn read_body(body: Body, most: usize, bytes: &mut Vec<u8>) -> Result<(), Refusal> {
    let mut chunks = body.into_data_stream();
    let reading = async {
        while let Some(chunk) = chunks.next().await {
            bytes.extend_from_slice(
                &chunk
                    .map_err(|_| (StatusCode::BAD_REQUEST, "the body was cut short".to_owned()))?,
            );
            if bytes.len() > most {
                return Err((
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("JSON payload is larger than allowed (limit: {most} bytes)."),
                ));
            }
        }
        Ok(())
    };
    tokio::time::timeout(PATIENCE, reading)
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body came too slowly".to_owned()))?
}

pub async fn submit(
    context: &Context,
    account: Account,
    change: Change,
) -> Result<Receipt, Response> {
    let submission = Submission { sites: account.sites, ..Submission::new(change, &account.name) };
    context.inbox.submit(submission).await.map_err(|why| {
        tracing::error!("a write could be neither stored nor spooled: {why}");
        (StatusCode::SERVICE_UNAVAILABLE, Extension(HangUp)).into_response()
    })
}

async fn write<T: DeserializeOwned>(
    context: &Context,
    account: Account,
    request: Request,
    understand: fn(T) -> Result<Change, String>,
) -> Response {
    let is_json = request
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.to_str().is_ok_and(|kind| kind.contains("json")));
    let expected = request.body().size_hint().lower().min(LARGEST_BODY as u64);
    let mut bytes = Vec::with_capacity(expected as usize);
    let change = read_body(request.into_body(), LARGEST_BODY, &mut bytes).await.and_then(|()| {
        let parsed =
            serde_json::from_slice(&bytes).map_err(|error| error.to_string()).and_then(understand);
        let checked = if is_json {
            parsed.map_err(|why| format!("Json deserialize error: {why}"))
        } else {
            Err("Content type error".to_owned())
        };
        checked.map_err(|why| (StatusCode::BAD_REQUEST, why))
    });
    let (change, refusal) = match change {
        Ok(change) => (change, None),
        Err((status, reason)) => {
            let body =
                String::from_utf8_lossy(&bytes[..bytes.len().min(KEPT_OF_A_BODY)]).into_owned();
            let kept = Refused {
                time: now(),
                from: account.name.clone(),
                record_id: None,
                reason: reason.clone(),
                body,
            };
            (
                Change::Deliver(Delivery { set_aside: vec![kept], ..Delivery::default() }),
                Some((status, reason)),
            )
        }
    };
    match (submit(context, account, change).await, refusal) {
        (_, Some(refusal)) => refusal.into_response(),
        (Err(failure), _) => failure,
        (Ok(Receipt { forbidden: 1.., .. }), _) => {
            (StatusCode::FORBIDDEN, "this credential may not write that site_id").into_response()
        }
        (Ok(Receipt { clashes: 1.., .. }), _) => {
            (StatusCode::INTERNAL_SERVER_ERROR, "RECORD_EXISTS").into_response()
        }
        (Ok(Receipt { unknown: 1.., .. }), _) => {
            (StatusCode::NOT_FOUND, "Updating unknown record ID not possible.").into_response()
        }
        // An error on PUT would end TARDIS. The record is kept among the refused ones.
        (Ok(Receipt { invalid: 1.., .. }), _) => {
            Json(serde_json::json!({"warning": "not stored: a record stops before it starts"}))
                .into_response()
        }
        (Ok(_), _) => StatusCode::OK.into_response(),
    }
}

/// AUDITOR takes a stop before the start, so that alone does not fail a batch.
fn adding(records: Vec<Record>) -> Result<Change, String> {
    let faults = records.iter().filter_map(|record| record.validate().err());
    match faults.into_iter().find(|fault| *fault != fairsync_model::InvalidRecord::StopsBeforeStart)
    {
        Some(fault) => Err(fault.to_string()),
        None => Ok(Change::Deliver(Delivery {
            records,
            on_clash: OnClash::Refuse,
            ..Delivery::default()
        })),
    }
}

pub async fn add(
    State(context): Shared,
    Extension(account): Extension<Account>,
    request: Request,
) -> Response {
    write(&context, account, request, |record| adding(vec![record])).await
}

pub async fn add_many(
    State(context): Shared,
    Extension(account): Extension<Account>,
    request: Request,
) -> Response {
    write(&context, account, request, adding).await
}

#[derive(Deserialize)]
struct Update {
    record_id: String,
    #[serde(rename = "components")]
    _components: Vec<IgnoredAny>,
    stop_time: Time,
}

/// TARDIS sends the closing time as the start too, so nothing but the stop is taken.
pub async fn close(
    State(context): Shared,
    Extension(account): Extension<Account>,
    request: Request,
) -> Response {
    write(&context, account, request, |Update { record_id, stop_time, .. }| {
        let named = Record {
            record_id,
            meta: Default::default(),
            components: Vec::new(),
            start_time: stop_time,
            stop_time: None,
        };
        named
            .validate()
            .map(|()| Change::Close { record_id: named.record_id, stop_time })
            .map_err(|fault| fault.to_string())
    })
    .await
}

fn lines(records: &[Record]) -> std::io::Result<Bytes> {
    let mut bytes = Vec::new();
    records.iter().try_for_each(|record| record.write_line(&mut bytes))?;
    Ok(bytes.into())
}

pub async fn one(State(context): Shared, Path(id): Path<String>) -> Response {
    let (sender, mut found) = mpsc::channel(1);
    let search = Search { record_id: Some(id), ..Search::default() };
    match (
        context.ledger.search(&search, sender).await,
        found.recv().await.map(|records| lines(&records)),
    ) {
        (Err(why), _) => error(StatusCode::INTERNAL_SERVER_ERROR, why),
        (_, Some(Ok(record))) => (JSON, record).into_response(),
        _ => error(StatusCode::NOT_FOUND, "there is no record with this id"),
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
        let (_place, (sender, mut batches)) =
            (LISTS.acquire().await, mpsc::channel::<Vec<Record>>(2));
        let forwarding = async move {
            while let Some(batch) = batches.recv().await {
                // A reader that stalls must not keep the database's snapshot for ever.
                out.send_timeout(lines(&batch), Duration::from_secs(300))
                    .await
                    .map_err(|_| "the reader stalled".to_owned())?;
            }
            Ok(())
        };
        let (found, forwarded) = tokio::join!(context.ledger.search(&search, sender), forwarding);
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
