//! Drives the real cycle through random histories on a fake clock. See docs/internals/testing.md.

#![allow(clippy::unwrap_used, reason = "tests")]

mod accounts;
mod calm;
mod cluster;
mod coverage;
mod disk;
mod event;
mod host;
mod operator;
mod oracle;
mod policy;
mod regressions;
mod retention;
mod sharing;
mod site;
mod slot;
mod story;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use coverage::Coverage;
use story::Story;

/// Far more than there are cores, since a cycle that finds a cut-off write sleeps for a real second.
const THREADS: usize = 32;
/// Enough to meet all of [`coverage::COMMON`].
const FEWEST: u64 = 24;

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not `{text}`")))
}

fn play(seeds: Range<u64>) -> BTreeMap<u64, Story> {
    let (seeds, stories) = (Mutex::new(seeds), Mutex::new(BTreeMap::new()));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let mut story = site::play(seed);
                    if story.breach.is_none() {
                        story.lines = Vec::new();
                    }
                    stories.lock().unwrap().insert(seed, story);
                }
            });
        }
    });
    stories.into_inner().unwrap()
}

fn check(seeds: Range<u64>) -> Coverage {
    let (stories, mut coverage) = (play(seeds), Coverage::default());
    let mut broken = BTreeMap::<_, Vec<u64>>::new();
    for (&seed, story) in &stories {
        coverage.merge(&story.coverage);
        story.breach.iter().for_each(|(what, _)| broken.entry(*what).or_default().push(seed));
    }
    let failed = stories.iter().filter(|(_, story)| story.breach.is_some());
    if let Some((seed, shortest)) = failed.min_by_key(|(_, story)| story.lines.len()) {
        panic!("{shortest}\nFAIRSYNC_SIM_SEED={seed} replays this. All failing seeds: {broken:?}");
    }
    println!("{} histories\n{coverage}", stories.len());
    coverage
}

#[test]
fn random_histories_keep_every_invariant() {
    if let Some(seed) = setting("FAIRSYNC_SIM_SEED") {
        let story = site::play(seed);
        println!("{story}");
        return assert_eq!(story.breach, None);
    }
    let coverage = check(0..setting("FAIRSYNC_SIM_HISTORIES").unwrap_or(0).max(FEWEST));
    assert_eq!(coverage.missing(coverage::COMMON), [""; 0], "these never happened");
}

#[test]
fn a_seed_replays_its_history_exactly() {
    let [first, second] = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| site::play(1))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(first.lines, second.lines);
}

#[cfg(feature = "slow")]
mod slow {
    use super::*;

    #[test]
    fn thousands_of_histories_keep_every_invariant() {
        let coverage = check(0..2_000);
        for expected in [coverage::COMMON, coverage::RARE] {
            assert_eq!(coverage.missing(expected), [""; 0], "these never happened");
        }
    }
}
