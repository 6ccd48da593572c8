//! A forecast, what it is compared with, and how far it can be trusted.

use fairsync_model::{Span, Time};
use indexmap::IndexMap;
use serde::Serialize;

use crate::Outcome;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub site: String,
    pub revision: String,
    pub from: Time,
    pub to: Time,
    pub interval: Span,
    /// In words.
    pub what_if: Vec<String>,
    pub assumptions: Vec<String>,
    #[serde(flatten)]
    pub forecast: Outcome,
    pub base_revision: Option<String>,
    /// The base, or else the same policy, with no what-if. Nothing if there is neither.
    pub base: Option<Outcome>,
    /// Nothing if no job could be submitted again.
    pub error: Option<OwnError>,
}

/// A replay of the policy that was in force, against the records.
#[derive(Clone, Debug, Serialize)]
pub struct OwnError {
    /// The one that was taken to have been in force.
    pub revision: String,
    /// What the records say.
    pub recorded: Outcome,
    /// The replay's figures, less the recorded ones.
    pub groups: IndexMap<String, Miss>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Miss {
    pub delivered: Option<f64>,
    pub wait_median_seconds: Option<i64>,
    pub wait_p95_seconds: Option<i64>,
}

impl OwnError {
    pub(crate) fn new(revision: &str, replayed: &Outcome, recorded: Outcome) -> Self {
        let less = |ours: Option<i64>, theirs: Option<i64>| Some(ours? - theirs?);
        let misses = replayed.groups.iter().zip(recorded.groups.values()).map(|((name, a), b)| {
            let miss = Miss {
                delivered: a.delivered.zip(b.delivered).map(|(a, b)| ((a - b) * 1e6).round() / 1e6),
                wait_median_seconds: less(a.wait_median_seconds, b.wait_median_seconds),
                wait_p95_seconds: less(a.wait_p95_seconds, b.wait_p95_seconds),
            };
            (name.clone(), miss)
        });
        Self { revision: revision.to_owned(), groups: misses.collect(), recorded }
    }
}
