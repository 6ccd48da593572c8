//! Each group's contributed and consumed share, for the metrics.
//!
//! This reads usage that no plan needs, so it is done apart from the loop: a source that is slow or
//! down costs only these figures.

use std::sync::Arc;

use fairsync_engine::{Policy, Standings};
use fairsync_model::{Plan, Time};

use crate::Context;
use crate::board::Board;

/// The plan's policy, and when its usage was taken in.
fn last_planned(board: &Board) -> Option<(Arc<Policy>, Arc<Plan>, Time)> {
    let (policy, plan) = (board.policy.clone()?, board.plan.clone()?);
    (policy.revision == plan.revision).then_some((policy, plan, board.status.usage_at?))
}

pub async fn run(context: Arc<Context>) {
    let mut changes = context.board.subscribe();
    let mut done = None;
    while changes.changed().await.is_ok() {
        let Some((policy, plan, at)) = last_planned(&changes.borrow_and_update()) else { continue };
        let wanted = Some((plan.revision.clone(), at));
        if done != wanted {
            let (ledger, peers) = (&context.ledger, &context.config.peers);
            let standings = Standings::take(ledger, peers, &policy, &plan, at).await;
            context.board.send_modify(|board| board.standings = Some(Arc::new(standings)));
            done = wanted;
        }
    }
}
