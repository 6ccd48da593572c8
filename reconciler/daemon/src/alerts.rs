//! Telling people when a problem starts or ends: in the log, by webhook and by mail.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::Backoff;
use fairsync_engine::config::{HostConfig, Mail, Secret};
use fairsync_engine::doctor::Findings;
use fairsync_model::text::{count, printable};
use fairsync_model::{Problem, Time, now};
use lettre::message::header::ContentType;
use serde::Serialize;

use crate::Context;
use crate::mail::{envelope, find_sendmail, sendmail};

const TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Serialize)]
struct Alert<'a> {
    site: &'a str,
    time: Time,
    started: Vec<&'a Problem>,
    resolved: Vec<&'a Problem>,
    /// All that are open now.
    problems: &'a [Problem],
}

#[derive(Clone, Copy)]
enum Channel<'a> {
    Log,
    Webhook(&'a Secret),
    Mail(&'a Mail),
}

fn channels(config: &HostConfig) -> impl Iterator<Item = Channel<'_>> {
    config
        .alerts
        .webhook
        .iter()
        .map(Channel::Webhook)
        .chain(config.alerts.mail.iter().map(Channel::Mail))
}

pub async fn run(context: Arc<Context>) {
    let all = channels(&context.config).chain([Channel::Log]);
    futures_util::future::join_all(all.map(|channel| keep_told(&context, channel))).await;
}

/// What a channel was told is stored, so that a restart repeats nothing and loses nothing.
async fn keep_told(context: &Context, channel: Channel<'_>) {
    let alone = if context.config.policy.is_none() { " of records" } else { "" };
    let (site, document) = (&context.config.site, format!("alerted{alone} by {}", channel.name()));
    let stored = context.ledger.document(site, &document).await.ok().flatten();
    let mut told: Vec<Problem> =
        stored.filter(|_| !matches!(channel, Channel::Log)).unwrap_or_default();
    let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(600));
    let mut board = context.board.subscribe();
    loop {
        let status = board.borrow_and_update().status.clone();
        let mut problems = status.problems();
        // Just after a start, a problem that has not been looked at again is not resolved.
        let has_read = context.config.policy.is_none()
            || status.source.last_read.is_some()
            || status.source.unreachable.is_some();
        let has_cycled = status.last_cycle.is_some()
            || status.cycle_error.is_some()
            || status.in_force.is_none();
        if !(has_read && has_cycled) {
            let unchecked: Vec<_> = told
                .iter()
                .filter(|old| !problems.iter().any(|new| new.is(old)))
                .cloned()
                .collect();
            problems.extend(unchecked);
        }
        let alert = Alert::between(site, &told, &problems);
        if !(alert.started.is_empty() && alert.resolved.is_empty()) {
            let outcome = channel
                .send(&alert)
                .await
                .map_err(|error| format!("by {}: {error}", channel.name()));
            let own = |error: &String| error.starts_with(&format!("by {}", channel.name()));
            context.board.send_modify(|board| {
                let others = board.status.alert_error.take().filter(|error| !own(error));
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

impl<'a> Alert<'a> {
    fn between(site: &'a str, told: &'a [Problem], problems: &'a [Problem]) -> Self {
        let only_in = |these: &'a [Problem], those: &[Problem]| {
            these.iter().filter(|one| !those.iter().any(|other| other.is(one))).collect()
        };
        Self {
            site,
            time: now(),
            started: only_in(problems, told),
            resolved: only_in(told, problems),
            problems,
        }
    }

    fn subject(&self) -> String {
        let state = if self.problems.is_empty() {
            "all is well".to_owned()
        } else {
            count(self.problems.len(), "problem")
        };
        format!("fairsync at {}: {state}", self.site)
    }

    fn body(&self) -> String {
        let lines = |label, problems: &[&Problem]| -> String {
            problems.iter().map(|p| format!("{label}: {}\n", printable(&p.text))).collect()
        };
        lines("New", &self.started) + &lines("Resolved", &self.resolved)
    }
}

impl Channel<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Webhook(_) => "webhook",
            Self::Mail(_) => "mail",
        }
    }

    async fn send(self, alert: &Alert<'_>) -> Result<(), String> {
        match self {
            Self::Log => {
                alert.started.iter().for_each(|problem| {
                    tracing::error!(kind = problem.kind, "{}", printable(&problem.text))
                });
                alert.resolved.iter().for_each(|problem| {
                    tracing::info!(kind = problem.kind, "resolved: {}", printable(&problem.text))
                });
                Ok(())
            }
            Self::Webhook(url) => {
                post(&url.reveal()?, alert).await.map_err(fairsync_engine::web::describe)
            }
            Self::Mail(mail) => send_mail(mail, alert).await,
        }
    }
}

async fn post(url: &str, alert: &Alert<'_>) -> reqwest::Result<()> {
    #[derive(Serialize)]
    struct Payload<'a> {
        /// What Slack, Mattermost and their kin show.
        text: String,
        #[serde(flatten)]
        alert: &'a Alert<'a>,
    }
    // In a code block, and without its markup characters, a name cannot mention or link.
    let plain =
        format!("{}\n{}", alert.subject(), alert.body()).replace('`', "'").replace('<', "‹");
    let payload = Payload { text: format!("```\n{plain}```"), alert };
    let response =
        fairsync_engine::web::client(TIME_LIMIT).build()?.post(url).json(&payload).send().await?;
    response.error_for_status().map(drop)
}

async fn send_mail(mail: &Mail, alert: &Alert<'_>) -> Result<(), String> {
    let body = alert.body() + "\nRun `fairsync status` on the host for more.\n";
    sendmail(mail, envelope(mail, &alert.subject()).header(ContentType::TEXT_PLAIN).body(body))
        .await
}

pub async fn examine(config: &HostConfig, send_test: bool, findings: &mut Findings) {
    let test = [Problem {
        kind: "test".into(),
        subject: String::new(),
        text: "a test by `fairsync doctor`; nothing is wrong".into(),
    }];
    for channel in channels(config) {
        let outcome = match channel {
            _ if send_test => channel.send(&Alert::between(&config.site, &[], &test)).await,
            Channel::Mail(mail) => find_sendmail(mail),
            Channel::Webhook(url) => url.reveal().and_then(|text| {
                reqwest::Url::parse(&text).map(drop).map_err(|_| format!("{url} holds no URL"))
            }),
            Channel::Log => Ok(()),
        };
        let found = if send_test {
            "a test alert was accepted"
        } else {
            "set up; --send-test-alert tries it"
        };
        findings.add(&format!("alerts by {}", channel.name()), outcome.map(|()| found.to_owned()));
    }
}
