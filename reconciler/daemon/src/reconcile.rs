//! The loop. A new revision, a timer and a retry are all just reasons to look again.

use std::time::{Duration, Instant};

use fairsync_engine::source::{Accepted, last_good};
use fairsync_engine::{Backoff, Halt, Reconciler};
use fairsync_model::{Mode, Outcome, Plan, Value, now};
use tokio::sync::watch::Receiver;

use crate::stored_status::{leader_name, stored_status};
use crate::{Context, Error};

/// How long a fresh start waits for the source, before it goes on with the last good revision.
const HEAD_START: Duration = Duration::from_secs(2);

/// Takes up where the last daemon left off.
pub async fn resume(context: &Context) -> Result<Reconciler, Error> {
    let (ledger, site) = (&context.ledger, &context.config.site);
    let mut reconciler = Reconciler::new(ledger.clone(), &context.config);
    match last_good(ledger, site).await {
        // A ledger service alone applies nothing, whatever the ledger remembers.
        _ if context.config.policy.is_none() => {}
        Ok(found) => found.into_iter().for_each(|accepted| reconciler.adopt(accepted)),
        Err(error) => tracing::warn!("the last good revision cannot be used: {error}"),
    }
    let before = stored_status(ledger, &leader_name(&context.config)).await?.unwrap_or_default();
    context.board.send_modify(|board| {
        let status = &mut board.status;
        status.in_force = reconciler.in_force().map(|accepted| (&accepted.revision).into());
        (status.applied, status.last_success) = (before.applied, before.last_success);
        if status.source.location == before.source.location {
            (status.source.wanted, status.source.rewritten) =
                (before.source.wanted, before.source.rewritten);
        }
    });
    Ok(reconciler)
}

pub async fn run(
    context: &Context,
    mut reconciler: Reconciler,
    mut offered: Receiver<Option<Accepted>>,
) {
    let pace = context.config.drift_interval.duration();
    let mut backoff = Backoff::new(Duration::from_secs(5).min(pace), pace * 4);
    let mut wait = HEAD_START;
    loop {
        tokio::select! {
            biased;
            () = context.stopped() => return,
            Ok(()) = offered.changed() => {
                let accepted = offered.borrow_and_update().clone();
                accepted.into_iter().for_each(|accepted| reconciler.adopt(accepted));
            }
            () = tokio::time::sleep(wait) => {}
        }
        let began = chrono::Utc::now();
        let began_with = reconciler.in_force().map(|accepted| (&accepted.revision).into());
        context.board.send_modify(|board| {
            board.cycle_began = Some(Instant::now());
            board.status.in_force.clone_from(&began_with);
        });
        let stop = async {
            context.stopped().await;
            "the daemon is stopping".to_owned()
        };
        let outcome = Halt::default().watch(reconciler.cycle(&now), stop).await;
        let ended = chrono::Utc::now();
        // The clock gives whole seconds, and may be set back.
        let until_due = (reconciler.next_wake(began, now()) - ended).to_std().unwrap_or_default();
        wait = until_due.clamp(Duration::from_millis(200), pace);
        match &outcome {
            Ok(reconciled) => {
                backoff.reset();
                reconciled.iter().for_each(|reconciled| log(context, &reconciled.plan));
            }
            Err(_) => wait = backoff.next_wait(),
        }
        context.board.send_modify(|board| {
            board.cycle_began = None;
            board.note_in_force(reconciler.in_force());
            // The cycle has taken up a revision that was applied by hand.
            if board.status.in_force != began_with {
                context.nudge.notify_one();
            }
            match outcome {
                Ok(Some(reconciled)) => board.note(reconciled),
                Ok(None) => {}
                Err(error) => board.status.cycle_error = Some(error.to_string()),
            }
        });
    }
}

/// Each write, and what a dry run or a warning says for the first time.
fn log(context: &Context, plan: &Plan) {
    let before = context.board.borrow().plan.clone();
    let shown = |value: &Option<Value>| value.as_ref().map(Value::to_string);
    for object in &plan.objects {
        let is_new = || before.as_ref().is_none_or(|before| !before.objects.contains(object));
        let event = match object.outcome {
            Some(Outcome::Applied | Outcome::Released) => "did",
            Some(Outcome::Failed | Outcome::Pending) => "could not",
            None if object.error.is_none() && is_new() => "would",
            None => continue,
        };
        tracing::info!(
            rule = object.rule,
            changes = object.in_words(),
            cause = object.cause.name(),
            reason = object.error.as_ref().unwrap_or(&object.reason),
            revision = fairsync_model::text::short(&plan.revision),
            "{event} {} {} on {}",
            object.action.name(),
            object.key(),
            object.cluster
        );
    }
    for (index, setting) in plan.settings.iter().enumerate() {
        let repeats = || {
            let earlier = before.as_ref().and_then(|before| before.settings.get(index));
            earlier.is_some_and(|e| {
                (e.key(), &e.observed, &e.desired)
                    == (setting.key(), &setting.observed, &setting.desired)
            })
        };
        let event = match setting.outcome {
            Some(Outcome::Applied) => "changed",
            Some(Outcome::Released) => "released",
            Some(Outcome::Failed | Outcome::Pending) => "could not change",
            None if context.config.mode == Mode::DryRun
                && setting.write().is_some()
                && !repeats() =>
            {
                "would change"
            }
            None => continue,
        };
        tracing::info!(
            rule = setting.rule,
            old = shown(&setting.observed),
            new = shown(&setting.desired),
            cause = setting.cause.map(|cause| cause.name()),
            reason = setting.error.as_ref().unwrap_or(&setting.reason),
            revision = fairsync_model::text::short(&plan.revision),
            "{event} {}",
            setting.key()
        );
    }
    let is_new =
        |warning: &&String| before.as_ref().is_none_or(|before| !before.warnings.contains(warning));
    plan.warnings
        .iter()
        .filter(is_new)
        .for_each(|warning| tracing::warn!("{}", fairsync_model::text::printable(warning)));
}
