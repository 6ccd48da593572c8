//! One comment on a merge request, kept up to date, on GitLab or GitHub.

mod client;
mod pipeline;

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::Deserialize;

pub use pipeline::{Kind, LARGEST_EVENT, MergeRequest};

pub use client::next_page;
use client::{Client, Failure};

const ATTEMPTS: u32 = 4;
/// A pipeline should fail, and not sit out a rate limit of an hour.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MOST_PAGES: usize = 200;

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    #[serde(alias = "user")]
    author: Option<Author>,
}

#[derive(Deserialize)]
struct Author {
    id: u64,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Posted {
    Created,
    Updated,
    Unchanged,
}

impl MergeRequest {
    /// Posts `report`, or puts it in the place of our earlier comment on the same `topic`.
    pub async fn comment(&self, topic: &str, report: &str) -> Result<Posted, String> {
        let marker = format!("<!-- fairsync {} -->", &fairsync_policy::digest([topic])[..12]);
        let body = format!("{marker}\n{}", report.trim_end());
        let client = Client::new(self)?;
        let mut attempt = 1;
        loop {
            // Each attempt looks afresh, because a post that failed may have arrived.
            let failure = match self.upsert(&client, &marker, &body).await {
                Ok(posted) => return Ok(posted),
                Err(failure) => failure,
            };
            match failure.wait.map(|wait| wait.max(Duration::from_secs(1 << (attempt - 1)))) {
                Some(wait) if wait <= LONGEST_WAIT && attempt < ATTEMPTS => {
                    tracing::warn!("{}; trying again in {} s", failure.message, wait.as_secs());
                    tokio::time::sleep(wait).await;
                }
                _ => return Err(failure.message),
            }
            attempt += 1;
        }
    }

    async fn upsert(
        &self,
        client: &Client<'_>,
        marker: &str,
        body: &str,
    ) -> Result<Posted, Failure> {
        let Some(earlier) = self.find(client, marker).await? else {
            client.write(Method::POST, &self.comments_url(), body).await?;
            return Ok(Posted::Created);
        };
        if earlier.body.as_deref() == Some(body) {
            return Ok(Posted::Unchanged);
        }
        let method = if self.kind == Kind::Gitlab { Method::PUT } else { Method::PATCH };
        client.write(method, &self.comment_url(earlier.id), body).await.map(|()| Posted::Updated)
    }

    /// Anyone can write the marker, so the author must be us too.
    async fn find(&self, client: &Client<'_>, marker: &str) -> Result<Option<Comment>, Failure> {
        let own_id = match client.get::<Author>(&format!("{}/user", self.api)).await {
            Ok((account, _)) => Some(account.id),
            // A workflow's token is an app's, which has no user.
            Err(Failure { status: Some(StatusCode::FORBIDDEN), wait: None, .. })
                if self.kind == Kind::Github =>
            {
                None
            }
            Err(failure) => return Err(failure),
        };
        let is_us = |author: &Author| {
            own_id.map_or(author.kind.as_deref() == Some("Bot"), |id| id == author.id)
        };
        let is_ours = |c: &Comment| {
            c.body.as_ref().is_some_and(|body| body.starts_with(marker))
                && c.author.as_ref().is_some_and(is_us)
        };
        let mut url = format!("{}?per_page=100", self.comments_url());
        for _ in 0..MOST_PAGES {
            let (comments, next) = client.get::<Vec<Comment>>(&url).await?;
            match (comments.into_iter().find(is_ours), next) {
                (None, Some(next)) => url = next,
                (found, _) => return Ok(found),
            }
        }
        Err(Failure::lasting(format!(
            "the merge request has more than {MOST_PAGES} pages of comments"
        )))
    }
}
