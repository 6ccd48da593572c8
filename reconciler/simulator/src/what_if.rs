//! A world that differs from the records: more or fewer jobs of a group, a larger or smaller cluster.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::str::FromStr;

use fairsync_model::text::{count, grouped};
use fairsync_model::{Decimal, MILLION, Meta, PARTITION, Time};
use fairsync_policy::{Condition, Group, Matcher, Policy, did_you_mean};

use crate::scene::{Fate, Home, Scene};
use crate::workload::Entry;
use crate::{Cluster, Resources, Workload};

const LARGEST_FACTOR: Decimal = Decimal::whole(100);
const MOST_JOBS: usize = 50_000_000;

/// Written `NAME=FACTOR`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scale {
    name: String,
    factor: Decimal,
}

impl FromStr for Scale {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let scale = text.rsplit_once('=').and_then(|(name, factor)| {
            let factor =
                factor.parse().ok().filter(|f| (Decimal::ZERO..=LARGEST_FACTOR).contains(f));
            Some(Self { name: name.to_owned(), factor: factor? })
        });
        scale.ok_or_else(|| format!("write NAME=FACTOR, with a factor from 0 to {LARGEST_FACTOR}"))
    }
}

#[derive(Clone, Debug, Default)]
pub struct WhatIf {
    /// Each submits so many times its jobs, and so do all groups below it.
    pub groups: Vec<Scale>,
    /// Each is so many times as large. At 0 it is gone, and its jobs go to the others.
    pub clusters: Vec<Scale>,
}

/// What is simulated.
#[derive(Clone)]
pub struct World {
    pub workload: Workload,
    pub clusters: BTreeMap<String, Cluster>,
}

impl WhatIf {
    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.clusters.is_empty()
    }

    /// Changes `world`, and says how in words.
    pub(crate) fn apply(
        &self,
        policy: &Policy,
        span: &Range<Time>,
        world: &mut World,
    ) -> Result<Vec<String>, String> {
        let mut words = Vec::new();
        for Scale { name, factor } in &self.groups {
            let names = || policy.groups.iter().map(|group| &*group.name);
            let group = names().position(|known| known == name).ok_or_else(|| {
                format!("the policy has no group `{name}`; {}", did_you_mean(name, names()))
            })?;
            let scene = Scene::new(policy, &world.workload, &world.clusters, span.clone());
            world.workload.entries = multiplied(&scene, group, *factor)?;
            words.push(format!("{name} submits {factor} times its jobs"));
        }
        for Scale { name, factor } in &self.clusters {
            let hint = did_you_mean(name, world.clusters.keys().map(String::as_str));
            let cluster = world.clusters.get_mut(name);
            let cluster = cluster.ok_or(format!("no cluster `{name}` is simulated; {hint}"))?;
            let Resources { cores, memory, gpus } = &mut cluster.capacity;
            for amount in [&mut *cores, memory, gpus] {
                *amount = ((*amount as f64 * factor.to_f64()).round() as i64).min(Resources::MOST);
            }
            words.extend(
                (*factor > Decimal::ZERO).then(|| format!("{name} has {}", count(cores, "core"))),
            );
        }
        for Scale { name, .. } in self.clusters.iter().filter(|one| one.factor == Decimal::ZERO) {
            let moved = count(evacuate(policy, span, world, name), "job");
            words.push(format!("{name} is gone, and the other clusters take {moved} of it"));
        }
        Ok(words)
    }
}

/// Each job of the group is repeated or dropped as evenly as the factor allows.
fn multiplied(scene: &Scene, group: usize, factor: Decimal) -> Result<Vec<Entry>, String> {
    let groups = &scene.policy.groups;
    let (mut entries, mut owed) = (Vec::new(), MILLION / 2);
    for entry in &scene.workload.entries {
        let is_scaled = scene.homes[entry.meta as usize].is_some_and(|home| {
            home.group < groups.len()
                && Group::ancestors(groups, home.group).chain([home.group]).any(|at| at == group)
                && matches!(scene.fate(entry, home), Fate::Queued(_))
        });
        owed += if is_scaled { factor.millionths() } else { MILLION };
        entries.extend(std::iter::repeat_n(*entry, (owed / MILLION) as usize));
        owed %= MILLION;
        if entries.len() > MOST_JOBS {
            return Err(format!("that makes more than {} jobs", grouped(MOST_JOBS)));
        }
    }
    Ok(entries)
}

/// Sends each job that no longer fits `gone` to the largest cluster that it fits. Gives how many.
fn evacuate(policy: &Policy, span: &Range<Time>, world: &mut World, gone: &str) -> usize {
    let scene = Scene::new(policy, &world.workload, &world.clusters, span.clone());
    let destination = |(job, entry, home): (usize, &Entry, Home)| {
        let from = scene.places[home.place].source;
        (from.name == gone && scene.fate(entry, home) == Fate::TooLarge).then_some(())?;
        let others = scene.places.iter().enumerate().rev();
        let sizes = others.filter_map(|(at, place)| Some((at, place.cluster?.capacity)));
        let fitting = sizes.filter(|(_, size)| scene.need(entry).fits(*size));
        Some((job, home.place, fitting.max_by_key(|(_, size)| size.cores)?.0))
    };
    let moves: Vec<_> = scene.jobs().filter_map(destination).collect();
    let matchers: Vec<_> = scene.places.iter().map(|place| place.source.matcher.clone()).collect();
    let (Workload { entries, metas, .. }, mut known) = (&mut world.workload, HashMap::new());
    let mut moved = 0;
    for (job, from, to) in moves {
        let meta = &mut entries[job].meta;
        let new = *known.entry((*meta, to)).or_insert_with(|| {
            let new = relabelled(&metas[*meta as usize], &matchers[from], &matchers[to]);
            let arrives = matchers.iter().position(|matcher| matcher.matches(&new)) == Some(to);
            arrives.then(|| metas.insert_full(new).0 as u32)
        });
        *meta = new.unwrap_or(*meta);
        moved += usize::from(new.is_some());
    }
    moved
}

/// The meta that the job would have had on another cluster, where it takes its group's partition.
fn relabelled(meta: &Meta, from: &Matcher, to: &Matcher) -> Meta {
    let mut meta = meta.clone();
    meta.retain(|key, _| key != PARTITION && !from.0.contains_key(key));
    for (key, condition) in &to.0 {
        if let Condition::AnyOf(values) = condition {
            meta.insert(key.clone(), values.iter().take(1).cloned().collect());
        }
    }
    meta
}
