//! The sums of a summary.

use serde::{Deserialize, Serialize};

use crate::Job;

/// Durations are seconds, and are not multiplied by cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub jobs: u64,
    pub wall: i128,
    pub cpu: i128,
    pub normalised_wall: i128,
    pub normalised_cpu: i128,
    /// Normalised wall time times cores: the work that sites are funded on.
    pub work: i128,
    /// The earliest and the latest end.
    pub ends: Option<(i64, i64)>,
}

impl Totals {
    pub(crate) fn of(job: &Job) -> Self {
        let normalised_wall = job.normalised(job.wall);
        Self {
            jobs: 1,
            wall: job.wall.into(),
            cpu: job.cpu.into(),
            normalised_wall,
            normalised_cpu: job.normalised(job.cpu),
            work: normalised_wall * i128::from(job.key.processors),
            ends: Some((job.end, job.end)),
        }
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.jobs += other.jobs;
        self.wall += other.wall;
        self.cpu += other.cpu;
        self.normalised_wall += other.normalised_wall;
        self.normalised_cpu += other.normalised_cpu;
        self.work += other.work;
        let both = self.ends.zip(other.ends).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        self.ends = both.or(self.ends).or(other.ends);
    }
}
