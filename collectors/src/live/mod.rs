//! Collectors that ask a running system. They do no I/O themselves: a [`Host`] does it for them.

mod config;
mod htcondor;
mod kind;
mod kubernetes;
mod mapping_keys;
mod news;
mod openstack;
mod slurm;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::time::Duration;

use async_trait::async_trait;
use fairsync_model::{CollectorSetup, JobSource, Record, Time};
use serde::{Deserialize, Serialize};

pub use config::{CollectorSpec, Configured, configure, kinds};
pub use kubernetes::Watch;
pub use slurm::ended_job;

use crate::job::{Job, UnusableJob};
use crate::mapping::Mapping;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Kubernetes,
    Prometheus,
    Keystone,
    Nova,
}

#[async_trait]
pub trait Host: Sync {
    /// What a program printed, if it succeeded.
    async fn run(&self, program: &str, arguments: &[String]) -> Result<String, String>;

    /// A variable of this process's environment.
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }

    /// The status and JSON of a GET; nothing if the service is not configured.
    async fn get(
        &self,
        service: Service,
        path: &str,
        query: &[(&str, &str)],
    ) -> Option<Result<(u16, serde_json::Value), String>>;

    /// Hands over each event of a watch on Kubernetes, which the server ends after `span`. Gives the status.
    async fn watch(
        &self,
        _request: (&str, &[(&str, &str)]),
        _span: Duration,
        _each: &mut (dyn FnMut(serde_json::Value) + Send),
    ) -> Result<u16, String> {
        Err("this host cannot watch".to_owned())
    }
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
    /// The warnings that were given, or that a job has disproved.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    settled_gaps: BTreeSet<String>,
    /// What Kubernetes has told since.
    #[serde(skip_serializing_if = "Watch::is_unused")]
    pub watch: Watch,
}

/// What a source showed. Of two jobs with one id, the later is the newer.
#[derive(Default)]
struct Listing {
    jobs: Vec<Result<Job, UnusableJob>>,
    /// Jobs that are still there, and of which there is nothing new to say.
    unchanged: BTreeSet<String>,
    marks: Vec<String>,
    /// How far it got, if not to the present.
    reached: Option<Time>,
    watch: Watch,
    /// Each is given once, until a poll is without it.
    warnings: Vec<String>,
}

pub struct Poll {
    /// Those that are new or have changed.
    pub records: Vec<Record>,
    pub set_aside: Vec<UnusableJob>,
    /// Fields of the mapping that no job has had so far. Each is named once for a cursor.
    pub warnings: Vec<String>,
    pub cursor: Cursor,
}

/// The variables that a [`Host`] must set for the source's programs, or with no value remove.
pub fn environment(source: &JobSource) -> Vec<(OsString, Option<OsString>)> {
    match source {
        JobSource::Slurm { slurm_conf, .. } | JobSource::SlurmEpilog { slurm_conf } => {
            slurm::environment(slurm_conf.as_ref())
        }
        JobSource::Htcondor { .. } | JobSource::Kubernetes { .. } | JobSource::Openstack { .. } => {
            Vec::new()
        }
    }
}

/// Reads on from `cursor`, towards `now`. A long backlog may take several polls.
pub async fn poll(
    setup: &CollectorSetup,
    host: &dyn Host,
    cursor: &Cursor,
    now: Time,
) -> Result<Poll, String> {
    let from = cursor.position.unwrap_or(now - setup.backlog.delta()).min(now);
    let listing = match &setup.source {
        JobSource::Slurm { overlap, .. } => {
            slurm::read(setup, host, cursor, from, *overlap, now).await?
        }
        JobSource::Htcondor { schedd, pool } => {
            htcondor::read(setup, host, [("-name", schedd), ("-pool", pool)], cursor, from, now)
                .await?
        }
        JobSource::Kubernetes { namespace, selector } => {
            kubernetes::read(host, namespace.as_deref(), selector.as_deref(), cursor, now).await?
        }
        JobSource::Openstack { .. } => openstack::read(host, cursor, from, now).await?,
        JobSource::SlurmEpilog { .. } => {
            return Err("the epilog is run by slurmctld, and does not poll".to_owned());
        }
    };
    let jobs = Vec::from_iter(listing.jobs.iter().flatten());
    let (mut warnings, mut settled_gaps) =
        Mapping::new(setup)?.new_gaps(&jobs, &cursor.settled_gaps);
    warnings
        .extend(listing.warnings.iter().filter(|one| !cursor.settled_gaps.contains(*one)).cloned());
    settled_gaps.extend(listing.warnings.iter().cloned());
    let poll = news::compare(setup, listing, cursor, from, now)?;
    Ok(Poll { warnings, cursor: Cursor { settled_gaps, ..poll.cursor }, ..poll })
}

/// For the time between two polls: hears what a source forgets. It may end early.
pub async fn listen(setup: &CollectorSetup, host: &dyn Host, watch: &mut Watch, span: Duration) {
    if let JobSource::Kubernetes { namespace, selector } = &setup.source {
        // The next poll goes on from where this ends, and reports what still fails.
        let _ = watch.follow(host, (namespace.as_deref(), selector.as_deref()), span).await;
    }
}

/// Whether users choose the text of this field of sacct's, so that no collector reads it.
pub fn is_free_text(field: &str) -> bool {
    crate::sacct::FREE_TEXT.contains(&&*field.to_lowercase())
}

impl Cursor {
    /// For reading a past range again.
    pub fn at(position: Time) -> Self {
        Self { position: Some(position), ..Self::default() }
    }
}
