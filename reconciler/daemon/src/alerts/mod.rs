//! Telling people when a problem starts or ends.

mod alert;
mod channel;
mod notices;

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::Backoff;
use fairsync_engine::config::HostConfig;
use fairsync_model::{Problem, Status};
use futures_util::future::{join, join_all};

pub use channel::examine;

use crate::Context;
use alert::{Alert, only_in};
use channel::{Channel, channels};

pub async fn run(context: Arc<Context>) {
    let all = channels(&context.config).chain([Channel::Log]);
    let both =
        |channel| join(keep_alerting(&context, channel), notices::keep_telling(&context, channel));
    join_all(all.map(both)).await;
}

/// What a channel was told is stored, so that a restart repeats nothing and loses nothing.
async fn keep_alerting(context: &Context, channel: Channel<'_>) {
    let alone = if context.config.policy.is_none() { " of records" } else { "" };
    let (site, document) = (&context.config.site, format!("alerted{alone} by {}", channel.name()));
    let stored = context.ledger.document(site, &document).await.ok().flatten();
    let mut told: Vec<Problem> =
        stored.filter(|_| !matches!(channel, Channel::Log)).unwrap_or_default();
    let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(600));
    let mut board = context.board.subscribe();
    loop {
        let status = board.borrow_and_update().status.clone();
        let problems = open_problems(&context.config, &status, &told);
        let alert = Alert::between(site, &told, &problems);
        if !(alert.started.is_empty() && alert.resolved.is_empty()) {
            let by = format!("by {}", channel.name());
            let outcome = channel.send(&alert).await.map_err(|error| format!("{by}: {error}"));
            context.board.send_modify(|board| {
                let others =
                    board.status.alert_error.take().filter(|error| !error.starts_with(&by));
                board.status.alert_error = outcome.clone().err().or(others);
            });
            if let Err(error) = outcome {
                tracing::warn!("cannot send an alert {error}");
                tokio::time::sleep(backoff.next_wait()).await;
                continue;
            }
            backoff.reset();
            told = problems;
            if let Err(error) = context.ledger.put_document(site, &document, &told).await {
                tracing::debug!("cannot store what was alerted: {error}");
            }
        }
        if board.changed().await.is_err() {
            return;
        }
    }
}

/// Just after a start, a problem that has not been looked at again is not resolved.
fn open_problems(config: &HostConfig, status: &Status, told: &[Problem]) -> Vec<Problem> {
    let source = &status.source;
    let has_read =
        config.policy.is_none() || source.last_read.is_some() || source.unreachable.is_some();
    let has_cycled =
        status.last_cycle.is_some() || status.cycle_error.is_some() || status.in_force.is_none();
    let mut problems = status.problems();
    if !(has_read && has_cycled) {
        let unchecked: Vec<_> = only_in(told, &problems).into_iter().cloned().collect();
        problems.extend(unchecked);
    }
    problems
}
