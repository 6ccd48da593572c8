//! A forge's word that something was pushed. It only triggers a fetch; its content is never read.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use fairsync_engine::forge::LARGEST_EVENT;
use futures_util::StreamExt;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::auth::same_secret;
use super::exchange::PATIENCE;
use crate::Context;

type Refusal = (StatusCode, &'static str);
const UNPROVEN: Refusal =
    (StatusCode::UNAUTHORIZED, "the token or signature is missing or wrong\n");

pub async fn receive(
    State(context): State<Arc<Context>>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Refusal> {
    let secret = context.config.policy.as_ref().and_then(|policy| policy.webhook_secret.as_ref());
    let secret =
        secret.ok_or((StatusCode::NOT_FOUND, "the host config has no policy.webhook_secret\n"))?;
    let secret = secret.reveal().map_err(|error| {
        tracing::warn!("the webhook cannot be checked: {error}");
        (StatusCode::INTERNAL_SERVER_ERROR, "the webhook's secret cannot be read\n")
    })?;
    check(&secret, &headers, body).await?;
    context.nudge.notify_one();
    Ok(StatusCode::ACCEPTED)
}

/// Whether the headers hold the secret, or the body's signature by it.
pub async fn check(secret: &str, headers: &HeaderMap, body: Body) -> Result<(), Refusal> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let signature = header("x-hub-signature-256").and_then(|value| value.strip_prefix("sha256="));
    match (header("x-gitlab-token"), signature.or(header("x-gitea-signature"))) {
        (Some(token), _) if same_secret(token.as_bytes(), secret.as_bytes()) => Ok(()),
        (None, Some(signature)) => tokio::time::timeout(PATIENCE, verify(secret, signature, body))
            .await
            .unwrap_or(Err((StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n"))),
        _ => Err(UNPROVEN),
    }
}

async fn verify(secret: &str, signature: &str, body: Body) -> Result<(), Refusal> {
    let signature = hex::decode(signature).map_err(|_| UNPROVEN)?;
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(|_| UNPROVEN)?;
    let (mut chunks, mut size) = (body.into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| (StatusCode::BAD_REQUEST, "the body was cut short\n"))?;
        size += chunk.len();
        if size > LARGEST_EVENT {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 25 MiB\n"));
        }
        mac.update(&chunk);
    }
    mac.verify_slice(&signature).map_err(|_| UNPROVEN)
}
