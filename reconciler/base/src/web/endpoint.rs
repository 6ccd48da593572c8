//! Requests to any server that has a URL and credentials.

use std::path::PathBuf;
use std::time::Duration;

use fairsync_model::text::excerpt;
use fairsync_model::{Fault, FaultKind};
use reqwest::{Certificate, Client, Identity, Method, RequestBuilder, Response, StatusCode};

use crate::Secret;
use crate::web;

/// A server, and how to prove who we are to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    pub url: String,
    pub token: Option<Secret>,
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// How long one request may take. Default: a minute.
    pub time_limit: Option<Duration>,
}

/// A request that got no answer, or none that could be used.
#[derive(Debug)]
pub struct Failure {
    pub status: Option<StatusCode>,
    pub kind: FaultKind,
    pub message: String,
}

/// What an answer that is no success says about trying again.
pub fn kind_of(status: StatusCode) -> FaultKind {
    match status.as_u16() {
        408 | 429 | 500.. => FaultKind::Passing,
        300..=399 | 401 | 407 => FaultKind::Misconfigured,
        _ => FaultKind::Refused,
    }
}

impl From<Fault> for Failure {
    fn from(Fault { kind, message }: Fault) -> Self {
        Self { status: None, kind, message }
    }
}

impl From<Failure> for Fault {
    fn from(Failure { kind, message, .. }: Failure) -> Self {
        Self { kind, message }
    }
}

/// An answer that cannot be used.
impl From<String> for Failure {
    fn from(message: String) -> Self {
        Fault::refused(message).into()
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.message
    }
}

impl Endpoint {
    /// A URL from the command line, whose credentials are in the environment.
    pub fn from_url(url: &str) -> Self {
        let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let token = set("FAIRSYNC_TOKEN").map(|_| Secret::Env("FAIRSYNC_TOKEN".to_owned()));
        Self {
            url: url.to_owned(),
            token,
            ca_file: set("FAIRSYNC_CA_FILE").map(PathBuf::from),
            ..Self::default()
        }
    }

    /// The API server of the pod that fairsync runs in.
    pub fn of_own_kubernetes() -> Self {
        const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
        Self {
            url: "https://kubernetes.default.svc".to_owned(),
            token: Some(Secret::File(format!("{ACCOUNT}/token").into())),
            ca_file: Some(format!("{ACCOUNT}/ca.crt").into()),
            ..Self::default()
        }
    }

    pub fn name(&self) -> String {
        web::shown(&self.url).trim_end_matches('/').to_owned()
    }

    /// Files are read at each request, so they can be rotated.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Fault> {
        self.request_by(&self.client()?, method, path)
    }

    pub fn client(&self) -> Result<Client, Fault> {
        self.builder()
            .and_then(|client| client.build().map_err(web::describe))
            .map_err(Fault::misconfigured)
    }

    pub fn builder(&self) -> Result<reqwest::ClientBuilder, String> {
        let read = |file: &PathBuf| {
            crate::small_file::read(file)
                .map_err(|cause| format!("cannot read {}: {cause}", file.display()))
        };
        let mut client = web::client(self.time_limit.unwrap_or(Duration::from_secs(60)))
            .connect_timeout(Duration::from_secs(10));
        if let Some(file) = &self.ca_file {
            client = client
                .tls_certs_only(Certificate::from_pem_bundle(&read(file)?).map_err(web::describe)?);
        } else if self.url.starts_with("http://") {
            client = client.tls_certs_only([]);
        }
        if let Some((certificate, key)) = &self.identity {
            client = client.identity(
                Identity::from_pem(&[read(certificate)?, read(key)?].join(&b'\n'))
                    .map_err(web::describe)?,
            );
        }
        Ok(client)
    }

    pub fn request_by(
        &self,
        client: &Client,
        method: Method,
        path: &str,
    ) -> Result<RequestBuilder, Fault> {
        let request = client.request(method, format!("{}{path}", self.url.trim_end_matches('/')));
        Ok(match &self.token {
            Some(token) => request.bearer_auth(token.reveal().map_err(Fault::misconfigured)?),
            None => request,
        })
    }

    /// The answer, whatever its status.
    pub async fn reach(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let sent = request.send().await;
        sent.map_err(|error| {
            Fault::passing(format!("cannot reach {}: {}", self.name(), web::describe(error)))
        })
    }

    /// The answer, if it is a success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = self.reach(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let said = self.body(response, 1 << 20).await.unwrap_or_default();
        let message = format!(
            "{} answered {status}: {}",
            self.name(),
            excerpt(String::from_utf8_lossy(&said).trim(), 300)
        );
        Err(Failure { status: Some(status), kind: kind_of(status), message })
    }

    /// The status and the body, which is null unless it is JSON.
    pub async fn json(
        &self,
        request: RequestBuilder,
    ) -> Result<(StatusCode, serde_json::Value), Fault> {
        let response = self.reach(request).await?;
        let status = response.status();
        let body = self.body(response, 256 << 20).await;
        let body = body.and_then(|body| web::check_values(&body).map(|()| body));
        let body =
            body.map_err(|why| Fault::passing(format!("cannot reach {}: {why}", self.name())))?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    /// Like [`web::body`]. A refusal gets quoted, so it loses any credential of ours that it repeats.
    pub async fn body(&self, response: Response, most: usize) -> Result<Vec<u8>, String> {
        let is_refusal = !response.status().is_success();
        let body = web::body(response, most).await?;
        if !is_refusal {
            return Ok(body);
        }
        let url = reqwest::Url::parse(&self.url).ok();
        let in_url = url.iter().flat_map(|url| [Some(url.username()), url.password(), url.query()]);
        let token = self.token.as_ref().and_then(|token| token.reveal().ok());
        let secrets = in_url.chain([token.as_deref()]).flatten().filter(|text| !text.is_empty());
        let said = String::from_utf8_lossy(&body).into_owned();
        Ok(secrets.fold(said, |said, secret| said.replace(secret, "…")).into_bytes())
    }
}
