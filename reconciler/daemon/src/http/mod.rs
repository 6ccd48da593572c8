//! The daemon's HTTP server.

mod api;
mod auditor;
mod auth;
mod crowd;
mod exchange;
mod health;
mod nodes;
mod orders;
mod pools;
mod query;
mod tls;
mod webhook;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post, put};
use fairsync_engine::config::Http;
use futures_util::FutureExt;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

pub use auth::offered_token;
pub use crowd::Polls;
pub use orders::{OrderCache, conditional as conditional_json};
pub use query::parse as parse_search;
pub use webhook::check as check_webhook;

use crate::{Context, Error, page};
use tls::CommonName;

/// Far below the usual limit on open files, which the ledger and the clusters need too.
const MOST_CONNECTIONS: usize = 512;
/// Further ones wait in the kernel, as when a whole pool's agents start at once.
const MOST_WAITING: u32 = 4_096;
/// How long a connection may idle, or take over a request's head or body.
const PATIENCE: Duration = Duration::from_secs(30);

/// Marks a response that is to be a broken connection: the one failure that every client notices.
#[derive(Clone)]
struct HangUp;

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

pub fn bind(http: &Http) -> Result<Listener, Error> {
    let tls = http.tls.as_ref().map(tls::acceptor).transpose().map_err(Error::Other)?;
    Ok(Listener {
        socket: listen(http.listen)
            .map_err(Error::io(format!("cannot listen on {}", http.listen)))?,
        tls,
    })
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(MOST_WAITING)
}

fn routes(context: Arc<Context>) -> Router {
    let mut guarded = Router::new()
        .route("/", get(page::front))
        .route("/group", get(page::group))
        .route("/explain", get(page::explain))
        .route("/metrics", get(health::metrics))
        .route("/api/v1/openapi.json", get(api::openapi))
        .route("/api/v1/plan", get(api::plan))
        .route("/api/v1/status", get(api::status))
        .route("/api/v1/state", get(api::state))
        .route("/api/v1/nodes/{node}", get(nodes::assignment))
        .route("/api/v1/pools/{cluster}/{pool}", get(pools::limit))
        .route("/api/v1/pools/{cluster}/{pool}/report", put(pools::report))
        .route("/api/v1/snapshot", get(api::snapshot))
        .route("/api/v1/history", get(api::history));
    // A daemon that reads its usage elsewhere would take records that nothing ever counts.
    if context.config.peers.all.is_none() {
        guarded = guarded
            .route("/health_check", get(auditor::health_check))
            .route("/record", post(auditor::add).put(auditor::close))
            .route("/record/{id}", get(auditor::one).fallback(not_found))
            .route("/records", get(auditor::list).post(auditor::add_many))
            .route("/api/v1/records", post(api::deliver))
            .route("/api/v1/usage", post(api::usage));
    }
    let mut routes = guarded.route_layer(from_fn_with_state(context.clone(), auth::require));
    if context.config.http.as_ref().is_some_and(|http| http.public) {
        routes = routes.route("/public", get(page::public));
    }
    routes
        // Probes carry no credential, and the webhook has its own.
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/webhook", post(webhook::receive))
        .fallback(not_found)
        .with_state(context)
}

async fn not_found() -> (StatusCode, &'static str) {
    (StatusCode::NOT_FOUND, "The requested resource was not found. 404 Not Found")
}

pub async fn serve(context: Arc<Context>, Listener { socket, tls }: Listener) {
    if let Ok(address) = socket.local_addr() {
        tracing::info!("listening on {}://{address}", if tls.is_some() { "https" } else { "http" });
    }
    let (routes, places) = (routes(context.clone()), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let mut crowd = crowd::Crowd::new();
    while let Ok(place) = places.clone().acquire_owned().await {
        let accepted = match socket.accept().now_or_never() {
            Some(waiting) => waiting,
            None => {
                crowd.gather(&context.polls).await;
                socket.accept().await
            }
        };
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let (routes, tls) = (routes.clone(), tls.clone());
        tokio::spawn(async move {
            if let Err(error) = greet(stream, tls, routes).await {
                tracing::debug!("a connection ended: {error}");
            }
            drop(place);
        });
    }
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, routes: Router) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else { return converse(stream, CommonName(None), routes).await };
    let stream = tokio::time::timeout(PATIENCE, tls.accept(stream)).await??;
    let name = CommonName::of(stream.get_ref().1);
    converse(stream, name, routes).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    name: CommonName,
    routes: Router,
) -> std::io::Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(name.clone());
        let answering = routes.call(request);
        async move {
            let Ok(response) = answering.await;
            if response.extensions().get::<HangUp>().is_some() {
                Err("hung up on purpose")
            } else {
                Ok(response)
            }
        }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    let serving = server
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .serve_connection(TokioIo::new(stream), service);
    serving.await.map_err(std::io::Error::other)
}
