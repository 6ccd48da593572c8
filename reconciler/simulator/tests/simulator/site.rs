//! A site whose clusters are `x` and `y`, and whose time is counted in hours.

use std::collections::BTreeMap;

use fairsync_model::{Revision, Span, Time, parse_time};
use fairsync_policy::{Policy, PolicySet};
use fairsync_simulator::{Cluster, Job, Outcome, Simulation, Workload};

pub struct Site {
    pub policy: Policy,
    pub workload: Workload,
    pub clusters: BTreeMap<String, Cluster>,
}

pub fn hour(hours: u32) -> Time {
    parse_time("2026-01-01").unwrap() + Span::from_seconds(hours * 3_600).delta()
}

pub fn job(cluster: &str, group: &str, cores: i64, submit: u32, hours: u32) -> Job {
    Job::new(cluster, group, cores, hour(submit), Span::from_seconds(hours * 3_600))
}

pub fn policy(cluster: &str, groups: &str, rules: &str) -> Policy {
    let text = format!(
        "version: 1\nsite: s\ngroups: {{{groups}}}\nclusters: {{x: {{{cluster}}}, y: {{{cluster}}}}}\nrules: [{rules}]"
    );
    let files = [("s.yaml".into(), text)].into();
    let revision = Revision { id: "1".into(), author: None, subject: None, files };
    PolicySet::new(&revision, Vec::new()).site(None).unwrap().clone()
}

impl Site {
    /// `cluster` holds the keys of both clusters.
    pub fn new(cluster: &str, cores: i64, groups: &str, rules: &str) -> Self {
        let policy = policy(cluster, groups, rules);
        let clusters = ["x", "y"].map(|name| (name.to_owned(), Cluster::of_cores(cores))).into();
        Self { workload: Workload::new([&policy]), policy, clusters }
    }

    pub fn submit(mut self, job: Job, copies: usize) -> Self {
        self.workload.submit(job, copies);
        self
    }

    /// Gives each of `groups` more jobs of one core and one hour than can run.
    pub fn flood(self, cluster: &str, groups: &[&str]) -> Self {
        groups.iter().fold(self, |site, group| site.submit(job(cluster, group, 1, 0, 1), 20_000))
    }

    pub fn simulation(&self, judged_from: u32, to: u32) -> Simulation<'_> {
        let Self { policy, workload, clusters } = self;
        let (from, judged_from, to) = (hour(0), hour(judged_from), hour(to));
        Simulation { policy, workload, clusters, from, judged_from, to, interval: Span::HOUR }
    }

    pub fn run(&self, hours: u32) -> Outcome {
        self.simulation(0, hours).run().unwrap()
    }
}

#[track_caller]
pub fn assert_delivered(outcome: &Outcome, percents: &[(&str, f64)]) {
    for &(group, percent) in percents {
        let got = outcome.groups[group].delivered.unwrap() * 100.0;
        assert!((got - percent).abs() < 1.5, "{group} got {got}%, not {percent}%");
    }
}

/// Each group's median wait, in hours.
pub fn waits(outcome: &Outcome) -> Vec<i64> {
    outcome.groups.values().map(|group| group.wait_median_seconds.unwrap() / 3_600).collect()
}
