//! The settings that a simulated site has.

use std::fmt;

use fairsync_model::{MILLION, SettingKey, Value};

pub const SITE: &str = "sim";
pub const GROUPS: [&str; 3] = ["a", "b", "c"];
/// The clusters that are written to. `pool` is not: it pulls its values from the state.
pub const TARGETS: [&str; 2] = ["cloud", "slurm"];

/// The cluster whose accounts are managed, and that rule.
pub const HPC: &str = "hpc";
pub const TEAMS: &str = "teams";
/// The pool whose nodes are shared, and that rule.
pub const FARM: &str = "farm";
pub const LEND: &str = "lend";
/// Each owns the nodes whose names start with its own.
pub const OWNERS: [&str; 2] = ["a", "b"];
pub const NODES: [&str; 8] = ["a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4"];
pub const FACULTIES: [&str; 2] = ["sci", "med"];
pub const PROJECTS: [&str; 3] = ["p", "q", "r"];
pub const USERS: [&str; 2] = ["ann", "bo"];

/// One setting of one cluster, and the name of the rule that may cover it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub rule: &'static str,
    pub cluster: &'static str,
    pub setting: &'static str,
}

pub const RANK: Slot =
    Slot { rule: "rank", cluster: "slurm", setting: "partition.priority_job_factor" };
pub const SHARE: Slot = Slot { rule: "share", cluster: "slurm", setting: "account.fairshare" };
pub const LIMIT: Slot = Slot { rule: "limit", cluster: "slurm", setting: "account.max_cores" };
pub const QUOTA: Slot = Slot { rule: "quota", cluster: "cloud", setting: "project.quota" };
pub const TURNS: Slot = Slot { rule: "turns", cluster: "cloud", setting: "project.softmax" };
pub const DRONES: Slot = Slot { rule: "drones", cluster: "pool", setting: "pool.max_cores" };
pub const SLOTS: [Slot; 6] = [RANK, SHARE, LIMIT, QUOTA, TURNS, DRONES];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub slot: Slot,
    pub group: &'static str,
}

impl Slot {
    pub fn keys(self) -> [Key; 3] {
        GROUPS.map(|group| Key { slot: self, group })
    }

    pub fn is_pulled(self) -> bool {
        !TARGETS.contains(&self.cluster)
    }
}

impl Key {
    pub fn all() -> impl Iterator<Item = Self> {
        SLOTS.into_iter().flat_map(Slot::keys)
    }

    pub fn find(setting: &str, object: &str) -> Self {
        let found = Self::all().find(|key| (key.slot.setting, key.group) == (setting, object));
        found.unwrap_or_else(|| panic!("no policy names {setting} of {object}"))
    }

    pub fn in_ledger(self) -> SettingKey {
        SettingKey {
            cluster: self.slot.cluster.to_owned(),
            setting: self.slot.setting.to_owned(),
            object: self.group.to_owned(),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.slot.rule, self.group)
    }
}

/// Nothing for a word, such as `unlimited`.
pub fn number(value: &Value) -> Option<i64> {
    Some((value.number()?.millionths() / MILLION).try_into().unwrap())
}

pub fn pick<T: Clone>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    rng.choice(choices).unwrap().clone()
}

pub fn one_in(rng: &mut fastrand::Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}
