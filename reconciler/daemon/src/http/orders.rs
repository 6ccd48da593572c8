//! What the site's state tells those who pull their settings, ready to be looked up.
//!
//! It comes from the ledger, so a standby and a daemon that has just started serve the same.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use fairsync_engine::ledger::Ledger;
use fairsync_model::{Assignment, SettingKey, State, Value};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::exchange::error;
use crate::Context;

const FRESH_FOR: Duration = Duration::from_secs(1);
/// Requests queue behind a read, so a longer one would use up the server's connections.
const LONGEST_READ: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Orders {
    /// The last applied value of every managed setting.
    pub applied: BTreeMap<SettingKey, Value>,
    /// By node, then by cluster.
    pub nodes: HashMap<String, Vec<(String, Assignment)>>,
}

/// Reads the ledger when it is asked, and at most once in [`FRESH_FOR`].
#[derive(Default)]
pub struct OrderCache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    read_at: Option<Instant>,
    orders: Arc<Orders>,
    error: Option<String>,
}

pub async fn current(context: &Context) -> Result<Arc<Orders>, Response> {
    let orders = context.orders.get(&context.ledger, &context.config.site).await;
    orders.map_err(|why| error(StatusCode::SERVICE_UNAVAILABLE, why))
}

impl OrderCache {
    /// Without the ledger there is no answer: old orders could undo what another instance gave.
    async fn get(&self, ledger: &Ledger, site: &str) -> Result<Arc<Orders>, String> {
        let mut cached = self.0.lock().await;
        if cached.read_at.is_none_or(|read_at| read_at.elapsed() >= FRESH_FOR) {
            cached.error = match tokio::time::timeout(LONGEST_READ, ledger.state(site)).await {
                Ok(state) => state.map(|state| cached.take_in(&state)).err().map(|e| e.to_string()),
                Err(_) => Some("the ledger does not answer".to_owned()),
            };
            cached.read_at = Some(Instant::now());
        }
        cached.error.clone().map_or_else(|| Ok(cached.orders.clone()), Err)
    }
}

impl Cached {
    fn take_in(&mut self, state: &State) {
        let applied = state.owned.iter().map(|(key, owned)| (key, &owned.applied));
        if applied.clone().eq(&self.orders.applied) {
            return;
        }
        let mut nodes = HashMap::<_, Vec<_>>::new();
        for ((cluster, node), assignment) in state.assignments() {
            nodes.entry(node).or_default().push((cluster, assignment));
        }
        let applied = applied.map(|(key, value)| (key.clone(), value.clone())).collect();
        self.orders = Arc::new(Orders { applied, nodes });
    }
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
