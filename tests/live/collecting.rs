//! Jobs on the real Slurm, into a ledger.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use crate::lab::Lab;
use crate::support::records::objects;
use crate::support::*;

fn submit(site: &Site, options: &str, script: &str) -> String {
    let name = format!("job{}", script.len());
    site.script(&name, script);
    let job = site.path(&format!("bin/{name}"));
    let said = sh(&format!(
        "sbatch --parsable -p atlher -A atlher -o /dev/null {options} {}",
        job.display()
    ));
    said.trim().to_owned()
}

fn is_running(job: &str) -> bool {
    sh(&format!("squeue -h -j {job} -o %T")).trim() == "RUNNING"
}

/// Seconds and cores by record id, of each finished run of these jobs.
fn runs(jobs: &str) -> BTreeMap<String, (i64, i64)> {
    let listed = sh(&format!(
        "env SLURM_TIME_FORMAT=%s sacct -XDPn -j {jobs} -o Cluster,JobIDRaw,Start,End,AllocCPUS"
    ));
    let run = |line: &str| {
        let cells: Vec<_> = line.split('|').collect();
        let number = |index: usize| cells[index].parse::<i64>().ok();
        Some((format!("slurm-{}", cells[..3].join("-")), (number(3)? - number(2)?, number(4)?)))
    };
    listed.lines().filter_map(run).collect()
}

#[test]
fn jobs_arrive_exactly_once_through_kills_and_an_outage() {
    let _lab = Lab::take();
    let (server, address) = Site::ledger_server("auth: none");
    let site = Site::collector(
        &format!("http://{address}"),
        "kind: slurm, site_id: bfg, interval: 1s, backlog: 1h",
    );
    let mut daemon = Some(server.start());
    daemon.as_ref().unwrap().address();
    let long = submit(&site, "-c 2 --mem 100 --requeue", "sleep 600");
    let of_long = || {
        server
            .exported()
            .into_iter()
            .filter(|record| record["record_id"].as_str().unwrap().split('-').nth(2) == Some(&long))
    };
    eventually("the running job is an open record", || {
        site.operate("collect slurm --once").exits(0);
        of_long().any(|record| record["stop_time"].is_null())
    });
    let array = submit(&site, "-c 1 --mem 100 --array 1-4", "sleep 2");
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..40 {
        match round {
            5 => daemon = None,
            10 => drop(sh(&format!("scontrol requeue {long}"))),
            30 => daemon = Some(server.start()),
            _ => {}
        }
        let mut command = site.command("collect slurm --config host.yaml");
        let _killed = Process(command.stderr(Stdio::null()).spawn().unwrap());
        std::thread::sleep(Duration::from_millis(random.u64(5..400)));
    }
    eventually("the job runs again", || {
        let _ = std::process::Command::new("scontrol")
            .args(["update", &format!("job={long}"), "StartTime=now"])
            .output();
        is_running(&long)
    });
    std::thread::sleep(Duration::from_secs(1));
    sh(&format!("scancel {long}"));
    let jobs = format!("{long},{array}");
    eventually("all six runs have ended", || runs(&jobs).len() == 6);
    site.operate("collect slurm --once").exits(0);
    let first: u32 = long.parse().unwrap();
    let stored = objects(&daemon.unwrap().get("/records").1);
    let ours = stored.iter().filter_map(|record| {
        let id = record["record_id"].as_str().unwrap();
        let numbers = (
            record["runtime"].as_i64().unwrap_or(-1),
            record["components"][0]["amount"].as_i64().unwrap(),
        );
        (id.split('-').nth(2).unwrap().parse::<u32>().unwrap() >= first)
            .then(|| (id.to_owned(), numbers))
    });
    assert_eq!(ours.collect::<BTreeMap<_, _>>(), runs(&jobs));
}

/// A reconfigure does not make slurmctld notice a new epilog.
fn restart(lab: &Lab) {
    lab.control("stop_controller");
    lab.control("start_controller");
}

/// Makes slurmctld call fairsync after each job, until it is dropped.
struct Epilog<'a> {
    lab: &'a Lab,
    slurm_conf: String,
    original: String,
}

impl<'a> Epilog<'a> {
    fn install(lab: &'a Lab, site: &Site) -> Self {
        let slurm_conf = std::env::var("SLURM_CONF").unwrap();
        let original = std::fs::read_to_string(&slurm_conf).unwrap();
        let (program, config) = (env!("CARGO_BIN_EXE_fairsync"), site.path("host.yaml"));
        site.script(
            "epilog",
            &format!(
                "SLURM_CONF={slurm_conf} exec {program} collect slurm-epilog --config {}",
                config.display()
            ),
        );
        let hook = format!("EpilogSlurmctld={}\n", site.path("bin/epilog").display());
        std::fs::write(&slurm_conf, original.clone() + &hook).unwrap();
        restart(lab);
        Self { lab, slurm_conf, original }
    }
}

impl Drop for Epilog<'_> {
    fn drop(&mut self) {
        std::fs::write(&self.slurm_conf, &self.original).unwrap();
        restart(self.lab);
    }
}

#[test]
fn the_epilog_spools_while_the_ledger_is_down_and_sacct_completes_its_record() {
    let lab = Lab::take();
    let (server, address) = Site::ledger_server("auth: none");
    let site = Site::collector(
        &format!("http://{address}"),
        "kind: slurm-epilog, site_id: bfg}, {kind: slurm, site_id: bfg, backlog: 1h",
    );
    let _hook = Epilog::install(&lab, &site);
    let finish = || {
        let job = submit(&site, "-c 1 --wait", "sleep 1");
        eventually("slurmdbd knows its end", || runs(&job).len() == 1);
        runs(&job).into_keys().next().unwrap()
    };
    let while_down = finish();
    let find = format!("find {} -type f -size +0", site.path("").display());
    eventually("it is spooled", || sh(&find).contains("spool"));
    let daemon = server.start();
    daemon.address();
    let ids = [while_down, finish()];
    let stored = |id: &String| daemon.get(&format!("/record/{id}")).1;
    eventually("both have arrived", || ids.iter().all(|id| stored(id).contains("atlher")));
    assert!(!stored(&ids[0]).contains("TotalCPU"));
    let runtime = || objects(&stored(&ids[0]))[0]["runtime"].as_i64().unwrap();
    let early = runtime();
    site.operate("collect slurm --once").exits(0);
    assert!(stored(&ids[0]).contains("TotalCPU"));
    assert_eq!(runtime(), early);
}
