//! Collecting from a real HTCondor pool, which each test starts for itself.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::pool::Pool;
use crate::support::*;
use crate::tools::{htcondor, tool};

const WORKER: &str = r#"
SLOT_TYPE_1 = cpus=2
NUM_SLOTS_TYPE_1 = 4
HEPScore = "30.3"
STARTD_ATTRS = $(STARTD_ATTRS) HEPScore
SYSTEM_JOB_MACHINE_ATTRS = $(SYSTEM_JOB_MACHINE_ATTRS) HEPScore
"#;
const COLLECTOR: &str = "kind: htcondor, site_id: pool, interval: 1s, \
    scores: [{name: HEPscore23, field: MachineAttrHEPScore0}]";

/// Jobs are numbered from 1. Each asks for one core, and gets a slot of two.
#[track_caller]
fn running(pool: &Pool, job: u32) -> Value {
    eventually("the job runs", || {
        pool.run("condor_status -af JobId").stdout.contains(&format!("{job}.0"))
    });
    pool.run(&format!("condor_q {job} -json")).json()[0].take()
}

const ASKED: &str = "GlobalJobId,JobStatus,AcctGroup,CpusProvisioned,RemoteWallClockTime,\
    CompletionDate,JobCurrentStartDate,EnteredCurrentStatus,LastMatchTime";

/// Waits until so many jobs have left the queue.
#[track_caller]
fn history(pool: &Pool, jobs: usize) -> Vec<Value> {
    let ask = || {
        records::objects(&pool.run(&format!("condor_history -jsonl -attributes {ASKED}")).stdout)
    };
    eventually(&format!("{jobs} jobs are in the history"), || ask().len() == jobs);
    ask()
}

fn id(ad: &Value) -> String {
    format!("condor-{}", ad["GlobalJobId"].as_str().unwrap())
}

/// The id, start, stop, group and `Cores` of each record, by id.
fn essentials(site: &Site) -> Vec<Value> {
    let seconds = |time: &Value| {
        time.as_str().map(|time| time.parse::<fairsync_model::Time>().unwrap().timestamp())
    };
    let essential = |record: &Value| {
        let mut components = record["components"].as_array().unwrap().iter();
        json!([
            record["record_id"],
            seconds(&record["start_time"]),
            seconds(&record["stop_time"]),
            record["meta"]["group_id"][0],
            components.find(|component| component["name"] == "Cores"),
        ])
    };
    sorted(site.exported().iter().map(essential))
}

fn sorted(rows: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(Value::to_string);
    rows
}

fn row(ad: &Value, start: Option<i64>, stop: Option<i64>) -> Value {
    let scores = json!([{"name": "HEPscore23", "value": 30.3}]);
    json!([id(ad), start, stop, ad["AcctGroup"], {"name": "Cores", "amount": 2, "scores": scores}])
}

/// What fairsync should make of a job that ran once.
fn ended(ad: &Value) -> Value {
    assert_eq!(ad["CpusProvisioned"], 2);
    let wall = ad["RemoteWallClockTime"].as_f64().unwrap().round() as i64;
    assert!(wall > 0, "{ad}");
    let stop = ad["CompletionDate"].as_i64().filter(|time| *time > 0);
    let stop = stop.unwrap_or_else(|| {
        let last_run = ad["JobCurrentStartDate"].as_i64().unwrap() + wall;
        last_run.min(ad["EnteredCurrentStatus"].as_i64().unwrap())
    });
    row(ad, Some(stop - wall), Some(stop))
}

#[test]
fn jobs_arrive_once_through_kills_and_an_outage() {
    let pool = Pool::start(29_640, WORKER);
    let (ledger, address) = Site::ledger_server("auth: none");
    let collector = Site::collector(&format!("http://{address}"), COLLECTOR);
    let collect = |more: &str| {
        pool.reach(collector.command(&format!("collect htcondor --config host.yaml {more}")))
    };
    let once = || Ran::from(collect("--once").output().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let mut kill_collectors = |times: u32| {
        for _ in 0..times {
            let _killed = Process(collect("").stderr(Stdio::null()).spawn().unwrap());
            std::thread::sleep(Duration::from_millis(random.u64(5..600)));
        }
    };

    let daemon = ledger.start();
    eventually("it is ready", || daemon.get("/records").0 == 200);
    once().exits(0).says("0 records sent");
    pool.submit("atlas", 1, 600, "");
    pool.submit("cms", 1, 600, "");
    kill_collectors(6);
    let running = [running(&pool, 1), running(&pool, 2)];
    let open = |ad: &Value| row(ad, ad["JobCurrentStartDate"].as_i64(), None);
    once().exits(0);
    assert_eq!(essentials(&ledger), running.each_ref().map(open));

    drop(daemon);
    [2, 3, 2].into_iter().for_each(|seconds| pool.submit("atlas", 1, seconds, ""));
    kill_collectors(6);
    pool.run("condor_rm 2");
    kill_collectors(10);
    history(&pool, 4);
    once().exits(1).says("records wait in the spool");

    let daemon = ledger.start();
    pool.submit("cms", 1, 2, "");
    kill_collectors(10);
    let history = history(&pool, 5);
    eventually("it is ready", || daemon.get("/records").0 == 200);
    once().exits(0);
    let expected = sorted(history.iter().map(ended).chain([open(&running[0])]));
    assert_eq!(essentials(&ledger), expected);
    assert_eq!(history.iter().filter(|ad| ad["JobStatus"] == 3).count(), 1);
    assert_eq!(ledger.run("export --ledger ledger.db --refused").exits(0).stdout, "");
    once().exits(0).says("0 records sent");

    // A collector that has lost its state, and asks the schedd by name, changes nothing.
    let keys = format!("{COLLECTOR}, schedds: [ap@localhost]");
    let another = Site::collector(&format!("http://{address}"), &keys);
    let mut again = pool.reach(another.command("collect htcondor --config host.yaml --once"));
    Ran::from(again.output().unwrap()).exits(0).says("6 records sent");
    assert_eq!(essentials(&ledger), expected);
}

#[test]
fn auditors_own_collector_delivers_unchanged() {
    let pool = Pool::start(29_650, WORKER);
    let (ledger, address) = Site::ledger_server("auth: none");
    let daemon = ledger.start();
    pool.submit("atlas", 1, 1, "");
    pool.submit("cms", 1, 2, "");
    let history = history(&pool, 2);
    eventually("it is ready", || daemon.get("/records").0 == 200);
    let expected = sorted(
        history
            .iter()
            .map(|ad| row(ad, ad["LastMatchTime"].as_i64(), ad["CompletionDate"].as_i64())),
    );
    // With its second state file it sends everything again.
    for state in ["first.db", "second.db"] {
        let config = json!({
            "addr": "127.0.0.1",
            "port": address.split_once(':').unwrap().1.parse::<u16>().unwrap(),
            "state_db": ledger.path(state),
            "earliest_datetime": "2020-01-01",
            "record_prefix": "condor",
            "schedd_names": ["ap@localhost"],
            "meta": {"site": [{"name": "pool"}], "group_id": {"key": "AcctGroup"}},
            "components": [{
                "name": "Cores",
                "key": "CpusProvisioned",
                "scores": [{"name": "HEPscore23", "key": "MachineAttrHEPScore0"}],
            }],
            "tls_config": {"use_tls": false},
        });
        ledger.write("auditor.yaml", config.to_string());
        let program = tool("auditor/bin/auditor-htcondor-collector");
        let mut collector = pool.reach(Command::new(program));
        collector.arg("-c").arg(ledger.path("auditor.yaml")).arg("--one-shot");
        let ran = Ran::from(collector.env("NO_PROXY", "127.0.0.1").output().unwrap());
        ran.exits(0).says("Added 2 records");
        assert_eq!(essentials(&ledger), expected);
    }
}

/// A real pool shows this moment too briefly, so the queue is a file, and so is the history.
#[test]
fn a_first_job_that_is_slow_to_be_removed_is_neither_lost_nor_set_aside() {
    let site = Site::collector("ledger.db", "kind: htcondor, site_id: pool");
    site.script("condor_q", "cat queue");
    let real = htcondor("bin/condor_history");
    let history = format!("CONDOR_CONFIG=ONLY_ENV exec {} -file history \"$@\"", real.display());
    site.script("condor_history", &history);
    let ad = |job: u32, start: i64, status: u32, wall: u32| {
        json!({
            "GlobalJobId": format!("ap#{job}.0#1"), "QDate": start, "RequestCpus": 1,
            "JobCurrentStartDate": start, "JobStatus": status, "RemoteWallClockTime": wall,
            "EnteredCurrentStatus": start + 100,
        })
    };
    let long = |ad: &Value| {
        let lines = ad.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}\n"));
        lines.collect::<String>() + "*** Offset = 0\n"
    };
    let poll = |queue: &[Value], history: &[Value]| {
        site.write("queue", json!(queue).to_string());
        site.write("history", history.iter().map(long).collect::<String>());
        site.operate("collect htcondor --once").exits(0);
        Value::from_iter(site.exported().iter().map(|record| record["runtime"].clone()))
    };
    let start = fairsync_model::now().timestamp() - 1_000;
    let history = [ad(1, start - 30 * 86_400, 4, 100), ad(2, start, 3, 100)];
    assert_eq!(poll(&[ad(2, start, 2, 0)], &history[..1]), json!([null]));
    assert_eq!(poll(&[ad(2, start, 3, 0)], &history[..1]), json!([null]));
    assert_eq!(poll(&[], &history), json!([100]));
    // Job 1 is older than the backlog, and stays out.
    assert_eq!(poll(&[], &history), json!([100]));
    assert_eq!(site.run("export --ledger ledger.db --refused").exits(0).stdout, "");
}

/// A worker with a benchmark, and a job router whose one route leads into the same pool.
const ROUTING: &str = r#"
SLOT_TYPE_1 = cpus=2
NUM_SLOTS_TYPE_1 = 10
ApelSpecs = [HEPSPEC = 14.37; HEPscore23 = 12.5]
DedicatedScheduler = "DedicatedScheduler@ap@localhost"
STARTD_ATTRS = $(STARTD_ATTRS) ApelSpecs DedicatedScheduler
SYSTEM_JOB_MACHINE_ATTRS = $(SYSTEM_JOB_MACHINE_ATTRS) ApelSpecs
GROUP_NAMES = physics, physics.hep, cms
GROUP_ACCEPT_SURPLUS = true
GROUP_QUOTA_physics = 4
GROUP_QUOTA_physics.hep = 2
GROUP_QUOTA_cms = 10
HISTORY_HELPER_MAX_HISTORY = 2
DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 2
JOB_ROUTER_ROUTE_NAMES = here
JOB_ROUTER_ROUTE_here @=end
  UNIVERSE VANILLA
  REQUIREMENTS WantRoute is true
  SET Requirements true
  DELETE WantRoute
@end
"#;

/// The schedd stops after 2 ads here, as older ones do after 50,000.
#[test]
fn every_universe_counts_once_for_the_group_that_the_negotiator_charges() {
    let pool = Pool::start(29_920, ROUTING);
    let submit = |lines: &[u8]| {
        let common = b"executable = /bin/sleep\narguments = 2\ntransfer_executable = false\n";
        pool.write("job", "");
        pool.0.write("job", [common, lines, b"\nqueue\n"].concat());
        pool.run(&format!("{} {}", pool.0.path("submit").display(), pool.0.path("job").display()));
    };
    submit(b"universe = parallel\nmachine_count = 3\naccounting_group = cms");
    submit(b"universe = local\naccounting_group = cms");
    submit(b"+AccountingGroup = \"Physics.HEP.al\"\n+Odd = \"gr\xfc\xdfe\\\\\"\n+Limit = real(\"inf\")");
    submit(b"+AccountingGroup = \"physics\"\nallowed_execute_duration = 600");
    submit(b"+WantRoute = true\nrequirements = false\naccounting_group = physics\naccounting_group_user = jo.doe");
    // The routed job has two ads.
    history(&pool, 6);
    let charged = pool.lines("condor_userprio -negotiator -allusers -af Name AccountingGroup");
    for line in
        ["Physics.HEP.al@lab physics.hep", "physics@lab <none>", "physics.jo.doe@lab physics"]
    {
        assert!(charged.iter().any(|found| found == line), "{line}: {charged:?}");
    }

    let keys = "kind: htcondor, site_id: pool, schedds: ap@localhost, meta: {odd: Odd}, \
        scores: [{name: HEPscore23, field: MachineAttrApelSpecs0.HEPscore23}]";
    let site = Site::collector("ledger.db", keys);
    let run = |line: &str| Ran::from(pool.reach(site.command(line)).output().unwrap()).exits(0);
    run("doctor --config host.yaml").says("(HEPscore23 12.5)");
    run("collect htcondor --config host.yaml --once").says("4 records sent");
    let essential = |record: &Value| {
        let (meta, cores) = (&record["meta"], &record["components"][0]);
        assert!(
            meta["submit_time"][0].is_string() && cores["scores"][0]["value"] == 12.5,
            "{record}"
        );
        json!([meta["group_id"][0], cores["amount"], meta["time_limit"][0]])
    };
    let expected =
        json!([["Physics.HEP", 2, null], ["cms", 6, null], ["physics", 2, null], [null, 2, "600"]]);
    assert_eq!(json!(sorted(site.exported().iter().map(essential))), expected);

    // Whole ads, in each form, say the same as the attributes that the collector asks for.
    for form in ["-long", "-json"] {
        let mut dump = pool.reach(Command::new("condor_history"));
        site.write("dump", dump.arg(form).output().unwrap().stdout);
        run("import dump --ledger ledger.db --site-id pool").says("0 new").says("4 repeated");
    }
}
