//! Pods from the API server, and what they used from Prometheus.

mod gpus;
mod keys;
mod measurements;
mod pod;
mod requests;
mod watch;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fairsync_model::{Span, Time};
use serde_json::Value;

pub use keys::Keys;
pub use watch::Watch;

use super::{Cursor, Host, Listing, Service};
use crate::job::{Job, UnusableJob};
use measurements::add_measurements;
use pod::job;

/// A pod's last samples may still be on their way to Prometheus for this long.
const SCRAPE_DELAY: Span = Span::from_seconds(300);
/// Twice what Kubernetes is built for.
const MOST_PODS: usize = 300_000;
const PAGE: usize = 500;

fn pods_path(namespace: Option<&str>) -> String {
    namespace.map_or("/api/v1/pods".to_owned(), |namespace| {
        format!("/api/v1/namespaces/{namespace}/pods")
    })
}

pub async fn read(
    host: &dyn Host,
    namespace: Option<&str>,
    selector: Option<&str>,
    cursor: &Cursor,
    now: Time,
) -> Result<Listing, String> {
    let path = pods_path(namespace);
    let mut pods = Pods {
        host,
        cursor,
        now,
        settled: cursor.marks.iter().collect(),
        prometheus_is_up: true,
        models: HashMap::new(),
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
            pods.add(pod, false).await?;
        }
        listed += list(&page["items"]).len().max(PAGE);
        if next.is_empty() {
            let version = text(&page["metadata"]["resourceVersion"]);
            return pods.with_deleted((namespace, selector), version).await;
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
    /// By node, the model of its GPUs.
    models: HashMap<String, Option<String>>,
    listing: Listing,
}

impl Pods<'_> {
    /// After the list, so that no pod slips between the two. `listed_at` is its version.
    async fn with_deleted(
        mut self,
        scope: (Option<&str>, Option<&str>),
        listed_at: &str,
    ) -> Result<Listing, String> {
        let mut watch = self.cursor.watch.clone();
        let loss = watch.follow(self.host, scope, Duration::from_secs(1)).await?;
        for pod in std::mem::take(&mut watch.deleted) {
            self.add(&pod, true).await?;
        }
        if loss.is_some() || watch.is_unused() {
            listed_at.clone_into(&mut watch.version);
        }
        Ok(Listing {
            watch,
            warnings: loss.into_iter().map(str::to_owned).collect(),
            ..self.listing
        })
    }

    /// What the pod's node says of its GPUs, if that may be read, or else what the pod asked for.
    async fn gpu_model(&mut self, pod: &Value) -> Result<Option<String>, String> {
        let node = text(&pod["spec"]["nodeName"]);
        if !gpus::has_any(pod)
            || fairsync_model::ClusterKind::Kubernetes.check_object(node).is_err()
        {
            return Ok(None);
        }
        if !self.models.contains_key(node) {
            let answer =
                self.host.get(Service::Kubernetes, &format!("/api/v1/nodes/{node}"), &[]).await;
            let model = match answer.ok_or("no API server is configured")?? {
                (200, found) => gpus::model(&found["metadata"]["labels"]),
                (403 | 404, _) => None,
                (status, _) => {
                    return Err(format!("the API server answered {status} for the node {node}"));
                }
            };
            self.models.insert(node.to_owned(), model);
        }
        Ok(self.models[node].clone().or_else(|| gpus::model(&pod["spec"]["nodeSelector"])))
    }

    async fn add(&mut self, pod: &Value, is_deleted: bool) -> Result<(), String> {
        let id = format!("k8s-{}", text(&pod["metadata"]["uid"]));
        if self.settled.contains(&id) {
            self.listing.marks.push(id.clone());
            self.listing.unchanged.insert(id);
            return Ok(());
        }
        // A node may be gone before its pod is.
        let known = self.cursor.open.get(&id).and_then(gpus::recorded_model);
        let model = self.gpu_model(pod).await?.or(known);
        let mut job = job(pod, &id, is_deleted.then_some(self.now), model.as_deref())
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
                return Ok(());
            }
            let is_final = self.prometheus_is_up && self.now - stop > SCRAPE_DELAY.delta();
            self.listing.marks.extend(is_final.then_some(id));
        }
        self.listing.jobs.extend(job);
        Ok(())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
