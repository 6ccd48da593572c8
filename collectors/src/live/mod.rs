//! Collectors that ask a running system. They do no I/O themselves: a [`Host`] does it for them.

mod htcondor;
mod kubernetes;
mod slurm;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use fairsync_model::{CollectorSetup, JobSource, Record, Time};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use slurm::ended_job;

use crate::job::{Job, Mapping, Odd};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Kubernetes,
    Prometheus,
}

#[async_trait]
pub trait Host: Sync {
    /// What a program printed, if it succeeded.
    async fn run(&self, program: &str, arguments: &[String]) -> Result<String, String>;

    /// The status and JSON of a GET; nothing if the service is not configured.
    async fn get(
        &self,
        service: Service,
        path: &str,
        query: &[(&str, &str)],
    ) -> Option<Result<(u16, serde_json::Value), String>>;
}

/// Where a collector stands. It is saved only once what led to it is safe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// All has been read up to here.
    pub position: Option<Time>,
    /// Jobs that ended before this are not ours, however far a poll looks back.
    floor: Option<Time>,
    /// A source's own bookmarks.
    marks: Vec<String>,
    /// By id, a digest of what the last poll showed, so that only news is sent.
    seen: BTreeMap<String, String>,
    /// Records that were sent as open, so that none stays open when its job vanishes.
    open: BTreeMap<String, Record>,
}

/// What a source showed. Of two jobs with one id, the later is the newer.
#[derive(Default)]
struct Sighting {
    jobs: Vec<Result<Job, Odd>>,
    /// Jobs that are still there, and of which there is nothing new to say.
    unchanged: BTreeSet<String>,
    marks: Vec<String>,
    /// How far it got, if not to the present.
    reached: Option<Time>,
}

pub struct Poll {
    /// Those that are new or have changed.
    pub records: Vec<Record>,
    pub set_aside: Vec<Odd>,
    pub cursor: Cursor,
}

/// Reads on from `cursor`, towards `now`. A long backlog may take several polls.
pub async fn poll(
    setup: &CollectorSetup,
    host: &dyn Host,
    cursor: &Cursor,
    now: Time,
) -> Result<Poll, String> {
    let from = cursor.position.unwrap_or(now - setup.backlog.delta()).min(now);
    let sighting = match &setup.source {
        JobSource::Slurm { overlap, .. } => {
            let mut sighting = slurm::read(setup, host, cursor, from, *overlap, now).await?;
            let floor = cursor.floor.unwrap_or(from).timestamp();
            // The record of a job that was suspended stops before the job's end.
            let end = |job: &Job| job.fields.get("end")?.parse::<i64>().ok();
            sighting
                .jobs
                .retain(|job| job.as_ref().ok().and_then(end).is_none_or(|end| end >= floor));
            sighting
        }
        JobSource::Htcondor { schedd, pool } => {
            htcondor::read(setup, host, [("-name", schedd), ("-pool", pool)], cursor, from, now)
                .await?
        }
        JobSource::Kubernetes { namespace, selector } => {
            kubernetes::read(host, namespace.as_deref(), selector.as_deref(), cursor, now).await?
        }
        JobSource::SlurmEpilog { .. } => {
            return Err("the epilog is run by slurmctld, and does not poll".to_owned());
        }
    };
    compare(setup, sighting, cursor, from, now)
}

impl Cursor {
    /// For reading a past range again.
    pub fn at(position: Time) -> Self {
        Self { position: Some(position), ..Self::default() }
    }
}

fn compare(
    setup: &CollectorSetup,
    sighting: Sighting,
    old: &Cursor,
    last_poll: Time,
    now: Time,
) -> Result<Poll, String> {
    let mapping = Mapping::new(setup)?;
    let cursor = Cursor {
        position: Some(sighting.reached.unwrap_or(now)),
        floor: old.floor.or(Some(last_poll)),
        marks: sighting.marks,
        ..Cursor::default()
    };
    let mut poll = Poll { records: Vec::new(), set_aside: Vec::new(), cursor };
    let by_id = |result: Result<Record, Odd>| {
        (result.as_ref().map_or_else(|odd| &odd.id, |record| &record.record_id).clone(), result)
    };
    let found: BTreeMap<_, _> = sighting
        .jobs
        .into_iter()
        .map(|job| by_id(job.and_then(|job| mapping.record(job))))
        .collect();
    for id in &sighting.unchanged {
        poll.cursor.seen.extend(old.seen.get(id).map(|digest| (id.clone(), digest.clone())));
        poll.cursor.open.extend(old.open.get(id).map(|record| (id.clone(), record.clone())));
    }
    for (id, record) in old.open.iter().filter(|(id, _)| {
        !sighting.unchanged.contains(*id) && !matches!(found.get(*id), Some(Ok(_)))
    }) {
        let reason = "it was running, and its end cannot be read; its record is closed at the last poll that saw it".to_owned();
        poll.set_aside.push(Odd { id: id.clone(), reason, body: String::new() });
        poll.records
            .push(Record { stop_time: Some(last_poll.max(record.start_time)), ..record.clone() });
    }
    for (id, result) in found {
        let content = result
            .as_ref()
            .map_or_else(|odd| odd.reason.clone(), |record| serde_json::json!(record).to_string());
        let digest = hex::encode(&Sha256::digest(content)[..8]);
        let is_news = old.seen.get(&id) != Some(&digest);
        poll.cursor.open.extend(
            result
                .as_ref()
                .ok()
                .filter(|record| record.stop_time.is_none())
                .map(|record| (id.clone(), record.clone())),
        );
        poll.cursor.seen.insert(id, digest);
        match result {
            Ok(record) => poll.records.extend(is_news.then_some(record)),
            Err(odd) => poll.set_aside.extend(is_news.then_some(odd)),
        }
    }
    Ok(poll)
}
