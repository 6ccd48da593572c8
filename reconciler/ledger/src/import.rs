//! Storing any number of records, all or nothing, in transactions that keep nobody waiting.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fairsync_model::{Measure, OnClash, Record};

use crate::outcome::Stored;
use crate::shown::Stage;
use crate::sql::Statement;
use crate::tail::Tail;
use crate::tally::Definition;
use crate::{Error, GAP, Ledger, PATIENCE, Result, SiteLock, Writer};

/// A transaction ends after the batch that takes it past this.
const ROUND: Duration = Duration::from_millis(300);

/// No reader sees any of it before [`Import::commit`]. Other records wait until then, while states
/// and journals are written as ever. If it is dropped, the next writer of records clears it away.
pub struct Import {
    ledger: Ledger,
    lock: SiteLock,
    /// Between rounds there is none.
    round: Option<(Writer, Instant)>,
    /// How it left the table `summed`.
    mark: Tail,
    sums: Vec<Definition>,
    memory: crate::writer::Memory,
}

impl Ledger {
    pub async fn import(&self) -> Result<Import> {
        self.check_writable().await?;
        let lock = self.lock_import(PATIENCE).await?;
        self.wind_up(&lock).await?;
        self.catch_up().await?;
        let mut writer = self.writer().await?;
        let transaction = &mut writer.transaction;
        Tail::end(transaction).await?;
        Stage::Hidden.store(transaction).await?;
        // Without it, SQLite would give the number of a replaced last row to a new one.
        let insert = "INSERT INTO records (record_id, start_us, stop_us, shape, amounts)
            VALUES ('', -1, -1, 0, '')";
        Statement::new(insert).execute(transaction).await?;
        let mark = Tail::find(transaction).await?;
        let writer = Writer::hidden(writer.transaction, mark.last, Default::default());
        let (round, sums) = (Some((writer, Instant::now())), Vec::new());
        Ok(Import { ledger: self.clone(), lock, round, mark, sums, memory: Default::default() })
    }
}

impl Import {
    /// Says for each record what became of it.
    pub async fn store(&mut self, records: Vec<Record>, on_clash: OnClash) -> Result<Vec<Stored>> {
        let (mut writer, began) = self.take_round().await?;
        let outcomes = writer.store(records, on_clash).await?;
        self.round = Some((writer, began));
        if began.elapsed() > ROUND && !self.ledger.is_scratch() {
            self.give_way().await?;
        }
        Ok(outcomes)
    }

    /// Ends the transaction, so that others may write until more is stored.
    pub async fn give_way(&mut self) -> Result<()> {
        if let Some((writer, _)) = self.round.take() {
            self.memory = writer.commit_round().await?;
            tokio::time::sleep(GAP).await;
        }
        Ok(())
    }

    async fn take_round(&mut self) -> Result<(Writer, Instant)> {
        if let Some(round) = self.round.take() {
            return Ok(round);
        }
        let mut transaction = self.ledger.begin_write().await?;
        if Tail::find(&mut transaction).await? != self.mark {
            let why = "the import lost its lock, or had failed before; nothing was imported";
            return Err(Error::Database(why.to_owned()));
        }
        let memory = std::mem::take(&mut self.memory);
        Ok((Writer::hidden(transaction, self.mark.last, memory), Instant::now()))
    }

    /// From the commit on, sums of `measure` by `keys` are kept.
    pub fn keep_sums(&mut self, keys: &BTreeSet<String>, measure: &Measure) {
        self.sums.push(Definition::plain(keys, measure));
    }

    pub async fn commit(mut self) -> Result<()> {
        if let Err(error) = self.show().await {
            self.abandon().await;
            return Err(error);
        }
        // The records count, whether or not this works.
        if let Err(error) = self.ledger.wind_up(&self.lock).await {
            tracing::warn!("cannot keep sums of usage: {error}");
        }
        Ok(())
    }

    async fn show(&mut self) -> Result<()> {
        let (mut writer, _) = self.take_round().await?;
        for definition in self.sums.drain(..) {
            writer.keep(definition).await?;
        }
        let delete = Statement::new("DELETE FROM records WHERE record_id = ''");
        delete.execute(&mut writer.transaction).await?;
        Stage::Summing.store(&mut writer.transaction).await?;
        writer.commit().await
    }

    /// Clears away what it has stored.
    pub async fn abandon(mut self) {
        self.round = None;
        if let Err(error) = self.ledger.wind_up(&self.lock).await {
            tracing::warn!("what the import has stored stays hidden until the next write: {error}");
        }
    }
}
