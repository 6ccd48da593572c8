//! A cluster's resources as one pool, and who holds them.

use std::collections::BTreeMap;

use fairsync_model::Demand;
use fairsync_policy::Group;

use crate::Resources;

/// A job as a scheduler sees it.
#[derive(Clone, Copy)]
pub struct Task {
    pub job: u32,
    pub meta: u32,
    /// Its position in the policy. The one after the last stands for no group.
    pub group: usize,
    pub need: Resources,
    pub submit: i64,
    /// How long it is expected to run.
    pub limit: i64,
}

pub struct Pool<'a> {
    groups: &'a [Group],
    pub free: Resources,
    /// By group, the cores of its own jobs.
    pub demand: Vec<Demand>,
    /// By group, the cores that it and all below it hold.
    pub held: Vec<i64>,
    /// The cores that they wait for.
    pub wanted: Vec<i64>,
    /// What has started since this list was last emptied.
    pub started: Vec<Task>,
    /// By the time of its expected end, and its number.
    running: BTreeMap<(i64, u32), Resources>,
}

/// A group and those above it.
pub fn lineage(groups: &[Group], group: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(group), |&at| groups.get(at)?.parent)
}

impl<'a> Pool<'a> {
    pub fn new(groups: &'a [Group], capacity: Resources) -> Self {
        let all = groups.len() + 1;
        Self {
            groups,
            free: capacity,
            demand: vec![Demand::default(); all],
            held: vec![0; all],
            wanted: vec![0; all],
            started: Vec::new(),
            running: BTreeMap::new(),
        }
    }

    pub fn wait(&mut self, task: &Task) {
        self.count(task.group, 0, task.need.cores);
    }

    /// Starts a job that has waited.
    pub fn start(&mut self, task: Task, now: i64) {
        self.count(task.group, task.need.cores, -task.need.cores);
        self.free -= task.need;
        self.running.insert((now + task.limit, task.job), task.need);
        self.started.push(task);
    }

    pub fn stop(&mut self, task: &Task, start: i64) {
        self.count(task.group, -task.need.cores, 0);
        self.free += task.need;
        self.running.remove(&(start + task.limit, task.job));
    }

    fn count(&mut self, group: usize, running: i64, idle: i64) {
        self.demand[group].running += running;
        self.demand[group].idle += idle;
        for group in lineage(self.groups, group) {
            self.held[group] += running;
            self.wanted[group] += idle;
        }
    }

    /// When `need` will fit at the latest, and what will be free beside it then.
    pub fn earliest(&self, need: Resources) -> (i64, Resources) {
        let (mut time, mut free) = (i64::MIN, self.free);
        for (&(end, _), &held) in &self.running {
            if end > time && need.fits(free) {
                break;
            }
            time = end;
            free += held;
        }
        free -= need;
        (time, free)
    }
}
