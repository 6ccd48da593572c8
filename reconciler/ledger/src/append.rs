//! The short way for the usual case: finished jobs that the ledger has never seen.

use std::time::Duration;

use fairsync_model::{Change, Delivery, OnClash, Receipt, Record, Submission};

use crate::insert::{self, Existing};
use crate::{Ledger, Result};

/// How long a submission waits for an import. Its sender has a spool.
pub const SENDERS_PATIENCE: Duration = Duration::from_secs(2);

/// Its records, if storing them is all that a submission asks for, should they be new.
fn plain_records(submission: &Submission) -> Option<&[Record]> {
    // Our own collectors overwrite, and send many a record twice.
    let Change::Deliver(Delivery {
        records,
        on_clash: OnClash::Refuse,
        heartbeat: None,
        set_aside,
    }) = &submission.change
    else {
        return None;
    };
    let is_plain = |record: &Record| {
        record.stop_time.is_some() && submission.may_write(record) && record.validate().is_ok()
    };
    (set_aside.is_empty() && records.iter().all(is_plain)).then_some(records)
}

impl Ledger {
    /// Stores all in one statement, without looking for their ids first. Gives nothing, and has
    /// changed nothing, if they need a closer look.
    pub(crate) async fn append(&self, submissions: &[Submission]) -> Result<Option<Vec<Receipt>>> {
        let Some(lists) = submissions.iter().map(plain_records).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let records: Vec<_> = lists.iter().copied().flatten().collect();
        let mut transaction = self.begin_storing(SENDERS_PATIENCE).await?;
        let mut interner = self.recent_texts.take(&mut transaction).await?;
        let shapes = insert::shape_ids(&mut transaction, &mut interner, &records).await?;
        if insert::rows(&mut transaction, &records, &shapes, Existing::Fail).await.is_err() {
            // If the cause is not a known id, the long way will meet it too.
            return Ok(None);
        }
        transaction.commit().await?;
        self.recent_texts.put(interner);
        let receipt = |list: &&[Record]| Receipt { new: list.len() as u64, ..Receipt::default() };
        Ok(Some(lists.iter().map(receipt).collect()))
    }
}
