//! Pods that were deleted between two lists.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{MOST_PODS, pods_path, text};
use crate::live::Host;

/// A watch on pods that can be taken up again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    /// Up to this resourceVersion, each deleted pod is in a record or in `deleted`.
    pub(super) version: String,
    #[serde(skip)]
    pub(super) deleted: Vec<Value>,
}

impl Watch {
    pub fn is_unused(&self) -> bool {
        self.version.is_empty()
    }

    /// Gives why deleted pods are lost, if they are. An error may pass, and loses none.
    pub(in crate::live) async fn follow(
        &mut self,
        host: &dyn Host,
        (namespace, selector): (Option<&str>, Option<&str>),
        span: Duration,
    ) -> Result<Option<&'static str>, String> {
        if self.is_unused() {
            return Ok(None);
        }
        let (from, seconds) = (self.version.clone(), span.as_secs().max(1).to_string());
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("labelSelector", selector.unwrap_or_default()),
            ("resourceVersion", &from),
            ("timeoutSeconds", &seconds),
        ];
        let mut refusal = None;
        let mut hear = |mut event: Value| {
            let version = text(&event["object"]["metadata"]["resourceVersion"]);
            if event["type"] == "ERROR" {
                refusal = Some(event["object"]["code"].as_u64().unwrap_or_default());
            } else if !version.is_empty() && self.deleted.len() < MOST_PODS {
                version.clone_into(&mut self.version);
                if event["type"] == "DELETED" {
                    // That is most of a pod, and of no use here.
                    event["object"]["metadata"]["managedFields"].take();
                    self.deleted.push(event["object"].take());
                }
            }
        };
        let status = host.watch((&pods_path(namespace), &query), span, &mut hear).await?;
        match refusal.unwrap_or(status.into()) {
            200 => Ok(None),
            403 => Ok(Some(
                "the token may not watch pods, so those that come and go between two polls are missed; add the verb `watch` to its role",
            )),
            // The second is for a version ahead of the server's, as after a restore.
            410 | 504 => Ok(Some(
                "the API server no longer knows what happened since the last poll, so pods that came and went meanwhile are missed",
            )),
            status => Err(format!("the API server answered {status} to a watch on pods")),
        }
    }
}
