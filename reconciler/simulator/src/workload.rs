//! The jobs to simulate, kept small: what many of them share is stored once.

use std::collections::{BTreeSet, HashMap};
use std::hash::{Hash, Hasher};

use fairsync_model::{
    COLLECTOR_TYPE, CORES, Component, GROUP_ID, Meta, PARTITION, QOS, Record, SITE_ID, SUBMIT_TIME,
    Span, TIME_LIMIT, Time, parse_time,
};
use fairsync_policy::Policy;
use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexSet};

/// The meta key by which Slurm's associations are told apart.
pub const USER_ID: &str = "user_id";

/// Jobs, in the order in which those of one second are submitted.
#[derive(Clone, Debug)]
pub struct Workload {
    keys: Vec<String>,
    pub(crate) metas: IndexSet<Meta>,
    metas_by_text: HashMap<Vec<u8>, u32, RandomState>,
    /// The last meta as such a text, kept for its room.
    text: Vec<u8>,
    pub(crate) shapes: IndexSet<Shape, RandomState>,
    pub(crate) entries: Vec<Entry>,
}

/// A job that has no record.
#[derive(Clone, Debug)]
pub struct Job {
    pub meta: Meta,
    pub components: Vec<Component>,
    pub submit: Time,
    pub runtime: Span,
    /// Without one, backfill knows the run time.
    pub time_limit: Option<Span>,
}

impl Job {
    /// For a cluster and a group that are matched by their names.
    pub fn new(cluster: &str, group: &str, cores: i64, submit: Time, runtime: Span) -> Self {
        let meta = [(SITE_ID, cluster), (GROUP_ID, group)];
        let meta = meta.map(|(key, value)| (key.to_owned(), vec![value.to_owned()])).into();
        let components = vec![Component::unscored(CORES, cores)];
        Self { meta, components, submit, runtime, time_limit: None }
    }
}

/// One job. Times are in seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub submit: Option<i64>,
    /// As it was recorded.
    pub start: Option<i64>,
    /// Unknown while it runs.
    pub runtime: Option<u32>,
    /// 0 if it has none.
    pub limit: u32,
    pub meta: u32,
    pub shape: u32,
}

/// A job's components.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape(pub Vec<Component>);

// A valid record has no score that is not a number.
impl Eq for Shape {}

/// Finds a shape without making one.
struct Probe<'a>(&'a [Component]);

impl Hash for Probe<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for component in self.0 {
            component.amount.hash(state);
            component.scores.iter().for_each(|score| score.value.abs().to_bits().hash(state));
        }
    }
}

impl Hash for Shape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Probe(&self.0).hash(state);
    }
}

impl Equivalent<Shape> for Probe<'_> {
    fn equivalent(&self, shape: &Shape) -> bool {
        self.0 == shape.0
    }
}

impl Workload {
    /// An empty one, which will keep of each job's meta what these policies can read.
    pub fn new<'a>(policies: impl IntoIterator<Item = &'a Policy>) -> Self {
        let always = [GROUP_ID, SITE_ID, COLLECTOR_TYPE, PARTITION, QOS, USER_ID];
        let mut keys = BTreeSet::from(always.map(str::to_owned));
        for policy in policies {
            let own = policy.clusters.iter().flat_map(|cluster| cluster.source.matcher.0.keys());
            keys.extend(own.cloned());
            keys.extend(policy.clone().matchers_mut().flat_map(|one| one.0.keys().cloned()));
        }
        Self {
            keys: Vec::from_iter(keys),
            metas: IndexSet::new(),
            metas_by_text: HashMap::default(),
            text: Vec::new(),
            shapes: IndexSet::default(),
            entries: Vec::new(),
        }
    }

    /// Adds so many jobs that are alike. A long queue of them costs no more than a short one.
    pub fn submit(&mut self, job: Job, copies: usize) {
        let seconds = |span: Span| span.seconds() as u32;
        let entry = Entry {
            submit: Some(job.submit.timestamp()),
            runtime: Some(seconds(job.runtime)),
            limit: job.time_limit.map_or(0, seconds),
            ..self.entry(&job.meta, &job.components)
        };
        self.entries.extend(std::iter::repeat_n(entry, copies));
    }

    /// Adds a job that has run. It is submitted again if it says when it was, and has ended.
    pub fn record(&mut self, record: &Record) {
        let start = record.start_time.timestamp();
        let runtime = |stop: Time| (stop.timestamp() - start).clamp(0, u32::MAX.into()) as u32;
        let mut entry = self.entry(&record.meta, &record.components);
        // Clocks differ, and a job that was queued again keeps only its last submit time.
        entry.submit = entry.submit.map(|submit| submit.min(start));
        self.entries.push(Entry {
            start: Some(start),
            runtime: record.stop_time.map(runtime),
            ..entry
        });
    }

    /// All that a job's meta and components say.
    fn entry(&mut self, meta: &Meta, components: &[Component]) -> Entry {
        // No text holds either of the two bytes that end a value and a key.
        let text = &mut self.text;
        text.clear();
        let (mut submit, mut limit) = (None, 0);
        for (key, values) in meta {
            match (key.as_str(), values.first()) {
                (SUBMIT_TIME, Some(time)) => {
                    submit = parse_time(time).ok().map(|time| time.timestamp())
                }
                (TIME_LIMIT, Some(seconds)) => limit = seconds.parse().unwrap_or(0),
                _ => {}
            }
            let Some(number) = self.keys.iter().position(|kept| kept == key) else { continue };
            text.extend(number.to_le_bytes());
            for value in values {
                text.extend_from_slice(value.as_bytes());
                text.push(0xFE);
            }
            text.push(0xFF);
        }
        let meta = self.metas_by_text.get(text).copied().unwrap_or_else(|| {
            let kept = meta.iter().filter(|(key, _)| self.keys.contains(*key));
            let meta = kept.map(|(key, values)| (key.clone(), values.clone())).collect();
            *self.metas_by_text.entry(text.clone()).or_insert(self.metas.insert_full(meta).0 as u32)
        });
        let known = self.shapes.get_index_of(&Probe(components));
        let shape = known.unwrap_or_else(|| self.shapes.insert_full(Shape(components.into())).0);
        Entry { submit, start: None, runtime: None, limit, meta, shape: shape as u32 }
    }

    pub(crate) fn meta(&self, entry: &Entry) -> &Meta {
        &self.metas[entry.meta as usize]
    }

    pub(crate) fn components(&self, entry: &Entry) -> &[Component] {
        &self.shapes[entry.shape as usize].0
    }
}
