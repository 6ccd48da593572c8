//! `cargo bench --bench apel [-- RECORDS]`: one month of synthetic records, summed by `fairsync apel`
//! and by AUDITOR's APEL plugin in a dry run. Needs GNU time, and the plugin from `ci/install`.

#[path = "../../../tests/support/apel_plugin.rs"]
mod plugin;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

const BINARY: &str = env!("CARGO_BIN_EXE_fairsync");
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

struct Run {
    wall: f64,
    cpu: f64,
    megabytes: f64,
    log: String,
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn main() -> Result<()> {
    let records = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1_000_000);
    let directory = tempfile::tempdir()?;
    let here = directory.path();
    let mut random = fastrand::Rng::with_seed(1);
    let mut file = BufWriter::new(File::create(here.join("records.jsonl"))?);
    (0..records).try_for_each(|id| writeln!(file, "{}", plugin::job(id, 100, &mut random)))?;
    file.flush()?;
    measure(here, BINARY, "import records.jsonl --ledger ledger.db")?;
    fs::write(here.join("lab.yaml"), POLICY)?;

    let publish = "apel --policy lab.yaml --ledger ledger.db --month 2026-05 --out queue";
    let mut runs = (0..RUNS).map(|_| measure(here, BINARY, publish)).collect::<Result<Vec<_>>>()?;
    runs.sort_by(|a, b| a.wall.total_cmp(&b.wall));
    println!("{records} records {:>10} {:>8} {:>8}", "wall s", "CPU s", "MB");
    let show = |name: &str, run: &Run| {
        println!("{name:<17} {:>8.1} {:>8.1} {:>8.1}", run.wall, run.cpu, run.megabytes);
    };
    runs.iter().for_each(|run| show("fairsync", run));
    let (ours, theirs) = (&runs[RUNS / 2], run_plugin(here)?);
    show("plugin", &theirs);
    println!("ratio {:>20.1} {:>8.1}", theirs.wall / ours.wall, theirs.cpu / ours.cpu);

    let totals = measure(here, BINARY, &format!("{publish} --format json"))?.log;
    let totals: serde_json::Value = serde_json::from_str(&totals)?;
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
        ensure!(theirs.log.contains(&line), "the plugin did not find{line}{}", theirs.log);
    }
    println!("the totals are equal");
    Ok(())
}

/// It reads the same ledger through a daemon, whose time and memory are not counted.
fn run_plugin(here: &Path) -> Result<Run> {
    fs::write(here.join("host.yaml"), HOST)?;
    let mut daemon = Command::new(BINARY);
    daemon.args(["run", "--config", "host.yaml"]).current_dir(here);
    let _daemon = Daemon(daemon.stderr(File::create(here.join("log"))?).spawn()?);
    let port = format!("port: {}", port(&here.join("log"))?);
    fs::write(here.join("plugin.yaml"), plugin::CONFIG.replace("port: 8000", &port))?;
    ensure!(plugin::certify(here)?.status.success(), "openssl made no certificate");
    let tools = std::env::var("FAIRSYNC_TOOLS").unwrap_or("/opt/fairsync-ci".into());
    measure(here, &format!("{tools}/apel/bin/auditor-apel-republish"), plugin::DRY_RUN)
}

fn port(log: &Path) -> Result<String> {
    for _ in 0..600 {
        std::thread::sleep(Duration::from_millis(100));
        if let Some((_, rest)) = fs::read_to_string(log)?.split_once("://127.0.0.1:") {
            return Ok(rest.chars().take_while(char::is_ascii_digit).collect());
        }
    }
    bail!("the daemon does not listen: {}", fs::read_to_string(log)?)
}

/// The log is what it printed, or its diagnostics if it printed nothing.
fn measure(here: &Path, program: &str, arguments: &str) -> Result<Run> {
    let mut time = Command::new("time");
    time.args(["-f", "%e %U %S %M", "-o", "time", program]).args(arguments.split(' '));
    time.current_dir(here).env("TZ", "UTC").env("NO_PROXY", "127.0.0.1");
    let output = time.output().context("GNU time")?;
    let (printed, log) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    // The threads of the plugin's client can abort an interpreter that is shutting down.
    ensure!(output.status.success() || log.contains("Total numbers"), "{log}");
    let figures = fs::read_to_string(here.join("time"))?;
    let figures = figures.lines().last().unwrap_or_default().split(' ').map(str::parse);
    let [wall, user, system, kibibytes] = figures.collect::<Result<Vec<f64>, _>>()?[..] else {
        bail!("this is not GNU time")
    };
    let log = if printed.is_empty() { log } else { printed };
    Ok(Run { wall, cpu: user + system, megabytes: kibibytes * 1024.0 / 1e6, log })
}
