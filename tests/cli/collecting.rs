//! Collectors on odd sources. A script stands in for sacct, to show what a real one seldom does.

use serde_json::{Value, json};

use crate::support::*;

fn imported_ads(ads: &str) -> Vec<Value> {
    Site::with("", ads).exported()
}

fn ad(id: u32, rest: &str) -> String {
    format!("GlobalJobId = \"ap#{id}.0#1\"\nRequestCpus = 8\n{}\n\n", rest.replace(", ", "\n"))
}

const REMOVED: &str = "JobStatus = 3, CompletionDate = 0, EnteredCurrentStatus = 1700003600, RemoteWallClockTime = 3600";

#[test]
fn a_removed_job_counts_and_does_not_end_the_history() {
    let done = "JobStatus = 4, CompletionDate = 1700009000, RemoteWallClockTime = 10";
    let records = imported_ads(&[ad(1, done), ad(2, REMOVED), ad(3, done)].concat());
    assert_eq!(records.len(), 3);
    assert_eq!(records[0]["stop_time"], "2023-11-14T23:13:20Z");
    assert_eq!(
        (&records[0]["runtime"], &records[0]["components"][0]["amount"]),
        (&json!(3_600), &json!(8))
    );
}

#[test]
fn a_restarted_job_counts_all_its_runs() {
    let restarted = "JobStatus = 3, EnteredCurrentStatus = 1700003600, NumJobStarts = 2, \
        RemoteWallClockTime = 5400, LastRemoteWallClockTime = 1800, CommittedTime = 0";
    assert_eq!(imported_ads(&ad(1, restarted))[0]["runtime"], 5_400);
}

#[test]
fn a_corrected_weight_recomputes_the_past() {
    let weighted = |weight: u32| {
        policy(&[&PRIORITIES.replace("nemo", "[nemo, bfg]")])
            .replace("nemo: {}", &format!("nemo: {{weight: {weight}}}"))
    };
    let site =
        Site::with(&weighted(100), &(lent([1, 0, 0, 0]) + "atljak,bfg,10,2026-01-13,2026-01-14\n"));
    let desired = || site.on_ledger("plan --offline --format json").column("desired");
    assert_eq!(desired(), json!([59577, 5959, 1, 1]));
    site.write("policy/lab.yaml", weighted(10));
    assert_eq!(desired(), json!([32768, 32768, 1, 1]));
}

fn row(job: u32, state: &str, start: i64, end: &str) -> String {
    format!(
        "c|{job}|atlher|u|gpu|normal|{state}|{start}|{end}|60|4|cpu=4,mem=1000M,gres/gpu=2|01:30|n[01-02]||\n"
    )
}

fn on_script(scores: &str) -> Site {
    let site = Site::collector(
        "ledger.db",
        &format!("kind: slurm, site_id: bfg, backlog: 1h, scores: [{scores}]"),
    );
    site.stand_in_for_sacct("cat rows");
    site
}

#[test]
fn a_failing_source_loses_nothing_and_one_odd_job_blocks_no_other() {
    let (site, start) = (on_script(""), fairsync_model::now().timestamp() - 600);
    site.write("rows", row(1, "RUNNING", start, "Unknown"));
    site.operate("collect slurm --once").exits(0).says("1 record sent");
    std::fs::remove_file(site.path("rows")).unwrap();
    site.operate("collect slurm --once").exits(1).says("sacct");
    assert_eq!(site.exported()[0]["stop_time"], Value::Null);
    let rows = [
        row(1, "REQUEUED", start, &(start + 60).to_string()),
        row(2, "COMPLETED", start, "soon"),
        row(1, "COMPLETED", start + 100, &(start + 160).to_string()),
    ];
    site.write("rows", rows.concat());
    site.operate("collect slurm --once").exits(0).says("2 records sent").says("job 2 is set aside");
    site.operate("collect slurm --once").exits(0).says("0 records sent");
    let runtimes: Value = site.exported().iter().map(|record| record["runtime"].clone()).collect();
    assert_eq!(runtimes, json!([60, 60]));
    site.run("export --refused --ledger ledger.db").says("soon");
}

fn locked(site: &Site, name: &str) -> std::fs::File {
    let file = std::fs::File::open(site.path(name)).unwrap();
    file.lock().unwrap();
    file
}

#[test]
fn one_collector_at_a_time_moves_a_cursor_or_empties_a_spool() {
    let (site, start) = (on_script(""), fairsync_model::now().timestamp() - 600);
    site.write("rows", "");
    site.operate("collect slurm --once").exits(0);
    site.write("rows", row(1, "RUNNING", start, "Unknown"));

    let (reader, cursor) =
        (locked(&site, "state/slurm+bfg.lock"), site.read("state/slurm+bfg.cursor"));
    site.operate("collect slurm --once").exits(1).says("another collector is using it");
    assert_eq!((site.read("state/slurm+bfg.cursor"), site.exported().len()), (cursor, 0));
    reader.unlock().unwrap();

    let sender = locked(&site, "state/spool/slurm+bfg");
    let mut collect = site.command("collect slurm --once --config host.yaml");
    collect.env("FAIRSYNC_LOG", "fairsync=trace");
    collect.stderr(std::fs::File::create(site.path("log")).unwrap());
    let mut collector = Process(collect.stdout(std::process::Stdio::null()).spawn().unwrap());
    let spooled = || site.path("state/spool/slurm+bfg").read_dir().unwrap().count();
    eventually("the record is spooled", || spooled() > 0);
    let tries = || site.read("log").matches("another sender has the spool").count();
    eventually("it has tried the lock again", || tries() >= 2);
    assert_eq!((collector.0.try_wait().unwrap(), site.exported().len()), (None, 0));
    sender.unlock().unwrap();
    assert!(collector.0.wait().unwrap().success());
    assert_eq!((spooled(), site.exported().len()), (0, 1));
}

#[test]
fn every_collector_that_fails_is_named() {
    let site = Site::collector("ledger.db", "kind: slurm, site_id: a}, {kind: slurm, site_id: b");
    site.stand_in_for_sacct("exit 1");
    site.operate("collect slurm --once").exits(1).says("slurm a: ").says("slurm b: ");
}

#[test]
fn a_range_is_read_again_after_a_slip_in_the_config() {
    let scores = "{name: HS, value: 5, partition: cpu}, {name: HS, value: 100, nodes: '^n0'}";
    let (site, start) = (on_script(scores), fairsync_model::now().timestamp() - 600);
    site.write("rows", row(1, "COMPLETED", start, &(start + 60).to_string()));
    let score = || site.exported()[0]["components"][0]["scores"].clone();
    site.operate("collect slurm --once").exits(0);
    assert_eq!(score(), json!([{"name": "HS", "value": 100.0}]));
    site.write("host.yaml", site.read("host.yaml").replace("100", "10"));
    site.operate("collect slurm --from 1h").exits(0);
    assert_eq!(score(), json!([{"name": "HS", "value": 10.0}]));
}

#[test]
fn a_step_gives_its_job_a_peak_memory() {
    let (site, start) = (on_script(""), fairsync_model::now().timestamp() - 600);
    let job = row(1, "COMPLETED", start, &(start + 60).to_string());
    site.write("rows", job.clone() + &job.replace("c|1|", "c|1.0|").replace("||", "|2048K|3"));
    site.operate("collect slurm --once").exits(0).says("1 record sent");
    let peak = json!({"name": "MaxMemory", "amount": 6, "scores": []});
    assert!(site.exported()[0]["components"].as_array().unwrap().contains(&peak));
}

#[test]
fn the_epilog_succeeds_whatever_is_wrong() {
    Site::new().run("collect slurm-epilog --config missing.yaml --no-such-flag").exits(0);
}

#[test]
fn a_heartbeat_tells_an_idle_cluster_from_a_silent_one() {
    let site = on_script("");
    site.write(
        "policy/lab.yaml",
        policy(&[&(PRIORITIES.replace("nemo", "bfg") + ", guards: {stale_after: 1h}")]),
    );
    site.write("records.csv", daemon::lent_lately([1, 2, 3, 4]).replace("nemo", "bfg"));
    site.operate("import records.csv").exits(0);
    let actions = || {
        site.run("plan --offline --format json --policy policy --ledger ledger.db").column("action")
    };
    assert_eq!(actions()[0], "hold");
    site.write("rows", "");
    site.operate("collect slurm --once").exits(0);
    assert_ne!(actions()[0], "hold");
}

#[test]
fn a_reused_id_and_the_parts_of_a_heterogeneous_job_are_records_of_their_own() {
    let (site, start) = (on_script(""), fairsync_model::now().timestamp() - 600);
    let done = |job, start: i64| row(job, "COMPLETED", start, &(start + 60).to_string());
    site.write("rows", [done(7, start), done(8, start), done(7, start + 300)].concat());
    site.operate("collect slurm --once").exits(0).says("3 records sent");
    let amounts = site.exported()[0]["components"].as_array().unwrap().clone();
    let amounts: Value = amounts.iter().map(|one| json!([one["name"], one["amount"]])).collect();
    assert_eq!(
        amounts,
        json!([
            ["Cores", 4],
            ["Memory", 1000],
            ["GPUs", 2],
            ["TotalCPU", 90],
            ["TotalCPUms", 90_000]
        ])
    );
}

#[test]
fn no_job_from_before_the_backlog_is_taken() {
    let (site, start) = (on_script(""), fairsync_model::now().timestamp() - 4_000);
    let done = |job, length: i64| row(job, "COMPLETED", start, &(start + length).to_string());
    site.write("rows", done(1, 60) + &done(2, 1_000));
    site.operate("collect slurm --once").exits(0).says("1 record sent");
    site.operate("collect slurm --once").exits(0).says("0 records sent");
}

#[test]
fn a_long_job_keeps_the_steps_that_ended_before_the_window() {
    let (site, now) = (on_script(""), fairsync_model::now().timestamp());
    let job = row(1, "COMPLETED", now - 90_000, &(now - 1_000).to_string());
    site.write("rows", &job);
    site.write("by-id", job.replace("01:30", "10:00"));
    site.stand_in_for_sacct(
        "echo \"$*\" >> asked; case $* in *--jobs=1) cat by-id;; *) cat rows;; esac",
    );
    site.operate("collect slurm --once").exits(0).says("1 record sent");
    site.operate("collect slurm --once").exits(0).says("0 records sent");
    assert_eq!(
        site.exported()[0]["components"][3],
        json!({"name": "TotalCPU", "amount": 600, "scores": []})
    );
    assert_eq!(site.read("asked").matches("--jobs").count(), 1);
}

#[test]
fn a_job_may_have_more_nodes_than_a_policy_may_name() {
    let site = on_script("{name: HS, value: 7, nodes: '^n'}");
    let now = fairsync_model::now().timestamp();
    site.write(
        "rows",
        row(1, "COMPLETED", now - 60, &now.to_string()).replace("01-02", "000001-158976"),
    );
    site.operate("collect slurm --once").exits(0).says("1 record sent");
    assert_eq!(site.exported()[0]["components"][0]["scores"][0]["value"], 7.0);
}

#[test]
fn the_epilog_counts_the_nodes_and_cores_that_are_released_already() {
    let scores = "scores: [{name: HS, value: 10, nodes: n1}, {name: HS, value: 20}]";
    let site = Site::collector("ledger.db", &format!("kind: slurm-epilog, site_id: bfg, {scores}"));
    site.script("squeue", "echo '8|a|u|p|q|COMPLETING|1768435000|1768435100|1:40|4|n2|1768434000|5:00|cpu=8,node=2|6|1|N/A|N/A'");
    let mut epilog = site.command("collect slurm-epilog --once --config host.yaml");
    epilog.envs([
        ("SLURM_CLUSTER_NAME", "c"),
        ("SLURM_JOB_ID", "8"),
        ("SLURM_JOB_NODELIST", "n[1-2]"),
    ]);
    Ran::from(epilog.output().unwrap()).exits(0);
    let record = &site.exported()[0];
    assert_eq!(
        record["components"][0],
        json!({"name": "Cores", "amount": 8, "scores": [{"name": "HS", "value": 15.0}]})
    );
    let facts = ["submit_time", "time_limit", "task_id"].map(|key| record["meta"][key][0].clone());
    assert_eq!(facts, ["2026-01-14T23:40:00Z", "300", "6_1"]);
}
