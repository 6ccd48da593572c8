//! Telling a group's contacts, once each, that its grants run low or end.

use std::collections::BTreeMap;
use std::time::Duration;

use fairsync_engine::Backoff;
use fairsync_engine::config::Mail;
use fairsync_model::text::printable;
use fairsync_model::{Balance, Mode, Notice, Span, Time, now};
use fairsync_policy::{Group, Policy};
use lettre::message::header::ContentType;

use super::channel::{Channel, post};
use crate::Context;
use crate::mail::{envelope, sendmail};

/// A notice that no longer holds is forgotten once it is this old.
const REMEMBERED: Span = Span::days(400);

pub async fn keep_telling(context: &Context, channel: Channel<'_>) {
    // A dry run must not tell anybody that their jobs stop.
    if context.config.mode == Mode::DryRun && !matches!(channel, Channel::Log) {
        return;
    }
    let task = format!("warnings of grants by {}", channel.name());
    let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(600));
    let (mut board, mut told) = (context.board.subscribe(), None);
    loop {
        let known = {
            let board = board.borrow_and_update();
            board.plan.clone().zip(board.policy.clone())
        };
        if let Some((plan, policy)) = known.filter(|(plan, _)| !plan.balances.is_empty()) {
            let outcome = tell(context, channel, &plan.balances, &policy, &mut told).await;
            context.note_task(&task, outcome.clone().err());
            if outcome.is_err() {
                tokio::time::sleep(backoff.next_wait()).await;
                continue;
            }
            backoff.reset();
        }
        if board.changed().await.is_err() {
            return;
        }
    }
}

/// `told` has the time of each notice that went out. It is stored, so a restart repeats none.
async fn tell(
    context: &Context,
    channel: Channel<'_>,
    balances: &[Balance],
    policy: &Policy,
    told: &mut Option<BTreeMap<String, Time>>,
) -> Result<(), String> {
    let (site, document) = (&context.config.site, format!("warned by {}", channel.name()));
    let told = match told {
        Some(told) => told,
        None => told.insert(
            context
                .ledger
                .document(site, &document)
                .await
                .map_err(|error| error.to_string())?
                .unwrap_or_default(),
        ),
    };
    let mut all = Vec::new();
    for balance in balances {
        all.extend(balance.notices.iter().map(|notice| (balance, notice)));
    }
    let (mut failure, mut is_changed) = (None, false);
    for &(balance, notice) in &all {
        if told.contains_key(&notice.id) {
            continue;
        }
        // One bad address must not keep the others from hearing.
        match send(context, channel, policy, balance, notice).await {
            Ok(true) => is_changed |= told.insert(notice.id.clone(), now()).is_none(),
            Ok(false) => {}
            Err(error) => failure = Some(error),
        }
    }
    if is_changed {
        told.retain(|id, time| {
            now() - *time < REMEMBERED.delta() || all.iter().any(|(_, notice)| notice.id == *id)
        });
        context
            .ledger
            .put_document(site, &document, told)
            .await
            .map_err(|error| error.to_string())?;
    }
    failure.map_or(Ok(()), Err)
}

/// Gives whether there was anybody to tell.
async fn send(
    context: &Context,
    channel: Channel<'_>,
    policy: &Policy,
    balance: &Balance,
    notice: &Notice,
) -> Result<bool, String> {
    let (site, text) = (&context.config.site, printable(&notice.text));
    let subject = format!("fairsync at {site}: the grants of {}", balance.group);
    match channel {
        Channel::Log => tracing::warn!("{text}"),
        Channel::Webhook(url) => {
            let fields = serde_json::json!({"site": site, "time": now(), "balance": balance});
            post(url, &format!("{subject}\n{text}\n"), &fields).await?;
        }
        Channel::Mail(mail) => {
            let nearest = |own| {
                let mut upwards = [own].into_iter().chain(Group::ancestors(&policy.groups, own));
                upwards.find_map(|at| context.config.alerts.contacts.get(&policy.groups[at].name))
            };
            let position = policy.groups.iter().position(|group| group.name == balance.group);
            let Some(to) = position.and_then(nearest) else { return Ok(false) };
            let mail = Mail { to: to.clone(), ..mail.clone() };
            sendmail(
                &mail,
                envelope(&mail, &subject)
                    .header(ContentType::TEXT_PLAIN)
                    .body(format!("{text}.\n")),
            )
            .await?;
        }
    }
    Ok(true)
}
