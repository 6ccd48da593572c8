//! Asking a server, such as Prometheus or Kubernetes, for JSON.

use std::time::Duration;

use fairsync_engine::remote::Endpoint;
use fairsync_engine::web;
use reqwest::Method;
use serde_json::Value;

/// Several times what etcd takes for one object.
const LARGEST_EVENT: usize = 8 << 20;

/// The status and the body, which is null unless it is JSON.
pub async fn get_json(
    endpoint: &Endpoint,
    path: &str,
    query: &[(&str, &str)],
) -> Result<(u16, Value), String> {
    let request = endpoint.request(Method::GET, path);
    let request = request.map_err(|why| format!("cannot reach {}: {why}", endpoint.name()))?;
    let (status, body) = endpoint.server().json(request.query(query)).await?;
    Ok((status.as_u16(), body))
}

/// Hands over each line of an answer that the server ends after `span`. Gives its status.
pub async fn stream_json(
    endpoint: &Endpoint,
    (path, query): (&str, &[(&str, &str)]),
    span: Duration,
    each: &mut (dyn FnMut(Value) + Send),
) -> Result<u16, String> {
    let request = endpoint.request(Method::GET, path)?.query(query);
    let mut response =
        endpoint.server().reach(request.timeout(span + Duration::from_secs(30))).await?;
    let (status, mut line) = (response.status(), Vec::new());
    while status.is_success()
        && let Some(chunk) = response.chunk().await.map_err(web::describe)?
    {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            if line.len() > LARGEST_EVENT {
                return Err(format!("{} sent an event of over 8 MiB", endpoint.name()));
            }
            if line.ends_with(b"\n") {
                each(serde_json::from_slice(&std::mem::take(&mut line)).unwrap_or_default());
            }
        }
    }
    Ok(status.as_u16())
}
