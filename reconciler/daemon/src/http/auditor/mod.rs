//! AUDITOR's REST API. Its clients look at little but the body `RECORD_EXISTS`, so whatever is
//! refused here is also kept, and what must be tried again ends in a broken connection.

mod listing;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use fairsync_engine::config::Caller;
use fairsync_model::{Change, Delivery, OnClash, Receipt, Record, Refused, Time, now};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

pub use listing::{list, one};

use super::exchange::{PATIENCE, read_body, submit};
use crate::context::{Context, Shared};

const LARGEST_BODY: usize = 2 << 20;
const KEPT_OF_A_BODY: usize = 256 << 10;

pub async fn health_check(State(context): Shared) -> StatusCode {
    if matches!(tokio::time::timeout(PATIENCE, context.ledger.ping()).await, Ok(Ok(()))) {
        StatusCode::OK
    } else {
        StatusCode::INTERNAL_SERVER_ERROR
    }
}

async fn write<T: DeserializeOwned>(
    context: &Context,
    caller: Caller,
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
                from: caller.name.clone(),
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
    match (submit(context, caller, change).await, refusal) {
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
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    write(&context, caller, request, |record| adding(vec![record])).await
}

pub async fn add_many(
    State(context): Shared,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    write(&context, caller, request, adding).await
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
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    write(&context, caller, request, |Update { record_id, stop_time, .. }| {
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
