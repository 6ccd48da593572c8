//! `cargo bench --bench policy`: `validate`, and one site's `plan`, as a synthetic policy grows.

mod support;

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};

use support::Run;

const SIZES: [(usize, usize); 7] =
    [(25, 1_000), (50, 1_000), (100, 1_000), (100, 250), (100, 500), (1, 1_000), (1, 4_000)];

fn main() -> Result<()> {
    println!("sites groups  validate s   µs a group      plan s   µs a group      MB");
    for (sites, groups) in SIZES {
        let directory = tempfile::tempdir()?;
        let here = directory.path();
        fs::create_dir(here.join("policy"))?;
        for site in 0..sites {
            fs::write(here.join(format!("policy/site{site}.yaml")), policy(site, sites, groups)?)?;
        }
        fs::write(here.join("records.csv"), records(groups)?)?;
        Run::fairsync(here, "import records.csv --ledger ledger.db")?;
        let validate = Run::median(5, || Run::fairsync(here, "validate policy"))?;
        let plan = "plan --policy policy --site site0 --ledger ledger.db --offline --at 2026-01-15";
        let plan = Run::median(5, || Run::fairsync(here, plan))?;
        ensure!(plan.printed.contains(" 0 held"), "{}", plan.printed);
        let each = |run: &Run| run.wall * 1e6 / (sites * groups) as f64;
        println!(
            "{sites:>5} {groups:>6} {:>11.3} {:>12.1} {:>11.3} {:>12.1} {:>7.0}",
            validate.wall,
            each(&validate),
            plan.wall,
            each(&plan),
            plan.megabytes.max(validate.megabytes),
        );
    }
    Ok(())
}

/// Every second group has a match of its own, and each site counts its neighbour's cluster.
fn policy(site: usize, sites: usize, groups: usize) -> Result<String> {
    let mut text = format!("version: 1\nsite: site{site}\ngroups:\n");
    for group in 0..groups {
        let guests = format!("match: {{group_id: [g{group}, guests{group}]}}");
        writeln!(text, "  g{group}: {{{}}}", if group % 2 == 0 { &guests } else { "" })?;
    }
    let neighbour =
        if sites > 1 { format!(", site{}/hpc", (site + 1) % sites) } else { String::new() };
    write!(
        text,
        "clusters:
  hpc: {{match: {{site_id: hpc{site}}}}}
  grid: {{kind: slurm, match: {{site_id: grid{site}}}}}
rules:
  - {{name: share, kind: contribution, ubs: [hpc{neighbour}], obs: grid, window: 14d,
     set: account.fairshare, total: 1000000, guards: {{max_step: 500}}}}
  - {{name: rank, kind: balance, ubs: hpc, obs: grid, window: 14d,
     set: qos.priority, p_min: 1, p_max: 65533}}
"
    )?;
    Ok(text)
}

fn records(groups: usize) -> Result<String> {
    let mut text = "record_id,group_id,site_id,cores,start_time,stop_time\n".to_owned();
    for group in 0..groups {
        for site in ["hpc0", "hpc1", "grid0"] {
            let times = "2026-01-10T00:00:00Z,2026-01-11T00:00:00Z";
            writeln!(text, "{site}-{group},g{group},{site},{},{times}", 1 + group % 64)?;
        }
    }
    Ok(text)
}
