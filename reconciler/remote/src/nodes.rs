//! A worker's question to the daemon: which groups own this node, and which may be guests?

use std::time::{Duration, Instant};

use fairsync_base::web;
use fairsync_model::Assignment;
use fairsync_model::hostlist::check_name;
use fairsync_model::text::excerpt;
use reqwest::{Client, Method, StatusCode, header};
use serde::{Deserialize, Serialize};

use super::{Endpoint, Failure};

const LARGEST_ANSWER: usize = 1 << 20;
const MOST_GROUPS: usize = 1_000;
const LONGEST_NAME: usize = 128;
/// After this long, certificates are read and checked afresh.
const SESSION_LIFE: Duration = Duration::from_secs(3_600);

/// What `GET /api/v1/nodes/NODE` gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeAssignment {
    pub cluster: String,
    pub node: String,
    #[serde(flatten)]
    pub groups: Assignment,
}

/// An assignment, and the entity tag under which it was served.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tagged {
    pub assignment: NodeAssignment,
    pub tag: Option<String>,
}

/// Asks again and again. It holds no connection in between, only the TLS session, whose resumption
/// spares the daemon a signature.
pub struct NodePoller {
    endpoint: web::Endpoint,
    cluster: Option<String>,
    session: Option<Session>,
}

struct Session {
    client: Client,
    began: Instant,
}

impl NodePoller {
    pub fn new(endpoint: Endpoint, cluster: Option<String>) -> Self {
        Self { endpoint: endpoint.server(), cluster, session: None }
    }

    /// The node's assignment, checked; or nothing, if it is still the one with `known_tag`.
    pub async fn poll(
        &mut self,
        node: &str,
        known_tag: Option<&str>,
    ) -> Result<Option<Tagged>, String> {
        check_name(node)?;
        // A failure drops the session, so that a renewed certificate is taken up.
        let session = match self.session.take() {
            Some(session) if session.began.elapsed() < SESSION_LIFE => session,
            _ => Session { client: self.endpoint.client()?, began: Instant::now() },
        };
        let answer = self.ask(&session.client, node, known_tag).await;
        if matches!(answer, Ok(_) | Err(Failure { status: Some(StatusCode::NOT_FOUND), .. })) {
            self.session = Some(session);
        }
        Ok(answer?)
    }

    async fn ask(
        &self,
        client: &Client,
        node: &str,
        known_tag: Option<&str>,
    ) -> Result<Option<Tagged>, Failure> {
        let mut request = self
            .endpoint
            .request_by(client, Method::GET, &format!("/api/v1/nodes/{node}"))?
            .header(header::CONNECTION, "close");
        if let Some(cluster) = &self.cluster {
            request = request.query(&[("cluster", cluster)]);
        }
        if let Some(tag) = known_tag {
            request = request.header(header::IF_NONE_MATCH, tag);
        }
        let response = match self.endpoint.send(request).await {
            Err(failure)
                if failure.status == Some(StatusCode::NOT_MODIFIED) && known_tag.is_some() =>
            {
                return Ok(None);
            }
            answer => answer?,
        };
        let tag = response.headers().get(header::ETAG).and_then(|tag| tag.to_str().ok());
        let tag = tag.filter(|tag| tag.len() <= LONGEST_NAME).map(str::to_owned);
        let read = web::body(response, LARGEST_ANSWER)
            .await
            .and_then(|body| NodeAssignment::parse(&body, node, self.cluster.as_deref()));
        let refuse = |why| format!("the answer of {} is refused: {why}", self.endpoint.name());
        Ok(Some(Tagged { assignment: read.map_err(refuse)?, tag }))
    }
}

impl NodeAssignment {
    /// The daemon's answer, if it is a sound one for this node.
    pub fn parse(body: &[u8], node: &str, cluster: Option<&str>) -> Result<Self, String> {
        let found: Self =
            serde_json::from_slice(body).map_err(|error| excerpt(&error.to_string(), 200))?;
        if found.node != node || cluster.is_some_and(|name| name != found.cluster) {
            let (node, cluster) = (excerpt(&found.node, 60), excerpt(&found.cluster, 60));
            return Err(format!("it is for `{node}` of `{cluster}`"));
        }
        found.check().map(|()| found)
    }

    /// Refuses all that could be more than a name in HTCondor's config, or in one of its lists.
    pub fn check(&self) -> Result<(), String> {
        let Assignment { owning_groups, shared_groups } = &self.groups;
        if owning_groups.is_empty() {
            return Err("it names no owner".to_owned());
        }
        if owning_groups.len() + shared_groups.len() > MOST_GROUPS {
            return Err(format!("it names more than {MOST_GROUPS} groups"));
        }
        let is_plain = |name: &str| {
            (1..=LONGEST_NAME).contains(&name.len())
                && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
        };
        match owning_groups.iter().chain(shared_groups).find(|name| !is_plain(name)) {
            Some(name) => Err(format!("`{}` is not a top-level group's name", excerpt(name, 60))),
            None => Ok(()),
        }
    }
}
