//! A workload as one policy sees it: whose each job is, where it runs, and what it costs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use fairsync_model::text::{count, some_of};
use fairsync_model::{SITE_ID, Time};
use fairsync_planner::Prices;
use fairsync_policy::{GroupIndex, Policy, Source};

use crate::workload::Entry;
use crate::{Cluster, Resources, Workload};

const LEFT_OUT: &str = "Such jobs are left out.";

pub struct Scene<'a> {
    pub policy: &'a Policy,
    pub workload: &'a Workload,
    /// The site's own clusters, and then the others that its rules read.
    pub places: Vec<Place<'a>>,
    /// In seconds.
    pub span: Range<i64>,
    /// By meta. Nothing for the jobs of no cluster.
    pub homes: Vec<Option<Home>>,
    /// By shape.
    needs: Vec<Resources>,
}

pub struct Place<'a> {
    pub source: &'a Source,
    /// Without one, its jobs run as they were recorded.
    pub cluster: Option<&'a Cluster>,
    /// What runs there counts as delivered, and not only as given.
    pub delivers: bool,
    /// Each from its time on.
    prices: Vec<(i64, Prices)>,
}

#[derive(Clone, Copy)]
pub struct Home {
    pub place: usize,
    /// Its position in the policy. The one after the last stands for no group.
    pub group: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It enters the queue at this time.
    Queued(i64),
    /// It starts at this time, whatever the scheduler thinks.
    Recorded(i64),
    TooLarge,
    /// It has no part in the span.
    Outside,
}

/// The site's own clusters, and then the others that its rules read.
pub fn sources(policy: &Policy) -> Vec<&Source> {
    let mut all: Vec<_> = policy.clusters.iter().map(|cluster| &cluster.source).collect();
    for metering in policy.rules.iter().flat_map(|rule| rule.kind.meterings()) {
        for source in &metering.sources {
            if all.iter().all(|known| known.name != source.name) {
                all.push(source);
            }
        }
    }
    all
}

impl<'a> Scene<'a> {
    pub fn new(
        policy: &'a Policy,
        workload: &'a Workload,
        clusters: &'a BTreeMap<String, Cluster>,
        span: Range<Time>,
    ) -> Self {
        let place = |source: &'a Source| {
            let consumed = policy.rules.iter().filter_map(|rule| rule.kind.consumed());
            let mut consumed = consumed.flat_map(|metering| &metering.sources);
            let dates = source.tariff.iter().flat_map(|tariff| tariff.dates());
            let dates = [Time::UNIX_EPOCH].into_iter().chain(dates);
            let cluster = clusters.get(&source.name);
            Place {
                source,
                cluster,
                delivers: cluster.is_some() || consumed.any(|other| other.name == source.name),
                prices: dates.map(|date| (date.timestamp(), Prices::at(source, date))).collect(),
            }
        };
        let places: Vec<_> = sources(policy).into_iter().map(place).collect();
        let indexes: Vec<_> =
            places.iter().map(|place| GroupIndex::on(&policy.groups, place.source)).collect();
        let home = |meta| {
            let place = places.iter().position(|place| place.source.matcher.matches(meta))?;
            Some(Home { place, group: indexes[place].find(meta).unwrap_or(policy.groups.len()) })
        };
        let homes = workload.metas.iter().map(home).collect();
        let needs = workload.shapes.iter().map(|shape| Resources::of(&shape.0)).collect();
        let span = span.start.timestamp()..span.end.timestamp();
        Self { policy, workload, places, span, homes, needs }
    }

    /// Each job that is on a cluster, with its position in the workload.
    pub fn jobs(&self) -> impl Iterator<Item = (usize, &'a Entry, Home)> {
        let entries = self.workload.entries.iter().enumerate();
        entries.filter_map(|(job, entry)| Some((job, entry, self.homes[entry.meta as usize]?)))
    }

    pub fn need(&self, entry: &Entry) -> Resources {
        self.needs[entry.shape as usize]
    }

    pub fn needs_only_cores(&self) -> bool {
        self.needs.iter().all(|need| need.memory == 0 && need.gpus == 0)
    }

    /// An open record runs for as long as a plan would count it.
    pub fn runtime(&self, entry: &Entry, home: Home) -> i64 {
        entry.runtime.map_or(self.places[home.place].source.max_open.seconds(), i64::from)
    }

    pub fn fate(&self, entry: &Entry, home: Home) -> Fate {
        let as_recorded = entry.start.filter(|&start| start < self.span.end);
        let is_past = as_recorded.is_some_and(|start| start < self.span.start);
        let need = self.need(entry);
        match (self.places[home.place].cluster, entry.submit.zip(entry.runtime)) {
            (Some(cluster), Some((submit, _))) if !is_past && need.cores > 0 => match submit {
                _ if submit >= self.span.end => Fate::Outside,
                _ if !need.fits(cluster.capacity) => Fate::TooLarge,
                _ => Fate::Queued(submit.max(self.span.start)),
            },
            _ => as_recorded.map_or(Fate::Outside, Fate::Recorded),
        }
    }

    /// The parts of `span` in which the job's price stays the same, each with its charge for a
    /// second, before the cluster's weight.
    pub fn rates(
        &self,
        entry: &Entry,
        home: Home,
        span: Range<i64>,
    ) -> impl Iterator<Item = (Range<i64>, f64)> {
        let Place { prices: all, source, .. } = &self.places[home.place];
        let cores = source.tariff.is_none().then_some(self.need(entry).cores as f64);
        let (meta, components) = (self.workload.meta(entry), self.workload.components(entry));
        all.iter().enumerate().filter_map(move |(index, (since, prices))| {
            let until = all.get(index + 1).map_or(i64::MAX, |(next, _)| *next);
            let part = span.start.max(*since)..span.end.min(until);
            (!part.is_empty())
                .then(|| (part, cores.unwrap_or_else(|| prices.rate(meta, components).to_f64())))
        })
    }

    /// The jobs of the span that are not submitted again, in words.
    pub fn notes(&self) -> Vec<String> {
        const RECORDED: &str = "Such jobs run as they were recorded, whatever the policy, and have no wait in the figures.";
        let mut found = HashMap::<_, usize>::new();
        for (_, entry, home) in self.jobs() {
            let why = match self.fate(entry, home) {
                Fate::TooLarge => ("larger than the cluster", LEFT_OUT),
                Fate::Recorded(start) if start >= self.span.start => match entry {
                    _ if self.places[home.place].cluster.is_none() => {
                        ("that no model of a scheduler covers", RECORDED)
                    }
                    Entry { submit: None, .. } => ("without a submit time (submit_time)", RECORDED),
                    Entry { runtime: None, .. } => ("without an end yet", RECORDED),
                    _ => ("without cores", RECORDED),
                },
                _ => continue,
            };
            *found.entry((home.place, why)).or_default() += 1;
        }
        let note = |((place, (why, what)), jobs): ((usize, (&str, &str)), usize)| {
            format!("{} has {} {why}. {what}", self.places[place].source.name, count(jobs, "job"))
        };
        BTreeMap::from_iter(found).into_iter().map(note).chain(self.strays()).collect()
    }

    fn strays(&self) -> Option<String> {
        let strays = self.workload.entries.iter().filter(|entry| {
            let is_in_span = entry.submit.or(entry.start).is_some_and(|t| self.span.contains(&t));
            is_in_span && self.homes[entry.meta as usize].is_none()
        });
        let sites = strays.clone().filter_map(|entry| self.workload.meta(entry).get(SITE_ID));
        let sites: Vec<_> = sites.flatten().collect::<BTreeSet<_>>().into_iter().collect();
        let sites = if sites.is_empty() { "none".to_owned() } else { some_of(&sites) };
        let jobs = count(Some(strays.count()).filter(|&jobs| jobs > 0)?, "job");
        Some(format!("No cluster of the policy matches {jobs} (site_id: {sites}). {LEFT_OUT}"))
    }
}
