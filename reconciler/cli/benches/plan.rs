//! `cargo bench --bench plan [-- RECORDS...]`: import and `plan` over synthetic records that all
//! touch the window, through the binary. With `backtest` among the arguments, the records span a
//! year, which is replayed hourly. Needs GNU time.

mod support;

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fairsync_model::{Span, parse_time, stamp};

use support::{GROUPS, Run, users};

const AT: &str = "2026-01-15T10:16:55Z";
const RUNS: usize = 11;

fn main() -> Result<()> {
    let given: Vec<u64> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    let replays = std::env::args().any(|word| word == "backtest");
    println!(
        "{:>10} {:>10} {:>11} {:>13} {:>14} {:>15} {:>9}",
        "records",
        "import/s",
        "import MB",
        "bytes/record",
        "first plan ms",
        "median plan ms",
        "plan MB"
    );
    for records in if given.is_empty() { vec![10_000, 1_000_000] } else { given } {
        let directory = tempfile::tempdir()?;
        let here = directory.path();
        generate(&here.join("records.jsonl"), records, if replays { 365 + 14 } else { 14 })?;
        let import = Run::fairsync(here, "import records.jsonl --ledger ledger.db")?;
        let policy = include_str!("../../../examples/freiburg/freiburg.yaml");
        let more: String =
            (4..*GROUPS).map(|number| format!("  {}: {{}}\n", group(number))).collect();
        let policy = policy.replace("\ngroups:\n", &format!("\ngroups:\n{more}"));
        std::fs::write(here.join("freiburg.yaml"), policy)?;
        let inputs = "--policy freiburg.yaml --ledger ledger.db";
        let plan = || Run::fairsync(here, &format!("plan {inputs} --offline --at {AT}"));
        let (first, plan) = (plan()?, Run::median(RUNS, plan)?);
        println!(
            "{records:>10} {:>10.0} {:>11.1} {:>13} {:>14.1} {:>15.1} {:>9.1}",
            records as f64 / import.wall,
            import.megabytes,
            here.join("ledger.db").metadata()?.len() / records,
            first.wall * 1e3,
            plan.wall * 1e3,
            plan.megabytes,
        );
        for format in ["html", "csv", "json"].into_iter().filter(|_| replays) {
            let line = format!(
                "backtest {inputs} --from 2025-01-15T10:16:55Z --to {AT} --format {format}"
            );
            let Run { wall, megabytes, .. } = Run::median(3, || Run::fairsync(here, &line))?;
            let plans = wall / plan.wall;
            println!("backtest as {format}: {wall:.2} s, {megabytes:.0} MB, {plans:.0} plans");
        }
    }
    Ok(())
}

/// The first are Freiburg's own.
fn group(number: u32) -> String {
    let own = ["atlher", "atljak", "atlsch", "atlpr"].get(number as usize);
    own.map_or(format!("g{number}"), |&name| name.to_owned())
}

/// Jobs of a minute to a day, in no order, on 3 sites.
fn generate(path: &Path, records: u64, days: u32) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut file = BufWriter::new(std::fs::File::create(path)?);
    let at = parse_time(AT).map_err(anyhow::Error::msg)?;
    for id in 0..records {
        let length = Span::from_seconds(random.u32(60..86_400)).delta();
        let start = at
            - Span::from_seconds(random.u32(1..days * 86_400 + length.num_seconds() as u32))
                .delta();
        let record = serde_json::json!({
            "record_id": format!("job-{id}"),
            "meta": {
                "site_id": [random.choice(["nemo", "bfg", "other"])],
                "group_id": [group(random.u32(..*GROUPS))],
                "user_id": [format!("user{}", random.u32(..users()))],
            },
            "components": [
                {"name": "Cores", "amount": random.choice([1, 4, 8, 16]), "scores": [{"name": "HEPscore23", "value": 12.5}]},
                {"name": "Memory", "amount": 2_000 * random.u32(1..16), "scores": []},
            ],
            "start_time": stamp(start),
            "stop_time": stamp(start + length),
        });
        writeln!(file, "{record}")?;
    }
    Ok(file.flush()?)
}
