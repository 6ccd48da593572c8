//! What did not become a record, kept for `status`.

use fairsync_model::text::excerpt;
use fairsync_model::{Record, Refused, Submission};

use crate::sql::{Statement, json};
use crate::{Ledger, Result, Writer};

const MOST_REFUSED: i64 = 1_000;

impl Ledger {
    /// How many are kept, and the newest `most` of them, oldest first.
    pub async fn refused(&self, most: usize) -> Result<(u64, Vec<Refused>)> {
        let mut connection = self.connection().await?;
        let count = Statement::new("SELECT COUNT(*) FROM refused").number(&mut connection).await?;
        let select = Statement::new("SELECT entry FROM refused ORDER BY id DESC LIMIT ?")
            .bind(most.min(MOST_REFUSED as usize) as i64);
        let rows = select.all(&mut connection).await?;
        let entries = rows.iter().rev().map(|row| json(row, 0));
        Ok((count.unwrap_or(0).unsigned_abs(), entries.collect::<Result<_>>()?))
    }
}

impl Writer {
    pub(crate) async fn refuse(
        &mut self,
        submission: &Submission,
        record: &Record,
        reason: &str,
    ) -> Result<()> {
        let (time, from, record_id) =
            (submission.received, submission.from.clone(), Some(excerpt(&record.record_id, 256)));
        self.keep_refused(&Refused {
            time,
            from,
            record_id,
            reason: reason.to_owned(),
            body: serde_json::to_string(record)?,
        })
        .await
    }

    pub(crate) async fn keep_refused(&mut self, refused: &Refused) -> Result<()> {
        let insert = Statement::new("INSERT INTO refused (entry) VALUES (?) RETURNING id")
            .bind(serde_json::to_string(refused)?);
        let id = insert.number(&mut self.transaction).await?.unwrap_or(0);
        Statement::new("DELETE FROM refused WHERE id <= ?")
            .bind(id - MOST_REFUSED)
            .execute(&mut self.transaction)
            .await
            .map(drop)
    }
}
