//! Keeping fresh the file from which merge requests are previewed.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::config::Publish;
use fairsync_engine::{Backoff, SavedSnapshot};
use fairsync_model::{Time, Value, now};

use crate::Context;
use crate::board::Board;

/// While this stays the same, the file is fresh.
#[derive(PartialEq)]
struct Fingerprint {
    usage_at: Option<Time>,
    revision: Option<String>,
    /// Each setting's standing and desired value.
    values: Vec<[Option<Value>; 2]>,
}

impl Fingerprint {
    fn of(board: &Board) -> Self {
        let settings = board.plan.iter().flat_map(|plan| &plan.settings);
        Self {
            usage_at: board.status.usage_at,
            revision: board.plan.as_ref().map(|plan| plan.revision.clone()),
            values: settings.map(|one| [one.standing().cloned(), one.desired.clone()]).collect(),
        }
    }
}

/// Writes it whenever new usage is taken in, or a plan or a value differs from the last one's.
pub async fn run(context: Arc<Context>, publish: Publish) {
    let mut board = context.board.subscribe();
    let mut backoff =
        Backoff::new(context.config.drift_interval.duration(), Duration::from_secs(900));
    let mut written = None;
    loop {
        let (policy, fingerprint) = {
            let board = board.borrow_and_update();
            (board.policy.clone().filter(|_| board.cycle_began.is_none()), Fingerprint::of(&board))
        };
        if let Some(policy) = policy.filter(|_| written.as_ref() != Some(&fingerprint)) {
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
                None => written = Some(fingerprint),
                Some(_) => tokio::time::sleep(backoff.next_wait()).await,
            }
        } else if board.changed().await.is_err() {
            return;
        } else {
            backoff.reset();
        }
    }
}
