//! Asking a server, such as Prometheus or Kubernetes, for JSON.

use fairsync_engine::remote::Endpoint;
use fairsync_engine::web;

/// The status and the body, which is null unless it is JSON.
pub async fn get_json(
    endpoint: &Endpoint,
    path: &str,
    query: &[(&str, &str)],
) -> Result<(u16, serde_json::Value), String> {
    let asking = async {
        let request = endpoint.request(reqwest::Method::GET, path)?.query(query);
        let response = request.send().await.map_err(web::describe)?;
        let status = response.status().as_u16();
        let body = endpoint.body(response, 256 << 20).await?;
        web::check_values(&body)?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    };
    asking.await.map_err(|why: String| format!("cannot reach {}: {why}", endpoint.name()))
}
