//! Storing records, and their sums with them, in one transaction.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::SubsecRound;
use fairsync_model::text::excerpt;
use fairsync_model::{Measure, OnClash, Record};
use sqlx::{Any, Transaction};

use crate::insert::{self, Existing};
use crate::known::{Known, Slot};
use crate::outcome::Stored;
use crate::related::Related;
use crate::rows::{self, Reader};
use crate::shown::COLUMNS;
use crate::sql::{BATCH, Statement};
use crate::tail::Tail;
use crate::tally::{self, Definition, KnownClasses, Tally};
use crate::texts::Interner;
use crate::{Error, Ledger, PATIENCE, Result};

/// Unwritten changes to sums, over all tallies, at which they are written: some 20 MB.
const LARGEST_BACKLOG: usize = 250_000;
/// A tally that no plan has read for this long is dropped, since each one slows every write.
const IDLE_DAYS: i64 = 60;
/// Past this, further queries scan, so that no reader can slow writes without bound.
const MOST_TALLIES: usize = 32;

/// Nothing is kept unless [`Writer::commit`] succeeds.
pub struct Writer {
    pub(crate) transaction: Transaction<'static, Any>,
    /// Until it is, new records are left to the tail, and no stored one may change.
    is_summing: bool,
    tallies: Vec<Tally>,
    /// In an import: the last row that readers see. Up to it, no row may change.
    hidden_after: Option<i64>,
    memory: Memory,
}

/// What a writer has looked up, which holds for as long as nobody else stores records.
#[derive(Default)]
pub struct Memory {
    interner: Interner,
    reader: Reader,
    related: Related,
}

pub fn today() -> i64 {
    chrono::Utc::now().timestamp() / 86_400
}

impl Ledger {
    pub async fn writer(&self) -> Result<Writer> {
        let mut writer = self.unsumming_writer(PATIENCE).await?;
        writer.start_summing().await.map(|()| writer)
    }

    /// It waits for at most `patience` for an import.
    pub(crate) async fn unsumming_writer(&self, patience: Duration) -> Result<Writer> {
        Ok(Writer::new(self.begin_storing(patience).await?))
    }

    /// Stores records in a transaction of their own.
    pub async fn store(&self, records: Vec<Record>, on_clash: OnClash) -> Result<Vec<Stored>> {
        let mut writer = self.writer().await?;
        let outcomes = writer.store(records, on_clash).await?;
        writer.commit().await?;
        Ok(outcomes)
    }
}

impl Writer {
    fn new(transaction: Transaction<'static, Any>) -> Self {
        let (tallies, memory) = Default::default();
        Self { transaction, is_summing: false, tallies, hidden_after: None, memory }
    }

    /// For one round of an import.
    pub(crate) fn hidden(
        transaction: Transaction<'static, Any>,
        after: i64,
        memory: Memory,
    ) -> Self {
        Self { hidden_after: Some(after), memory, ..Self::new(transaction) }
    }

    /// Says for each record what became of it.
    pub async fn store(
        &mut self,
        mut records: Vec<Record>,
        on_clash: OnClash,
    ) -> Result<Vec<Stored>> {
        let mut outcomes = Vec::with_capacity(records.len());
        for record in &mut records {
            let invalid = |cause| Error::Record { id: excerpt(&record.record_id, 60), cause };
            record.validate().map_err(invalid)?;
            record.start_time = record.start_time.trunc_subsecs(6);
            record.stop_time = record.stop_time.map(|stop| stop.trunc_subsecs(6));
        }
        let mut records = records.into_iter();
        while records.len() > 0 {
            self.store_batch(records.by_ref().take(BATCH).collect(), on_clash, &mut outcomes)
                .await?;
            self.limit_backlog().await?;
        }
        Ok(outcomes)
    }

    /// Brings the sums up to date, and keeps them so until the commit.
    async fn start_summing(&mut self) -> Result<()> {
        let Self { transaction, is_summing, tallies, memory: Memory { interner, .. }, .. } = self;
        if !*is_summing {
            let tail = Tail::lock(transaction).await?;
            (*is_summing, *tallies) = (true, tally::load_all(transaction).await?);
            tail.sum_up(transaction, tallies, interner).await?;
        }
        Ok(())
    }

    async fn store_batch(
        &mut self,
        batch: Vec<Record>,
        on_clash: OnClash,
        outcomes: &mut Vec<Stored>,
    ) -> Result<()> {
        let Memory { related, reader, .. } = &mut self.memory;
        let mut known = Known::new(related.find(&mut self.transaction, reader, &batch).await?);
        outcomes.extend(batch.into_iter().map(|record| known.take_in(record, on_clash)));
        let mut slots = known.changes();
        if let Some(last) = self.hidden_after {
            let stored = slots.iter_mut().filter_map(|slot| Some(slot.stored.take()?.0));
            self.set_aside(stored.collect(), last).await?;
        } else if slots.iter().any(|slot| slot.stored.is_some()) {
            self.start_summing().await?;
        }
        let (mut gone, mut records, mut existing) = (Vec::new(), Vec::new(), Existing::Fail);
        for Slot { stored, now } in slots {
            let Some(now) = now else {
                gone.extend(stored);
                continue;
            };
            for tally in &mut self.tallies {
                match &stored {
                    Some(stored) => tally.replace(stored, Some(&now)),
                    None => tally.add(&now, &mut KnownClasses::new()),
                }
            }
            if stored.is_some() {
                existing = Existing::Overwrite;
            }
            records.push(now);
        }
        if !gone.is_empty() {
            self.remove(&gone).await?;
        }
        if records.is_empty() {
            return Ok(());
        }
        let records = Vec::from_iter(&records);
        let interner = &mut self.memory.interner;
        let shapes = insert::shape_ids(&mut self.transaction, interner, &records).await?;
        insert::rows(&mut self.transaction, &records, &shapes, existing).await
    }

    /// Deletes rows, but keeps those up to `last` for the readers.
    async fn set_aside(&mut self, rows: Vec<i64>, last: i64) -> Result<()> {
        let keep = format!(
            "INSERT INTO replaced SELECT {COLUMNS} FROM records WHERE id + 0 <= {last} AND id IN $list"
        );
        for rows in rows.chunks(BATCH) {
            for text in [&keep, "DELETE FROM records WHERE id IN $list"] {
                Statement::with_list(text, rows.iter().copied())
                    .execute(&mut self.transaction)
                    .await?;
            }
        }
        Ok(())
    }

    /// The stored records that have these ids.
    pub(crate) async fn find(&mut self, mut ids: Vec<String>) -> Result<Vec<Record>> {
        // PostgreSQL takes no NUL in text, and no stored id has one.
        ids.retain(|id| !id.contains('\0'));
        let (select, mut found) = (rows::select("record_id IN $list"), Vec::new());
        for batch in ids.chunks(BATCH) {
            let select = Statement::with_list(&select, batch.iter().cloned());
            found.extend(self.fetch(select).await?.into_iter().map(|(_, record)| record));
        }
        Ok(found)
    }

    /// The records that a [`rows::select`] finds, each with its row's number.
    pub(crate) async fn fetch(&mut self, select: Statement) -> Result<Vec<(i64, Record)>> {
        self.memory.reader.fetch(&mut self.transaction, select).await
    }

    /// Deletes what [`Writer::fetch`] has found.
    pub(crate) async fn remove(&mut self, found: &[(i64, Record)]) -> Result<()> {
        self.start_summing().await?;
        for batch in found.chunks(BATCH) {
            for tally in &mut self.tallies {
                batch.iter().for_each(|stored| tally.replace(stored, None));
            }
            let rows = batch.iter().map(|&(row, _)| row);
            let delete = Statement::with_list("DELETE FROM records WHERE id IN $list", rows);
            delete.execute(&mut self.transaction).await?;
            self.limit_backlog().await?;
        }
        if self.tallies.iter().any(|tally| tally.lacks_upto > 0) {
            let last = Tail::free_last_rows(&mut self.transaction).await?;
            self.tallies.iter_mut().for_each(|tally| tally.lacks_upto = tally.lacks_upto.min(last));
        }
        Ok(())
    }

    /// From now on keeps sums of `measure` by `keys`. The first query adds the records stored so far.
    pub async fn keep_sums(&mut self, keys: &BTreeSet<String>, measure: &Measure) -> Result<()> {
        self.keep(Definition::plain(keys, measure)).await.map(drop)
    }

    /// Gives whether they are kept.
    pub(crate) async fn keep(&mut self, definition: Definition) -> Result<bool> {
        self.start_summing().await?;
        let Self { transaction, tallies, memory: Memory { interner, .. }, .. } = self;
        if tallies.iter().any(|tally| tally.definition.serves(&definition)) {
            return Ok(true);
        }
        let idle: Vec<_> =
            tallies.extract_if(.., |tally| today() - tally.used_day > IDLE_DAYS).collect();
        for tally in idle {
            for delete in
                ["DELETE FROM sum_pages WHERE tally = ?", "DELETE FROM tallies WHERE id = ?"]
            {
                Statement::new(delete).bind(tally.id).execute(transaction).await?;
            }
        }
        if tallies.len() >= MOST_TALLIES {
            return Ok(false);
        }
        let id = interner.ids(transaction, &[serde_json::to_string(&definition)?]).await?[0];
        let (day, last) = (today(), Tail::find(transaction).await?.last);
        let insert = Statement::new("INSERT INTO tallies VALUES (?, ?, ?)");
        insert.bind_all([id, day, last]).execute(transaction).await?;
        tallies.push(Tally::new(id, day, last, definition));
        Ok(true)
    }

    async fn limit_backlog(&mut self) -> Result<()> {
        let backlog: usize = self.tallies.iter().map(Tally::backlog).sum();
        if backlog > LARGEST_BACKLOG { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        tally::flush_all(&mut self.transaction, &mut self.tallies, &mut self.memory.interner).await
    }

    pub async fn commit(self) -> Result<()> {
        self.commit_round().await.map(drop)
    }

    pub(crate) async fn commit_round(mut self) -> Result<Memory> {
        if self.is_summing {
            self.flush().await?;
            Tail::end(&mut self.transaction).await?;
        }
        self.transaction.commit().await?;
        Ok(self.memory)
    }
}
