//! HTCondor's group quotas. Free cores go, from the top of the tree down, to the group that holds
//! the least of its quota. Nothing is reserved and nothing is evicted.

use fairsync_model::{ACCEPT_SURPLUS, Decimal, HtcondorSetting, Time};
use fairsync_planner::tree_dues;
use fairsync_policy::Group;

use super::pool::{Pool, Task};
use super::queue::Queue;
use super::scheduler::Scheduler;
use super::values::Values;
use crate::Resources;

const STATIC: &str = HtcondorSetting::Quota.name();
const DYNAMIC: &str = HtcondorSetting::DynamicQuota.name();
pub const SETTINGS: [&str; 3] = [STATIC, DYNAMIC, ACCEPT_SURPLUS];

pub struct Htcondor<'a> {
    groups: &'a [Group],
    cores: i64,
    /// For each group, and last for the root, whose own jobs are those of no group.
    nodes: Vec<Node>,
}

#[derive(Clone, Default)]
struct Node {
    children: Vec<usize>,
    queue: Queue,
    quota: f64,
    /// What its children leave of it.
    own_quota: f64,
    accepts_surplus: bool,
}

impl<'a> Htcondor<'a> {
    pub fn new(groups: &'a [Group], cores: i64) -> Self {
        let mut nodes = vec![Node::default(); groups.len() + 1];
        for (position, group) in groups.iter().enumerate() {
            nodes[group.parent.unwrap_or(groups.len())].children.push(position);
        }
        Self { groups, cores, nodes }
    }

    /// Gives each child of `parent` its quota. `plain` is what the tree would give.
    fn divide(&mut self, parent: usize, values: &Values, plain: &dyn Fn(usize) -> f64) {
        let whole = self.nodes[parent].quota;
        let given = |&child: &usize| {
            let fixed = values.number(STATIC, child);
            (child, fixed, values.number(DYNAMIC, child).filter(|_| fixed.is_none()))
        };
        let given: Vec<_> = self.nodes[parent].children.iter().map(given).collect();
        let is_plain = given.iter().all(|(_, fixed, part)| fixed.or(*part).is_none());
        let left = (whole - given.iter().filter_map(|one| one.1).sum::<f64>()).max(0.0);
        let parts = given.iter().filter_map(|one| one.2).sum::<f64>().max(1.0);
        let mut own_quota = whole;
        for (child, fixed, part) in given {
            let quota = fixed.or(part.map(|part| left * part / parts));
            let node = &mut self.nodes[child];
            node.quota = if is_plain { whole * plain(child) } else { quota.unwrap_or(0.0) };
            // A group that HTCondor does not know runs on what the others leave.
            node.accepts_surplus = quota.is_none()
                || values.number(ACCEPT_SURPLUS, child).is_some_and(|flag| flag > 0.0);
            own_quota -= node.quota;
        }
        self.nodes[parent].own_quota = own_quota.max(0.0);
    }

    /// The next job of this group or of one below it.
    fn next(&self, at: usize, pool: &Pool, mut room: Resources) -> Option<&Task> {
        let node = &self.nodes[at];
        if !node.accepts_surplus {
            room.cores = room.cores.min((node.quota + 0.5) as i64 - pool.held[at]);
        }
        let hunger = |held: i64, quota: f64| match quota > 1e-6 {
            true => (false, held as f64 / quota),
            false => (true, held as f64),
        };
        let own = node.queue.oldest_within(room);
        let mut best = own.map(|task| (hunger(pool.demand[at].running, node.own_quota), task));
        for &child in node.children.iter().filter(|&&child| pool.wanted[child] > 0) {
            let rank = hunger(pool.held[child], self.nodes[child].quota);
            if best.is_none_or(|(least, _)| rank <= least)
                && let Some(task) = self.next(child, pool, room)
                && best.is_none_or(|(least, other)| (rank, task.submit) < (least, other.submit))
            {
                best = Some((rank, task));
            }
        }
        best.map(|(_, task)| task)
    }
}

impl Scheduler for Htcondor<'_> {
    fn configure(&mut self, values: &Values, at: Time) {
        let (groups, cores) = (self.groups, Decimal::whole(self.cores));
        let dues = std::cell::LazyCell::new(|| tree_dues(groups, cores, at));
        let plain = |group: usize| {
            let above = groups[group].parent.map_or(1.0, |parent| dues[parent].to_f64());
            if above > 0.0 { dues[group].to_f64() / above } else { 0.0 }
        };
        let root = groups.len();
        (self.nodes[root].quota, self.nodes[root].accepts_surplus) = (cores.to_f64(), true);
        for parent in [root].into_iter().chain(0..root) {
            self.divide(parent, values, &plain);
        }
    }

    fn submit(&mut self, task: Task) {
        self.nodes[task.group].queue.push(task);
    }

    fn schedule(&mut self, pool: &mut Pool, now: i64) {
        while pool.free.cores > 0
            && let Some(&task) = self.next(self.groups.len(), pool, pool.free)
        {
            self.nodes[task.group].queue.remove(&task);
            pool.start(task, now);
        }
    }
}
