//! Scores that were scaled for throttling. Each stands beside its raw score, and is named after it.

use std::collections::HashMap;

use fairsync_model::{Component, OnClash, Record, SITE_ID, Score, Time};

use crate::rows::{self, Reader};
use crate::sql::Statement;
use crate::{Ledger, Result, Stored};

pub const SUFFIX: &str = "_throttled";
const PAGE: usize = 2_000;

fn raw_of<'a>(scaled: &Score, component: &'a Component) -> Option<&'a Score> {
    let name = scaled.name.strip_suffix(SUFFIX)?;
    component.scores.iter().find(|score| score.name == name)
}

/// Senders know nothing of scaled scores. A record that comes again takes over those that still hold.
pub(crate) fn inherit(record: &mut Record, stored: &Record) {
    if (record.start_time, record.stop_time) != (stored.start_time, stored.stop_time)
        || record.meta.get(SITE_ID) != stored.meta.get(SITE_ID)
    {
        return;
    }
    for new in &mut record.components {
        for old in stored.components.iter().filter(|old| old.name == new.name) {
            for scaled in &old.scores {
                let holds = raw_of(scaled, old).is_some_and(|raw| raw_of(scaled, new) == Some(raw));
                if holds && new.scores.iter().all(|score| score.name != scaled.name) {
                    new.scores.push(scaled.clone());
                }
            }
        }
    }
}

/// For a record whose run has changed.
pub(crate) fn forget(record: &mut Record) {
    for component in &mut record.components {
        let before = component.clone();
        component.scores.retain(|score| raw_of(score, &before).is_none());
    }
}

/// Walks the records that stopped within a range, in that order. It holds no lock between pages.
pub struct Finished {
    reader: Reader,
    /// The stop and the row number of the last record given.
    after: (i64, i64),
    to: i64,
}

impl Finished {
    pub fn between(from: Time, to: Time) -> Self {
        let after = (from.timestamp_micros(), 0);
        Self { reader: Reader::default(), after, to: to.timestamp_micros() }
    }

    pub async fn next(&mut self, ledger: &Ledger) -> Result<Option<Vec<Record>>> {
        let select = Statement::new(rows::select(&format!(
            "stop_us >= ? AND stop_us <= ? AND (stop_us > ? OR id > ?)
             ORDER BY stop_us, id LIMIT {PAGE}"
        )));
        let (stop, id) = self.after;
        let select = select.bind_all([stop, self.to, stop, id]);
        let page = self.reader.fetch(&mut *ledger.connection().await?, select).await?;
        let Some((id, Record { stop_time: Some(stop), .. })) = page.last() else { return Ok(None) };
        self.after = (stop.timestamp_micros(), *id);
        Ok(Some(page.into_iter().map(|(_, record)| record).collect()))
    }
}

impl Ledger {
    /// Puts the second of each pair in place of the first, unless someone has changed or pruned
    /// that in the meantime. Gives the number that changed.
    pub async fn swap(&self, pairs: Vec<(Record, Record)>) -> Result<usize> {
        if pairs.is_empty() {
            return Ok(0);
        }
        let mut writer = self.writer().await?;
        let stored = writer.find(pairs.iter().map(|(old, _)| old.record_id.clone()).collect());
        let stored = stored.await?;
        let stored: HashMap<_, _> = stored.iter().map(|one| (&one.record_id, one)).collect();
        let valid = pairs.into_iter().filter(|(old, _)| stored.get(&old.record_id) == Some(&old));
        let records: Vec<_> = valid.map(|(_, new)| new).collect();
        let outcomes = writer.store(records, OnClash::Overwrite).await?;
        writer.commit().await?;
        Ok(outcomes.into_iter().filter(|&outcome| outcome == Stored::Updated).count())
    }
}
