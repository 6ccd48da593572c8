//! `cargo bench --bench forecasts [-- slurm|htcondor]`: one seeded workload on a real scheduler and
//! in `fairsync simulate`, under two policies. Run as root, after `ci/install`.
#![allow(dead_code, clippy::unwrap_used, clippy::expect_used, reason = "the live tests' lab")]

#[path = "../../../tests/live/pool.rs"]
mod pool;
#[path = "../../../tests/support/mod.rs"]
mod support;
#[path = "../../../tests/live/tools.rs"]
mod tools;

use std::process::Command;
use std::time::Duration;

use fairsync_model::{Time, now, stamp};
use serde_json::Value;

use crate::pool::Pool;
use crate::support::*;

const CORES: i64 = 96;
/// Fair Tree gives the cluster to one group for a minute at a time, and a near tie can go either
/// way. The run is long enough for one turn to weigh little.
const ON_SLURM: i64 = 3_600;
const ON_HTCONDOR: i64 = 720;
/// Jobs arrive so often.
const PAUSE: i64 = 10;
/// What each group asks for, as a fraction of the cluster.
const LOAD: f64 = 0.7;
const POLICIES: [[u32; 3]; 2] = [[45, 35, 20], [20, 30, 50]];

struct Job {
    id: usize,
    group: &'static str,
    cores: i64,
    seconds: i64,
}

/// What arrives at each turn.
fn workload(length: i64) -> Vec<Vec<Job>> {
    let (mut random, mut owed, mut ids) = (fastrand::Rng::with_seed(18), [0.0; 3], 0..);
    let turn = |_| {
        let mut jobs = Vec::new();
        for (group, owed) in GROUPS.into_iter().zip(&mut owed) {
            *owed += LOAD * (CORES * PAUSE) as f64;
            while *owed > 0.0 {
                let (cores, seconds) = (1 << random.u32(0..4), random.i64(30..=90));
                *owed -= (cores * seconds) as f64;
                jobs.push(Job { id: ids.next().unwrap(), group, cores, seconds });
            }
        }
        random.shuffle(&mut jobs);
        jobs
    };
    (0..length / PAUSE).map(turn).collect()
}

fn sleep_until(second: i64) {
    std::thread::sleep(Duration::from_secs((second - now().timestamp()).max(0) as u64));
}

fn policy(kind: &str, shares: [u32; 3], rule: &str) -> String {
    let groups =
        GROUPS.iter().zip(shares).map(|(group, share)| format!("{group}: {{share: {share}}}"));
    format!(
        "version: 1\nsite: lab\ngroups: {{{}}}\nclusters: {{lab: {{kind: {kind}}}}}\n\
         rules: [{{name: r, kind: fixed, target: lab, {rule}}}]\n",
        Vec::from_iter(groups).join(", ")
    )
}

/// Runs the workload, whose jobs note their starts in the file `starts`, and then simulates it.
fn forecast(site: &Site, starts: &str, length: i64, submit: impl Fn(&[Job])) -> Value {
    let time = |second| stamp(Time::from_timestamp(second, 0).unwrap());
    let (from, turns) = (now().timestamp(), workload(length));
    let mut submitted = Vec::new();
    for (turn, jobs) in (0..).zip(&turns) {
        sleep_until(from + turn * PAUSE);
        submit(jobs);
        submitted.extend(jobs.iter().map(|job| (job, now().timestamp())));
    }
    sleep_until(from + length);
    let starts = std::fs::read_to_string(starts).unwrap();
    let mut records =
        "record_id,group_id,site_id,cores,submit_time,time_limit,start_time,stop_time\n".to_owned();
    for (Job { id, group, cores, seconds }, submit) in submitted {
        let start = starts.lines().find_map(|line| line.strip_prefix(&format!("{id} ")));
        // The forecast does not read it, and the recorded figures end with the span.
        let start = start.map_or(from + length, |start| start.parse().unwrap());
        let [submit, stop, start] = [submit, start + seconds, start].map(time);
        records += &format!("{id},{group},lab,{cores},{submit},120,{start},{stop}\n");
    }
    site.write("records.csv", records);
    let span = format!("--from {} --to {}", time(from), time(from + length));
    let simulate =
        format!("simulate --policy policy --records records.csv --snapshot snapshot.json {span}");
    eprintln!("{}", site.run(&simulate).exits(0).stdout);
    site.run(&format!("{simulate} --format json")).exits(0).json()
}

/// A figure of each group in each report: simulated, and real.
fn pairs(reports: &[Value], figure: &str) -> Vec<(f64, f64)> {
    let pair = |report: &Value, group: &str| {
        let of = |outcome: &Value| outcome["groups"][group][figure].as_f64().unwrap();
        (of(report), of(&report["error"]["recorded"]))
    };
    let pairs =
        reports.iter().flat_map(|report| GROUPS[..3].iter().map(|group| pair(report, group)));
    pairs.inspect(|pair| eprintln!("{figure}: {pair:?}")).collect()
}

fn side_by_side(run: fn(u16, [u32; 3]) -> Value) -> Vec<Value> {
    let threads = Vec::from_iter(
        (0..).zip(POLICIES).map(|(n, shares)| std::thread::spawn(move || run(n, shares))),
    );
    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
}

/// A Slurm lab of the test's own, which is stopped when dropped.
struct Slurm(Site, u16);

impl Slurm {
    fn lab(&self, verb: &str) -> Ran {
        let mut lab = Command::new(repository().join("ci/labs/slurm-lab"));
        lab.arg(verb).arg(self.0.path("lab"));
        lab.env("LAB_PORT", self.1.to_string()).env("LAB_CPUS", CORES.to_string());
        lab.output().unwrap().into()
    }

    fn run(&self, mut command: Command) {
        Ran::from(command.env("SLURM_CONF", self.0.path("lab/slurm.conf")).output().unwrap())
            .exits(0);
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        self.lab("down");
    }
}

fn on_slurm(number: u16, shares: [u32; 3]) -> Value {
    let slurm = Slurm(Site::new(), 27_400 + 40 * number);
    let site = &slurm.0;
    sh(&format!("chmod 755 {}", site.path("").display()));
    slurm.lab("up").exits(0);
    site.write("policy/lab.yaml", policy("slurm", shares, "set: account.fairshare"));
    slurm.run(site.command("apply --policy policy"));
    slurm.lab("stop_controller").exits(0);
    let config = site
        .read("lab/slurm.conf")
        .replace("PriorityWeightFairshare=0", "PriorityWeightFairshare=100000");
    site.write("lab/slurm.conf", config.replace("DefMemPerCPU=100", "DefMemPerCPU=10"));
    // Slurm ranks once a minute from its start, and the model on the minute.
    sleep_until(now().timestamp() / 60 * 60 + 60);
    slurm.lab("start_controller").exits(0);
    slurm.run(site.command("snapshot --policy policy --out snapshot.json"));
    let starts = site.path("starts").display().to_string();
    forecast(site, &starts, ON_SLURM, |jobs| {
        for Job { id, group, cores, seconds } in jobs {
            let mut sbatch = Command::new("sbatch");
            sbatch.args(
                format!("-p atlher -A {group} -c {cores} -t 2 -o /dev/null --wrap").split(' '),
            );
            sbatch.arg(format!("echo {id} $(date +%s) >> {starts}; exec sleep {seconds}"));
            slurm.run(sbatch);
        }
    })
}

fn on_htcondor(number: u16, shares: [u32; 3]) -> Value {
    let config = format!(
        "NUM_CPUS = {CORES}\nSLOT_TYPE_1 = 100%\nSLOT_TYPE_1_PARTITIONABLE = true\nNUM_SLOTS_TYPE_1 = 1\n\
         CLAIM_PARTITIONABLE_LEFTOVERS = false\nCONSUMPTION_POLICY = true\n\
         NEGOTIATOR_CYCLE_DELAY = 5\nNEGOTIATOR_INTERVAL = 5\nNEGOTIATOR_MIN_INTERVAL = 5\n"
    );
    let (pool, site) = (Pool::start(27_500 + 10 * number, &config), Site::new());
    let drop_in = pool.0.path("config.d/90-fairsync.conf").display().to_string();
    let allow = "[group.quota, group.accept_surplus]";
    site.write(
        "host.yaml",
        format!("site: lab\nledger: ledger.db\nclusters: {{lab: {{drop_in: {drop_in}, allow: {allow}}}}}\n"),
    );
    site.write(
        "policy/lab.yaml",
        policy("htcondor", shares, "set: group.quota, total: pool, accept_surplus: true"),
    );
    for line in ["apply", "snapshot --out snapshot.json"] {
        let command = site.command(&format!("{line} --policy policy --config host.yaml"));
        Ran::from(pool.reach(command).output().unwrap()).exits(0);
    }
    let [starts, script, submit, file] = ["jobs/starts", "sleep", "submit", "job"]
        .map(|name| pool.0.path(name).display().to_string());
    pool.write(
        "sleep",
        &format!("#!/bin/sh\necho $1 $(/bin/date +%s) >> {starts}\nexec /bin/sleep $2\n"),
    );
    forecast(&site, &starts, ON_HTCONDOR, |jobs| {
        let mut text =
            format!("executable = {script}\ntransfer_executable = false\nrequest_memory = 10\n");
        for Job { id, group, cores, seconds } in jobs {
            text += &format!(
                "arguments = {id} {seconds}\nrequest_cpus = {cores}\naccounting_group = {group}\n\
                 accounting_group_user = alice\nqueue\n"
            );
        }
        pool.write("job", &text);
        if !jobs.is_empty() {
            pool.run(&format!("{submit} {file}"));
        }
    })
}

fn slurm_delivers_the_forecast_shares_and_waits() {
    let reports = side_by_side(on_slurm);
    let (shares, waits) = (pairs(&reports, "delivered"), pairs(&reports, "wait_median_seconds"));
    assert!(shares.iter().all(|(ours, real)| (ours - real).abs() <= 0.02), "{shares:?}");
    assert!(waits.iter().all(|(ours, real)| (ours - real).abs() <= 0.2 * real), "{waits:?}");
}

fn htcondor_delivers_the_forecast_shares() {
    let shares = pairs(&side_by_side(on_htcondor), "delivered");
    assert!(shares.iter().all(|(ours, real)| (ours - real).abs() <= 0.02), "{shares:?}");
}

fn main() {
    let is_named = |scheduler: &str| std::env::args().any(|word| word == scheduler);
    if !is_named("slurm") {
        htcondor_delivers_the_forecast_shares();
    }
    if !is_named("htcondor") {
        slurm_delivers_the_forecast_shares_and_waits();
    }
}
