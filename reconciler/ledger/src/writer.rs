//! Storing records, and their sums with them, in one transaction.

use std::collections::{BTreeSet, HashMap};

use chrono::SubsecRound;
use fairsync_model::text::excerpt;
use fairsync_model::{Measure, OnClash, Record};
use sqlx::{Any, Transaction};

use crate::rows::{self, Pages, Reader};
use crate::sql::{BATCH, Statement};
use crate::tally::{self, Definition, Tally};
use crate::texts::Interner;
use crate::{Error, Ledger, Result, throttled};

/// Unwritten changes to sums, over all tallies, at which they are written: some 35 MB.
const LARGEST_BACKLOG: usize = 250_000;
/// A tally that no plan has read for this long is dropped, since each one slows every write.
const IDLE_DAYS: i64 = 60;
/// Past this, further queries scan, so that no reader can slow writes without bound.
const MOST_TALLIES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    New,
    /// It was there already, or it opens a record that is known.
    Repeated,
    /// It took the place of the stored one.
    Updated,
    /// Its id is stored with other content, which stays.
    Clash,
}

/// Nothing is kept unless [`Writer::commit`] succeeds.
pub struct Writer {
    pub(crate) transaction: Transaction<'static, Any>,
    pub(crate) tallies: Vec<Tally>,
    interner: Interner,
    pub(crate) reader: Reader,
}

pub fn today() -> i64 {
    chrono::Utc::now().timestamp() / 86_400
}

impl Ledger {
    pub async fn writer(&self) -> Result<Writer> {
        let mut transaction = self.begin_write().await?;
        let tallies = tally::load_all(&mut transaction).await?;
        Ok(Writer {
            transaction,
            tallies,
            interner: Interner::default(),
            reader: Reader::default(),
        })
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
        for batch in records.chunks_mut(BATCH) {
            self.store_batch(batch, on_clash, &mut outcomes).await?;
            if self.tallies.iter().map(Tally::backlog).sum::<usize>() > LARGEST_BACKLOG {
                self.flush().await?;
            }
        }
        Ok(outcomes)
    }

    async fn store_batch(
        &mut self,
        batch: &mut [Record],
        on_clash: OnClash,
        outcomes: &mut Vec<Stored>,
    ) -> Result<()> {
        let stored =
            self.find(batch.iter().map(|record| record.record_id.clone()).collect()).await?;
        let mut known: HashMap<&str, &Record> =
            stored.iter().map(|record| (&*record.record_id, record)).collect();
        for record in batch.iter_mut() {
            if let Some(stored) = known.get(&*record.record_id) {
                throttled::inherit(record, stored);
            }
        }
        let mut changed = Vec::new();
        for record in &*batch {
            let before = known.get(&*record.record_id).copied();
            let outcome = judge(before, record, on_clash);
            if matches!(outcome, Stored::New | Stored::Updated) {
                for tally in &mut self.tallies {
                    before.inspect(|before| tally.take_back(before));
                    tally.add(record);
                }
                known.insert(&record.record_id, record);
                changed.push(record);
            }
            outcomes.push(outcome);
        }
        // One statement may touch a row only once.
        changed.retain(|record| std::ptr::eq(known[&*record.record_id], *record));
        self.upsert(&changed).await
    }

    /// The stored records that have these ids.
    pub(crate) async fn find(&mut self, mut ids: Vec<String>) -> Result<Vec<Record>> {
        // PostgreSQL takes no NUL in text, and no stored id has one.
        ids.retain(|id| !id.contains('\0'));
        let mut found = Vec::new();
        for batch in ids.chunks(BATCH) {
            let select = Statement::with_list(
                &format!("{} WHERE record_id IN $list", rows::SELECT),
                batch.iter().cloned(),
            );
            found.extend(
                self.reader
                    .fetch(&mut self.transaction, select)
                    .await?
                    .into_iter()
                    .map(|(_, record)| record),
            );
        }
        Ok(found)
    }

    async fn upsert(&mut self, records: &[&Record]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let shapes =
            records.iter().map(|record| rows::shape_of(record)).collect::<Result<Vec<_>>>()?;
        let shapes = self.interner.ids(&mut self.transaction, &shapes).await?;
        let upsert =
            "INSERT INTO records (record_id, start_us, stop_us, shape, amounts) VALUES $rows
            ON CONFLICT (record_id) DO UPDATE SET start_us = excluded.start_us,
            stop_us = excluded.stop_us, shape = excluded.shape, amounts = excluded.amounts";
        let mut upsert = Statement::with_rows(upsert, records.len(), 5);
        for (record, shape) in records.iter().zip(shapes) {
            upsert = upsert
                .bind(record.record_id.clone())
                .bind(record.start_time.timestamp_micros())
                .bind(record.stop_time.map(|stop| stop.timestamp_micros()))
                .bind(shape)
                .bind(rows::amounts_of(record));
        }
        upsert.execute(&mut self.transaction).await.map(drop)
    }

    /// From now on keeps sums of `measure` by `keys`. The first call reads every record.
    pub async fn keep_sums(&mut self, keys: &BTreeSet<String>, measure: &Measure) -> Result<()> {
        let definition = Definition { keys: keys.clone(), measure: measure.clone() };
        if self.tallies.iter().any(|tally| tally.definition.serves(&definition)) {
            return Ok(());
        }
        self.drop_idle_tallies().await?;
        if self.tallies.len() >= MOST_TALLIES {
            return Ok(());
        }
        let text = [serde_json::to_string(&definition)?];
        let mut tally = Tally::new(
            self.interner.ids(&mut self.transaction, &text).await?[0],
            today(),
            definition,
        );
        let insert =
            Statement::new("INSERT INTO tallies VALUES (?, ?)").bind(tally.id).bind(tally.used_day);
        insert.execute(&mut self.transaction).await?;
        let mut pages = Pages::new("stop_us + 0 IS NOT NULL", &[]);
        while let Some(page) = pages.next(&mut self.transaction).await? {
            page.iter().for_each(|record| tally.add(record));
            if tally.backlog() > LARGEST_BACKLOG / 2 {
                tally.flush(&mut self.transaction, &mut self.interner).await?;
            }
        }
        self.tallies.push(tally);
        Ok(())
    }

    async fn drop_idle_tallies(&mut self) -> Result<()> {
        let idle: Vec<_> =
            self.tallies.extract_if(.., |tally| today() - tally.used_day > IDLE_DAYS).collect();
        for tally in idle {
            for delete in ["DELETE FROM sums WHERE tally = ?", "DELETE FROM tallies WHERE id = ?"] {
                Statement::new(delete).bind(tally.id).execute(&mut self.transaction).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn flush(&mut self) -> Result<()> {
        for tally in &mut self.tallies {
            tally.flush(&mut self.transaction, &mut self.interner).await?;
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        self.flush().await?;
        Ok(self.transaction.commit().await?)
    }
}

fn judge(stored: Option<&Record>, new: &Record, on_clash: OnClash) -> Stored {
    let Some(stored) = stored else { return Stored::New };
    match (stored.stop_time, new.stop_time, on_clash) {
        _ if stored == new => Stored::Repeated,
        (_, _, OnClash::Overwrite) => Stored::Updated,
        // Old news that a record is open never reopens it.
        (Some(_), None, _) | (None, None, OnClash::Keep | OnClash::Refuse) => Stored::Repeated,
        (None, Some(_), OnClash::Keep) | (_, _, OnClash::Replace) => Stored::Updated,
        (_, Some(_), _) => Stored::Clash,
    }
}
