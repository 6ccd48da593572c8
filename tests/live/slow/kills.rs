//! A daemon that is killed again and again, on a real Slurm.

use std::collections::HashSet;
use std::time::Duration;

use crate::daemon::{SLURM, factors, shows};
use crate::lab::Lab;
use crate::support::daemon::*;
use crate::support::*;

#[test]
fn a_hundred_kills_end_converged_with_every_write_in_the_journal() {
    let (lab, site) = (Lab::take(), Site::host(GIT, SLURM));
    let real = sh("which scontrol");
    site.script(
        "scontrol",
        &format!(
            "{} \"$@\" || exit\n[ \"$1\" != update ] || echo \"${{2#*=}} ${{3#*=}}\" >> arrived",
            real.trim()
        ),
    );
    let mut random = fastrand::Rng::with_seed(9);
    let values = |round: u32| [1, 2, 3, 4].map(|group| round * 10 + group);
    for round in 1..=100 {
        site.push(&factors(values(round)));
        let (before, daemon) = (site.read("arrived"), site.start());
        // Half of the kills fall anywhere from the start on, and half among the writes.
        if random.bool() {
            eventually("a write arrives", || site.read("arrived") != before);
            std::thread::sleep(Duration::from_millis(random.u64(..80)));
        } else {
            std::thread::sleep(Duration::from_millis(random.u64(..400)));
        }
        drop(daemon);
    }
    let _daemon = site.start();
    shows(&lab, values(100));
    site.await_cycle();
    site.operate("plan --detailed-exitcode").exits(0);

    let journal = site.history("");
    let with = |outcome: &str| -> HashSet<String> {
        let entries = journal.iter().filter(|entry| entry["outcome"] == outcome);
        entries
            .map(|entry| format!("{} {}", entry["object"].as_str().unwrap(), entry["new"]))
            .collect()
    };
    let arrived: HashSet<String> = site.read("arrived").lines().map(str::to_owned).collect();
    assert_eq!(arrived, with("applied"));
    assert!(
        with("pending").is_empty() && !with("failed").is_empty(),
        "some kills must have cut a cycle off"
    );
    eprintln!(
        "measured: {} writes reached Slurm; {} were cut off before they were sent",
        arrived.len(),
        with("failed").len()
    );
}
