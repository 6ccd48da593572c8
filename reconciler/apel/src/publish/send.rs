//! Putting a month's updates into the queue, in the order that APEL must load them.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_policy::apel::Apel;

use super::publisher::Publisher;
use super::update::{Records, Update};
use crate::job::JobRow;
use crate::tally::{day_of, each_job};
use crate::{Job, Month, Queue, Result, message};

const MOST_RECORDS: usize = 1_000;

impl Publisher<'_> {
    /// Gives the number of messages.
    pub(super) async fn send(
        &self,
        queue: &Queue,
        apel: &Apel,
        month: Month,
        updates: &BTreeMap<String, Update>,
    ) -> Result<usize> {
        let send_all = |header, records: fn(&Update) -> &Records| {
            let mut batch = Batch::new(queue, header);
            // The zeros of all sites go first. Where a name has changed only in case, that is right
            // whether or not APEL's database tells the two apart.
            let zeros = updates.values().flat_map(|update| &records(update).zeros);
            let current = updates.values().flat_map(|update| &records(update).current);
            zeros.chain(current).try_for_each(|record| batch.push(record.clone()))?;
            batch.finish()
        };
        let mut messages = send_all(message::SUMMARIES, |update| &update.summaries)?;
        if updates.values().any(|update| !update.days.is_empty()) {
            let mut batch = Batch::new(queue, message::JOBS);
            each_job(self.ledger, apel, month, self.now, |site, _, job| {
                match (updates.get(site), job) {
                    (Some(update), Ok(job)) if update.days.contains(&day_of(&job)) => {
                        batch.push(message::job(site, &job))
                    }
                    _ => Ok(()),
                }
            })
            .await?;
            messages += batch.finish()?;
        }
        Ok(messages + send_all(message::SYNC, |update| &update.syncs)?)
    }

    /// The ids of some of a site's individual jobs, from their digests.
    pub(super) async fn ids(
        &self,
        apel: &Apel,
        month: Month,
        site: &str,
        jobs: &BTreeSet<u64>,
    ) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        each_job(self.ledger, apel, month, self.now, |of, _, job| {
            let is_one = |job: &Job| of == site && jobs.contains(&JobRow::of(job).job());
            ids.extend(job.ok().filter(is_one).map(|job| job.id));
            Ok(())
        })
        .await?;
        Ok(ids)
    }
}

/// Gathers records of one kind into messages.
struct Batch<'a> {
    queue: &'a Queue,
    header: &'static str,
    records: Vec<String>,
    messages: usize,
}

impl<'a> Batch<'a> {
    fn new(queue: &'a Queue, header: &'static str) -> Self {
        Self { queue, header, records: Vec::new(), messages: 0 }
    }

    fn push(&mut self, record: String) -> Result<()> {
        self.records.push(record);
        if self.records.len() == MOST_RECORDS { self.flush() } else { Ok(()) }
    }

    /// Gives the number of messages.
    fn finish(mut self) -> Result<usize> {
        self.flush().map(|()| self.messages)
    }

    fn flush(&mut self) -> Result<()> {
        if !self.records.is_empty() {
            self.queue.add(&format!("{}\n{}", self.header, self.records.concat()))?;
            self.records.clear();
            self.messages += 1;
        }
        Ok(())
    }
}
