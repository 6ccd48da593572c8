//! The newest records, which the sums do not hold yet.
//!
//! Summing many records at once costs far less than summing each as it comes. Readers add the tail
//! themselves. A record in it never changes: a writer first brings the sums up to date.

use sqlx::{AnyConnection, Row};

use crate::shown::{Stage, Table};
use crate::sql::Statement;
use crate::sweep::{Selection, sweep_rows};
use crate::tally::{self, KnownClasses, Tally};
use crate::texts::Interner;
use crate::{Error, Ledger, Result};

/// Records that are summed together, over all tallies. Their edges take some 16 MB.
pub const ROUND: usize = 100_000;
/// A reader passes over this many in some 10 ms. Summing fewer would rewrite pages too often.
const SHORT_TAIL: i64 = 4_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tail {
    /// The last row that the sums hold.
    pub after: i64,
    /// The last row that counts.
    pub last: i64,
    pub stage: Stage,
    version: i64,
}

impl Tail {
    pub async fn find(connection: &mut AnyConnection) -> Result<Self> {
        let select = "SELECT last_record, (SELECT COALESCE(MAX(id), 0) FROM records), version, import FROM summed";
        let row = Statement::new(select).first(connection).await?;
        let row = row.ok_or_else(|| Error::Damaged("the table `summed` is empty".to_owned()))?;
        let (after, stage) = (row.try_get(0)?, Stage::from_stored(row.try_get(3)?)?);
        let last = if stage == Stage::Hidden { after } else { row.try_get(1)? };
        Ok(Self { after, last, stage, version: row.try_get(2)? })
    }

    /// Finds it, and has the sums to itself until the transaction ends.
    pub async fn lock(connection: &mut AnyConnection) -> Result<Self> {
        Statement::new("UPDATE summed SET version = version + 1").execute(connection).await?;
        Self::find(connection).await
    }

    /// Takes the lock, and spoils no other summer's round. Gives whether the sums and the records in
    /// them are as they were when it was found.
    pub async fn lock_unchanged(self, connection: &mut AnyConnection) -> Result<bool> {
        let update = Statement::new("UPDATE summed SET version = version RETURNING version");
        Ok(update.number(connection).await? == Some(self.version))
    }

    /// For the holder of the lock, who has summed every record but those of an import.
    pub async fn end(connection: &mut AnyConnection) -> Result<()> {
        let update = "UPDATE summed SET last_record = (SELECT COALESCE(MAX(id), 0) FROM records)
            WHERE import = ?";
        Statement::new(update).bind(Stage::NoImport as i64).execute(connection).await.map(drop)
    }

    /// After rows were deleted. SQLite gives the numbers of the last ones out again, to records that
    /// the sums neither hold nor lack. Gives the last number that is in use.
    pub async fn free_last_rows(connection: &mut AnyConnection) -> Result<i64> {
        let last = Self::find(connection).await?.last;
        for update in [
            "UPDATE tallies SET lacks_upto = ? WHERE lacks_upto > ?",
            "UPDATE summed SET last_record = ? WHERE last_record > ?",
        ] {
            Statement::new(update).bind_all([last; 2]).execute(connection).await?;
        }
        Ok(last)
    }

    /// Takes the lock and stores where the tail now begins, unless the sums have changed since it
    /// was found. Gives whether it did.
    async fn claim(self, connection: &mut AnyConnection) -> Result<bool> {
        let update = "UPDATE summed SET last_record = ?, version = version + 1 WHERE version = ?";
        let update = Statement::new(update).bind(self.after).bind(self.version);
        Ok(update.execute(connection).await? == 1)
    }

    /// Takes one round of records into the backlogs of `tallies`.
    async fn take_some(
        &mut self,
        connection: &mut AnyConnection,
        tallies: &mut [Tally],
    ) -> Result<()> {
        let rows = (ROUND / tallies.len()) as i64;
        let first = Table::Records.first_from(connection, self.after + 1).await?;
        let first = first.unwrap_or(self.last + 1);
        self.after = self.last.min(first + rows - 1);
        tallies
            .iter_mut()
            .for_each(|tally| tally.reserve((self.after + 1 - first).max(0) as usize));
        let add = |record: &_, seen: &mut Vec<KnownClasses>| {
            seen.resize_with(tallies.len(), KnownClasses::new);
            tallies.iter_mut().zip(seen).for_each(|(tally, seen)| tally.add(record, seen));
            Ok(())
        };
        sweep_rows(connection, Table::Records, first..=self.after, &Selection::ALL, add).await
    }

    /// Adds all of its records to the stored sums of `tallies`.
    pub async fn sum_up(
        mut self,
        connection: &mut AnyConnection,
        tallies: &mut [Tally],
        interner: &mut Interner,
    ) -> Result<()> {
        while self.after < self.last && !tallies.is_empty() {
            self.take_some(connection, tallies).await?;
            tally::flush_all(connection, tallies, interner).await?;
        }
        Ok(())
    }
}

impl Ledger {
    /// Brings the sums up to date, but for a short tail. On PostgreSQL, new records are stored
    /// meanwhile. On SQLite they wait while sums are written, and not while records are read.
    pub async fn catch_up(&self) -> Result<()> {
        self.shorten_tail(SHORT_TAIL).await
    }

    /// The same for a burst of writes, in which fewer and fuller rounds write fewer pieces.
    pub async fn keep_pace(&self) -> Result<()> {
        self.shorten_tail(ROUND as i64).await
    }

    pub(crate) async fn shorten_tail(&self, longest: i64) -> Result<()> {
        let mut goal = None;
        loop {
            let mut reading = self.begin_read().await?;
            let mut tail = Tail::find(&mut reading).await?;
            // What arrives meanwhile is for the next call.
            if tail.last.min(*goal.get_or_insert(tail.last)) - tail.after < longest {
                return Ok(());
            }
            let mut tallies = tally::load_all(&mut reading).await?;
            if tallies.is_empty() {
                return Ok(());
            }
            tail.take_some(&mut reading, &mut tallies).await?;
            reading.rollback().await?;
            let mut writing = self.begin_summing().await?;
            if tail.claim(&mut writing).await? {
                tally::flush_all(&mut writing, &mut tallies, &mut Interner::default()).await?;
                writing.commit().await?;
            }
        }
    }
}
