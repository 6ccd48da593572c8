//! Usage queries from outside, which must cost only whoever asks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fairsync_engine::ledger::{Ledger, Result};
use fairsync_model::{Measure, Span, UsageQuery, UsageTable};
use tokio::sync::{Mutex, Semaphore};

/// The loop needs connections to the ledger too.
const AT_ONCE: usize = 2;
/// Each set of sums slows every write, so one is built only for a question that keeps coming.
const REGULAR_AFTER: Duration = Duration::from_secs(600);
/// Half of what a ledger keeps.
const MOST_REGULAR: usize = 16;
const MOST_REMEMBERED: usize = 256;

type Question = (BTreeSet<String>, Measure, Option<Span>);

pub struct Readers {
    turns: Semaphore,
    /// When each was first asked, and those that have sums.
    asked: Mutex<(BTreeMap<Question, Instant>, BTreeSet<Question>)>,
}

impl Default for Readers {
    fn default() -> Self {
        Self { turns: Semaphore::new(AT_ONCE), asked: Mutex::default() }
    }
}

impl Readers {
    pub async fn usage(&self, ledger: &Ledger, query: &UsageQuery) -> Result<UsageTable> {
        let _turn = self.turns.acquire().await;
        match self.is_regular(query, Instant::now()).await {
            true => ledger.usage(query).await,
            false => ledger.usage_as_kept(query).await,
        }
    }

    async fn is_regular(&self, query: &UsageQuery, now: Instant) -> bool {
        let question = (query.keys.clone(), query.measure.clone(), query.half_life);
        let (first, regular) = &mut *self.asked.lock().await;
        if first.len() >= MOST_REMEMBERED {
            first.clear();
        }
        if now - *first.entry(question.clone()).or_insert(now) >= REGULAR_AFTER
            && regular.len() < MOST_REGULAR
        {
            regular.insert(question.clone());
        }
        regular.contains(&question)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_so_many_questions_that_keep_coming_get_sums() {
        let (readers, start, at) = (Readers::default(), Instant::now(), fairsync_model::now());
        for (time, expected) in
            [(start, 0), (start + REGULAR_AFTER / 2, 0), (start + REGULAR_AFTER, MOST_REGULAR)]
        {
            let mut kept = 0;
            for key in 0..31 {
                let query = UsageQuery {
                    keys: [key.to_string()].into(),
                    measure: Measure::cores(None),
                    from: at,
                    to: at,
                    half_life: None,
                };
                kept += usize::from(readers.is_regular(&query, time).await);
            }
            assert_eq!(kept, expected);
        }
    }
}
