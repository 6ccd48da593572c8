//! A year of a tree of groups on a Slurm and an HTCondor cluster, with hourly plans.
//!
//! `cargo bench --bench simulate -- [JOBS]...`

mod support;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use fairsync_model::{Span, parse_time, stamp};
use support::{GROUPS, Run};

const YEAR: u32 = 365 * 86_400;
const CLUSTERS: [&str; 2] = ["cpu", "pool"];
/// How much of each cluster the jobs ask for.
const LOAD: f64 = 0.95;

fn faculties() -> u32 {
    GROUPS.div_ceil(15)
}

/// Each faculty has 14 groups.
fn policy() -> String {
    let mut text = "version: 1\nsite: bench\ngroups:\n".to_owned();
    for faculty in 0..faculties() {
        let groups = (0..14).map(|n| format!("g{}: {{share: {}}}", faculty * 14 + n, 1 + n % 4));
        let (share, groups) = (1 + faculty % 5, Vec::from_iter(groups).join(", "));
        text += &format!("  f{faculty}: {{share: {share}, subgroups: {{{groups}}}}}\n");
    }
    text + "clusters: {cpu: {kind: slurm}, pool: {kind: htcondor}}\nrules:\n\
        - {name: shares, kind: balance, target: cpu, set: account.fairshare, total: 1000000, consumed_on: [cpu, pool], half_life: 14d}\n\
        - {name: quotas, kind: fixed, target: pool, set: group.quota, total: pool, accept_surplus: true}\n"
}

/// Gives the cores at which a cluster has that load.
fn write_jobs(path: &Path, jobs: u32) -> Result<u64> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(1));
    writeln!(file, "record_id,group_id,site_id,cores,submit_time,time_limit,start_time,stop_time")?;
    let (first, mut core_seconds) = (parse_time("2026-01-01").map_err(anyhow::Error::msg)?, 0);
    let time = |seconds| stamp(first + Span::from_seconds(seconds).delta());
    for job in 0..jobs {
        // Twice as many arrive by day as by night, and some groups are far busier than others.
        let even = (u64::from(job) * u64::from(YEAR) / u64::from(jobs)) as u32;
        let (midnight, hour) = (even - even % 86_400, even % 86_400);
        let submit = midnight + if hour < 57_600 { hour * 3 / 4 } else { hour * 3 / 2 - 43_200 };
        let (group, cluster) = (
            (f64::from(14 * faculties()) * random.f64().powi(2)) as u32,
            CLUSTERS[random.usize(0..2)],
        );
        let (cores, seconds) = (1_u32 << random.u32(0..6), random.u32(60..8 * 3_600));
        let (limit, start, stop) =
            (seconds * random.u32(1..4), time(submit), time(submit + seconds));
        writeln!(file, "{job},g{group},{cluster},{cores},{start},{limit},{start},{stop}")?;
        core_seconds += u64::from(cores * seconds);
    }
    file.flush()?;
    Ok((core_seconds as f64 / f64::from(YEAR) / 2.0 / LOAD) as u64)
}

fn main() -> Result<()> {
    let mut sizes: Vec<u32> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    if sizes.is_empty() {
        sizes = vec![100_000, 1_000_000];
    }
    println!("| Jobs | Cores of each cluster | Wall time | CPU time | Memory |");
    for jobs in sizes {
        let directory = tempfile::tempdir()?;
        let here = directory.path();
        fs::create_dir(here.join("policy"))?;
        fs::write(here.join("policy/bench.yaml"), policy())?;
        let cores = write_jobs(&here.join("jobs.csv"), jobs)?;
        let Run { wall, cpu, megabytes, printed, .. } = Run::fairsync(
            here,
            &format!(
                "simulate --policy policy --records jobs.csv --from 2026-01-01 --to 2027-01-01 \
                 --capacity cpu={cores} --capacity pool={cores} --format json"
            ),
        )?;
        let report: serde_json::Value = serde_json::from_str(&printed)?;
        ensure!(report["jobs"] == jobs, "not all jobs were simulated: {}", report["notes"]);
        println!("| {jobs} | {cores} | {wall:.1} s | {cpu:.1} s | {megabytes:.0} MB |");
    }
    Ok(())
}
