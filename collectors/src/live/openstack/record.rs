//! A stretch of a server's life as a job.

use std::collections::BTreeMap;

use fairsync_model::{CORES, Component, GPUS, GROUP_ID, MEMORY, Record};

use super::server::Server;
use super::stretches::{Stretch, record_id};
use super::text;
use crate::job::{Job, Nodes, UnusableJob, meta_value};

pub fn job(server: &Server, stretch: &Stretch) -> Result<Job, UnusableJob> {
    let id = record_id(server.id, stretch.start);
    let size = stretch
        .flavor
        .and_then(|flavor| Some((flavor, flavor["vcpus"].as_i64()?, flavor["ram"].as_i64()?)));
    let Some((flavor, cores, memory)) = size else {
        let reason =
            "it has been resized since, and Nova does not say what its flavor was then".to_owned();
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
    for device in text(&specs["pci_passthrough:alias"]).split(',').filter(|one| !one.is_empty()) {
        let (alias, amount) = device.split_once(':').unwrap_or((device, "1"));
        components.extend(
            count(amount)
                .map(|amount| Component::unscored(&format!("PCI:{}", alias.trim()), amount)),
        );
    }
    let (shown, host) = (server.shown, text(&server.shown["OS-EXT-SRV-ATTR:host"]));
    let (user, flavor) = (text(&shown["user_id"]), text(&flavor["original_name"]));
    let plain = [
        ("server", server.id),
        ("name", text(&shown["name"])),
        ("project", server.project),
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
    let meta = [(GROUP_ID, server.project), ("user_id", user), ("flavor", flavor)];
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
