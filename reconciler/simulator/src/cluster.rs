//! What a caller says of a cluster.

use std::ops::{AddAssign, SubAssign};

use fairsync_model::{CORES, ClusterSnapshot, Component, GPUS, MEMORY, Multifactor};
use serde::Serialize;

/// A cluster of the policy that is to be simulated. Its kind picks the model.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub capacity: Resources,
    /// Of a Slurm cluster. Without it, the factors that rules set weigh the same and no other
    /// counts; if they set none, Fair Tree alone does.
    pub multifactor: Option<Multifactor>,
    /// Its values before the first plan. Where it has none, the tree's plain shares hold.
    pub snapshot: ClusterSnapshot,
}

impl Cluster {
    /// With so many cores, and no end of memory and GPUs.
    pub fn of_cores(cores: i64) -> Self {
        Self { capacity: Resources { cores, ..Resources::PLENTY }, ..Self::default() }
    }
}

/// What a job holds, or a cluster has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Resources {
    pub cores: i64,
    /// In MiB.
    pub memory: i64,
    pub gpus: i64,
}

impl Resources {
    /// The most that counts of each, so that sums over all jobs cannot overflow.
    pub const MOST: i64 = 1 << 36;
    pub(crate) const PLENTY: Self =
        Self { cores: Self::MOST, memory: Self::MOST, gpus: Self::MOST };

    pub(crate) fn of(components: &[Component]) -> Self {
        let sum = |counts: &dyn Fn(&str) -> bool| {
            let counted = components.iter().filter(|component| counts(&component.name));
            counted.fold(0_i64, |sum, one| sum.saturating_add(one.amount)).clamp(0, Self::MOST)
        };
        let typed = sum(&|name| name.split_once(':').is_some_and(|(kind, _)| kind == GPUS));
        Self {
            cores: sum(&|name| name == CORES),
            memory: sum(&|name| name == MEMORY),
            gpus: sum(&|name| name == GPUS).max(typed),
        }
    }

    /// What a job does not ask for may be overdrawn, by jobs that run as they were recorded.
    pub(crate) fn fits(self, room: Self) -> bool {
        self.cores <= room.cores
            && self.memory <= room.memory.max(0)
            && self.gpus <= room.gpus.max(0)
    }
}

impl AddAssign for Resources {
    fn add_assign(&mut self, more: Self) {
        self.cores += more.cores;
        self.memory += more.memory;
        self.gpus += more.gpus;
    }
}

impl SubAssign for Resources {
    fn sub_assign(&mut self, less: Self) {
        self.cores -= less.cores;
        self.memory -= less.memory;
        self.gpus -= less.gpus;
    }
}
