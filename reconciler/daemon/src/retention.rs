//! Moving old records, plans and journal entries to the archive, once a day.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::config::{HostConfig, Retention};
use fairsync_engine::ledger::{Ledger, Result};
use fairsync_engine::{Backoff, Intake, Policy};
use fairsync_model::{Mode, Span, Time, now, stamp};

use crate::Context;

const DAY: Duration = Duration::from_secs(86_400);
/// A site's document with the time of the last run.
const LAST_RUN: &str = "retention ran";
/// A clock that is further than this from the last run is believed only a day later.
const JUMP: Span = Span::days(3);

pub async fn run(context: Arc<Context>) {
    if context.config.policy.is_some() {
        // The sender lives as long as the context.
        let _ = context.board.subscribe().wait_for(|board| board.policy.is_some()).await;
    }
    let (mut backoff, mut doubted) = (Backoff::new(Duration::from_secs(5), DAY / 24), None);
    loop {
        let (ledger, policy) = (&context.ledger, context.board.borrow().policy.clone());
        let outcome =
            run_retention(ledger, &context.config, policy.as_deref(), now(), &mut doubted).await;
        let wait = if outcome.is_ok() {
            backoff.reset();
            DAY
        } else {
            backoff.next_wait()
        };
        context.note_task("retention", outcome.err().map(|error| error.to_string()));
        tokio::time::sleep(wait).await;
    }
}

/// One day's run, under the policy in force. `doubted` is when this process last left out a run.
pub async fn run_retention(
    ledger: &Ledger,
    config: &HostConfig,
    policy: Option<&Policy>,
    now: Time,
    doubted: &mut Option<Time>,
) -> Result<()> {
    let retention = config.retention.as_ref().filter(|_| config.mode != Mode::DryRun);
    let (Some(Retention { keep, archive }), site) = (retention, &config.site) else {
        return Ok(());
    };
    let last = doubted.take().or(ledger.document(site, LAST_RUN).await?);
    if let Some(last) = last.filter(|&last| now - last > JUMP.delta()) {
        tracing::warn!(
            "retention last ran at {}, so the clock may have jumped; it waits for a day",
            stamp(last)
        );
        *doubted = Some(now);
        return Ok(());
    }
    // Counted from the newest record, which a clock that is ahead has not dated.
    let Some(newest) = ledger.last_stop(now).await? else { return Ok(()) };
    let mut cutoff = newest - keep.delta();
    let needed = policy.and_then(|policy| Intake::earliest(policy, newest));
    if let Some(needed) = needed.filter(|&needed| needed < cutoff) {
        tracing::warn!(
            "the policy reads usage since {}, so retention keeps more than {keep}",
            stamp(needed)
        );
        cutoff = needed;
    }
    if let moved @ 1.. = ledger.prune(cutoff, archive).await? {
        tracing::info!("{moved} records were moved to {}", archive.display());
    }
    if let moved @ 1.. = ledger.prune_history(site, cutoff, archive).await? {
        tracing::info!(
            "{moved} plans and entries of the journal were moved to {}",
            archive.display()
        );
    }
    ledger.put_document(site, LAST_RUN, &now).await
}
