//! Requests to a forge: its headers, paging links, errors and rate limits.

use std::time::Duration;

use fairsync_model::text::excerpt;
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;

use super::{Kind, MergeRequest};
use fairsync_base::web;

/// A page of a hundred of GitLab's longest notes.
const LARGEST_ANSWER: usize = 128 << 20;

pub struct Failure {
    pub message: String,
    pub status: Option<StatusCode>,
    /// How long to wait before another attempt; absent when none would help.
    pub wait: Option<Duration>,
}

impl Failure {
    pub fn lasting(message: String) -> Self {
        Self { message, status: None, wait: None }
    }
}

pub struct Client<'a> {
    http: reqwest::Client,
    request: &'a MergeRequest,
}

impl<'a> Client<'a> {
    pub fn new(request: &'a MergeRequest) -> Result<Self, String> {
        let mut builder = web::client(Duration::from_secs(60));
        if let Some(file) = &request.ca_file {
            let pem = fairsync_base::small_file::read(file)
                .map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
            builder =
                builder.tls_certs_merge(Certificate::from_pem_bundle(&pem).map_err(web::describe)?);
        }
        Ok(Self { http: builder.build().map_err(web::describe)?, request })
    }

    /// The answer, and the URL of its next page.
    pub async fn get<T: DeserializeOwned>(
        &self,
        url: &str,
    ) -> Result<(T, Option<String>), Failure> {
        let (headers, body) = self.send(self.http.get(url)).await?;
        let odd = |error| {
            Failure::lasting(format!("{} did not answer as its API does: {error}", web::shown(url)))
        };
        let next = next_page(&headers);
        let origin = |url: &str| Url::parse(url).map(|url| url.origin()).ok();
        if next.as_ref().is_some_and(|next| origin(next) != origin(url)) {
            return Err(Failure::lasting(
                "the next page of comments is on another host, which is not given the token"
                    .to_owned(),
            ));
        }
        Ok((serde_json::from_slice(&body).map_err(odd)?, next))
    }

    pub async fn write(&self, method: Method, url: &str, body: &str) -> Result<(), Failure> {
        self.send(self.http.request(method, url).json(&serde_json::json!({"body": body})))
            .await
            .map(drop)
    }

    async fn send(&self, request: RequestBuilder) -> Result<(HeaderMap, Vec<u8>), Failure> {
        let MergeRequest { kind, token, .. } = self.request;
        let request = match kind {
            Kind::Gitlab => request.header("PRIVATE-TOKEN", token),
            Kind::Github => request
                .bearer_auth(token)
                .header("Accept", "application/vnd.github+json")
                .header("X-GitHub-Api-Version", "2022-11-28"),
        };
        let passing = |why| Failure {
            message: format!("cannot reach the forge: {why}"),
            status: None,
            wait: Some(Duration::ZERO),
        };
        let response = request.send().await.map_err(web::describe).map_err(passing)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = web::body(response, LARGEST_ANSWER).await.map_err(passing)?;
        if status.is_success() {
            return Ok((headers, body));
        }
        let said = said(String::from_utf8_lossy(&body).replace(token, "…").as_bytes());
        let wait = wait(status, &headers, &said);
        let advice = match (status.as_u16(), kind) {
            (403 | 429, _) if wait.is_some() => "; this is a rate limit",
            (401, _) => "; the token is wrong or has expired",
            (403 | 404, Kind::Gitlab) => {
                "; the token needs the `api` scope and the Reporter role in this project"
            }
            (403 | 404, Kind::Github) => {
                "; the token needs `pull-requests: write`, which a fork's workflow does not get"
            }
            _ => "",
        };
        Err(Failure {
            message: format!("the forge answered {status}: {said}{advice}"),
            status: Some(status),
            wait,
        })
    }
}

pub fn next_page(headers: &HeaderMap) -> Option<String> {
    let mut links = headers
        .get_all("link")
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split('<'));
    links.find_map(|link| {
        link.split_once('>')
            .filter(|(_, rest)| rest.contains("rel=\"next\""))
            .map(|(url, _)| url.to_owned())
    })
}

/// Both forges explain in `message`. GitHub adds `errors`, and GitLab sometimes uses `error`.
fn said(body: &[u8]) -> String {
    // A tree takes many times its text, and an explanation is short.
    let body = &body[..body.len().min(1 << 20)];
    let json: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    let parts = ["message", "error", "errors"].into_iter().filter_map(|key| json.get(key));
    let parts: Vec<String> =
        parts.map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned)).collect();
    if parts.is_empty() { "no explanation".to_owned() } else { excerpt(&parts.join(" "), 300) }
}

/// GitHub reports a rate limit as 403 or 429, with one of two headers or else a minute's wait.
fn wait(status: StatusCode, headers: &HeaderMap, said: &str) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let until_reset =
        number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let told = number("retry-after")
        .or(until_reset.map(|reset| reset.saturating_sub(fairsync_model::now().timestamp())));
    let seconds = match status.as_u16() {
        429 => told.or(Some(60)),
        403 => told.or(said.contains("rate limit").then_some(60)),
        500.. => told.or(Some(0)),
        _ => None,
    };
    seconds.map(|seconds| Duration::from_secs(seconds.max(0).unsigned_abs()))
}
