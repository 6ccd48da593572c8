//! Synthetic drones and jobs. Each is seeded by its place and time, so any stretch of time gives
//! the same records however it is cut into polls.

use std::f64::consts::TAU;

use anyhow::Result;
use chrono::TimeDelta;
use fairsync_ledger::Ledger;
use fairsync_model::{
    CORES, Change, Component, Delivery, GROUP_ID, Heartbeat, Record, SITE_ID, Score, Submission,
    Time,
};
use fastrand::Rng;

const COLLECTOR: &str = "synthetic";
const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;
/// The first poll fills the example's window.
const FIRST_POLL: TimeDelta = TimeDelta::days(14);

/// A group's lending swings around its usual part.
struct Lender {
    group: &'static str,
    usual: f64,
    swing: f64,
    period_days: i64,
}

const LENDERS: [Lender; 5] = [
    Lender { group: "atlher", usual: 0.38, swing: 0.45, period_days: 83 },
    Lender { group: "atljak", usual: 0.22, swing: 0.5, period_days: 59 },
    Lender { group: "atlsch", usual: 0.22, swing: 0.6, period_days: 107 },
    Lender { group: "atlpr", usual: 0.12, swing: 0.7, period_days: 47 },
    Lender { group: "guests", usual: 0.06, swing: 0.3, period_days: 29 },
];

impl Lender {
    fn weight(&self, second: i64) -> f64 {
        let phase = second as f64 / (self.period_days * DAY) as f64;
        self.usual * (1.0 + self.swing * (TAU * phase).sin())
    }
}

/// Nodes of one size, each running one thing after another, so that none is ever overbooked.
struct Cluster {
    site_id: &'static str,
    noun: &'static str,
    nodes: i64,
    cores: i64,
    scores: &'static [f64],
    /// A lender's odds of getting a node at some second.
    odds: fn(&Lender, i64) -> f64,
}

const CLUSTERS: [Cluster; 2] = [
    Cluster {
        site_id: "nemo",
        noun: "drone",
        nodes: 36,
        cores: 40,
        scores: &[12.5, 15.5],
        odds: Lender::weight,
    },
    Cluster {
        site_id: "bfg",
        noun: "job",
        nodes: 26,
        cores: 128,
        scores: &[14.0],
        // As under priorities: use trails lending, and the large givers get more than their part.
        odds: |lender, second| lender.weight(second - 7 * DAY).powf(1.5),
    },
];

impl Cluster {
    /// What began or ended after `from`, as it looks at `to`.
    fn changed_records(&self, from: Time, to: Time) -> Vec<Record> {
        let is_new = |time: Time| from < time && time <= to;
        let all = (0..self.nodes).flat_map(|node| {
            let length = (20 + node) * HOUR;
            let turns = from.timestamp() / length..=to.timestamp() / length;
            turns.filter_map(move |turn| self.run(node, turn, length))
        });
        all.filter(|run| is_new(run.start_time) || run.stop_time.is_some_and(is_new))
            .map(|run| Record { stop_time: run.stop_time.filter(|&stop| stop <= to), ..run })
            .collect()
    }

    /// What a node runs in one of its turns, which are `length` seconds long.
    fn run(&self, node: i64, turn: i64, length: i64) -> Option<Record> {
        let mut random = Rng::with_seed((turn << 20 | self.cores << 8 | node).unsigned_abs());
        let start = turn * length + random.i64(0..length / 20);
        let stop = (turn + 1) * length - random.i64(1..length / 8);
        let odds = |lender| (self.odds)(lender, start);
        let mut lot = random.f64() * LENDERS.iter().map(odds).sum::<f64>();
        let lender = LENDERS.iter().find(|lender| {
            lot -= odds(lender);
            lot <= 0.0
        })?;
        let score = Score { name: "HEPscore23".to_owned(), value: *random.choice(self.scores)? };
        let meta = [(SITE_ID, self.site_id), (GROUP_ID, lender.group)];
        Some(Record {
            record_id: format!("{}-{turn}-{node}", self.noun),
            meta: meta.map(|(key, value)| (key.to_owned(), vec![value.to_owned()])).into(),
            components: vec![Component {
                scores: vec![score],
                ..Component::unscored(CORES, self.cores)
            }],
            start_time: Time::from_timestamp(start, 0)?,
            stop_time: Some(Time::from_timestamp(stop, 0)?),
        })
    }
}

/// Stores what a collector on each cluster would have sent since its last heartbeat.
pub async fn deliver(ledger: &Ledger, at: Time) -> Result<()> {
    let beats = ledger.heartbeats().await?;
    let poll = |cluster: &Cluster| {
        let is_own =
            |beat: &&Heartbeat| (&*beat.site_id, &*beat.collector) == (cluster.site_id, COLLECTOR);
        let last = beats.iter().map(|(_, beat)| beat).find(is_own);
        let from = last.map_or(at - FIRST_POLL, |beat| beat.time);
        let heartbeat = Heartbeat {
            site_id: cluster.site_id.to_owned(),
            collector: COLLECTOR.to_owned(),
            time: at,
        };
        let delivery = Delivery {
            records: cluster.changed_records(from, at),
            heartbeat: Some(heartbeat),
            ..Delivery::default()
        };
        Submission { received: at, ..Submission::new(Change::Deliver(delivery), COLLECTOR) }
    };
    ledger.submit(&CLUSTERS.each_ref().map(poll)).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn many_polls_come_to_the_same_records_as_one() {
        let hour = |hours: i64| Time::from_timestamp(1_800_000_000 + hours * HOUR, 0).unwrap();
        let by_id = |records: Vec<Record>| -> BTreeMap<String, Record> {
            records.into_iter().map(|record| (record.record_id.clone(), record)).collect()
        };
        for cluster in &CLUSTERS {
            let polls = (0..200).flat_map(|n| cluster.changed_records(hour(n), hour(n + 1)));
            let whole = by_id(cluster.changed_records(hour(0), hour(200)));
            assert_eq!(by_id(polls.collect()), whole);
            let open = whole.values().filter(|record| record.stop_time.is_none()).count();
            assert!((1..=cluster.nodes).contains(&(open as i64)), "{open}");
        }
    }
}
