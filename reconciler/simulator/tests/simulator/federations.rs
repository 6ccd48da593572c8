//! `fairshare` on seeded federations, against the max-min allocation.
//!
//! FAIRSYNC_FEDERATIONS says how many are played.

use std::collections::BTreeMap;

use fairsync_model::{Revision, Span};
use fairsync_policy::{Policy, PolicySet};
use fairsync_simulator::{Cluster, Job, Outcome, Simulation, Workload};

use crate::max_min::{Node, fair};
use crate::site::hour;

/// In hours. Groups come and go before the first of these.
const SETTLED: u32 = 14 * 24;
const JUDGED_FROM: u32 = 28 * 24;
const END: u32 = 42 * 24;
const ENDLESS: f64 = 1e9;

struct Federation {
    seed: u64,
    random: fastrand::Rng,
    nodes: Vec<Node>,
    clusters: Vec<f64>,
    jobs: Vec<(Job, usize)>,
}

impl Federation {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let clusters = (0..random.usize(2..=5)).map(|_| f64::from(64 << random.u8(0..4))).collect();
        let mut federation = Self { seed, random, nodes: Vec::new(), clusters, jobs: Vec::new() };
        let levels = federation.random.u8(1..=3);
        federation.add_siblings(None, levels);
        federation
    }

    fn add_siblings(&mut self, parent: Option<usize>, levels: u8) {
        for _ in 0..self.random.usize(2..=if parent.is_none() { 4 } else { 3 }) {
            let (index, share) =
                (self.nodes.len(), [1.0, 1.0, 2.0, 3.0, 5.0, 10.0][self.random.usize(..6)]);
            self.nodes.push(Node { parent, share, wants: vec![0.0; self.clusters.len()] });
            if levels > 1 && self.random.f64() < 0.6 {
                self.add_siblings(Some(index), levels - 1);
            } else {
                self.add_work(index);
            }
        }
    }

    /// A tenth of the groups leave, a fifth are modest, and a fifth come late.
    fn add_work(&mut self, group: usize) {
        let (kind, turn) = (self.random.u8(..10), self.random.u32(24..SETTLED));
        let home = self.random.usize(..self.clusters.len());
        for cluster in 0..self.clusters.len() {
            if cluster != home && self.random.bool() {
                continue;
            }
            let (size, modest) =
                (self.clusters[cluster], self.clusters[cluster] * (0.02 + 0.2 * self.random.f64()));
            self.nodes[group].wants[cluster] = match kind {
                0 => self.submit(group, cluster, modest / 4.0, 0..turn, 1) * 0.0,
                1..=2 => self.submit(group, cluster, modest, 0..END, 1),
                3..=4 => self.submit(group, cluster, 1.5 * size, turn..END, 4) * ENDLESS,
                _ => self.submit(group, cluster, 1.5 * size, 0..END, 4) * ENDLESS,
            };
        }
    }

    fn is_slurm(&self, cluster: usize) -> bool {
        (self.seed + cluster as u64).is_multiple_of(2)
    }

    /// Arrays of `copies` jobs of 1 to 24 hours, which together ask for `cores` all the time. On Slurm they have 1 to 8
    /// cores. On HTCondor all have 2, since no quota gets a wide job past a stream of narrow ones.
    fn submit(
        &mut self,
        group: usize,
        cluster: usize,
        cores: f64,
        hours: std::ops::Range<u32>,
        copies: usize,
    ) -> f64 {
        let mut time = f64::from(hours.start);
        while time < f64::from(hours.end) {
            let (size, length) = (1 << self.random.u8(..4), 24_f64.powf(self.random.f64()));
            let size = if self.is_slurm(cluster) { size } else { 2 };
            let submit = hour(0) + Span::from_seconds((time * 3_600.0) as u32).delta();
            let runtime = Span::from_seconds((length * 3_600.0) as u32);
            self.jobs.push((
                Job::new(&format!("c{cluster}"), &format!("g{group}"), size, submit, runtime),
                copies,
            ));
            time += size as f64 * length * copies as f64 / cores;
        }
        cores
    }

    fn groups(&self, parent: Option<usize>) -> String {
        let own = self.nodes.iter().enumerate().filter(|(_, node)| node.parent == parent);
        let own = own.map(|(index, node)| {
            format!("g{index}: {{share: {}, subgroups: {}}}", node.share, self.groups(Some(index)))
        });
        format!("{{{}}}", own.collect::<Vec<_>>().join(", "))
    }

    /// Slurm and HTCondor take turns. Without `fairshare`, each has the tree's plain shares.
    fn policy(&self, is_fair: bool) -> Policy {
        let names: Vec<_> = (0..self.clusters.len()).map(|index| format!("c{index}")).collect();
        let (mut clusters, mut rules) = (Vec::new(), Vec::new());
        for (cluster, name) in names.iter().enumerate() {
            let (kind, set) = [
                ("slurm", "account.fairshare"),
                ("htcondor", "group.quota_dynamic, total: 1, accept_surplus: true"),
            ][usize::from(!self.is_slurm(cluster))];
            let fair = format!("fairshare, half_life: 7d, consumed_on: [{}]", names.join(", "));
            clusters.push(format!("{name}: {{kind: {kind}}}"));
            rules.push(format!(
                "{{name: {name}, target: {name}, set: {set}, kind: {}}}",
                if is_fair { &fair } else { "fixed" }
            ));
        }
        let text = format!(
            "version: 1\nsite: s\ngroups: {}\nclusters: {{{}}}\nrules: [{}]",
            self.groups(None),
            clusters.join(", "),
            rules.join(", ")
        );
        let files = [("s.yaml".into(), text)].into();
        let revision = Revision { id: "1".into(), author: None, subject: None, files };
        PolicySet::new(&revision, Vec::new()).site(None).unwrap().clone()
    }

    fn run(&self, policy: &Policy, interval: Span) -> Outcome {
        let mut workload = Workload::new([policy]);
        self.jobs.iter().for_each(|(job, copies)| workload.submit(job.clone(), *copies));
        let sized = self.clusters.iter().enumerate();
        let clusters: BTreeMap<_, _> = sized
            .map(|(index, &cores)| (format!("c{index}"), Cluster::of_cores(cores as i64)))
            .collect();
        let (from, judged_from, to) = (hour(0), hour(JUDGED_FROM), hour(END));
        Simulation {
            policy,
            workload: &workload,
            clusters: &clusters,
            from,
            judged_from,
            to,
            interval,
        }
        .run()
        .unwrap()
    }
}

/// In points, with fairshare and then without.
#[derive(Debug)]
struct Verdict {
    miss: [f64; 2],
    utilization: [f64; 2],
    /// Groups that have a fair part of a core or more, and got nothing.
    starved: usize,
}

fn play(seed: u64) -> Verdict {
    let federation = Federation::new(seed);
    let Federation { nodes, clusters, .. } = &federation;
    let cores = fair(nodes, clusters);
    let all: f64 = nodes
        .iter()
        .zip(&cores)
        .filter(|(node, _)| node.parent.is_none())
        .map(|(_, cores)| cores)
        .sum();
    let runs = [(true, Span::HOUR), (false, Span::days(7))];
    let outcomes =
        runs.map(|(is_fair, interval)| federation.run(&federation.policy(is_fair), interval));
    let delivered = |outcome: &Outcome, group: usize| {
        outcome.groups[&format!("g{group}")].delivered.unwrap_or_default()
    };
    let miss = |outcome| {
        (0..nodes.len())
            .map(|group| 100.0 * (delivered(outcome, group) - cores[group] / all.max(1.0)).abs())
            .fold(0.0, f64::max)
    };
    let utilization = |outcome: &Outcome| {
        let used = outcome
            .clusters
            .values()
            .map(|one| one.utilization.unwrap_or_default() * one.capacity.cores as f64);
        100.0 * used.sum::<f64>() / clusters.iter().sum::<f64>()
    };
    if miss(&outcomes[0]) > 2.0 {
        println!("seed {seed}, on {clusters:?} cores:");
        for (group, Node { parent, share, wants }) in nodes.iter().enumerate() {
            let hours = outcomes[0].groups[&format!("g{group}")].charge_hours.values();
            let got: Vec<_> = hours.map(|hours| hours / f64::from(END - JUDGED_FROM)).collect();
            println!(
                "  g{group} of {parent:?}, share {share}: fair {:.0}, got {got:.0?} of {wants:.0?}",
                cores[group]
            );
        }
    }
    let starved = (0..nodes.len())
        .filter(|&group| cores[group] >= 1.0 && delivered(&outcomes[0], group) == 0.0)
        .count();
    Verdict {
        miss: outcomes.each_ref().map(miss),
        utilization: outcomes.each_ref().map(utilization),
        starved,
    }
}

#[test]
fn groups_get_their_max_min_parts_and_no_core_stands_idle_for_it() {
    let count = std::env::var("FAIRSYNC_FEDERATIONS").map_or(1_u64, |count| count.parse().unwrap());
    let verdicts: Vec<_> = (0..count)
        .map(|seed| (seed, play(seed)))
        .inspect(|played| println!("{played:.1?}"))
        .collect();
    let within =
        |side: usize| verdicts.iter().filter(|(_, verdict)| verdict.miss[side] <= 2.0).count();
    println!("of {count}, within 2 points: {} with fairshare, {} without", within(0), within(1));
    for (seed, Verdict { utilization: [with, without], starved, .. }) in &verdicts {
        assert!(*with >= without - 1.0 && *starved == 0, "seed {seed}");
    }
    assert!(within(0) * 100 >= verdicts.len() * 95);
}
