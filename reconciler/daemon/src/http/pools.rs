//! The routes by which a COBalD pool learns its limit, and says what it enforces.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use fairsync_model::{Decimal, Enforcement, POOL_MAX_CORES, PoolReport, SettingKey, now};
use serde_json::json;

use super::api::body;
use super::exchange::error;
use super::orders::{self, conditional};
use crate::Context;

const LARGEST_REPORT: usize = 1 << 10;
const LONGEST_WRITE: Duration = Duration::from_secs(5);

/// A pool's key and limit. After a rollback to before its first limit, it has a key alone.
async fn find(
    context: &Context,
    (cluster, object): (String, String),
) -> Result<(SettingKey, Option<Decimal>), Response> {
    let orders = orders::current(context).await?;
    let key = SettingKey { cluster, setting: POOL_MAX_CORES.to_owned(), object };
    match orders.applied.get(&key) {
        Some(value) => Ok((key, value.number())),
        None => Err(error(StatusCode::NOT_FOUND, format!("no rule has set {key}"))),
    }
}

pub async fn limit(
    State(context): State<Arc<Context>>,
    Path(names): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response, Response> {
    let (key, limit) = find(&context, names).await?;
    let answer = json!({"cluster": key.cluster, "pool": key.object, "max_cores": limit});
    Ok(conditional(&headers, &answer))
}

pub async fn report(
    State(context): State<Arc<Context>>,
    Path(names): Path<(String, String)>,
    request: Request,
) -> Result<StatusCode, Response> {
    let enforcement: Enforcement = body(request, LARGEST_REPORT).await?;
    if !(1..=Enforcement::LONGEST_INTERVAL).contains(&enforcement.interval) {
        let why = format!("interval is 1 to {} seconds", Enforcement::LONGEST_INTERVAL);
        return Err(error(StatusCode::BAD_REQUEST, why));
    }
    let (key, _) = find(&context, names).await?;
    let report = PoolReport { at: now(), enforcement };
    let storing = context.ledger.put_pool_report(&context.config.site, &key, &report);
    match tokio::time::timeout(LONGEST_WRITE, storing).await {
        Ok(Ok(())) => Ok(StatusCode::NO_CONTENT),
        Ok(Err(why)) => Err(error(StatusCode::SERVICE_UNAVAILABLE, why)),
        Err(_) => Err(error(StatusCode::SERVICE_UNAVAILABLE, "the ledger does not answer")),
    }
}
