//! One server as Nova shows it.

use chrono::NaiveDateTime;
use fairsync_model::Time;
use fairsync_model::text::excerpt;
use serde_json::Value;

use super::text;

pub struct Server<'a> {
    pub id: &'a str,
    pub shown: &'a Value,
    /// Its name, or its id if that was never known.
    pub project: &'a str,
    pub created: Time,
    pub updated: Time,
}

/// Nova's times are in UTC, whether or not they say so.
pub fn time(value: &Value) -> Option<Time> {
    let whole_seconds =
        NaiveDateTime::parse_from_str(value.as_str()?.get(..19)?, "%Y-%m-%dT%H:%M:%S");
    Some(whole_seconds.ok()?.and_utc())
}

impl<'a> Server<'a> {
    pub fn new(id: &'a str, shown: &'a Value, project: Option<&'a str>) -> Result<Self, String> {
        let is_plain = !id.is_empty() && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        let times = time(&shown["created"]).zip(time(&shown["updated"])).filter(|_| is_plain);
        let (created, updated) = times.ok_or_else(|| {
            format!("Nova shows the server `{}` in a form that cannot be read", excerpt(id, 64))
        })?;
        let project = project.unwrap_or(text(&shown["tenant_id"]));
        Ok(Self { id, shown, project, created, updated })
    }

    pub fn status(&self) -> &str {
        text(&self.shown["status"])
    }

    /// Its size or its place is not settled yet.
    pub fn is_changing(&self) -> bool {
        let task = text(&self.shown["OS-EXT-STS:task_state"]);
        self.status() != "DELETED"
            && ["resize", "shelv", "spawn", "schedul", "block_device", "networking"]
                .iter()
                .any(|word| task.contains(word))
    }

    pub fn has_run(&self) -> bool {
        self.shown["OS-SRV-USG:launched_at"].is_string()
    }

    /// A server that is switched off keeps its cores.
    pub fn holds_cores(&self) -> bool {
        !["DELETED", "SHELVED", "SHELVED_OFFLOADED"].contains(&self.status())
    }
}
