//! One project, and the session in which it is read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fairsync_model::text::excerpt;
use fairsync_model::{Fault, Value};
use reqwest::StatusCode;
use serde_json::Value as Json;
use tokio::sync::Mutex;

use super::files::CloudEntry;
use super::keystone::Session;
use super::login::Login;

pub struct Project {
    pub(super) entry: CloudEntry,
    id: Option<String>,
    /// For one reading, with any login that it takes.
    time_limit: Duration,
    session: Mutex<Option<Session>>,
}

impl Project {
    pub fn new(entry: CloudEntry, id: Option<String>, time_limit: Duration) -> Self {
        Self { entry, id, time_limit, session: Mutex::default() }
    }

    pub(super) async fn read(&self) -> Result<Json, Fault> {
        tokio::time::timeout(self.time_limit, self.ask()).await.unwrap_or_else(|_| {
            let (cloud, seconds) = (&self.entry.name, self.time_limit.as_secs());
            Err(Fault::passing(format!(
                "Keystone of the cloud `{cloud}` did not answer within {seconds}s"
            )))
        })
    }

    /// The files are read each time, so credentials can be rotated.
    async fn ask(&self) -> Result<Json, Fault> {
        let keys = self.entry.read().map_err(Fault::misconfigured)?;
        let mut login = Login::new(&keys).map_err(|fault| {
            Fault::misconfigured(format!(
                "the cloud `{}` in {}: {fault}",
                self.entry.name,
                keys.file.display()
            ))
        })?;
        // The limit on the whole reading must end first, to give its plainer message.
        login.keystone.time_limit = Some(self.time_limit * 2);
        let mut kept = self.session.lock().await;
        if let Some(session) = kept.as_ref().filter(|session| session.serves(&login)) {
            match session.project(self.id.as_deref()).await {
                Err(failure) if failure.status == Some(StatusCode::UNAUTHORIZED) => *kept = None,
                outcome => return Ok(outcome?),
            }
        }
        let session = kept.insert(Session::open(login).await?);
        Ok(session.project(self.id.as_deref()).await?)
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
