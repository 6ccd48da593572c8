//! A job as APEL counts it.

use std::sync::Arc;

use fairsync_model::{Decimal, MILLION};
use fairsync_policy::apel::{Benchmark, Infrastructure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// With the site and the month, what APEL tells one summary from another by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub vo: Option<String>,
    pub vo_group: Option<String>,
    pub vo_role: Option<String>,
    pub user: Option<String>,
    pub submit_host: Option<String>,
    /// Absent only in rows that another program sent.
    pub infrastructure: Option<Infrastructure>,
    pub node_count: i64,
    pub processors: i64,
    pub benchmark: Benchmark,
}

impl Key {
    /// APEL's database may compare text without regard to case, and one row would replace the other.
    pub fn folded(&self) -> Self {
        let mut key = self.clone();
        let Self { vo, vo_group, vo_role, user, submit_host, .. } = &mut key;
        [vo, vo_group, vo_role, user, submit_host]
            .into_iter()
            .flatten()
            .for_each(|text| text.make_ascii_lowercase());
        key
    }
}

/// Times are seconds since 1970, and durations are seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Empty unless individual jobs are sent.
    pub id: String,
    pub key: Arc<Key>,
    pub start: i64,
    pub end: i64,
    pub wall: i64,
    pub cpu: i64,
    pub score: Decimal,
}

/// What APEL tells individual jobs apart by, the id and the end, in few bytes: a digest of the id,
/// and the second of the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct JobRow(u64);

impl JobRow {
    const SECOND_BITS: u32 = 17;

    pub fn of(job: &Job) -> Self {
        let id = Sha256::digest(&job.id).iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        Self(id << Self::SECOND_BITS | (job.end % 86_400).unsigned_abs())
    }

    /// The same for all rows of one job.
    pub fn job(self) -> u64 {
        self.0 >> Self::SECOND_BITS
    }
}

impl Job {
    pub fn normalised(&self, duration: i64) -> i128 {
        divide(i128::from(duration) * self.score.millionths(), MILLION)
    }
}

/// A half goes to the even neighbour, so that sums have no bias.
pub(crate) fn divide(amount: i128, by: i128) -> i128 {
    let (whole, rest) = (amount / by, amount % by);
    whole + i128::from(2 * rest > by || (2 * rest == by && whole % 2 == 1))
}
