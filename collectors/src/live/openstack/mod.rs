//! Servers from Nova.

mod record;
mod server;
mod stretches;

use std::collections::BTreeMap;

use fairsync_base::config::Checker;
use fairsync_model::{JobSource, Span, Time, stamp};
use fairsync_yaml::{Name, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::kind::{KindKeys, Source};
use super::{Cursor, Host, Listing, Service};
use server::Server;
use stretches::{Mark, midnight};

/// How far before the last poll a deletion is looked for, in case the clocks differ.
const OVERLAP: Span = Span::from_seconds(3_600);
const MOST_SERVERS: usize = 200_000;

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// For openstack: the entry under `clouds` in clouds.yaml.
    cloud: Option<Name>,
    /// For openstack: the clouds.yaml. Default: OS_CLIENT_CONFIG_FILE, else the first in the usual places.
    clouds_file: Option<Text>,
}

impl KindKeys for Keys {
    const KIND: &str = "openstack";

    fn sources(self, checker: &mut Checker, path: &Path) -> Vec<Source> {
        if !checker.document.mentions(&path.at("cloud")) {
            checker.document.key_error(path, "`cloud` is missing", "name an entry of clouds.yaml");
        }
        let (clouds_file, first_directory) =
            (checker.path(&self.clouds_file), checker.base.clone());
        let source = |cloud: Name| {
            JobSource::Openstack { cloud: cloud.0, clouds_file, first_directory }.into()
        };
        self.cloud.map(source).into_iter().collect()
    }
}

pub async fn read(
    host: &dyn Host,
    cursor: &Cursor,
    from: Time,
    now: Time,
) -> Result<Listing, String> {
    let projects = ask(host, Service::Keystone, "/projects", &[]).await?;
    let projects = list(&projects, "projects")?.iter();
    let names: BTreeMap<_, _> =
        projects.map(|one| (text(&one["id"]), text(&one["name"]))).collect();
    let marks = cursor.marks.iter().filter_map(|mark| serde_json::from_str::<Mark>(mark).ok());
    let marks: BTreeMap<_, _> = marks.map(|mark| (mark.server.clone(), mark)).collect();
    // Records begin at events and at midnights, so any reading of a day gives the same ones.
    let floor = midnight(cursor.floor.unwrap_or(from));
    let since = stamp(if cursor.floor.is_some() { from - OVERLAP.delta() } else { floor });
    // The deleted come last, so that none slips between the two lists.
    let mut all = BTreeMap::new();
    servers(host, &[], &mut all).await?;
    servers(host, &[("deleted", "true"), ("changes-since", &since)], &mut all).await?;
    let mut listing = Listing::default();
    for (id, shown) in &all {
        let (old, project) = (marks.get(id), names.get(text(&shown["tenant_id"])).copied());
        // A project may be deleted before its last record is made.
        let server = Server::new(id, shown, project.or(old.map(|old| &*old.project)))?;
        let mark = if server.is_changing() || (old.is_none() && !server.has_run()) {
            listing.unchanged.extend(old.and_then(Mark::open_record));
            old.cloned()
        } else {
            let actions = match old.is_some_and(|old| old.shows(&server)) {
                true => Value::Null,
                false => {
                    ask(host, Service::Nova, &format!("/servers/{id}/os-instance-actions"), &[])
                        .await?
                }
            };
            let actions = if actions.is_null() { &[] } else { list(&actions, "instanceActions")? };
            let (stretches, mark) = stretches::since(&server, old, actions, floor, now);
            listing.jobs.extend(stretches.iter().map(|stretch| record::job(&server, stretch)));
            Some(mark)
        };
        listing.marks.extend(mark.map(|mark| serde_json::json!(mark).to_string()));
    }
    Ok(listing)
}

async fn ask(
    host: &dyn Host,
    service: Service,
    path: &str,
    query: &[(&str, &str)],
) -> Result<Value, String> {
    Ok(host.get(service, path, query).await.ok_or("no cloud is configured")??.1)
}

/// Adds all pages, of all projects.
async fn servers(
    host: &dyn Host,
    filter: &[(&str, &str)],
    all: &mut BTreeMap<String, Value>,
) -> Result<(), String> {
    let (mut marker, mut listed) = (None::<String>, 0);
    while listed < MOST_SERVERS {
        let mut query = [&[("all_tenants", "true"), ("limit", "1000")], filter].concat();
        query.extend(marker.as_deref().map(|marker| ("marker", marker)));
        let page = ask(host, Service::Nova, "/servers/detail", &query).await?;
        let found = list(&page, "servers")?;
        all.extend(found.iter().map(|server| (text(&server["id"]).to_owned(), server.clone())));
        let Some(last) = found.last().filter(|_| page["servers_links"].is_array()) else {
            return Ok(());
        };
        let last = Some(text(&last["id"]).to_owned());
        if last == marker {
            return Err("Nova's list of servers never ends: a page leads to itself".to_owned());
        }
        (marker, listed) = (last, listed + found.len());
    }
    Err(format!("Nova lists more than {MOST_SERVERS} servers"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list<'a>(answer: &'a Value, key: &str) -> Result<&'a [Value], String> {
    let whole = answer[key].as_array().filter(|_| answer["truncated"] != true);
    whole.map(Vec::as_slice).ok_or_else(|| format!("the cloud gave no whole list of {key}"))
}
