//! Moving old records to the archive, once a day.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::Backoff;
use fairsync_engine::config::Retention;
use fairsync_model::now;

use crate::Context;

const DAY: Duration = Duration::from_secs(86_400);

pub async fn run(context: Arc<Context>, Retention { keep, archive }: Retention) {
    let mut backoff = Backoff::new(Duration::from_secs(5), DAY / 24);
    loop {
        let outcome = context.ledger.prune(now() - keep.delta(), &archive).await;
        if let Ok(moved @ 1..) = outcome {
            tracing::info!("{moved} records were moved to {}", archive.display());
        }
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
