//! A pool whose owners share nodes, and the judge of what those are told, by the manual.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{
    Allotment, ClusterSnapshot, Demand, JournalEntry, Node, SHARED_GROUPS, SettingKey, State, Value,
};

use crate::slot::{FARM, LEND, NODES, OWNERS};
use crate::story::Invariant;
use crate::world::World;

const CORES_EACH: i64 = 10;
/// The default of `share_after`, in seconds.
const SHARE_AFTER: i64 = 600;

pub struct Farm {
    up: BTreeSet<&'static str>,
    /// By owner, in nodes.
    pub demand: BTreeMap<&'static str, usize>,
    /// Every value that an owner's nodes could pull, in order.
    pub served: Vec<(&'static str, Value)>,
    /// How many nodes each cycle would have shared of an owner, with the time.
    wanted: Vec<(&'static str, usize, i64)>,
    is_observed: bool,
}

fn key(owner: &str) -> SettingKey {
    SettingKey { cluster: FARM.into(), setting: SHARED_GROUPS.into(), object: owner.into() }
}

impl Farm {
    pub fn new() -> Self {
        let demand = OWNERS.map(|owner| (owner, 3)).into();
        Self {
            up: NODES.into(),
            demand,
            served: Vec::new(),
            wanted: Vec::new(),
            is_observed: false,
        }
    }

    pub fn reboot(&mut self, node: &'static str) {
        if !self.up.remove(node) {
            self.up.insert(node);
        }
        self.forget_waits();
    }

    /// A changed rule does not wait, and counts of nodes do not compare across a reboot.
    pub fn forget_waits(&mut self) {
        self.wanted.clear();
    }

    pub fn observe(&mut self) -> ClusterSnapshot {
        self.is_observed = true;
        let node = |&name: &&str| (name.to_owned(), Node { cores: CORES_EACH, ..Node::default() });
        let jobs = |(&owner, &nodes): (&&str, &usize)| {
            (owner.to_owned(), Demand { running: 0, idle: nodes as i64 * CORES_EACH })
        };
        ClusterSnapshot {
            nodes: self.up.iter().map(node).collect(),
            demand: Some(self.demand.iter().map(jobs).collect()),
            settings: [(SHARED_GROUPS.to_owned(), Default::default())].into(),
            ..ClusterSnapshot::default()
        }
    }

    fn last(&self, owner: &str) -> Option<&Value> {
        self.served.iter().rfind(|(own, _)| *own == owner).map(|(_, value)| value)
    }

    fn up_of(&self, owner: &'static str) -> impl Iterator<Item = &'static str> {
        self.up.iter().copied().filter(move |node| node.starts_with(owner))
    }

    /// Those that are up.
    fn shared(&self, owner: &'static str, value: Option<&Value>) -> BTreeSet<&'static str> {
        let told = value.and_then(Allotment::read).unwrap_or_default();
        self.up_of(owner).filter(|&node| told.shared.contains(node)).collect()
    }
}

impl World {
    fn nodes_to_share(&self, owner: &'static str) -> usize {
        let up = self.farm.up_of(owner).count();
        match self.oracle.policy.rates[owner] {
            Some(quarters) => (up * quarters + 2) / 4,
            None => up.saturating_sub(self.farm.demand[owner]),
        }
    }

    /// After a cycle or a rollback. With `is_complete`, nothing kept it from acting.
    pub fn check_sharing(&mut self, state: &State, is_complete: bool) {
        let is_free = std::mem::take(&mut self.farm.is_observed)
            && !self.oracle.is_suspended(LEND, self.clock, self.cores);
        for owner in OWNERS {
            let (old, new) = (self.farm.last(owner).cloned(), state.owned.get(&key(owner)));
            let new = new.map(|owned| owned.applied.clone());
            let has_moved = old != new;
            if has_moved {
                self.tell(format!("  {owner} is told {new:?}"));
                let why =
                    || format!("{owner} moves while it is suspended, or its pool is not seen");
                self.oracle.story.require(Invariant::Suspension, is_free && new.is_some(), why);
            }
            if self.oracle.rollback.is_some() {
                self.farm.forget_waits();
                if has_moved {
                    self.count("nodes are rolled back");
                    let has_had = |new: &Value| {
                        Allotment::read(new).is_none()
                            || self.farm.served.contains(&(owner, new.clone()))
                    };
                    let why = || format!("{owner} never had {new:?}");
                    self.oracle.story.require(Invariant::Rollback, new.iter().all(has_had), why);
                }
            } else if is_free && (has_moved || is_complete) && !self.farm.up.is_empty() {
                self.check_allotment(owner, old.as_ref(), new.as_ref());
            }
            self.farm.served.extend(new.filter(|_| has_moved).map(|new| (owner, new)));
        }
    }

    fn check_allotment(&mut self, owner: &'static str, old: Option<&Value>, new: Option<&Value>) {
        let (farm, wanted, now) = (&self.farm, self.nodes_to_share(owner), self.clock.elapsed);
        let (before, after) = (farm.shared(owner, old), farm.shared(owner, new));
        let told = new.and_then(Allotment::read).unwrap_or_default();
        let lately =
            farm.wanted.iter().filter(|(own, _, then)| *own == owner && now - then < SHARE_AFTER);
        let agreed = lately.map(|&(_, nodes, _)| nodes).fold(wanted, usize::min);
        for (holds, what) in [
            (told.nodes().all(|node| node.starts_with(owner)), "has another's node"),
            (
                farm.up_of(owner).all(|node| told.nodes().any(|own| own == node)),
                "leaves a node out",
            ),
            (after.len() <= wanted, "shares more than it may"),
            (after.len() >= wanted.min(before.len()), "takes back more than it needs"),
            (after.len() <= agreed.max(before.len()), "does not wait for share_after"),
            (after.is_subset(&before) || after.is_superset(&before), "swaps nodes"),
        ] {
            let why =
                || format!("{owner} {what}: {before:?} become {after:?}, and {wanted} are wanted");
            self.oracle.story.require(Invariant::Sharing, holds, why);
        }
        if before != after {
            self.count(if after.len() > before.len() {
                "nodes are shared"
            } else {
                "nodes are taken back"
            });
        }
        self.farm.wanted.push((owner, wanted, now));
    }

    /// At the end of a history.
    pub fn check_allotments(&mut self, journal: &[JournalEntry]) {
        for owner in
            OWNERS.into_iter().filter(|_| self.oracle.host.shares_nodes).collect::<Vec<_>>()
        {
            let (shared, wanted) =
                (self.farm.shared(owner, self.farm.last(owner)), self.nodes_to_share(owner));
            let why = || format!("{owner} shares {shared:?}, and {wanted} are wanted");
            self.oracle.story.require(Invariant::Converges, shared.len() == wanted, why);
            let served = self.farm.served.iter().filter(|(own, _)| *own == owner);
            let journalled = journal.iter().filter(|entry| entry.key() == key(owner));
            let mut journalled = Vec::from_iter(journalled.filter_map(|entry| entry.new.as_ref()));
            for (_, value) in served {
                let entry =
                    journalled.iter().position(|&new| new == value).map(|at| journalled.remove(at));
                let why = || format!("no entry has {value} for {owner}");
                self.oracle.story.require(Invariant::Journal, entry.is_some(), why);
            }
        }
    }
}
