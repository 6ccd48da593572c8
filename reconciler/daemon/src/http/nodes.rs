//! The route that each worker's agent polls.

use std::sync::Arc;

use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use fairsync_engine::remote::NodeAssignment;

use super::exchange::error;
use super::orders::{self, conditional};
use crate::Context;

pub async fn assignment(
    State(context): State<Arc<Context>>,
    Path(node): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Response> {
    context.polls.note();
    let mut wanted = None;
    for (key, value) in form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes()) {
        if key != "cluster" {
            return Err(error(StatusCode::BAD_REQUEST, "the only parameter is cluster"));
        }
        wanted = Some(value);
    }
    let orders = orders::current(&context).await?;
    let node = node.to_ascii_lowercase();
    let found: Vec<_> = (orders.nodes.get(&node).into_iter().flatten())
        .filter(|(cluster, _)| wanted.as_ref().is_none_or(|wanted| wanted == cluster))
        .collect();
    match found[..] {
        [] => Err(error(StatusCode::NOT_FOUND, format!("no owner has the node {node}"))),
        [(cluster, groups)] => Ok(conditional(
            &headers,
            &NodeAssignment { cluster: cluster.clone(), node, groups: groups.clone() },
        )),
        _ => {
            let clusters = found.iter().map(|(cluster, _)| cluster.as_str()).collect::<Vec<_>>();
            let why = format!(
                "{node} is in the clusters {}; name one with `cluster` (the agent's --cluster)",
                clusters.join(", ")
            );
            Err(error(StatusCode::CONFLICT, why))
        }
    }
}
