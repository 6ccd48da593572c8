//! The ways that an alert goes out: in the log, by webhook and by mail.

use std::time::Duration;

use fairsync_engine::config::{HostConfig, Mail, Secret};
use fairsync_engine::doctor::Findings;
use fairsync_model::Problem;
use fairsync_model::text::printable;
use lettre::message::header::ContentType;
use serde::Serialize;

use super::alert::Alert;
use crate::mail::{envelope, find_sendmail, sendmail};

const TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub enum Channel<'a> {
    Log,
    Webhook(&'a Secret),
    Mail(&'a Mail),
}

/// Those that the host config sets up.
pub fn channels(config: &HostConfig) -> impl Iterator<Item = Channel<'_>> {
    config
        .alerts
        .webhook
        .iter()
        .map(Channel::Webhook)
        .chain(config.alerts.mail.iter().map(Channel::Mail))
}

impl Channel<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Webhook(_) => "webhook",
            Self::Mail(_) => "mail",
        }
    }

    pub async fn send(self, alert: &Alert<'_>) -> Result<(), String> {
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
                post(url, &format!("{}\n{}", alert.subject(), alert.body()), alert).await
            }
            Self::Mail(mail) => send_mail(mail, alert).await,
        }
    }
}

pub async fn post(
    url: &Secret,
    text: &str,
    fields: &(impl Serialize + Sync),
) -> Result<(), String> {
    #[derive(Serialize)]
    struct Payload<T> {
        /// What Slack, Mattermost and their kin show.
        text: String,
        #[serde(flatten)]
        fields: T,
    }
    // In a code block, and without its markup characters, a name cannot mention or link.
    let plain = text.replace('`', "'").replace('<', "‹");
    let (url, payload) = (
        url.reveal()?,
        Payload {
            text: format!(
                "```
{plain}```"
            ),
            fields,
        },
    );
    let posting = async {
        let client = fairsync_engine::web::client(TIME_LIMIT).build()?;
        client.post(url).json(&payload).send().await?.error_for_status()
    };
    posting.await.map(drop).map_err(fairsync_engine::web::describe)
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
