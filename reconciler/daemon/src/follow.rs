//! Following the policy source, apart from the loop so that a slow fetch stalls nothing.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::Backoff;
use fairsync_engine::source::{Accepted, Fetched, Loaded, Source, Watch};
use fairsync_model::text::short;
use fairsync_model::{RevisionInfo, now};
use tokio::sync::watch::Sender;

use crate::Context;
use crate::notifier::Notifier;

/// The least time between two reads, however many nudges come.
const BREATHER: Duration = Duration::from_millis(100);
/// A directory must read the same twice, this far apart, or someone is still writing to it.
const SETTLE: Duration = Duration::from_millis(300);

pub async fn run(context: Arc<Context>, watch: Watch, offer: Sender<Option<Accepted>>) {
    let poll = watch.poll.duration();
    let mut backoff = Backoff::new(poll, (poll * 8).min(Duration::from_secs(900)).max(poll));
    let mut notifier = Notifier::new(&watch.source, &context);
    let mut last: Option<Loaded> = None;
    loop {
        notifier.iter_mut().for_each(Notifier::follow_links);
        let previous =
            context.board.borrow().status.source.wanted.as_ref().map(|wanted| wanted.id.clone());
        let wait = match read_settled(&watch.source, previous.as_deref()).await {
            Ok(Fetched { loaded, rewritten }) => {
                backoff.reset();
                // The source has the last word, also over a revision that was applied by hand.
                let is_displaced = {
                    let status = &context.board.borrow().status;
                    status.source.refused.is_none() && status.in_force != status.source.wanted
                };
                if is_displaced || last.as_ref() != Some(&loaded) {
                    last = Some(loaded.clone());
                    offer_if_valid(&context, loaded, rewritten, &offer).await;
                }
                context.board.send_modify(|board| {
                    let source = &mut board.status.source;
                    (source.unreachable, source.next_try, source.last_read) =
                        (None, None, Some(now()));
                });
                poll
            }
            Err(error) => {
                let wait = backoff.next_wait();
                tracing::debug!(?wait, "the policy cannot be read: {error}");
                context.board.send_modify(|board| {
                    let source = &mut board.status.source;
                    (source.unreachable, source.next_try) = (Some(error), Some(now() + wait));
                });
                wait
            }
        };
        tokio::time::sleep(BREATHER).await;
        // Either way it is time to look again.
        let _ = tokio::time::timeout(wait.saturating_sub(BREATHER), context.nudge.notified()).await;
    }
}

async fn read_settled(source: &Source, previous: Option<&str>) -> Result<Fetched, String> {
    let mut read = source.read(previous).await;
    let mut settled = matches!(source, Source::Git(_));
    while !settled {
        tokio::time::sleep(SETTLE).await;
        let earlier = std::mem::replace(&mut read, source.read(previous).await);
        settled = earlier == read;
    }
    read
}

/// Offers a valid revision to the loop, and reports any other.
async fn offer_if_valid(
    context: &Context,
    loaded: Loaded,
    rewritten: Option<String>,
    offer: &Sender<Option<Accepted>>,
) {
    let (info, site) = (RevisionInfo::from(&loaded.revision), context.config.site.clone());
    let verdict = tokio::task::spawn_blocking(move || {
        loaded.accept(Some(&site)).map_err(|error| error.to_string())
    })
    .await;
    let verdict = verdict.unwrap_or_else(|crash| Err(format!("checking it failed: {crash}")));
    tracing::info!(
        author = info.author,
        subject = info.subject,
        valid = verdict.is_ok(),
        "found revision {}",
        short(&info.id)
    );
    if let Some(lost) = &rewritten {
        tracing::warn!("history was rewritten: {} is no longer in it", short(lost));
    }
    context.board.send_modify(|board| {
        let source = &mut board.status.source;
        if source.wanted.as_ref() != Some(&info) {
            (source.wanted, source.rewritten) = (Some(info), rewritten);
        }
        source.refused = verdict.as_ref().err().cloned();
        let others = verdict.iter().flat_map(|accepted| &accepted.others_errors).take(5);
        source.warnings = others
            .map(|error| format!("another site's file is not valid: {}", error.one_line()))
            .collect();
    });
    if let Ok(accepted) = verdict {
        offer.send_replace(Some(accepted));
    }
}
