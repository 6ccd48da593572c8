//! Every route, with who may use it.

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post, put};

use super::auth::Access::{
    AnyRole, Metrics, Open, Orders, Page, Preview, Read, Report, Usage, Write,
};
use super::guard::Routes;
use super::{api, auditor, health, nodes, pools, webhook};
use crate::{Context, page};

pub fn routes(context: Arc<Context>) -> Router {
    let mut routes = Routes::new(context.clone())
        .route("/", Page, get(page::front))
        .route("/group", Page, get(page::group))
        .route("/explain", Page, get(page::explain))
        .route("/history", Page, get(page::history))
        .route("/statement", Page, get(page::statement))
        .route("/metrics", Metrics, get(health::metrics))
        .route("/api/v1/openapi.json", Read, get(api::openapi))
        .route("/api/v1/plan", Read, get(api::plan))
        .route("/api/v1/status", Read, get(api::status))
        .route("/api/v1/state", Read, get(api::state))
        .route("/api/v1/nodes/{node}", Orders, get(nodes::assignment))
        .route("/api/v1/pools/{cluster}/{pool}", Orders, get(pools::limit))
        .route("/api/v1/pools/{cluster}/{pool}/report", Report, put(pools::report))
        .route("/api/v1/snapshot", Preview, get(api::snapshot))
        .route("/api/v1/history", Read, get(api::history))
        // Probes carry no credential, and the webhook has its own.
        .route("/healthz", Open, get(health::alive))
        .route("/readyz", Open, get(health::ready))
        .route("/webhook", Open, post(webhook::receive));
    // A daemon that reads its usage elsewhere would take records that nothing ever counts.
    if context.config.peers.all.is_none() {
        routes = routes
            .route("/health_check", AnyRole, get(auditor::health_check))
            .route("/record", Write, post(auditor::add).put(auditor::close))
            .route("/record/{id}", Read, get(auditor::one))
            .route("/records", Read, get(auditor::list))
            .route("/records", Write, post(auditor::add_many))
            .route("/api/v1/records", Write, post(api::deliver))
            .route("/api/v1/usage", Usage, post(api::usage));
    }
    if context.config.http.as_ref().is_some_and(|http| http.public) {
        routes = routes.route("/public", Open, get(page::public));
    }
    routes.finish()
}
