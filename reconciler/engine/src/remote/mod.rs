//! A ledger behind HTTP: another fairsync, or an AUDITOR.

mod auditor;
mod nodes;
mod stream;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use fairsync_model::text::excerpt;
use fairsync_model::{Delivery, Receipt, State, UsageQuery, UsageTable};
use reqwest::{Certificate, Client, Identity, Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use nodes::{NodeAssignment, NodePoller, Tagged};
pub use stream::RecordStream;

use crate::config::Secret;
use crate::web;

const LARGEST_ANSWER: usize = 256 << 20;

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

/// The ledgers that hold a host's usage, where that is not its own.
#[derive(Clone, Debug, Default)]
pub struct Peers {
    pub all: Option<Endpoint>,
    pub by_cluster: BTreeMap<String, Endpoint>,
}

impl Peers {
    /// For work that needs the records themselves, and would take none for no usage.
    pub fn check_local<'a>(
        &self,
        mut clusters: impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        match clusters.find_map(|cluster| Some((cluster, self.of(cluster)?))) {
            Some((cluster, peer)) => Err(format!(
                "the records of {cluster} are in another ledger, {}; run this there, or copy them with `fairsync migrate records`",
                peer.name()
            )),
            None => Ok(()),
        }
    }

    /// Likewise for all of a site's records, those of no cluster too.
    pub fn check_all_local(&self, policy: &crate::Policy) -> Result<(), String> {
        let own = policy.clusters.iter().map(|cluster| &*cluster.source.name);
        self.check_local(own.chain(self.all.as_ref().map(|_| "the site")))
    }

    pub fn of(&self, cluster: &str) -> Option<&Endpoint> {
        self.by_cluster.get(cluster).or(self.all.as_ref())
    }
}

/// What `GET /api/v1/state` gives.
#[derive(Serialize, Deserialize)]
pub struct SiteState {
    pub site: String,
    pub state: State,
}

pub struct Failure {
    pub status: Option<StatusCode>,
    pub message: String,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { status: None, message }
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

    pub fn name(&self) -> String {
        web::shown(&self.url).trim_end_matches('/').to_owned()
    }

    /// Files are read at each request, so they can be rotated.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, String> {
        self.request_by(&self.client()?, method, path)
    }

    fn client(&self) -> Result<Client, String> {
        self.builder()?.build().map_err(web::describe)
    }

    pub(crate) fn builder(&self) -> Result<reqwest::ClientBuilder, String> {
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

    fn request_by(
        &self,
        client: &Client,
        method: Method,
        path: &str,
    ) -> Result<RequestBuilder, String> {
        let request = client.request(method, format!("{}{path}", self.url.trim_end_matches('/')));
        Ok(self
            .token
            .as_ref()
            .map(Secret::reveal)
            .transpose()?
            .into_iter()
            .fold(request, RequestBuilder::bearer_auth))
    }

    async fn send(&self, request: RequestBuilder) -> Result<reqwest::Response, Failure> {
        let response = request
            .send()
            .await
            .map_err(|error| format!("cannot reach {}: {}", self.name(), web::describe(error)))?;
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
        Err(Failure { status: Some(status), message })
    }

    /// Like [`web::body`]. A refusal gets quoted, so it loses any credential of ours that it repeats.
    pub async fn body(&self, response: reqwest::Response, most: usize) -> Result<Vec<u8>, String> {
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

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let body = web::body(self.send(request).await?, LARGEST_ANSWER).await?;
        Ok(serde_json::from_slice(&body)
            .map_err(|error| format!("{} did not answer as fairsync does: {error}", self.name()))?)
    }

    pub async fn usage(&self, query: &UsageQuery) -> Result<UsageTable, String> {
        let table = match self.json(self.request(Method::POST, "/api/v1/usage")?.json(query)).await
        {
            Err(Failure { status: Some(StatusCode::NOT_FOUND), .. }) => {
                self.usage_from_records(query).await?
            }
            answer => answer.map_err(|failure| failure.message)?,
        };
        let table = UsageTable { origin: self.name(), ..table };
        table.checked().map_err(|why| format!("the answer of {} {why}", self.name()))
    }

    /// What the daemon over there remembers of its site. An AUDITOR has nothing.
    pub async fn state(&self) -> Result<Option<SiteState>, String> {
        match self.json(self.request(Method::GET, "/api/v1/state")?).await {
            Err(Failure { status: Some(StatusCode::NOT_FOUND), .. }) => Ok(None),
            answer => answer.map(Some).map_err(|failure| failure.message),
        }
    }

    pub async fn deliver(&self, delivery: &Delivery) -> Result<Receipt, Failure> {
        self.json(self.request(Method::POST, "/api/v1/records")?.json(delivery)).await
    }

    /// Both kinds of server have this route.
    pub async fn check_health(&self) -> Result<(), String> {
        self.send(self.request(Method::GET, "/health_check")?)
            .await
            .map(drop)
            .map_err(|failure| failure.message)
    }
}
