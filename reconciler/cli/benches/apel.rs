//! `cargo bench --bench apel [-- RECORDS]`: one month of synthetic records, summed by `fairsync apel`
//! and by AUDITOR's APEL plugin in a dry run. Needs GNU time, and the plugin from `ci/install`.

#[path = "../../../tests/support/apel_plugin.rs"]
mod plugin;
mod support;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use support::{Run, Server, tool, users};

const RUNS: usize = 3;
const POLICY: &str = r"version: 1
site: lab
clusters: {bfg: {}, nemo: {}}
rules: []
apel:
  sites: {LAB: [bfg, nemo]}
  publish_since: 2026-05-01
  benchmark: {type: HEPscore23, score: hepscore23}
  cpu_time: {component: TotalCPU, unit: milliseconds}
  node_count: {component: NNodes}
  fields:
    VO: {meta: user_id, prefixes: {atlc: cms, atl: atlas, ops: ops}}
    SubmitHost: {meta: headnode}
    GlobalUserName: {meta: subject, decode: false}
    VOGroup: {meta: voms, regex: '(?=%2F).*?\S(?=%2F)', decode: false}
    VORole: {meta: voms, regex: '((?=Role)Role=(production|pilot))', decode: false}
";
const HOST: &str =
    "site: lab\nledger: ledger.db\nstate_dir: state\nhttp: {listen: '127.0.0.1:0', auth: none}\n";

fn main() -> Result<()> {
    let records = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1_000_000);
    let directory = tempfile::tempdir()?;
    let here = directory.path();
    let mut random = fastrand::Rng::with_seed(1);
    let mut file = BufWriter::new(File::create(here.join("records.jsonl"))?);
    (0..records).try_for_each(|id| writeln!(file, "{}", plugin::job(id, users(), &mut random)))?;
    file.flush()?;
    Run::fairsync(here, "import records.jsonl --ledger ledger.db")?;
    fs::write(here.join("lab.yaml"), POLICY)?;

    let publish = "apel --policy lab.yaml --ledger ledger.db --month 2026-05 --out queue";
    let ours = Run::median(RUNS, || Run::fairsync(here, publish))?;
    println!("{records} records {:>10} {:>8} {:>8}", "wall s", "CPU s", "MB");
    let show = |name: &str, run: &Run| {
        println!("{name:<17} {:>8.1} {:>8.1} {:>8.1}", run.wall, run.cpu, run.megabytes);
    };
    show("fairsync", &ours);
    let theirs = run_plugin(here)?;
    show("plugin", &theirs);
    println!("ratio {:>20.1} {:>8.1}", theirs.wall / ours.wall, theirs.cpu / ours.cpu);

    let totals = Run::fairsync(here, &format!("{publish} --format json"))?.printed;
    let totals: serde_json::Value = serde_json::from_str(&totals)?;
    let report = theirs.printed + &theirs.log;
    let by_vo = totals["months"][0]["totals"]["LAB"].as_object().context("no totals")?;
    for (name, field) in [
        ("NumberOfJobs", "jobs"),
        ("WallDuration", "wall"),
        ("CpuDuration", "cpu"),
        ("NormalisedWallDuration", "normalised_wall"),
        ("NormalisedCpuDuration", "normalised_cpu"),
    ] {
        let sum: u64 = by_vo.values().filter_map(|totals| totals[field].as_u64()).sum();
        let line = format!("\n{name}: {sum}\n");
        ensure!(report.contains(&line), "the plugin did not find{line}{report}");
    }
    println!("the totals are equal");
    Ok(())
}

/// It reads the same ledger through a daemon, whose time and memory are not counted.
fn run_plugin(here: &Path) -> Result<Run> {
    fs::write(here.join("host.yaml"), HOST)?;
    let (_daemon, port) = Server::fairsync(here)?;
    let port = format!("port: {port}");
    fs::write(here.join("plugin.yaml"), plugin::CONFIG.replace("port: 8000", &port))?;
    ensure!(plugin::certify(here)?.status.success(), "openssl made no certificate");
    let run = Run::of(here, &tool("apel/bin/auditor-apel-republish"), plugin::DRY_RUN)?;
    // The threads of the plugin's client can abort an interpreter that is shutting down.
    ensure!(run.succeeded || run.log.contains("Total numbers"), "{}", run.log);
    Ok(run)
}
