//! Synthetic records, the same for both products.

use std::sync::LazyLock;

use fairsync_model::{Span, Time, stamp};

use crate::support::{self, users};

pub static GROUPS: LazyLock<Vec<String>> =
    LazyLock::new(|| (0..*support::GROUPS).map(|group| format!("g{group}")).collect());
pub const SITES: [&str; 3] = ["nemo", "bfg", "other"];
const DAY: u32 = 86_400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// As collectors send them.
    AsFinished,
    Shuffled,
}

struct Job {
    number: u32,
    start: u32,
    stop: u32,
}

/// They start 1 to 13 days before `now` and take a minute to a day, so all are within 14 days.
/// That is the one case in which AUDITOR's priorities are exact, and so can be compared.
pub fn records(count: u32, first: u32, order: Order, now: Time) -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(first.into());
    let job = |index: u32| {
        let start = (u64::from(index) * u64::from(12 * DAY) / u64::from(count)) as u32;
        Job { number: 10_000_000 + first + index, start, stop: start + random.u32(60..DAY) }
    };
    let mut jobs: Vec<_> = (0..count).map(job).collect();
    match order {
        Order::AsFinished => jobs.sort_by_key(|job| job.stop),
        Order::Shuffled => random.shuffle(&mut jobs),
    }
    let time = move |second| stamp(now - Span::from_seconds(13 * DAY - second).delta());
    jobs.into_iter().map(move |Job { number, start, stop }| {
        let mut random = fastrand::Rng::with_seed(number.into());
        // A few users have most jobs.
        let user = (f64::from(users()) * random.f64().powi(2)) as usize;
        let (site, group) = (SITES[random.usize(..3)], &GROUPS[user % GROUPS.len()]);
        let cores = [1, 4, 8, 16][random.usize(..4)];
        format!(
            r#"{{"record_id":"slurm-{number}","meta":{{"site_id":["{site}"],"group_id":["{group}"],"user_id":["user{user}"]}},"components":[{{"name":"Cores","amount":{cores},"scores":[{{"name":"HEPSPEC06","value":12.5}}]}},{{"name":"Memory","amount":{},"scores":[]}}],"start_time":"{}","stop_time":"{}"}}"#,
            2_000 * cores,
            time(start),
            time(stop),
        )
    })
}

pub fn in_batches(mut records: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let batch: Vec<_> = records.by_ref().take(1_000).collect();
        (!batch.is_empty()).then(|| format!("[{}]", batch.join(",")))
    })
}
