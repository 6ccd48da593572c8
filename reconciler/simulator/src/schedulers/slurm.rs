//! Slurm: partition tiers, multifactor priority, limits on accounts, and backfill around the first
//! job that does not fit.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use fairsync_model::{Decimal, PARENT, PARTITION, QOS, SlurmSetting, Time, Value};
use fairsync_policy::Group;
use indexmap::IndexSet;

use super::fair_tree::FairTree;
use super::pool::{Pool, Task, lineage};
use super::scheduler::Scheduler;
use super::values::{Objects, Values};
use crate::scene::Scene;
use crate::workload::USER_ID;
use crate::{Cluster, Multifactor, Resources};

const FAIRSHARE: &str = SlurmSetting::Fairshare.name();
const MAX_CORES: &str = SlurmSetting::MaxCores.name();
const ACCOUNT_PRIORITY: &str = SlurmSetting::AccountPriority.name();
const JOB_FACTOR: &str = SlurmSetting::JobFactor.name();
const TIER: &str = SlurmSetting::Tier.name();
const QOS_PRIORITY: &str = SlurmSetting::QosPriority.name();
pub const SETTINGS: [&str; 6] =
    [FAIRSHARE, MAX_CORES, ACCOUNT_PRIORITY, JOB_FACTOR, TIER, QOS_PRIORITY];

/// How many jobs that cannot start one pass looks at, like `bf_max_job_test`.
const DEPTH: usize = 100;

pub struct Slurm<'a> {
    groups: &'a [Group],
    weights: Multifactor,
    tree: FairTree,
    lanes: Vec<Lane>,
    /// By meta.
    lane_of: Vec<usize>,
    /// The lanes in which jobs wait.
    busy: Vec<usize>,
    /// By group.
    max_cores: Vec<Option<i64>>,
}

/// Jobs whose priorities differ only by their age.
#[derive(Default)]
struct Lane {
    group: usize,
    user: usize,
    partition: Option<String>,
    qos: Option<String>,
    tier: i64,
    /// Without age and fairshare.
    priority: f64,
    tasks: VecDeque<Task>,
}

/// The greatest goes first: by tier, priority, submit time and number. Then its lane and position.
type Candidate = (i64, u64, Reverse<(i64, u32)>, usize, usize);

/// For a cluster whose own weights are not known.
pub fn assumed_weights(objects: &Objects) -> Multifactor {
    let weight = |counts: bool| if counts { 1_000_000 } else { 0 };
    let is_ordered =
        [ACCOUNT_PRIORITY, JOB_FACTOR, QOS_PRIORITY].iter().any(|name| objects.is_ruled(name));
    Multifactor {
        association: weight(objects.is_ruled(ACCOUNT_PRIORITY)),
        fairshare: weight(objects.is_ruled(FAIRSHARE) || !is_ordered),
        partition: weight(objects.is_ruled(JOB_FACTOR)),
        qos: weight(objects.is_ruled(QOS_PRIORITY)),
        ..Multifactor::default()
    }
}

impl<'a> Slurm<'a> {
    pub fn new(scene: &Scene<'a>, place: usize, cluster: &Cluster, objects: &Objects) -> Self {
        let groups = &scene.policy.groups[..];
        let (mut users, mut lanes) = (IndexSet::new(), IndexSet::new());
        let mut lane_of = vec![0; scene.homes.len()];
        for (index, meta) in scene.workload.metas.iter().enumerate() {
            let Some(home) = scene.homes[index].filter(|home| home.place == place) else {
                continue;
            };
            let own = |key| meta.get(key)?.first().map(String::as_str);
            let of_group =
                |setting| lineage(groups, home.group).find_map(|g| objects.ruled(setting, g));
            let partition = own(PARTITION).or(of_group(JOB_FACTOR)).or(of_group(TIER));
            let qos = own(QOS).or(of_group(QOS_PRIORITY)).map(str::to_lowercase);
            let user = users.insert_full((home.group, own(USER_ID))).0;
            lane_of[index] = lanes.insert_full((home.group, user, partition, qos)).0;
        }
        let lane = |(group, user, partition, qos): (_, _, Option<&str>, _)| Lane {
            group,
            user,
            partition: partition.map(str::to_owned),
            qos,
            ..Lane::default()
        };
        // The jobs of no group share one account under the root.
        let accounts: Vec<_> = groups.iter().map(|group| group.parent).chain([None]).collect();
        let users: Vec<_> = users.into_iter().map(|(group, _)| group).collect();
        let weights = cluster.multifactor.unwrap_or_else(|| assumed_weights(objects));
        Self {
            groups,
            weights,
            tree: FairTree::new(&accounts, &users, &weights),
            lanes: lanes.into_iter().map(lane).collect(),
            lane_of,
            busy: Vec::new(),
            max_cores: Vec::new(),
        }
    }

    fn candidate(&self, at: usize, position: usize, now: i64) -> Option<Candidate> {
        let (lane, weights) = (&self.lanes[at], &self.weights);
        let task = lane.tasks.get(position)?;
        let age = ((now - task.submit) as f64 / weights.max_age.seconds() as f64).min(1.0);
        let fairshare = f64::from(weights.fairshare) * self.tree.factor(lane.user);
        let priority = lane.priority + fairshare + f64::from(weights.age) * age;
        Some((lane.tier, priority as u64, Reverse((task.submit, task.job)), at, position))
    }

    /// The cores that the limits of a group, and of those above it, still allow.
    fn allowance(&self, group: usize, pool: &Pool) -> i64 {
        let left = |group: usize| Some(self.max_cores[group]? - pool.held[group]);
        lineage(self.groups, group).filter_map(left).min().unwrap_or(i64::MAX)
    }
}

impl Scheduler for Slurm<'_> {
    fn configure(&mut self, values: &Values, at: Time) {
        let groups = self.groups;
        let share = |(position, group): (usize, &Group)| match values.of_group(FAIRSHARE, position)
        {
            Some(Value::Number(share)) => Some(share.to_f64()),
            Some(Value::Word(word)) if word == PARENT => None,
            _ if group.due.passes_through => None,
            _ => Some(group.share(at).max(group.pledge(at)).to_f64()),
        };
        self.tree.set_shares(groups.iter().enumerate().map(share));
        let limit = |group| values.number(MAX_CORES, group).map(|cores| cores as i64);
        self.max_cores = (0..=groups.len()).map(limit).collect();
        let Multifactor { association, partition, qos, .. } = self.weights;
        let scaled =
            [(ACCOUNT_PRIORITY, association), (JOB_FACTOR, partition), (QOS_PRIORITY, qos)];
        let [association, partition, qos] =
            scaled.map(|(setting, weight)| f64::from(weight) / values.largest(setting).max(1.0));
        for lane in &mut self.lanes {
            let of = |setting, object: &Option<String>| {
                values.of_object(setting, object.as_ref()?)?.number().map(Decimal::to_f64)
            };
            let inherited =
                lineage(groups, lane.group).find_map(|g| values.number(ACCOUNT_PRIORITY, g));
            lane.tier = of(TIER, &lane.partition).map_or(1, |tier| tier as i64);
            lane.priority = association * inherited.unwrap_or(0.0)
                + partition * of(JOB_FACTOR, &lane.partition).unwrap_or(1.0)
                + qos * of(QOS_PRIORITY, &lane.qos).unwrap_or(0.0);
        }
    }

    fn submit(&mut self, task: Task) {
        let lane = self.lane_of[task.meta as usize];
        if self.lanes[lane].tasks.is_empty() {
            self.busy.push(lane);
        }
        self.lanes[lane].tasks.push_back(task);
    }

    fn schedule(&mut self, pool: &mut Pool, now: i64) {
        if self.busy.len() > 1 && self.weights.fairshare > 0 {
            self.tree.rank(now);
        }
        let heads = self.busy.iter().filter_map(|&lane| self.candidate(lane, 0, now));
        let mut candidates: BinaryHeap<_> = heads.collect();
        // When the first job that does not fit will, and what it leaves free then.
        let mut reserved: Option<(i64, Resources)> = None;
        let mut passed_over = 0;
        while pool.free.cores > 0
            && passed_over < DEPTH
            && let Some((.., lane, mut position)) = candidates.pop()
        {
            let task = self.lanes[lane].tasks[position];
            let allowance = self.allowance(task.group, pool);
            let outlasts = |&(time, _): &(i64, Resources)| now + task.limit > time;
            let is_in_the_way = reserved.filter(outlasts).is_some_and(|(_, s)| !task.need.fits(s));
            if task.need.cores > allowance {
                // A job that a limit holds back holds up no other.
                if allowance <= 0 || position >= DEPTH {
                    continue;
                }
                position += 1;
            } else if task.need.fits(pool.free) && !is_in_the_way {
                if let Some((_, spare)) = reserved.as_mut().filter(|reserved| outlasts(reserved)) {
                    *spare -= task.need;
                }
                self.lanes[lane].tasks.remove(position);
                pool.start(task, now);
            } else {
                reserved.get_or_insert_with(|| pool.earliest(task.need));
                passed_over += 1;
                position += 1;
            }
            candidates.extend(self.candidate(lane, position, now));
        }
        self.busy.retain(|&lane| !self.lanes[lane].tasks.is_empty());
    }

    fn usage(&mut self, now: i64) -> Vec<f64> {
        self.tree.usage(now)
    }

    fn bill(&mut self, task: &Task, rate: f64, now: i64) {
        self.tree.bill(self.lanes[self.lane_of[task.meta as usize]].user, rate, now);
    }
}
