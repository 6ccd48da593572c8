//! `cargo bench --bench sharing`: how busy a real HTCondor pool is, as more of an idle owner's nodes
//! are shared. Needs `openssl`, and the HTCondor of `ci/install`.
#![allow(dead_code, clippy::unwrap_used, clippy::expect_used, reason = "the live tests' lab")]

#[path = "../../../tests/live/pool.rs"]
mod pool;
#[path = "../../../tests/live/shared_pool.rs"]
mod shared_pool;
#[path = "../../../tests/support/mod.rs"]
mod support;
#[path = "../../../tests/live/tools.rs"]
mod tools;

use std::time::{Duration, Instant};

use shared_pool::{Lab, share_an_idle_owners_nodes};

const CORES: f64 = 20.0;
const JOB: &str = "seconds = 30 + $(Process) % 11\narguments = $INT(seconds)";

fn main() {
    let mut measured = Vec::new();
    share_an_idle_owners_nodes(29750, JOB, |lab, keys, _| {
        let busy = utilization(lab);
        println!("{keys}: {:.1}% of the cores are busy", busy * 100.0);
        measured.push(busy);
    });
    assert!((0.45..=0.501).contains(&measured[0]), "{measured:?}");
    assert!((0.55..=0.601).contains(&measured[1]), "{measured:?}");
    assert!(measured[2] >= 0.95, "{measured:?}");
}

/// The part of the cores that is busy: the mean of samples over longer than any job lasts.
fn utilization(lab: &Lab) -> f64 {
    let busy = "condor_status -constraint Activity==\"Busy\"||Activity==\"Retiring\" -af Name";
    let (began, mut samples) = (Instant::now(), Vec::new());
    while began.elapsed() < Duration::from_secs(45) {
        samples.push(lab.pool.lines(busy).len() as f64 / CORES);
        std::thread::sleep(Duration::from_millis(500));
    }
    samples.iter().sum::<f64>() / samples.len() as f64
}
