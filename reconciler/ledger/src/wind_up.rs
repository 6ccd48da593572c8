//! Ending an import: by itself, or by the next writer of records if it was killed.

use std::time::Duration;

use sqlx::{Any, AnyConnection, Transaction};

use crate::lines::LINE;
use crate::rows::Reader;
use crate::shown::{COLUMNS, Stage};
use crate::sql::Statement;
use crate::tail::Tail;
use crate::texts::Interner;
use crate::{Error, GAP, Ledger, Result, SiteLock, tally};

/// Rows in one transaction.
const ROUND: i64 = 10_000;

impl Ledger {
    pub(crate) async fn lock_import(&self, patience: Duration) -> Result<SiteLock> {
        self.wait_for_lock("import", "", patience).await?.ok_or(Error::Importing)
    }

    /// A transaction that may change records. It waits for at most `patience` for an import.
    pub(crate) async fn begin_storing(
        &self,
        patience: Duration,
    ) -> Result<Transaction<'static, Any>> {
        loop {
            let mut transaction = self.begin_write().await?;
            if Tail::find(&mut transaction).await?.stage == Stage::NoImport {
                return Ok(transaction);
            }
            transaction.rollback().await?;
            self.wind_up(&self.lock_import(patience).await?).await?;
        }
    }

    /// Checks that records would be accepted now.
    pub async fn check_storable(&self) -> Result<()> {
        Ok(self.begin_storing(Duration::ZERO).await?.rollback().await?)
    }

    /// Takes back an import that is hidden, or finishes the sums of one that counts. Readers get
    /// the same answers after every round.
    pub(crate) async fn wind_up(&self, _: &SiteLock) -> Result<()> {
        match Tail::find(&mut *self.connection().await?).await?.stage {
            Stage::NoImport => return Ok(()),
            Stage::Hidden => {}
            Stage::Summing => self.shorten_tail(1).await?,
        }
        loop {
            let mut transaction = self.begin_write().await?;
            let tail = Tail::lock(&mut transaction).await?;
            let is_done = match tail.stage {
                Stage::NoImport => return Ok(()),
                Stage::Hidden => take_back(&mut transaction, tail.after).await?,
                Stage::Summing => subtract_replaced(&mut transaction).await?,
            };
            if is_done {
                Stage::NoImport.store(&mut transaction).await?;
                Tail::free_last_rows(&mut transaction).await?;
                return Ok(transaction.commit().await?);
            }
            transaction.commit().await?;
            tokio::time::sleep(GAP).await;
        }
    }
}

fn first_replaced(columns: &str) -> String {
    format!("SELECT {columns} FROM replaced ORDER BY id LIMIT {ROUND}")
}

/// Gives whether those were the last.
async fn drop_first_replaced(connection: &mut AnyConnection) -> Result<bool> {
    let delete = format!("DELETE FROM replaced WHERE id IN ({})", first_replaced("id"));
    Ok(Statement::new(delete).execute(connection).await? < ROUND.unsigned_abs())
}

/// Gives whether the records are as they were when `last` was the last.
async fn take_back(connection: &mut AnyConnection, last: i64) -> Result<bool> {
    let delete = "DELETE FROM records
        WHERE id IN (SELECT id FROM records WHERE id > ? ORDER BY id DESC LIMIT ?)";
    let deleted = Statement::new(delete).bind_all([last, ROUND]).execute(connection).await?;
    if deleted == ROUND.unsigned_abs() {
        return Ok(false);
    }
    let insert = format!("INSERT INTO records ({COLUMNS}) {}", first_replaced(COLUMNS));
    Statement::new(insert).execute(connection).await?;
    drop_first_replaced(connection).await
}

/// Gives whether the sums are now without all of them.
async fn subtract_replaced(connection: &mut AnyConnection) -> Result<bool> {
    let select = Statement::new(first_replaced(&format!("id, {LINE}")));
    let replaced = Reader::default().fetch(connection, select).await?;
    let mut tallies = tally::load_all(connection).await?;
    for tally in &mut tallies {
        replaced.iter().for_each(|stored| tally.replace(stored, None));
    }
    tally::flush_all(connection, &mut tallies, &mut Interner::default()).await?;
    drop_first_replaced(connection).await
}
