//! Reads the properties of an OpenStack project from Keystone. It never writes there.

pub mod checks;
mod files;
mod keystone;
mod login;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fairsync_model::Value;
use fairsync_model::text::excerpt;
use reqwest::StatusCode;
use serde_json::Value as Json;
use tokio::sync::Mutex;

pub use files::CloudEntry;
use keystone::Session;
pub use login::Login;

pub struct Project {
    entry: CloudEntry,
    id: Option<String>,
    /// For one reading, with any login that it takes.
    time_limit: Duration,
    session: Mutex<Option<Session>>,
}

impl Project {
    pub fn new(entry: CloudEntry, id: Option<String>, time_limit: Duration) -> Self {
        Self { entry, id, time_limit, session: Mutex::default() }
    }

    async fn read(&self) -> Result<Json, String> {
        tokio::time::timeout(self.time_limit, self.ask()).await.unwrap_or_else(|_| {
            let (cloud, seconds) = (&self.entry.name, self.time_limit.as_secs());
            Err(format!("Keystone of the cloud `{cloud}` did not answer within {seconds}s"))
        })
    }

    /// The files are read each time, so credentials can be rotated.
    async fn ask(&self) -> Result<Json, String> {
        let keys = self.entry.read()?;
        let mut login = Login::new(&keys).map_err(|fault| {
            format!("the cloud `{}` in {}: {fault}", self.entry.name, keys.file.display())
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
) -> Result<BTreeMap<String, Value>, String> {
    let Some(names) = names else { return Ok(BTreeMap::new()) };
    let project = project.ok_or("the host config gives this cluster no `openstack: {cloud: NAME}`");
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
