//! All the runs behind one report: the forecast, its base, and a replay of what was in force.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fairsync_model::text::{count, short};
use fairsync_model::{Snapshot, Span, Time};
use fairsync_policy::{Policy, did_you_mean};

use crate::capacity::{Capacity, clusters};
use crate::scene::{Scene, sources};
use crate::what_if::{WhatIf, World};
use crate::{Cluster, Outcome, OwnError, Report, Simulation, Workload};

/// Five of Slurm's default half-lives.
const SCHEDULERS_MEMORY: Span = Span::days(35);
/// For how long after the span its jobs may still wait or run.
const LONGEST_STAY: Span = Span::days(120);

#[derive(Clone)]
pub struct Study<'a> {
    pub policy: &'a Policy,
    pub base: Option<&'a Policy>,
    /// What the records were made under. Without it that is `base`, or else `policy`.
    pub in_force: Option<&'a Policy>,
    pub snapshot: Option<&'a Snapshot>,
    pub capacities: Vec<Capacity>,
    pub what_if: WhatIf,
    pub from: Time,
    pub to: Time,
    /// Between two plans.
    pub interval: Span,
}

impl<'a> Study<'a> {
    /// Of the 30 days up to `to`, with hourly plans.
    pub fn until(policy: &'a Policy, to: Time) -> Self {
        Self {
            policy,
            base: None,
            in_force: None,
            snapshot: None,
            capacities: Vec::new(),
            what_if: WhatIf::default(),
            from: to - Span::days(30).delta(),
            to,
            interval: Span::HOUR,
        }
    }

    pub fn policies(&self) -> impl Iterator<Item = &'a Policy> + use<'a> {
        [self.policy].into_iter().chain(self.base).chain(self.in_force)
    }

    /// From when the first plan reads usage.
    pub fn rules_read_from(&self) -> Time {
        let rules = self.policies().flat_map(|policy| &policy.rules);
        let meterings = rules.flat_map(|rule| rule.kind.meterings());
        meterings.map(|metering| metering.window.start(self.from)).fold(self.from, Time::min)
    }

    /// The records that it needs are the open ones, and those that stopped within this.
    pub fn reads(&self) -> Range<Time> {
        let first = self.rules_read_from().min(self.from - SCHEDULERS_MEMORY.delta());
        first..self.to + LONGEST_STAY.delta()
    }

    pub fn report(&self, workload: &Workload) -> Result<Report, String> {
        let (clusters, mut assumptions) = self.clusters(self.policy, workload);
        assumptions.extend(self.unused_capacities(&clusters)?);
        let (mut forecast, what_if) = self.forecast(workload, clusters.clone())?;
        let as_it_is = self.what_if.is_empty().then_some((self.policy, &forecast));
        let compared = self.base.or((!self.what_if.is_empty()).then_some(self.policy));
        let base = compared.map(|policy| self.replay(policy, workload, as_it_is)).transpose()?;
        let in_force = self.in_force.or(self.base).unwrap_or(self.policy);
        let known = compared.zip(base.as_ref()).into_iter().chain(as_it_is);
        let replayed = self.replay(in_force, workload, known)?;
        let error = (replayed.jobs > 0).then(|| {
            let clusters = if in_force == self.policy {
                clusters
            } else {
                self.clusters(in_force, workload).0
            };
            let recorded = self.simulation(in_force, workload, &clusters).recorded();
            OwnError::new(&in_force.revision, &replayed, recorded)
        });
        if error.is_some() {
            let which =
                if in_force == self.policy { "this policy" } else { short(&in_force.revision) };
            assumptions.push(format!("The records were made under {which}, from start to end."));
        }
        let of_base = base.iter().flat_map(|base| &base.notes);
        let of_base = of_base.filter(|note| !forecast.notes.contains(note));
        forecast.notes.extend(Vec::from_iter(of_base.map(|note| format!("In the base: {note}"))));
        Ok(Report {
            site: self.policy.site.clone(),
            revision: self.policy.revision.clone(),
            from: self.from,
            to: self.to,
            interval: self.interval,
            what_if,
            assumptions,
            forecast,
            base_revision: compared.map(|policy| policy.revision.clone()),
            base,
            error,
        })
    }

    fn clusters(
        &self,
        policy: &Policy,
        workload: &Workload,
    ) -> (BTreeMap<String, Cluster>, Vec<String>) {
        let unknown = BTreeMap::new();
        let scene = Scene::new(policy, workload, &unknown, self.from..self.to);
        clusters(&scene, &self.capacities, self.snapshot)
    }

    fn unused_capacities(
        &self,
        simulated: &BTreeMap<String, Cluster>,
    ) -> Result<Vec<String>, String> {
        let known: Vec<_> = self.policies().flat_map(sources).map(|source| &*source.name).collect();
        let names = self.capacities.iter().map(|given| &*given.cluster);
        let mut seen = BTreeSet::new();
        if let Some(name) = names.clone().find(|&name| !seen.insert(name)) {
            return Err(format!("the capacity of {name} is given twice; give it once"));
        }
        let unused = |name| match known.contains(&name) {
            true => Ok(format!(
                "The capacity of {name} is not used: it is no slurm, htcondor or csv2 cluster of the policy."
            )),
            false => Err(format!(
                "the policy has no cluster `{name}`; {}",
                did_you_mean(name, known.iter().copied())
            )),
        };
        names.filter(|name| !simulated.contains_key(*name)).map(unused).collect()
    }

    fn forecast(
        &self,
        workload: &Workload,
        clusters: BTreeMap<String, Cluster>,
    ) -> Result<(Outcome, Vec<String>), String> {
        if self.what_if.is_empty() {
            return Ok((self.run(self.policy, workload, &clusters)?, Vec::new()));
        }
        let mut world = World { workload: workload.clone(), clusters };
        let words = self.what_if.apply(self.policy, &(self.from..self.to), &mut world)?;
        Ok((self.run(self.policy, &world.workload, &world.clusters)?, words))
    }

    /// A policy on the records as they are, unless it is among those `known`.
    fn replay<'k>(
        &self,
        policy: &Policy,
        workload: &Workload,
        known: impl IntoIterator<Item = (&'k Policy, &'k Outcome)>,
    ) -> Result<Outcome, String> {
        match known.into_iter().find(|(other, _)| other.revision == policy.revision) {
            Some((_, outcome)) => Ok(outcome.clone()),
            None => self.run(policy, workload, &self.clusters(policy, workload).0),
        }
    }

    fn run(
        &self,
        policy: &Policy,
        workload: &Workload,
        clusters: &BTreeMap<String, Cluster>,
    ) -> Result<Outcome, String> {
        let mut outcome = self.simulation(policy, workload, clusters).run()?;
        let Outcome { jobs, groups, unassigned, clusters, notes } = &mut outcome;
        if *jobs == 0 {
            // What ran is then only what the records say, and no forecast.
            *unassigned = None;
            clusters.clear();
            for group in groups.values_mut() {
                let (parent, due, too_large) = (group.parent.take(), group.due, group.too_large);
                *group = crate::GroupOutcome { parent, due, too_large, ..Default::default() };
            }
            notes.push(
                "No job of that time could be submitted again, so there is no forecast.".into(),
            );
        }
        let overbooked = clusters.iter().filter(|(_, cluster)| {
            cluster.utilization_over_time.iter().flatten().any(|&held| held > 1.001)
        });
        notes.extend(overbooked.map(|(name, _)| {
            format!("Jobs that run as they were recorded overbook {name} at times.")
        }));
        let top = groups.values().filter(|group| group.parent.is_none());
        let waiting: usize = top.map(|group| group.waiting).sum();
        notes.extend((waiting > 0).then(|| {
            format!(
                "At the end, {} had not started. Each counts with its wait so far.",
                count(waiting, "job")
            )
        }));
        notes.extend(
            unassigned
                .filter(|&part| part >= 0.000_5)
                .map(|part| format!("Jobs of no group got {:.1}% of all charge.", part * 100.0)),
        );
        Ok(outcome)
    }

    fn simulation<'s>(
        &self,
        policy: &'s Policy,
        workload: &'s Workload,
        clusters: &'s BTreeMap<String, Cluster>,
    ) -> Simulation<'s> {
        let Self { from, to, interval, .. } = *self;
        Simulation { policy, workload, clusters, from, judged_from: from, to, interval }
    }
}
