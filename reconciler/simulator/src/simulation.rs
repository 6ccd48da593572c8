//! One run of one policy.

use std::collections::BTreeMap;
use std::ops::Range;

use fairsync_model::text::grouped;
use fairsync_model::{ClusterSnapshot, Plan, Span, Time};
use fairsync_policy::Policy;

use crate::judge::{fraction, judge};
use crate::run::run;
use crate::scene::Scene;
use crate::{Cluster, Outcome, Resources, Workload, schedulers};

const MOST_PLANS: i64 = 1_000_000;

/// Jobs that started before `from` are the past, and count as they were recorded.
#[derive(Clone)]
pub struct Simulation<'a> {
    /// It may have no rules: each cluster then goes by the tree's plain shares.
    pub policy: &'a Policy,
    pub workload: &'a Workload,
    /// By the policy's name. The jobs of any other cluster run as they were recorded.
    pub clusters: &'a BTreeMap<String, Cluster>,
    /// The time of the first plan.
    pub from: Time,
    /// The outcome covers what ran, and what was submitted, from then until `to`.
    pub judged_from: Time,
    pub to: Time,
    /// Between two plans.
    pub interval: Span,
}

/// What the schedulers did with values that no plan changed.
pub struct Stretch {
    /// For each job of the workload, in its order.
    pub starts: Vec<Option<Time>>,
    /// What each shows at the end, with its queue and its own count of usage.
    pub clusters: BTreeMap<String, ClusterSnapshot>,
}

impl Simulation<'_> {
    pub fn run(&self) -> Result<Outcome, String> {
        let mut policy = self.policy.clone();
        policy.rules.iter_mut().for_each(|rule| rule.is_terse = true);
        Simulation { policy: &policy, ..self.clone() }.run_watching(&mut |_| {})
    }

    /// `watch` is shown each plan, with its explanations, which makes this several times as slow.
    pub fn run_watching(&self, watch: &mut dyn FnMut(&Plan)) -> Result<Outcome, String> {
        self.check()?;
        let scene = Scene::new(self.policy, self.workload, self.clusters, self.from..self.to);
        let (starts, control) =
            run(&scene, self.interval, &mut |control, at| control.cycle(at, watch));
        let mut outcome = judge(&scene, self.judged(), |job| starts[job]);
        for (position, group) in outcome.groups.values_mut().enumerate() {
            let by_rule = control.dues.total(position, self.judged().start);
            group.due = by_rule.map_or(group.due, |(sum, samples)| fraction(sum, samples));
        }
        Ok(Outcome { notes: [scene.notes(), control.notes()].concat(), ..outcome })
    }

    /// Runs the schedulers alone, on each cluster's `snapshot`, for a caller that plans by itself.
    pub fn run_unplanned(&self) -> Result<Stretch, String> {
        self.check()?;
        let scene = Scene::new(self.policy, self.workload, self.clusters, self.from..self.to);
        let (starts, control) =
            run(&scene, self.interval, &mut |control, at| control.keep_values(at));
        let starts = starts.into_iter().map(|start| Time::from_timestamp(start?, 0)).collect();
        Ok(Stretch { starts, clusters: control.into_clusters(self.to) })
    }

    /// The same figures, with each job starting when its record says.
    pub(crate) fn recorded(&self) -> Outcome {
        let scene = Scene::new(self.policy, self.workload, self.clusters, self.from..self.to);
        judge(&scene, self.judged(), |job| self.workload.entries[job].start)
    }

    fn judged(&self) -> Range<i64> {
        self.judged_from.timestamp()..self.to.timestamp()
    }

    fn check(&self) -> Result<(), String> {
        let [from, judged_from, to] = [self.from, self.judged_from, self.to].map(|t| t.timestamp());
        if !(from..to).contains(&judged_from) {
            return Err("the simulation must end after it begins".to_owned());
        }
        if (to - from).checked_div(self.interval.seconds()).is_none_or(|plans| plans > MOST_PLANS) {
            let most = grouped(MOST_PLANS);
            return Err(format!("that is more than {most} plans; take a longer interval"));
        }
        for (name, Cluster { capacity, .. }) in self.clusters {
            let kind = self.policy.targets.get(name);
            if kind.is_none_or(|&kind| schedulers::settings(kind).is_empty()) {
                return Err(format!("the policy has no slurm, htcondor or csv2 cluster `{name}`"));
            }
            let amounts = [capacity.cores, capacity.memory, capacity.gpus];
            if amounts.iter().any(|amount| !(0..=Resources::MOST).contains(amount)) {
                let most = grouped(Resources::MOST);
                return Err(format!("the capacity of {name} is not between 0 and {most}"));
            }
        }
        Ok(())
    }
}
