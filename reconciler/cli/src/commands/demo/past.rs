//! The campus's past: real cycles under a clock that is set back.

use anyhow::Result;
use chrono::TimeDelta;
use fairsync_engine::Reconciler;
use fairsync_engine::config::HostConfig;
use fairsync_ledger::Ledger;
use fairsync_model::{SlurmSetting, Time, Value};

use super::example::{CAMPUS, PAST, accept};
use super::world::World;

/// How many days ago each revision came, its subject, and what it replaced by what.
const REVISIONS: [(i64, &str, &str, &str); 2] = [
    (
        41,
        "Give physics twice the share of chemistry",
        "physics:\n        share: 1",
        "physics:\n        share: 2",
    ),
    (
        19,
        "Give imaging three quarters of medicine",
        "imaging:\n    share: 1",
        "imaging:\n    share: 3",
    ),
];
/// How many days ago somebody set a share by hand.
const MEDDLINGS: [i64; 2] = [33, 2];

/// The policy after so many of the revisions.
fn policy(present: Time, revised: usize) -> Vec<(&'static str, String)> {
    let mut files = CAMPUS.policy(present);
    for (_, _, before, after) in &REVISIONS[revised..] {
        files.iter_mut().for_each(|(_, text)| *text = text.replace(after, before));
    }
    files
}

/// Older cycles are further apart, which keeps the start short.
fn hours_ago() -> impl Iterator<Item = i64> {
    let pace = |hours: i64| match hours {
        ..=24 => 4,
        25..=96 => 12,
        _ => 24,
    };
    (1..PAST.delta().num_hours()).rev().filter(move |&hours| hours % pace(hours) == 0)
}

pub async fn replay(ledger: &Ledger, config: &HostConfig, present: Time) -> Result<()> {
    let mut world = World::new(&CAMPUS, present - PAST.delta())?;
    let config = HostConfig { clusters: world.clusters(), ..config.clone() };
    let mut reconciler = Reconciler::new(ledger.clone(), &config);
    reconciler.adopt(accept("Share both clusters by one tree", policy(present, 0))?);
    for hours in hours_ago() {
        let at = present - TimeDelta::hours(hours);
        world.run_until(ledger, at).await?;
        if let Some(nth) = REVISIONS.iter().position(|(days, ..)| days * 24 == hours) {
            reconciler.adopt(accept(REVISIONS[nth].1, policy(present, nth + 1))?);
        }
        reconciler.cycle(&|| at).await?;
        if MEDDLINGS.iter().any(|days| days * 24 == hours) {
            world.targets["cpu"].set(SlurmSetting::Fairshare.name(), "hep", &Value::whole(999_999));
            reconciler.cycle(&|| at + TimeDelta::minutes(1)).await?;
        }
    }
    Ok(())
}
