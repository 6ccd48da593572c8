//! The clusters and their collectors. Between two polls, the simulator's model of Slurm starts jobs
//! by the values that the daemon has written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Error, Result};
use chrono::TimeDelta;
use fairsync_engine::{Clusters, Policy};
use fairsync_ledger::Ledger;
use fairsync_model::{
    Change, ClusterKind, Delivery, Heartbeat, Multifactor, Span, Submission, Time,
};
use fairsync_simulator::{Cluster, Simulation, Workload};

use super::example::{Example, accept};
use super::jobs::{Job, submitted};
use super::target::Simulated;

const COLLECTOR: &str = "synthetic";
/// A job that has waited this long is cancelled.
const PATIENCE: TimeDelta = TimeDelta::days(2);
/// Slurm's own count of usage has all but forgotten a job that was submitted this long ago.
const MEMORY: TimeDelta = TimeDelta::days(7);
/// After a longer pause, the clusters have stood still for the rest of it.
const MOST_CAUGHT_UP: TimeDelta = TimeDelta::days(14);
const LONGEST_STEP: Span = Span::days(1);

pub struct World {
    example: &'static Example,
    /// The accounts that the clusters have, whatever becomes of the daemon's policy.
    accounts: Policy,
    pub targets: BTreeMap<&'static str, Arc<Simulated>>,
    jobs: Vec<Job>,
    /// How far it has come.
    time: Time,
}

impl World {
    /// With empty clusters.
    pub fn new(example: &'static Example, time: Time) -> Result<Self> {
        let accounts = accept("", example.policy(time))?.policy;
        let targets = example.clusters.iter().map(|&(name, _)| (name, Arc::default())).collect();
        Ok(Self { example, accounts, targets, jobs: Vec::new(), time })
    }

    /// As it was when the ledger last heard of it.
    pub async fn restore(example: &'static Example, ledger: &Ledger, now: Time) -> Result<Self> {
        let beats = ledger.heartbeats().await?.into_iter().map(|(_, beat)| beat);
        let last = beats.filter(|beat| beat.collector == COLLECTOR).map(|beat| beat.time).max();
        let mut world = Self::new(example, last.unwrap_or(now).min(now - Span::SECOND.delta()))?;
        let (since, time) = (world.time - MEMORY, world.time);
        let mut runs = BTreeMap::new();
        let visit = ledger.visit((since, time), i64::MAX, |record| {
            runs.insert(record.record_id, (record.start_time, record.stop_time));
        });
        visit.await?;
        world.time = time.max(now - MOST_CAUGHT_UP);
        if world.time == time {
            world.jobs = submitted(example.streams, since, time);
        }
        for job in &mut world.jobs {
            job.start = runs.remove(&job.id).map(|(start, _)| start);
        }
        // Any other job that was left running, as by an earlier release's demo, would never end.
        let open = runs.into_iter().filter(|(_, (_, stop))| stop.is_none());
        let closed = open.map(|(record_id, (start, _))| {
            Submission::new(Change::Close { record_id, stop_time: time.max(start) }, COLLECTOR)
        });
        ledger.submit(&Vec::from_iter(closed)).await?;
        for (key, owned) in ledger.state(example.site).await?.owned.iter() {
            let target = world.targets.get(&*key.cluster);
            target.inspect(|target| target.set(&key.setting, &key.object, &owned.applied));
        }
        Ok(world)
    }

    /// Whatever a policy names, these are the only clusters that it can reach.
    pub fn clusters(&self) -> Clusters {
        let mut all = BTreeMap::new();
        for (name, target) in &self.targets {
            if let Clusters::Configured(one) =
                Clusters::only(name, ClusterKind::Slurm, target.clone())
            {
                all.extend(one);
            }
        }
        Clusters::Configured(all)
    }

    /// Runs the clusters, and stores what their collectors would have sent.
    pub async fn run_until(&mut self, ledger: &Ledger, end: Time) -> Result<()> {
        while self.time < end {
            let (from, to) = (self.time, end.min(self.time + LONGEST_STEP.delta()));
            self.schedule(from, to)?;
            self.time = to;
            let poll = |site_id: &str| {
                let is_news =
                    |time: Option<Time>| time.is_some_and(|time| (from..to).contains(&time));
                let own = self.jobs.iter().filter(|job| job.site_id == site_id);
                let news = own.filter(|job| is_news(job.start) || is_news(job.stop()));
                let (site_id, collector) = (site_id.to_owned(), COLLECTOR.to_owned());
                let delivery = Delivery {
                    records: news.filter_map(|job| job.record(to)).collect(),
                    heartbeat: Some(Heartbeat { site_id, collector, time: to }),
                    ..Delivery::default()
                };
                Submission { received: to, ..Submission::new(Change::Deliver(delivery), COLLECTOR) }
            };
            let sites = BTreeSet::from_iter(self.example.streams.iter().map(|one| one.site_id));
            ledger.submit(&Vec::from_iter(sites.into_iter().map(poll))).await?;
        }
        Ok(())
    }

    fn schedule(&mut self, from: Time, to: Time) -> Result<()> {
        self.jobs.retain(|job| {
            from - job.request.submit < if job.start.is_some() { MEMORY } else { PATIENCE }
        });
        self.jobs.extend(submitted(self.example.streams, from, to));
        let is_queued = |job: &Job| {
            let mut own = self.accounts.clusters.iter().map(|cluster| &cluster.source);
            own.any(|one| {
                self.targets.contains_key(&*one.name) && one.matcher.matches(&job.request.meta)
            })
        };
        let mut workload = Workload::new([&self.accounts]);
        for job in &mut self.jobs {
            job.start = job.start.or_else(|| (!is_queued(job)).then_some(job.request.submit));
            match job.run() {
                Some(record) => workload.record(&record),
                None => workload.submit(job.request.clone(), 1),
            }
        }
        let multifactor = Some(Multifactor {
            fairshare: 100_000,
            partition: 100_000,
            half_life: Some(Span::days(2)),
            ..Multifactor::default()
        });
        let cluster = |&(name, capacity): &(&str, _)| {
            let snapshot = self.targets[name].values();
            (name.to_owned(), Cluster { capacity, multifactor, snapshot })
        };
        let simulation = Simulation {
            policy: &self.accounts,
            workload: &workload,
            clusters: &self.example.clusters.iter().map(cluster).collect(),
            from,
            judged_from: from,
            to,
            interval: LONGEST_STEP,
        };
        let stretch = simulation.run_unplanned().map_err(Error::msg)?;
        for (job, start) in self.jobs.iter_mut().zip(stretch.starts) {
            job.start = job.start.or(start);
        }
        for (name, seen) in stretch.clusters {
            self.targets[&*name].show(seen);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fairsync_model::{SlurmSetting, Value};

    use super::super::example::CAMPUS;
    use super::*;

    /// How many jobs of astro start in three days, with this value on the CPU cluster.
    fn started(setting: SlurmSetting, value: i64) -> usize {
        let day = |day: i64| Time::from_timestamp(1_800_000_000 + day * 86_400, 0).unwrap();
        let mut world = World::new(&CAMPUS, day(0)).unwrap();
        world.targets["cpu"].set(setting.name(), "astro", &Value::whole(value));
        (0..3).for_each(|n| world.schedule(day(n), day(n + 1)).unwrap());
        world.jobs.iter().filter(|job| job.id.contains("astro") && job.start.is_some()).count()
    }

    #[test]
    fn jobs_follow_the_values_that_are_written() {
        let [last, first] = [0, 1_000].map(|share| started(SlurmSetting::Fairshare, share));
        assert!(first > 2 * last, "{first} against {last}");
        assert_eq!(started(SlurmSetting::MaxCores, 0), 0);
    }
}
