//! The site's past: real cycles under a clock that is set back.

use anyhow::Result;
use chrono::TimeDelta;
use fairsync_engine::Reconciler;
use fairsync_engine::config::HostConfig;
use fairsync_engine::source::{Accepted, Loaded};
use fairsync_ledger::Ledger;
use fairsync_model::{Revision, Time};
use fairsync_policy::digest;

use super::scheduler::Scheduler;
use super::workload;

pub const DAYS: i64 = 92;
pub const POLICY_FILE: &str = "freiburg.yaml";
const EXAMPLE: &str = include_str!("../../../../../examples/freiburg/freiburg.yaml");

/// How many days ago Slurm was restarted, and forgot its priorities.
const RESTARTS: [i64; 2] = [47, 2];

/// The example, without its pointer to a schema in the repository.
pub fn present_policy() -> String {
    let lines = EXAMPLE.lines().filter(|line| !line.starts_with("# yaml-language-server"));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// How many days ago each revision came, its subject, and its text.
fn revisions() -> [(i64, &'static str, String); 3] {
    let third = present_policy();
    let second = third.replace("[atljak, guests]", "atljak");
    let first = second.replace("window: 14d", "window: 7d");
    [
        (DAYS, "Set priorities by what each group lends", first),
        (61, "Count 14 days, so that priorities swing less", second),
        (19, "Count the guests' drones for atljak", third),
    ]
}

fn accept(subject: &str, text: String) -> Result<Accepted> {
    let revision = Revision {
        // As for a directory, so that the daemon finds the last one unchanged.
        id: digest([POLICY_FILE, &text]),
        author: None,
        subject: Some(subject.to_owned()),
        files: [(POLICY_FILE.to_owned(), text)].into(),
    };
    Ok(Loaded::from(revision).accept(None)?)
}

/// Older cycles are further apart, which keeps the start short.
fn hours_ago() -> impl Iterator<Item = i64> {
    let pace = |hours: i64| match hours {
        ..=24 => 1,
        25..=168 => 6,
        169..=744 => 12,
        _ => 24,
    };
    (1..=DAYS * 24).rev().filter(move |&hours| hours % pace(hours) == 0)
}

pub async fn replay(
    ledger: &Ledger,
    config: &HostConfig,
    scheduler: &Scheduler,
    present: Time,
) -> Result<()> {
    let mut reconciler = Reconciler::new(ledger.clone(), config);
    let mut revisions = revisions().into_iter().peekable();
    for hours in hours_ago() {
        let at = present - TimeDelta::hours(hours);
        workload::deliver(ledger, at).await?;
        if let Some((_, subject, text)) = revisions.next_if(|(days, ..)| days * 24 >= hours) {
            reconciler.adopt(accept(subject, text)?);
        }
        reconciler.cycle(&|| at).await?;
        if RESTARTS.iter().any(|days| days * 24 == hours) {
            scheduler.restart();
            reconciler.cycle(&|| at + TimeDelta::minutes(1)).await?;
        }
    }
    Ok(())
}
