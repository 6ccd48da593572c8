//! The daemon's HTTP server.

mod auth;
mod health;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use fairsync_engine::config::Http;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::{Context, Error};

/// Far below the usual limit on open files, which the ledger and the clusters need too.
const MOST_CONNECTIONS: usize = 512;
/// How long a connection may idle, or take over a request's head.
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn bind(http: &Http) -> Result<TcpListener, Error> {
    TcpListener::bind(http.listen)
        .await
        .map_err(Error::io(format!("cannot listen on {}", http.listen)))
}

fn routes(context: Arc<Context>) -> Router {
    let guarded = Router::new().route("/metrics", get(health::metrics));
    guarded
        .route_layer(from_fn_with_state(context.clone(), auth::require))
        // Probes carry no credential, and the webhook has its own.
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/webhook", post(webhook::receive))
        .with_state(context)
}

pub async fn serve(context: Arc<Context>, listener: TcpListener) {
    if let Ok(address) = listener.local_addr() {
        tracing::info!("listening on http://{address}");
    }
    let (routes, places) = (routes(context), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    while let Ok(place) = places.clone().acquire_owned().await {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let service = TowerToHyperService::new(routes.clone());
        tokio::spawn(async move {
            let mut server = hyper::server::conn::http1::Builder::new();
            let serving = server
                .timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .serve_connection(TokioIo::new(stream), service);
            if let Err(error) = serving.await {
                tracing::debug!("a connection ended: {error}");
            }
            drop(place);
        });
    }
}
