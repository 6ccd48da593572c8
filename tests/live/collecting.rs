//! Jobs on the real Slurm, into a ledger.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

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
    /// With `waits`, the job is still completing when fairsync asks for it, and its node is released.
    fn install(lab: &'a Lab, site: &Site, waits: bool) -> Self {
        let slurm_conf = std::env::var("SLURM_CONF").unwrap();
        let original = std::fs::read_to_string(&slurm_conf).unwrap();
        let (program, config) = (env!("CARGO_BIN_EXE_fairsync"), site.path("host.yaml"));
        let (pause, once) = if waits { ("sleep 3;", "--once") } else { ("", "") };
        site.script(
            "epilog",
            &format!(
                "{pause} PATH=/usr/bin:/bin SLURM_CONF={slurm_conf} exec {program} collect slurm-epilog {once} --config {}",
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
    let _hook = Epilog::install(&lab, &site, false);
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

/// The records of one job.
fn stored(site: &Site, job: &str) -> Vec<Value> {
    let is_its =
        |record: &Value| record["record_id"].as_str().unwrap().split('-').nth(2) == Some(job);
    site.exported().into_iter().filter(is_its).collect()
}

fn finished(site: &Site, options: &str, script: &str) -> String {
    let job = submit(site, &format!("--wait {options}"), script);
    let has_settled = || !sh(&format!("sacct -DPn -j {job} -o End")).contains("Unknown");
    eventually("slurmdbd knows its end", || !runs(&job).is_empty() && has_settled());
    job
}

#[test]
fn the_epilog_of_a_completing_job_knows_its_released_node() {
    let lab = Lab::take();
    let scores = "scores: [{name: HS, value: 7, nodes: '^node1$'}]";
    let site = Site::collector("ledger.db", &format!("kind: slurm-epilog, site_id: bfg, {scores}"));
    site.write("nothing", "");
    site.operate("import nothing").exits(0);
    let _hook = Epilog::install(&lab, &site, true);
    let job = submit(&site, "-c 2 -t 5", "sleep 1");
    eventually("it is recorded", || !stored(&site, &job).is_empty());
    let record = stored(&site, &job).remove(0);
    assert_eq!(
        record["components"][0],
        json!({"name": "Cores", "amount": 2, "scores": [{"name": "HS", "value": 7.0}]})
    );
    assert_eq!(
        [&record["meta"]["state"][0], &record["meta"]["time_limit"][0]],
        ["COMPLETING", "300"]
    );
    eventually("it has completed", || sh(&format!("squeue -h -t CG -j {job}")).is_empty());
}

#[test]
fn every_kind_of_dump_gives_the_collectors_records_once() {
    let _lab = Lab::take();
    let site = Site::collector("ledger.db", "kind: slurm, site_id: lab, backlog: 1h");
    let array = finished(&site, "-t 5 -J a|b --comment c|d --array 1-2", "srun sleep 2; sleep 3");
    site.operate("collect slurm --once").exits(0);
    let ids = runs(&array);
    let ours = |site: &Site| {
        let mut records = site.exported();
        records.retain(|record| {
            ids.contains_key(record["record_id"].as_str().unwrap())
                || record["record_id"].as_str().unwrap().contains(&format!("-{array}_"))
        });
        records.sort_by_key(|record| record["record_id"].to_string());
        records
    };
    let start =
        ids.keys().map(|id| id.rsplit('-').next().unwrap().parse::<i64>().unwrap()).max().unwrap();
    let text = format!(
        "sacct -DP -j {array} -o Cluster,JobID,JobName,Account,State,Start,End,Elapsed,NCPUS,Comment"
    );
    let dumps = [
        sh(&format!("{text} -X -T -S uts{} -E uts{}", start + 3, start + 60)),
        sh(&format!("{text} -X -T -S uts{} -E uts{}", start - 60, start + 1)),
        sh(&text),
        sh(&format!("sacct -DP -j {array} --delimiter=<|> --noconvert -o ALL")),
        sh(&format!("sacct -aD -j {array} -S now-1hour --json")),
    ];
    for order in [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0]] {
        let imported = Site::new();
        for index in order {
            imported.write("dump", &dumps[index]);
            let said = imported.run("import dump --ledger ledger.db").exits(0).stdout;
            assert!(!said.contains("other content") && !said.contains("hides"), "{said}");
        }
        let sorted = |mut records: Vec<Value>| {
            for record in &mut records {
                record["components"].as_array_mut().unwrap().sort_by_key(Value::to_string);
            }
            records
        };
        assert_eq!((ours(&imported).len(), sorted(ours(&imported))), (2, sorted(ours(&site))));
    }
}

/// Gives slurmdbd a further setting, and has the site's clients run as `nobody`, until it is dropped.
struct Restricted<'a> {
    lab: &'a Lab,
    file: String,
    original: String,
}

impl<'a> Restricted<'a> {
    fn by(lab: &'a Lab, site: &Site, setting: &str) -> Self {
        for client in ["id", "sacct", "sacctmgr"] {
            let real = sh(&format!("which {client}"));
            site.script(client, &format!("exec setpriv --reuid nobody {} \"$@\"", real.trim()));
        }
        let file = std::env::var("LAB_DIR").unwrap() + "/slurmdbd.conf";
        let restricted = Self { lab, original: std::fs::read_to_string(&file).unwrap(), file };
        restricted.restart_with(setting);
        sh("sacctmgr -i add user nobody account=atlher cluster=lab");
        restricted
    }

    fn restart_with(&self, setting: &str) {
        std::fs::write(&self.file, format!("{}{setting}\n", self.original)).unwrap();
        self.lab.control("stop_accounting");
        self.lab.control("start_accounting");
        // It would wait a while before it connects again.
        restart(self.lab);
    }
}

impl Drop for Restricted<'_> {
    fn drop(&mut self) {
        sh("sacctmgr -i delete user nobody");
        self.restart_with("");
    }
}

#[test]
fn a_collector_that_private_data_blinds_fails_and_sends_no_heartbeat() {
    let lab = Lab::take();
    let site = Site::collector("ledger.db", "kind: slurm, site_id: bfg, backlog: 1h");
    let job = finished(&site, "", "true");
    let _restricted = Restricted::by(&lab, &site, "PrivateData=jobs");
    site.operate("collect slurm --once").exits(1).says("hides other users' jobs from nobody");
    site.in_ledger(async |ledger| assert_eq!(ledger.heartbeats().await.unwrap(), []));
    sh("sacctmgr -i modify user nobody set adminlevel=operator");
    // 26.05 hides them from an Operator too.
    let sees = !sh(&format!("setpriv --reuid nobody sacct -aXn -j {job}")).is_empty();
    site.operate("collect slurm --once").exits((!sees).into());
    assert_eq!(stored(&site, &job).len(), usize::from(sees));
}

#[test]
fn a_backlog_is_read_within_max_query_time_range() {
    let lab = Lab::take();
    for range in ["1-0", "08:00:00"] {
        let site = Site::collector("ledger.db", "kind: slurm, site_id: bfg, backlog: 2d");
        let job = finished(&site, "", "true");
        let _restricted = Restricted::by(&lab, &site, &format!("MaxQueryTimeRange={range}"));
        site.operate("collect slurm --once").exits(0);
        assert_eq!(stored(&site, &job).len(), 1);
    }
}

#[test]
fn a_job_that_is_delivered_later_than_the_overlap_is_read() {
    let lab = Lab::take();
    let site = Site::collector("ledger.db", "kind: slurm, site_id: bfg, backlog: 1h, overlap: 1s");
    site.operate("collect slurm --once").exits(0);
    lab.control("stop_accounting");
    let job = submit(&site, "--wait", "true");
    // The controller keeps its messages on disk meanwhile.
    lab.control("stop_controller");
    lab.control("start_accounting");
    std::thread::sleep(Duration::from_secs(3));
    site.operate("collect slurm --once").exits(0);
    assert_eq!(stored(&site, &job).len(), 0);
    lab.control("start_controller");
    eventually("slurmdbd knows its end", || runs(&job).len() == 1);
    site.operate("collect slurm --once").exits(0);
    assert!(stored(&site, &job)[0]["stop_time"].is_string());
}
