//! A ledger behind HTTP: another fairsync, or an AUDITOR.

mod auditor;
mod endpoint;
mod nodes;
mod peers;
pub mod spool;
mod stream;

use fairsync_base::web;
use fairsync_model::{ClassUsage, Delivery, OpenRecord, Receipt, State, UsageQuery, UsageTable};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use endpoint::Endpoint;
pub use fairsync_base::web::Failure;
pub use nodes::{NodeAssignment, NodePoller, Tagged};
pub use peers::Peers;
pub use stream::RecordStream;

const LARGEST_ANSWER: usize = 256 << 20;

/// What `GET /api/v1/state` gives.
#[derive(Serialize, Deserialize)]
pub struct SiteState {
    pub site: String,
    pub state: State,
}

/// What `POST /api/v1/usage` gives.
#[derive(Serialize, Deserialize)]
pub struct UsageAnswer {
    /// Always empty: where a database is concerns no reader.
    origin: String,
    closed: Vec<ClassUsage>,
    open: Vec<OpenRecord>,
    /// As it was understood. A server that gives none ignores `half_life` and `prices`.
    query: Option<UsageQuery>,
}

impl UsageAnswer {
    pub fn new(query: UsageQuery, UsageTable { closed, open, .. }: UsageTable) -> Self {
        Self { origin: String::new(), closed, open, query: Some(query) }
    }

    fn to(self, asked: &UsageQuery, server: &str) -> Result<UsageTable, String> {
        let decay = asked.half_life.map(|_| "`half_life`");
        let needed = decay
            .or(asked.measure.is_priced().then_some("the `prices` of GPUs or of `charge: max`"));
        match needed.filter(|_| self.query.as_ref() != Some(asked)) {
            Some(needed) => Err(format!(
                "{server} runs an older fairsync, which does not know {needed}; upgrade it"
            )),
            None => Ok(UsageTable { origin: self.origin, closed: self.closed, open: self.open }),
        }
    }
}

/// An AUDITOR with RBAC refuses every path that its rules do not name, in words that fairsync never
/// uses. If it is the certificate that it refuses, the request for records says so next.
fn lacks_route(failure: &Failure) -> bool {
    failure.status == Some(StatusCode::NOT_FOUND) || is_auditors_refusal(failure)
}

fn is_auditors_refusal(failure: &Failure) -> bool {
    failure.status == Some(StatusCode::FORBIDDEN)
        && failure.message.ends_with("Insufficient permissions")
}

impl Endpoint {
    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let body = web::body(self.server().send(request).await?, LARGEST_ANSWER).await?;
        Ok(serde_json::from_slice(&body)
            .map_err(|error| format!("{} did not answer as fairsync does: {error}", self.name()))?)
    }

    pub async fn usage(&self, query: &UsageQuery) -> Result<UsageTable, String> {
        let table = match self
            .json::<UsageAnswer>(self.server().request(Method::POST, "/api/v1/usage")?.json(query))
            .await
        {
            Err(failure) if lacks_route(&failure) => self.usage_from_records(query).await?,
            answer => answer?.to(query, &self.name())?,
        };
        let table = UsageTable { origin: self.name(), ..table };
        table.checked().map_err(|why| format!("the answer of {} {why}", self.name()))
    }

    /// What the daemon over there remembers of its site. An AUDITOR has nothing.
    pub async fn state(&self) -> Result<Option<SiteState>, String> {
        match self.json(self.server().request(Method::GET, "/api/v1/state")?).await {
            Err(failure) if lacks_route(&failure) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    pub async fn deliver(&self, delivery: &Delivery) -> Result<Receipt, Failure> {
        self.json(self.server().request(Method::POST, "/api/v1/records")?.json(delivery)).await
    }

    /// Both kinds of server have this route, but AUDITOR's RBAC rules misspell it.
    pub async fn check_health(&self) -> Result<(), String> {
        let server = self.server();
        match server.send(server.request(Method::GET, "/health_check")?).await {
            Err(failure) if is_auditors_refusal(&failure) => self.check_any_record().await,
            answer => Ok(answer.map(drop)?),
        }
    }
}
