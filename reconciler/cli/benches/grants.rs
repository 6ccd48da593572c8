//! `cargo bench --bench grants`: the balances of groups with five years of quarterly grants,
//! through the binary. Needs GNU time.

mod support;

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};
use fairsync_model::{Span, parse_time, stamp};
use support::{GROUPS, Run};

const RECORDS: u32 = 1_000_000;

fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (here, start) = (directory.path(), parse_time("2021-01-01").map_err(anyhow::Error::msg)?);
    let (mut random, mut records) =
        (fastrand::Rng::with_seed(1), "group_id,site_id,cores,start_time,stop_time\n".to_owned());
    for nth in 0..RECORDS {
        let from = start + Span::from_seconds(nth * 157).delta();
        let to = from + Span::from_seconds(random.u32(60..86_400)).delta();
        let (group, cluster) = (random.u32(..*GROUPS), random.u8(..2));
        writeln!(
            records,
            "g{group},c{cluster},{},{},{}",
            random.u8(1..32),
            stamp(from),
            stamp(to)
        )?;
    }
    fs::write(here.join("records.csv"), records)?;
    fs::create_dir(here.join("policy"))?;
    Run::fairsync(here, "import records.csv --ledger ledger.db")?;
    // With a carry, each balance rests on all twenty quarters.
    for carry in [0, 1] {
        let mut policy = "version: 1\nsite: bench\nclusters: {c0: {kind: slurm}, c1: {kind: slurm, prices: {Cores: 2}}}\n\
            rules: [{name: bank, kind: grants, target: [c0, c1]}]\ngroups:\n".to_owned();
        for group in 0..*GROUPS {
            writeln!(
                policy,
                "  g{group}: {{grants: [{{hours: 5000, period: quarter, carry: {carry}, from: 2021-01-01, until: 2026-01-01}}]}}"
            )?;
        }
        fs::write(here.join("policy/bench.yaml"), policy)?;
        let plan = || {
            Run::fairsync(
                here,
                "plan --policy policy --ledger ledger.db --offline --format json --at 2025-12-15",
            )
        };
        // The first builds the sums.
        let first: serde_json::Value = serde_json::from_str(&plan()?.printed)?;
        let known = first["balances"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|one| one["amounts"].is_object());
        ensure!(known.count() == *GROUPS as usize, "some balances are unknown");
        let run = Run::median(7, plan)?;
        println!(
            "carry {carry}: {:.2} s, {:.2} s of CPU, {:.0} MB",
            run.wall, run.cpu, run.megabytes
        );
    }
    Ok(())
}
