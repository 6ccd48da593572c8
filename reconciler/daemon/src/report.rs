//! The weekly utilization report.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fairsync_base::whole_file::{self, Access};
use fairsync_engine::config::{Mail, WeeklyReport};
use fairsync_engine::doctor::Findings;
use fairsync_engine::{Backoff, Policy};
use fairsync_model::{Time, now};
use fairsync_reports::utilization::{By, Period, Report};
use lettre::message::header::ContentType;
use lettre::message::{Attachment, MultiPart, SinglePart};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::Context;
use crate::mail::{envelope, find_sendmail, sendmail};

const TASK: &str = "the weekly report";
const DOCUMENT: &str = "weekly report";
const CHECK: Duration = Duration::from_secs(60);

/// The end of the last week that went each way. It is in the ledger, where the next leader looks.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct LastSent {
    written: Option<Time>,
    mailed: Option<Time>,
}

pub async fn run(context: Arc<Context>, weekly: WeeklyReport) {
    let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(3_600));
    let (mut board, mut done) = (context.board.subscribe(), LastSent::default());
    loop {
        let policy = board.wait_for(|board| board.policy.is_some()).await.map(|b| b.policy.clone());
        let Ok(Some(policy)) = policy else { return };
        let error = deliver(&context, &weekly, &policy, &mut done).await.err();
        let wait = if error.is_some() {
            backoff.next_wait()
        } else {
            backoff.reset();
            CHECK
        };
        context.note_task(TASK, error);
        tokio::time::sleep(wait).await;
    }
}

/// `done` outlasts the call, so that a ledger that cannot be written causes no second mail.
async fn deliver(
    context: &Context,
    weekly: &WeeklyReport,
    policy: &Policy,
    done: &mut LastSent,
) -> Result<(), String> {
    let (ledger, site) = (&context.ledger, &context.config.site);
    let stored = ledger.document(site, DOCUMENT).await.map_err(|error| error.to_string())?;
    let stored: LastSent = stored.unwrap_or_default();
    *done = LastSent {
        written: done.written.max(stored.written),
        mailed: done.mailed.max(stored.mailed),
    };
    let week = Period::week_before(now() - weekly.delay.delta());
    let dir = weekly.dir.as_ref().filter(|_| done.written < Some(week.to));
    let mail = weekly.mail.as_ref().filter(|_| done.mailed < Some(week.to));
    let mut errors = Vec::new();
    if dir.is_some() || mail.is_some() {
        context.config.peers.check_all_local(policy)?;
        let report = Report::make(ledger, policy, week, now()).await?;
        let name = week.from.format("%G-W%V").to_string();
        if let Some(dir) = dir {
            let written = write(dir, &format!("utilization-{site}-{name}"), &report).await;
            errors.extend(written.map(|()| done.written = Some(week.to)).err());
        }
        if let Some(mail) = mail {
            let sent = send(mail, site, &name, &report).await;
            errors.extend(sent.map(|()| done.mailed = Some(week.to)).err());
        }
    }
    if *done != stored {
        ledger.put_document(site, DOCUMENT, &*done).await.map_err(|error| error.to_string())?;
    }
    if errors.is_empty() { Ok(()) } else { Err(errors.join("; ")) }
}

async fn write(dir: &Path, stem: &str, report: &Report) -> Result<(), String> {
    let json = serde_json::to_string_pretty(&report.json(&By::ALL)).map_err(|e| e.to_string())?;
    let files =
        [("json", json + "\n"), ("csv", report.csv(&By::ALL)), ("html", report.html(&By::ALL))];
    for (ending, content) in files {
        let path = dir.join(format!("{stem}.{ending}"));
        let failed = format!("cannot write {}", path.display());
        let writing =
            spawn_blocking(move || whole_file::write(&path, Access::Usual, content.as_bytes()));
        let written = writing.await.unwrap_or_else(|crash| Err(crash.into()));
        written.map_err(|error| format!("{failed}: {error}"))?;
    }
    Ok(())
}

async fn send(mail: &Mail, site: &str, week: &str, report: &Report) -> Result<(), String> {
    let text = anstream::adapter::strip_str(&report.text(&[By::Group, By::Cluster])).to_string();
    let mut parts = MultiPart::mixed().singlepart(SinglePart::plain(text));
    for (kind, content) in [("html", report.html(&By::ALL)), ("csv", report.csv(&By::ALL))] {
        let media = ContentType::parse(&format!("text/{kind}; charset=utf-8"));
        let attachment = Attachment::new(format!("utilization-{week}.{kind}"));
        parts = parts.singlepart(attachment.body(content, media.map_err(|e| e.to_string())?));
    }
    let message = envelope(mail, &format!("fairsync at {site}: utilization in {week}"));
    let sent = sendmail(mail, message.multipart(parts)).await;
    sent.map_err(|error| format!("cannot mail it: {error}"))
}

pub fn examine(weekly: &WeeklyReport, findings: &mut Findings) {
    if let Some(dir) = &weekly.dir {
        let outcome = match tempfile::tempfile_in(dir) {
            Ok(_) => Ok(format!("{} can be written", dir.display())),
            Err(error) => Err(format!("cannot write in {}: {error}", dir.display())),
        };
        findings.add("report directory", outcome);
    }
    if let Some(mail) = &weekly.mail {
        let outcome = find_sendmail(mail);
        findings.add("report by mail", outcome.map(|()| "set up".to_owned()));
    }
}
