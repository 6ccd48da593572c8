//! Building new sums beside the writers.
//!
//! A new tally takes every new record at once, and the stored ones in rounds, from the newest back.
//! Between rounds it holds no lock, and is right but for the rows that it says it lacks.

use std::time::Duration;

use fairsync_model::UsageQuery;
use sqlx::AnyConnection;

use crate::shown::{Stage, Table};
use crate::sql::Statement;
use crate::sweep::{Selection, sweep_rows};
use crate::tail::{ROUND, Tail};
use crate::tally::{self, Definition, KnownClasses, Tally};
use crate::texts::Interner;
use crate::writer::today;
use crate::{Error, Ledger, Result};

impl Ledger {
    /// Makes sure of the sums that answer `query` quickly, if the ledger can be written.
    pub async fn prepare(&self, query: &UsageQuery) -> Result<()> {
        while self.is_writable() && self.prepare_some(query, ROUND as u32).await? {}
        Ok(())
    }

    /// One step of [`Ledger::prepare`], which reads at most `records`. Gives whether there may be
    /// more to do.
    pub async fn prepare_some(&self, query: &UsageQuery, records: u32) -> Result<bool> {
        let wanted = Definition::from(query);
        let mut reading = self.begin_read().await?;
        let Some(mut tally) = tally::find(&mut reading, &wanted).await? else {
            reading.rollback().await?;
            return self.start_sums(wanted).await;
        };
        if tally.lacks_upto == 0 {
            reading.rollback().await?;
            if tally.used_day + 7 < today() {
                let touch = Statement::new("UPDATE tallies SET used_day = ? WHERE id = ?");
                self.write(touch.bind(today()).bind(tally.id)).await?;
            }
            return Ok(false);
        }
        let (tail, lacked) = (Tail::find(&mut reading).await?, tally.lacks_upto);
        if tail.stage != Stage::NoImport {
            return Ok(false);
        }
        take_older(&mut reading, &mut tally, records).await?;
        reading.rollback().await?;

        let mut writing = self.begin_summing().await?;
        let is_unchanged = tail.lock_unchanged(&mut writing).await?;
        let now = tally::find(&mut writing, &wanted).await?;
        let Some(now) = now.filter(|now| (now.id, now.lacks_upto) == (tally.id, lacked)) else {
            // Someone else has done this round.
            return Ok(true);
        };
        if !is_unchanged {
            if Tail::find(&mut writing).await?.stage != Stage::NoImport {
                return Ok(false);
            }
            // Under the lock, so that a busy writer cannot keep the build from ever ending.
            tally = now;
            take_older(&mut writing, &mut tally, records).await?;
        }
        tally.flush(&mut writing, &mut Interner::default()).await?;
        let update = Statement::new("UPDATE tallies SET lacks_upto = ? WHERE id = ?");
        update.bind(tally.lacks_upto).bind(tally.id).execute(&mut writing).await?;
        writing.commit().await?;
        Ok(tally.lacks_upto > 0)
    }

    /// Gives whether they could be begun.
    async fn start_sums(&self, wanted: Definition) -> Result<bool> {
        tracing::debug!(?wanted, "building sums of usage");
        // A reader waits for no import.
        let mut writer = match self.unsumming_writer(Duration::ZERO).await {
            Err(Error::Importing) => return Ok(false),
            writer => writer?,
        };
        let is_kept = writer.keep(wanted).await?;
        writer.commit().await.map(|()| is_kept)
    }
}

/// Takes the newest of the records that `tally` lacks into its backlog.
async fn take_older(connection: &mut AnyConnection, tally: &mut Tally, records: u32) -> Result<()> {
    let last = tally.lacks_upto;
    let first = (last + 1 - i64::from(records.max(1))).max(1);
    // Pruning leaves gaps in the numbers.
    let select = Statement::new("SELECT MAX(id) FROM records WHERE id < ?").bind(first);
    tally.lacks_upto = select.number(connection).await?.unwrap_or(0);
    tally.reserve((last + 1 - first) as usize);
    let add = |record: &_, seen: &mut KnownClasses| {
        tally.add(record, seen);
        Ok(())
    };
    sweep_rows(connection, Table::Records, first..=last, &Selection::ALL, add).await
}
