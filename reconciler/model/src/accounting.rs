//! What a changed APEL mapping does to a site's monthly totals.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct AccountingReview {
    /// Why the totals cannot be worked out here.
    pub unknown: Option<String>,
    /// The months that were compared.
    pub months: Vec<String>,
    pub moves: Vec<AccountingMove>,
    /// Summaries that get another key. The old ones are set to 0.
    pub rows_replaced: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct AccountingMove {
    pub month: String,
    /// A merge alone does not reach it.
    pub closed: bool,
    pub site: String,
    /// Absent for the records that cannot be reported.
    pub vo: Option<String>,
    pub without: Accounted,
    pub with: Accounted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Accounted {
    pub jobs: u64,
    /// Seconds of wall time, times score and cores.
    pub work: i128,
    pub cpu_seconds: i128,
}
