//! Pods from the API server, and what they used from Prometheus.

mod keys;
mod measurements;
mod pod;
mod requests;

use std::collections::HashSet;

use fairsync_model::{Span, Time};
use serde_json::Value;

pub use keys::Keys;

use super::{Cursor, Host, Listing, Service};
use crate::job::{Job, UnusableJob};
use measurements::add_measurements;
use pod::job;

/// A pod's last samples may still be on their way to Prometheus for this long.
const SCRAPE_DELAY: Span = Span::from_seconds(300);
/// Twice what Kubernetes is built for.
const MOST_PODS: usize = 300_000;
const PAGE: usize = 500;

pub async fn read(
    host: &dyn Host,
    namespace: Option<&str>,
    selector: Option<&str>,
    cursor: &Cursor,
    now: Time,
) -> Result<Listing, String> {
    let path = namespace.map_or("/api/v1/pods".to_owned(), |namespace| {
        format!("/api/v1/namespaces/{namespace}/pods")
    });
    let mut pods = Pods {
        host,
        cursor,
        now,
        settled: cursor.marks.iter().collect(),
        prometheus_is_up: true,
        listing: Listing::default(),
    };
    let mut token = String::new();
    // A page that a selector has thinned out counts as a full one, so that empty ones end too.
    let (limit, mut listed) = (PAGE.to_string(), 0);
    loop {
        let query = [
            ("limit", &*limit),
            ("labelSelector", selector.unwrap_or_default()),
            ("continue", &token),
        ];
        let (status, page) = host
            .get(Service::Kubernetes, &path, &query)
            .await
            .ok_or("no API server is configured")??;
        let next = page["metadata"]["continue"].as_str().unwrap_or_default().to_owned();
        // An expired token comes with another, which goes on from the same pod.
        if !(page["items"].is_array() && status == 200 || status == 410 && !next.is_empty()) {
            return Err(format!(
                "the API server answered {status}: {}",
                page["message"].as_str().unwrap_or("no list of pods")
            ));
        }
        for pod in list(&page["items"]) {
            pods.add(pod).await;
        }
        listed += list(&page["items"]).len().max(PAGE);
        if next.is_empty() {
            return Ok(pods.listing);
        } else if next == token {
            return Err(
                "the API server's list of pods never ends: a page leads to itself".to_owned()
            );
        } else if listed >= MOST_PODS {
            return Err(format!(
                "the API server lists more than {MOST_PODS} pods; give a `namespace`"
            ));
        }
        token = next;
    }
}

/// The pods of one poll, as they come in.
struct Pods<'a> {
    host: &'a dyn Host,
    cursor: &'a Cursor,
    now: Time,
    /// Those whose records are final.
    settled: HashSet<&'a String>,
    prometheus_is_up: bool,
    listing: Listing,
}

impl Pods<'_> {
    async fn add(&mut self, pod: &Value) {
        let id = format!("k8s-{}", text(&pod["metadata"]["uid"]));
        if self.settled.contains(&id) {
            self.listing.marks.push(id.clone());
            self.listing.unchanged.insert(id);
            return;
        }
        let mut job = job(pod, &id)
            .map_err(|reason| UnusableJob {
                id: id.clone(),
                reason,
                body: pod["status"].to_string(),
            })
            .transpose();
        if let Some(Ok(Job { record, .. })) = &mut job
            && let Some(stop) = record.stop_time
        {
            // Without Prometheus the record goes as it is, and a later poll completes it.
            self.prometheus_is_up =
                self.prometheus_is_up && add_measurements(self.host, pod, record).await.is_ok();
            // Sending it again would wipe the figures that an earlier poll found.
            let was_sent_closed =
                self.cursor.seen.contains_key(&id) && !self.cursor.open.contains_key(&id);
            if !self.prometheus_is_up && was_sent_closed {
                self.listing.unchanged.insert(id);
                return;
            }
            let is_final = self.prometheus_is_up && self.now - stop > SCRAPE_DELAY.delta();
            self.listing.marks.extend(is_final.then_some(id));
        }
        self.listing.jobs.extend(job);
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
