//! Publishing to APEL on a schedule.

use std::sync::Arc;
use std::time::Duration;

use fairsync_apel::{Months, Outcome, Outlet, Publisher, Report};
use fairsync_engine::Backoff;
use fairsync_engine::config::Apel;
use fairsync_engine::source::{Accepted, last_good};
use fairsync_model::text::count;
use fairsync_model::{Mode, Span, now};

use crate::Context;

pub async fn run(context: Arc<Context>, apel: Apel) {
    tokio::join!(keep_publishing(&context, &apel), watch_queue(&context, &apel));
}

/// Nothing else would tell that the ledger's "sent" has not reached APEL.
async fn watch_queue(context: &Context, apel: &Apel) {
    loop {
        let problem = apel.queue.check_drains().err().map(|error| error.to_string());
        context.note_task("APEL's delivery", problem);
        tokio::time::sleep(apel.interval.min(Span::HOUR).duration()).await;
    }
}

async fn keep_publishing(context: &Context, apel: &Apel) {
    let interval = apel.interval.duration();
    let mut backoff = Backoff::new(Duration::from_secs(60).min(interval), interval);
    // The sender lives as long as the context, so this cannot fail.
    let _ = context.board.subscribe().wait_for(|board| board.policy.is_some()).await;
    loop {
        let wait = match publish(context, apel).await {
            Ok(reports) => {
                tell(context, &reports);
                backoff.reset();
                interval
            }
            Err(why) => {
                context.note_task("APEL", Some(why));
                backoff.next_wait()
            }
        };
        tokio::time::sleep(wait).await;
    }
}

async fn publish(context: &Context, apel: &Apel) -> Result<Vec<Report>, String> {
    let (config, ledger) = (&context.config, &context.ledger);
    let accepted = last_good(ledger, &config.site).await.map_err(|error| error.to_string())?;
    let Accepted { policy, revision, .. } = accepted.ok_or("no policy is in force")?;
    config.peers.check_local(policy.apel.iter().flat_map(|mapping| mapping.clusters()))?;
    let orders = ledger.state(&config.site).await.map_err(|error| error.to_string())?.suspensions;
    let is_suspended = orders.iter().any(|order| order.rule.is_none() && order.is_active(now()));
    let publisher = Publisher {
        ledger,
        policy: &policy,
        revision: &revision,
        queue: (config.mode == Mode::Apply && !is_suspended).then_some(&apel.queue),
        sites: Some(&apel.sites),
        now: now(),
        listed: 0,
        force: false,
    };
    publisher
        .publish_to(&Outlet::own(&apel.queue.path), Months::Scheduled)
        .await
        .map_err(|error| error.to_string())
}

fn tell(context: &Context, reports: &[Report]) {
    for Report { month, outcome, messages, notes, .. } in reports {
        match outcome {
            Outcome::Published => {
                tracing::info!("APEL: {month} is queued in {}", count(messages, "message"))
            }
            Outcome::Pending => tracing::info!("APEL: {month} would be published"),
            Outcome::Skipped(why) => tracing::info!("APEL: {month} is skipped: {why}"),
            Outcome::Unchanged | Outcome::Refused(_) => {}
        }
        notes.iter().for_each(|note| tracing::warn!("APEL: {month}: {note}"));
    }
    context.note_task("APEL", reports.iter().find_map(Report::refusal));
    // A job that has just ended may still be waiting for its throttled score.
    let waits =
        context.config.throttling.iter().map(|one| one.delay.delta() + one.interval.delta() * 2);
    let settled = waits.max().map(|wait| now() - wait);
    // Older months must not keep the problem open for ever.
    let mut recent = reports.iter().rev().take(2);
    let unreported = recent.find_map(|report| {
        let all = report.unreported.values().flatten();
        let mut reasons = all.filter(|(_, some)| settled.is_none() || some.earliest_end < settled);
        let records = count(reasons.clone().map(|(_, some)| some.count).sum::<u64>(), "record");
        let (why, month) = (reasons.next()?.0, report.month);
        Some(format!("{records} of {month} cannot be reported, one because {why}; `fairsync apel --dry-run` lists them"))
    });
    context.note_task("the APEL mapping", unreported);
}
