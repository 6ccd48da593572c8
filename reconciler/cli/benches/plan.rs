//! `cargo bench --bench plan [-- RECORDS...]`: import and `plan` over synthetic records that all
//! touch the window, through the binary. With `backtest` among the arguments, the records span a
//! year, which is replayed hourly. Needs GNU time.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fairsync_model::{Span, parse_time, stamp};

const BINARY: &str = env!("CARGO_BIN_EXE_fairsync");
/// Both ends of the window fall late in a bucket, so that the most raw records are read.
const AT: &str = "2026-01-15T10:16:55Z";
const RUNS: usize = 31;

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
        let (file, ledger) =
            (directory.path().join("records.jsonl"), directory.path().join("ledger.db"));
        generate(&file, records, if replays { 365 + 14 } else { 14 })?;
        let (file, ledger_name) = (file.display().to_string(), ledger.display().to_string());
        let (import, import_memory) = measure(&["import", &file, "--ledger", &ledger_name])?;
        let policy = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/freiburg");
        let plan = ["plan", "--policy", policy, "--ledger", &ledger_name, "--offline", "--at", AT];
        let mut runs = (0..RUNS).map(|_| measure(&plan)).collect::<Result<Vec<_>>>()?;
        let (first, memory) = (runs[0].0, runs.iter().map(|run| run.1).fold(0.0, f64::max));
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        println!(
            "{records:>10} {:>10.0} {import_memory:>11.1} {:>13} {:>14.1} {:>15.1} {memory:>9.1}",
            records as f64 / import,
            ledger.metadata()?.len() / records,
            first * 1e3,
            runs[RUNS / 2].0 * 1e3,
        );
        for format in ["html", "csv", "json"].into_iter().filter(|_| replays) {
            let range = ["--from", "2025-01-15T10:16:55Z", "--to", AT, "--format", format];
            let backtest = [&["backtest"], &plan[1..5], &range].concat();
            let mut times = (0..5).map(|_| measure(&backtest)).collect::<Result<Vec<_>>>()?;
            times.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ((seconds, memory), one_plan) = (times[2], runs[RUNS / 2].0);
            println!(
                "backtest as {format}: {seconds:.2} s, {memory:.0} MB, {:.0} plans",
                seconds / one_plan
            );
        }
    }
    Ok(())
}

/// Jobs of a minute to a day, in no order, by 4 groups and 100 users on 3 sites.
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
                "group_id": [random.choice(["atlher", "atljak", "atlsch", "atlpr"])],
                "user_id": [format!("user{}", random.u32(..100))],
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

/// Wall seconds and peak resident megabytes.
fn measure(arguments: &[&str]) -> Result<(f64, f64)> {
    let started = Instant::now();
    let output = Command::new("time")
        .args(["-f", "%M", BINARY])
        .args(arguments)
        .stdout(Stdio::null())
        .output()
        .context("GNU time")?;
    let (seconds, log) = (started.elapsed().as_secs_f64(), String::from_utf8(output.stderr)?);
    ensure!(output.status.success(), "{log}");
    Ok((seconds, log.lines().last().unwrap_or_default().parse::<f64>()? * 1024.0 / 1e6))
}
