//! Keeping fresh the file from which merge requests are previewed.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::config::Publish;
use fairsync_engine::{Backoff, SavedSnapshot};
use fairsync_model::{Plan, now};

use crate::Context;

/// Writes it whenever new usage is taken in, or a plan or a value differs from the last one's.
pub async fn run(context: Arc<Context>, publish: Publish) {
    let mut board = context.board.subscribe();
    let mut backoff =
        Backoff::new(context.config.drift_interval.duration(), Duration::from_secs(900));
    let mut written = None;
    loop {
        let (policy, mark) = {
            let board = board.borrow_and_update();
            let values = |plan: &Arc<Plan>| {
                (
                    plan.revision.clone(),
                    plan.settings
                        .iter()
                        .map(|s| (s.standing().cloned(), s.desired.clone()))
                        .collect::<Vec<_>>(),
                )
            };
            (
                board.policy.clone().filter(|_| board.cycle_began.is_none()),
                (board.status.usage_at, board.plan.as_ref().map(values)),
            )
        };
        if let Some(policy) = policy.filter(|_| written.as_ref() != Some(&mark)) {
            let taking = SavedSnapshot::take(
                &context.config.clusters,
                Some(&context.ledger),
                &context.config.peers,
                &policy,
                &publish.keys,
                now(),
            );
            let outcome = taking.await.and_then(|saved| saved.write(&publish.file));
            let error = outcome.err().map(|error| error.to_string());
            context.board.send_modify(|board| board.status.publish_error.clone_from(&error));
            match error {
                None => written = Some(mark),
                Some(_) => tokio::time::sleep(backoff.next_wait()).await,
            }
        } else if board.changed().await.is_err() {
            return;
        } else {
            backoff.reset();
        }
    }
}
