//! Listening, and serving each connection.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use fairsync_engine::config::Http;
use futures_util::FutureExt;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use super::exchange::{HangUp, PATIENCE};
use super::routes::routes;
use super::tls::{CommonName, Renewing};
use crate::batching::Batching;
use crate::{Context, Error};

/// Far below the usual limit on open files, which the ledger and the clusters need too.
const MOST_CONNECTIONS: usize = 512;
/// Further ones wait in the kernel, as when a whole pool's agents start at once.
const MOST_WAITING: u32 = 4_096;

pub struct Listener {
    socket: TcpListener,
    tls: Option<Renewing>,
}

pub fn bind(http: &Http) -> Result<Listener, Error> {
    let tls = http.tls.as_ref().map(Renewing::new).transpose().map_err(Error::Other)?;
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

pub async fn serve(context: Arc<Context>, Listener { socket, mut tls }: Listener) {
    if let Ok(address) = socket.local_addr() {
        tracing::info!("listening on {}://{address}", if tls.is_some() { "https" } else { "http" });
    }
    let (routes, places) = (routes(context.clone()), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let mut batching = Batching::new();
    while let Ok(place) = places.clone().acquire_owned().await {
        let accepted = match socket.accept().now_or_never() {
            Some(waiting) => waiting,
            None => {
                batching.pause_if_busy(&context.polls).await;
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
        let (routes, tls) = (routes.clone(), tls.as_mut().map(Renewing::current));
        tokio::spawn(async move {
            if let Err(error) = serve_connection(stream, tls, routes).await {
                tracing::debug!("a connection ended: {error}");
            }
            drop(place);
        });
    }
}

async fn serve_connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Router,
) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else { return serve_requests(stream, CommonName(None), routes).await };
    let stream = tokio::time::timeout(PATIENCE, tls.accept(stream)).await??;
    let name = CommonName::of(stream.get_ref().1);
    serve_requests(stream, name, routes).await
}

async fn serve_requests(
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
