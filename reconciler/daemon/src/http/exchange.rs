//! What routes share: reading a body, handing in a change, and answering with an error.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use fairsync_engine::config::Caller;
use fairsync_model::{Change, Receipt, Submission};
use futures_util::StreamExt;

use crate::Context;

/// How long a connection may idle, or take over a request's head or body.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Marks a response that is to be a broken connection: the one failure that every client notices.
#[derive(Clone)]
pub struct HangUp;

type Refusal = (StatusCode, String);

pub fn error(status: StatusCode, why: impl ToString) -> Response {
    (status, Json(serde_json::json!({"error": why.to_string()}))).into_response()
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
    caller: Caller,
    change: Change,
) -> Result<Receipt, Response> {
    let submission = Submission { sites: caller.sites, ..Submission::new(change, &caller.name) };
    context.inbox.submit(submission).await.map_err(|why| {
        tracing::error!("a write could be neither stored nor spooled: {why}");
        (StatusCode::SERVICE_UNAVAILABLE, Extension(HangUp)).into_response()
    })
}
