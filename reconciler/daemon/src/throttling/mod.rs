//! Giving finished records a score that follows throttling, beside their raw one.
//!
//! There is no cursor: a record that lacks the scaled score is one that is still to do.

mod block;
mod fault;
mod series;

use std::collections::BTreeMap;
use std::sync::Arc;

use fairsync_engine::config::Throttle;
use fairsync_engine::ledger::Ledger;
use fairsync_engine::ledger::throttled::{Finished, SUFFIX};
use fairsync_model::text::{count, excerpt};
use fairsync_model::{Record, SITE_ID, Score, Time, now, stamp};

pub use block::Block;

use crate::Context;
use fault::Fault;
use series::{Average, Series};

const LISTED: usize = 1_000;

#[derive(Default)]
pub struct Outcome {
    pub scaled: usize,
    /// How many records had each fault, and a line about each of the first.
    left: BTreeMap<Fault, (usize, Vec<String>)>,
}

impl Outcome {
    fn leave(&mut self, record: &Record, fault: Fault, at: Option<Time>) {
        let (number, listed) = self.left.entry(fault).or_default();
        *number += 1;
        if listed.len() < LISTED {
            let at = at.map(|at| format!(" at {}", stamp(at))).unwrap_or_default();
            let id = excerpt(&record.record_id, 256);
            listed.push(format!("{}: {}{at}", id.escape_debug(), fault.reason()));
        }
    }

    pub fn listed(&self) -> impl Iterator<Item = &String> {
        self.left.values().flat_map(|(_, listed)| listed)
    }

    pub fn problem(&self) -> Option<String> {
        let part = |(fault, (number, _)): (&Fault, &(usize, _))| {
            format!("{} not scaled, since {}", count(*number, "record"), fault.reason())
        };
        let parts: Vec<_> = self.left.iter().map(part).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

pub(crate) async fn run(context: Arc<Context>, throttle: Throttle) {
    let task = format!("throttling of {}", throttle.site_id);
    keep_scaling(&context.ledger, &throttle, |problem| context.note_task(&task, problem)).await;
}

/// Scales for ever, and tells `report` how each round went.
pub async fn keep_scaling(ledger: &Ledger, throttle: &Throttle, report: impl Fn(Option<String>)) {
    loop {
        report(scale(ledger, throttle, None).await.map_or_else(Some, |outcome| {
            Some(format!("{}; `fairsync collect throttling --once` lists them", outcome.problem()?))
        }));
        tokio::time::sleep(throttle.interval.duration()).await;
    }
}

/// Scales what is still to do within the backlog, or all that stopped within `again`.
pub async fn scale(
    ledger: &Ledger,
    throttle: &Throttle,
    again: Option<(Time, Time)>,
) -> Result<Outcome, String> {
    let (from, to) = again.unwrap_or((now() - throttle.backlog.delta(), now()));
    let to = to.min(now() - throttle.delay.delta());
    let (mut finished, mut series) = (Finished::between(from, to), Series::new(throttle, to));
    let mut outcome = Outcome::default();
    while let Some(page) = finished.next(ledger).await.map_err(|error| error.to_string())? {
        let mut pairs = Vec::new();
        for record in page {
            let is_ours =
                record.meta.get(SITE_ID).is_some_and(|ids| ids.contains(&throttle.site_id));
            let Some(stop) = record.stop_time.filter(|_| is_ours) else { continue };
            let mut raw = raw_scores(&record, throttle);
            if raw.is_empty() {
                outcome.leave(&record, Fault::NoScore, None);
            }
            raw.retain(|one| again.is_some() || !one.is_scaled_in(&record));
            if raw.is_empty() {
                continue;
            }
            let average = series.average(record.start_time, stop).await?;
            match average.and_then(|by| scaled(&record, &raw, &by).ok_or((Fault::TooLarge, None))) {
                Ok(new) if new == record => {}
                Ok(new) => pairs.push((record, new)),
                Err((fault, at)) => outcome.leave(&record, fault, at),
            }
        }
        outcome.scaled += ledger.swap(pairs).await.map_err(|error| error.to_string())?;
    }
    Ok(outcome)
}

struct RawScore {
    /// Its position in the record.
    component: usize,
    score: Score,
}

impl RawScore {
    fn is_scaled_in(&self, record: &Record) -> bool {
        let scores = &record.components[self.component].scores;
        scores.iter().any(|other| other.name.strip_suffix(SUFFIX) == Some(&self.score.name))
    }
}

fn raw_scores(record: &Record, throttle: &Throttle) -> Vec<RawScore> {
    let mut found = Vec::new();
    for (index, component) in record.components.iter().enumerate() {
        let named = |name: &String| component.scores.iter().find(|score| &score.name == name);
        let scores = throttle.scores.iter().filter_map(named).cloned();
        found.extend(scores.map(|score| RawScore { component: index, score }));
    }
    found
}

fn scaled(record: &Record, raw: &[RawScore], by: &Average) -> Option<Record> {
    let mut record = record.clone();
    for RawScore { component, score: raw } in raw {
        let new = Score { name: format!("{}{SUFFIX}", raw.name), value: by.times(raw.value)? };
        let scores = &mut record.components[*component].scores;
        match scores.iter_mut().find(|score| score.name == new.name) {
            Some(old) => *old = new,
            None => scores.push(new),
        }
    }
    record.validate().is_ok().then_some(record)
}
