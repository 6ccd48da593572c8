//! Storing what senders submit, many submissions to one commit.

use fairsync_model::{Change, Delivery, OnClash, Receipt, Record, Span, Submission, Time};

use crate::append::SENDERS_PATIENCE;
use crate::sql::{Statement, json};
use crate::{Ledger, Result, Stored, Writer, throttled};

const FOREIGN: &str = "it is not of a site_id that the sender may write";
const EARLY_STOP_KEPT: Span = Span::days(30);

impl Ledger {
    /// All or nothing. What is refused is not an error: it is counted, and kept for `status`.
    pub async fn submit(&self, submissions: &[Submission]) -> Result<Vec<Receipt>> {
        let receipts = self.submit_unsummed(submissions).await?;
        // The records are stored, and count whether or not this works.
        if let Err(error) = self.catch_up().await {
            tracing::warn!("cannot keep sums of usage: {error}");
        }
        Ok(receipts)
    }

    /// The same, for a caller who calls [`Ledger::catch_up`] when no sender is waiting for it.
    pub async fn submit_unsummed(&self, submissions: &[Submission]) -> Result<Vec<Receipt>> {
        if let Some(receipts) = self.append(submissions).await? {
            return Ok(receipts);
        }
        let mut writer = self.unsumming_writer(SENDERS_PATIENCE).await?;
        let mut receipts = Vec::new();
        for submission in submissions {
            let mut receipt = Receipt::default();
            match &submission.change {
                Change::Deliver(delivery) => {
                    writer.deliver(submission, delivery, &mut receipt).await?
                }
                Change::Close { record_id, stop_time } => {
                    writer.close(submission, record_id, *stop_time, &mut receipt).await?
                }
            }
            receipts.push(receipt);
        }
        writer.commit().await.map(|()| receipts)
    }
}

impl Writer {
    async fn deliver(
        &mut self,
        submission: &Submission,
        delivery: &Delivery,
        receipt: &mut Receipt,
    ) -> Result<()> {
        let mut foreign = Vec::new();
        if submission.sites.is_some() {
            let stored = self
                .find(delivery.records.iter().map(|record| record.record_id.clone()).collect())
                .await?;
            foreign.extend(
                stored
                    .into_iter()
                    .filter(|record| !submission.may_write(record))
                    .map(|record| record.record_id),
            );
        }
        let mut admitted = Vec::new();
        for record in &delivery.records {
            if let Err(invalid) = record.validate() {
                receipt.invalid += 1;
                self.refuse(submission, record, &invalid.to_string()).await?;
            } else if !submission.may_write(record) || foreign.contains(&record.record_id) {
                receipt.forbidden += 1;
                // Our collectors keep theirs and try again, which would push out all other refusals.
                if receipt.forbidden == 1 || delivery.on_clash == OnClash::Refuse {
                    self.refuse(submission, record, FOREIGN).await?;
                }
            } else {
                admitted.push(record);
            }
        }
        let outcomes =
            self.store(admitted.iter().copied().cloned().collect(), delivery.on_clash).await?;
        for (record, outcome) in admitted.into_iter().zip(outcomes) {
            match outcome {
                Stored::New => receipt.new += 1,
                Stored::Repeated => receipt.repeated += 1,
                Stored::Updated => receipt.updated += 1,
                Stored::Clash => receipt.clashes += 1,
            }
            match (outcome, delivery.on_clash) {
                (Stored::Clash, OnClash::Refuse) => {
                    self.refuse(submission, record, "its id is stored with other content").await?
                }
                (Stored::New, OnClash::Refuse) if record.stop_time.is_none() => {
                    self.close_if_overtaken(submission, record).await?
                }
                (Stored::New | Stored::Repeated | Stored::Updated, OnClash::Refuse)
                | (_, OnClash::Keep | OnClash::Replace | OnClash::Overwrite) => {}
            }
        }
        for refused in &delivery.set_aside {
            self.keep_refused(refused).await?;
        }
        match &delivery.heartbeat {
            Some(beat)
                if submission.sites.as_ref().is_some_and(|own| !own.contains(&beat.site_id)) =>
            {
                receipt.forbidden += 1
            }
            Some(beat) => self.beat(beat, submission.received).await?,
            None => {}
        }
        Ok(())
    }

    async fn close(
        &mut self,
        submission: &Submission,
        id: &str,
        stop: Time,
        receipt: &mut Receipt,
    ) -> Result<()> {
        let Some(stored) = self.find(vec![id.to_owned()]).await?.pop() else {
            receipt.unknown += 1;
            let forget =
                Statement::new("DELETE FROM early_stops WHERE received_us < ? OR record_id = ?");
            forget
                .bind((submission.received - EARLY_STOP_KEPT.delta()).timestamp_micros())
                .bind(id.to_owned())
                .execute(&mut self.transaction)
                .await?;
            let insert = Statement::new("INSERT INTO early_stops VALUES (?, ?, ?)")
                .bind(id.to_owned())
                .bind(submission.received.timestamp_micros());
            return insert
                .bind(serde_json::to_string(submission)?)
                .execute(&mut self.transaction)
                .await
                .map(drop);
        };
        let mut closed = Record { stop_time: Some(stop), ..stored };
        // Storing gives a scaled score back if the stop is the same.
        if stored.stop_time.is_some() {
            throttled::forget(&mut closed);
        }
        if !submission.may_write(&closed) {
            receipt.forbidden += 1;
            return self.refuse(submission, &closed, FOREIGN).await;
        }
        if let Err(invalid) = closed.validate() {
            receipt.invalid += 1;
            return self.refuse(submission, &closed, &invalid.to_string()).await;
        }
        receipt.updated += 1;
        self.store(vec![closed], OnClash::Replace).await.map(drop)
    }

    /// One instance may hear of a stop while the opening still waits in another's spool.
    async fn close_if_overtaken(&mut self, opening: &Submission, record: &Record) -> Result<()> {
        let select = Statement::new(
            "SELECT submission FROM early_stops WHERE record_id = ? AND received_us > ?",
        );
        let select =
            select.bind(record.record_id.clone()).bind(opening.received.timestamp_micros());
        let Some(row) = select.first(&mut self.transaction).await? else { return Ok(()) };
        let closing: Submission = json(&row, 0)?;
        match &closing.change {
            Change::Close { record_id, stop_time } => {
                self.close(&closing, record_id, *stop_time, &mut Receipt::default()).await
            }
            Change::Deliver(_) => Ok(()),
        }
    }
}
