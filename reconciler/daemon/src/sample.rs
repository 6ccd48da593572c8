//! For `doctor`: one poll of each collector, and what one of its jobs becomes. Nothing is stored.

use fairsync_collectors::live::{self, Cursor};
use fairsync_engine::Policy;
use fairsync_engine::config::{Collector, HostConfig};
use fairsync_engine::doctor::Findings;
use fairsync_model::text::{count, excerpt, printable};
use fairsync_model::{COLLECTOR_TYPE, Component, JobSource, Record, Span, now};
use fairsync_planner::group_and_cluster;

use crate::job_source::Clients;

/// One poll of Slurm reaches a day, less the overlap.
const REACH: Span = Span::from_seconds(6 * 3_600);

pub async fn examine(config: &HostConfig, findings: &mut Findings) {
    // An epilog has no job to look at until slurmctld calls it.
    let polls = |one: &&Collector| !matches!(one.setup.source, JobSource::SlurmEpilog { .. });
    let collectors = Vec::from_iter(config.collectors.iter().filter(polls));
    let policy = if collectors.is_empty() { None } else { policy(config).await };
    for collector in collectors {
        poll(collector, policy.as_ref(), findings).await;
    }
}

/// Its faults are another check's to report.
async fn policy(config: &HostConfig) -> Option<Policy> {
    let fetched = config.policy.as_ref()?.source.read_aside().await.ok()?;
    Some(fetched.loaded.accept(Some(&config.site)).ok()?.policy)
}

async fn poll(collector: &Collector, policy: Option<&Policy>, findings: &mut Findings) {
    let (setup, at) = (&collector.setup, now());
    let check = format!("collector {}", setup.name);
    let cursor = Cursor::at(at - REACH.delta());
    let poll = match live::poll(setup, &Clients::of(collector), &cursor, at).await {
        Ok(poll) => poll,
        Err(why) => return findings.add(&check, Err(why)),
    };
    // A job that has ended has the most facts.
    match poll.records.iter().max_by_key(|record| record.stop_time) {
        Some(record) => {
            let jobs = count(poll.records.len(), "job");
            findings.add(&check, Ok(format!("shows {jobs}; {}", describe(record))));
            match policy.map(|policy| destination(policy, record)) {
                Some(Ok(found)) => findings.add(&check, Ok(found)),
                Some(Err(lack)) => findings.warn(&check, lack),
                None => {}
            }
        }
        None => findings.warn(&check, format!("answers, but shows no job of the last {REACH}")),
    }
    if let Some(first) = poll.set_aside.first() {
        let (jobs, id) = (count(poll.set_aside.len(), "job"), excerpt(&first.id, 200));
        let reason = excerpt(&first.reason, 400);
        findings.warn(&check, format!("would set aside {jobs}, such as {id}: {reason}"));
    }
    poll.warnings.into_iter().for_each(|warning| findings.warn(&check, warning));
}

fn describe(record: &Record) -> String {
    // The finding's name says that already.
    let meta = record.meta.iter().filter(|(key, _)| *key != COLLECTOR_TYPE);
    let meta = meta.map(|(key, values)| format!("{key} {}", values.join("+")));
    let component = |Component { name, amount, scores }: &Component| {
        let scores = scores.iter().map(|score| format!(" ({} {})", score.name, score.value));
        format!("{name} {amount}{}", String::from_iter(scores))
    };
    let facts = Vec::from_iter(meta.chain(record.components.iter().map(component)));
    printable(&format!("{} has {}", record.record_id, facts.join(", ")))
}

fn destination(policy: &Policy, record: &Record) -> Result<String, String> {
    match group_and_cluster(policy, record) {
        Some((Some(group), cluster)) => Ok(format!("that job counts for {group} on {cluster}")),
        Some((None, cluster)) => Err(format!(
            "that job counts for no group of the policy on {cluster}; check the groups' `match`"
        )),
        None => Err("that job belongs to no cluster of the policy; check `site_id`".to_owned()),
    }
}
