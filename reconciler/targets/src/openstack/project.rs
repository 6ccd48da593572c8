//! One project's properties.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fairsync_model::text::excerpt;
use fairsync_model::{Fault, Value};
use serde_json::Value as Json;

use super::cloud::{Cloud, Service};
use super::files::CloudEntry;

pub struct Project {
    pub(super) cloud: Cloud,
    id: Option<String>,
}

impl Project {
    pub fn new(entry: CloudEntry, id: Option<String>, time_limit: Duration) -> Self {
        Self { cloud: Cloud::new(entry, time_limit), id }
    }

    pub(super) async fn read(&self) -> Result<Json, Fault> {
        let id = self.id.as_deref();
        let reading = self
            .cloud
            .in_session(Service::Keystone, |session, _| async move { session.project(id).await });
        Ok(reading.await?)
    }
}

/// Those of `names` that are set. No others are kept, since snapshots are published.
pub async fn properties(
    project: Option<&Project>,
    names: Option<&BTreeSet<String>>,
) -> Result<BTreeMap<String, Value>, Fault> {
    let Some(names) = names else { return Ok(BTreeMap::new()) };
    let project = project.ok_or_else(|| {
        Fault::misconfigured("the host config gives this cluster no `openstack: {cloud: NAME}`")
    });
    let all = project?.read().await?;
    Ok(names.iter().filter_map(|name| Some((name.clone(), value(&all[name])?))).collect())
}

/// Keystone keeps any JSON, and `openstack project set` stores a number as a string.
fn value(stored: &Json) -> Option<Value> {
    let whole = match stored {
        Json::Null => return None,
        Json::String(text) => text.parse().ok(),
        other => other.as_i64(),
    };
    Some(whole.map_or_else(|| Value::Word(excerpt(&stored.to_string(), 30)), Value::whole))
}
