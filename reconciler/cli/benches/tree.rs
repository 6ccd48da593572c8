//! `cargo bench --bench tree [-- RECORDS...]`: `plan` for groups in three levels, with four
//! priced components and a half-life, through the binary. Needs GNU time.

mod support;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use fairsync_ledger::{Access, Ledger, OnClash};
use fairsync_model::{Change, Component, Delivery, Record, Span, Submission, parse_time};
use serde_json::{Value, json};

use support::{GROUPS, Run};

const AT: &str = "2026-01-15T10:16:55Z";
const AT_ONCE: u64 = 20_000;

/// Faculties, departments in each, and projects in each of those: 312 groups, or 3,012.
fn branches() -> [u32; 3] {
    [12, GROUPS.div_ceil(300), 24]
}

fn main() -> Result<()> {
    let given: Vec<u64> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    println!(
        "   records charge  build s  build CPU s  longest write s  plan ms  plan CPU ms  plan MB"
    );
    for records in if given.is_empty() { vec![1_000_000, 10_000_000] } else { given } {
        let directory = tempfile::tempdir()?;
        let here = directory.path();
        tokio::runtime::Runtime::new()?.block_on(fill(&here.join("ledger.db"), records))?;
        for charge in ["sum", "max"] {
            std::fs::write(here.join("campus.yaml"), policy(charge))?;
            let line = format!("plan --policy campus.yaml --ledger ledger.db --offline --at {AT}");
            let (build, wait) = beside_a_writer(here, || Run::fairsync(here, &line))?;
            ensure!(!build.log.contains("cannot keep sums"), "{}", build.log);
            let plan = Run::median(11, || Run::fairsync(here, &line))?;
            println!(
                "{records:>10} {charge:>6} {:>8.1} {:>12.1} {wait:>16.2} {:>8.0} {:>12.0} {:>8.0}",
                build.wall,
                build.cpu,
                plan.wall * 1e3,
                plan.cpu * 1e3,
                plan.megabytes,
            );
        }
    }
    Ok(())
}

/// Gives the run, and the longest that an import of one record took meanwhile.
fn beside_a_writer(here: &Path, run: impl FnOnce() -> Result<Run> + Send) -> Result<(Run, f64)> {
    let beside = here.join("writer");
    std::fs::create_dir_all(&beside)?;
    std::fs::write(
        beside.join("one.csv"),
        "group_id,site_id,cores,start_time,stop_time\ng-0,hpc,1,2026-01-01,2026-01-02\n",
    )?;
    std::thread::scope(|scope| {
        let (running, mut longest) = (scope.spawn(run), 0_f64);
        while !running.is_finished() {
            let write = Run::fairsync(&beside, "import one.csv --ledger ../ledger.db")?;
            longest = longest.max(write.wall);
            std::thread::sleep(Duration::from_secs(1));
        }
        Ok((running.join().map_err(|_| anyhow!("the run panicked"))??, longest))
    })
}

fn tree(parent: &str, branches: &[u32]) -> Value {
    let group = |index: u32| {
        let (name, mut group) = (format!("{parent}-{index}"), json!({"share": 1 + index % 5}));
        if branches.len() > 1 {
            group["subgroups"] = tree(&name, &branches[1..]);
        }
        (name, group)
    };
    (0..branches[0]).map(group).collect()
}

fn policy(charge: &str) -> String {
    let prices = json!({"Cores": 1, "Memory": 0.25, "GPUs": 20, "GPUs:a100": 64});
    let policy = json!({
        "version": 1,
        "site": "campus",
        "groups": tree("g", &branches()),
        "clusters": {"hpc": {"kind": "slurm", "prices": prices, "charge": charge}},
        "rules": [{
            "name": "fair", "kind": "balance", "target": "hpc", "measure": "charge",
            "half_life": "14d", "set": "account.fairshare", "total": 1_000_000_000,
        }],
    });
    format!("{policy:#}")
}

/// Jobs of a minute to a day, which end evenly over a year. A project has two users, and every
/// tenth job has GPUs.
async fn fill(path: &Path, all: u64) -> Result<()> {
    let (mut random, at) =
        (fastrand::Rng::with_seed(1), parse_time(AT).map_err(anyhow::Error::msg)?);
    let mut job = |id: u64| {
        let stop = at - Span::from_seconds(((all - id) * 365 * 86_400 / all) as u32).delta();
        let [faculty, department, project] = branches().map(|count| random.u32(..count));
        let group = format!("g-{faculty}-{department}-{project}");
        let meta = [
            ("site_id", "hpc".to_owned()),
            ("user_id", format!("{group}-{}", random.u8(..2))),
            ("group_id", group),
        ];
        let (cores, memory, gpus) =
            (1 << random.u32(..6), 2_000 * random.i64(1..16), random.i64(1..5));
        let held = [("Cores", cores), ("Memory", memory), ("GPUs", gpus), ("GPUs:a100", gpus)];
        let held = &held[..2 + random.usize(..20).saturating_sub(17)];
        Record {
            record_id: format!("job-{id:09}"),
            meta: meta.map(|(key, value)| (key.to_owned(), vec![value])).into(),
            components: held
                .iter()
                .map(|&(name, amount)| Component::unscored(name, amount))
                .collect(),
            start_time: stop - Span::from_seconds(random.u32(60..86_400)).delta(),
            stop_time: Some(stop),
        }
    };
    let ledger = Ledger::open(&path.display().to_string(), Access::Create).await?;
    for first in (0..all).step_by(AT_ONCE as usize) {
        let records = (first..all.min(first + AT_ONCE)).map(&mut job).collect();
        let delivery = Delivery { records, on_clash: OnClash::Refuse, ..Delivery::default() };
        ledger.submit_unsummed(&[Submission::new(Change::Deliver(delivery), "bench")]).await?;
    }
    ledger.close().await;
    Ok(())
}
