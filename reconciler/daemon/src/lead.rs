//! Of the daemons that share a ledger, one reconciles. The others serve, and wait for their turn.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::ledger::SiteLock;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::error::crashed;
use crate::{Context, Error, alerts, follow, preview, reconcile, stored_status};

const LOCK_CHECK: Duration = Duration::from_millis(250);

/// Returns when the daemon is told to stop.
pub async fn run(context: Arc<Context>) -> Result<(), Error> {
    let mut said = String::new();
    loop {
        let why =
            match context.ledger.lock_leader(&stored_status::leader_name(&context.config)).await {
                Ok(Some(lock)) => tokio::select! {
                    // Dropping the leader's work ends its cycle, and any call to a cluster with it.
                    () = is_lost(&lock) => "the leader's lock was lost".to_owned(),
                    ended = lead_while_locked(&context) => match ended {
                        Err(Error::Ledger(error)) => error.to_string(),
                        other => return other,
                    },
                },
                Ok(None) => "another daemon reconciles this site".to_owned(),
                Err(error) => error.to_string(),
            };
        context.board.send_modify(|board| (board.standby, board.cycle_began) = (true, None));
        if why != said {
            tracing::warn!("{why}; standing by");
            said = why;
        }
        tokio::select! {
            biased;
            () = context.stopped() => return Ok(()),
            () = tokio::time::sleep(Duration::from_secs(1)) => {}
        }
    }
}

async fn is_lost(lock: &SiteLock) {
    while lock.is_held().await {
        tokio::time::sleep(LOCK_CHECK).await;
    }
}

async fn lead_while_locked(context: &Arc<Context>) -> Result<(), Error> {
    let reconciler = reconcile::resume(context).await?;
    context.board.send_modify(|board| board.standby = false);
    tracing::info!(site = context.config.site, mode = ?context.config.mode, "leading");
    let (offer, offered) = watch::channel(None);
    let mut helpers = JoinSet::new();
    helpers.spawn(stored_status::run(context.clone()));
    helpers.spawn(alerts::run(context.clone()));
    if let Some(policy) = context.config.policy.clone() {
        helpers.spawn(follow::run(context.clone(), policy, offer));
    }
    if let Some(weekly) = context.config.report.clone() {
        helpers.spawn(crate::report::run(context.clone(), weekly));
    }
    if let Some(publish) = context.config.publish.clone() {
        helpers.spawn(preview::run(context.clone(), publish));
    }
    if let Some(apel) = context.config.apel.clone() {
        helpers.spawn(crate::apel::run(context.clone(), apel));
    }
    for throttle in &context.config.throttling {
        helpers.spawn(crate::throttling::run(context.clone(), throttle.clone()));
    }
    if context.config.retention.is_some() {
        helpers.spawn(crate::retention::run(context.clone()));
    }
    tokio::select! {
        () = reconcile::run(context, reconciler, offered) => {}
        Some(ended) = helpers.join_next() => return Err(crashed(ended.err())),
    }
    helpers.shutdown().await;
    Ok(stored_status::write(context).await?)
}
