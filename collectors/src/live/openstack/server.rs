//! One server as Nova shows it, and a stretch of its life as a job.

use std::collections::BTreeMap;

use chrono::NaiveDateTime;
use fairsync_model::text::excerpt;
use fairsync_model::{CORES, Component, GPUS, GROUP_ID, MEMORY, Record, Time};
use serde_json::Value;

use super::stretches::{Mark, Stretch, record_id};
use super::text;
use crate::job::{Job, Nodes, UnusableJob, meta_value};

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
    pub fn new(
        id: &'a str,
        shown: &'a Value,
        project: Option<&'a str>,
        old: Option<&'a Mark>,
    ) -> Result<Self, String> {
        let is_plain = !id.is_empty() && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        let times = time(&shown["created"]).zip(time(&shown["updated"])).filter(|_| is_plain);
        let (created, updated) = times.ok_or_else(|| {
            format!("Nova shows the server `{}` in a form that cannot be read", excerpt(id, 64))
        })?;
        // A project may be deleted before its last record is made.
        let project = project.or(old.map(|old| &*old.project)).unwrap_or(text(&shown["tenant_id"]));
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

    pub fn job(&self, stretch: &Stretch) -> Result<Job, UnusableJob> {
        let id = record_id(self.id, stretch.start);
        let size = stretch
            .flavor
            .and_then(|flavor| Some((flavor, flavor["vcpus"].as_i64()?, flavor["ram"].as_i64()?)));
        let Some((flavor, cores, memory)) = size else {
            let reason =
                "it has been resized since, and Nova does not say what its flavor was then"
                    .to_owned();
            return Err(UnusableJob { id, reason, body: String::new() });
        };
        let mut components =
            vec![Component::unscored(CORES, cores), Component::unscored(MEMORY, memory)];
        let specs = &flavor["extra_specs"];
        let count = |text: &str| text.trim().parse::<u16>().ok().map(i64::from);
        let gpus: i64 = ["resources:VGPU", "resources:PGPU"]
            .iter()
            .filter_map(|key| count(text(&specs[key])))
            .sum();
        components.extend((gpus > 0).then(|| Component::unscored(GPUS, gpus)));
        for device in text(&specs["pci_passthrough:alias"]).split(',').filter(|one| !one.is_empty())
        {
            let (alias, amount) = device.split_once(':').unwrap_or((device, "1"));
            components.extend(
                count(amount)
                    .map(|amount| Component::unscored(&format!("PCI:{}", alias.trim()), amount)),
            );
        }
        let (shown, host) = (self.shown, text(&self.shown["OS-EXT-SRV-ATTR:host"]));
        let (user, flavor) = (text(&shown["user_id"]), text(&flavor["original_name"]));
        let plain = [
            ("server", self.id),
            ("name", text(&shown["name"])),
            ("project", self.project),
            ("project_id", text(&shown["tenant_id"])),
            ("flavor", flavor),
            ("zone", text(&shown["OS-EXT-AZ:availability_zone"])),
            ("node", host),
        ];
        let mut fields: BTreeMap<_, _> =
            plain.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        for (kind, entries) in [("metadata", &shown["metadata"]), ("spec", specs)] {
            let entries = entries.as_object().into_iter().flatten();
            fields.extend(entries.map(|(key, value)| {
                (format!("{kind}:{}", key.to_lowercase()), text(value).to_owned())
            }));
        }
        let meta = [(GROUP_ID, self.project), ("user_id", user), ("flavor", flavor)];
        let meta = meta
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), vec![meta_value(value)?])));
        let record = Record {
            record_id: id,
            meta: meta.collect(),
            components,
            start_time: stretch.start,
            stop_time: stretch.stop,
        };
        Ok(Job { record, fields, nodes: Nodes::One(host.to_owned()) })
    }
}
