//! `fairsync report` and the daemon's weekly one. No expected figure comes from the code.

use serde_json::{Value, json};

use crate::support::{Site, eventually};

const POLICY: &str = "version: 1
site: lab
groups: {atlas: {}, cms: {}}
clusters:
  bfg: {energy: {watts_per_core: 10, pue: 1.5, grams_co2_per_kwh: 400}}
  nemo: {max_open: 5h}
rules: []
";
const MAY: &str = "report --policy policy --ledger ledger.db --month 2026-05";

/// `who` is the cluster, the group and the user. Times are in 2026, and an empty stop is open.
fn job(who: [&str; 3], start: &str, stop: &str, amounts: &[(&str, i64)]) -> String {
    let time = |time: &str| (!time.is_empty()).then(|| format!("2026-{time}:00:00Z"));
    let components = amounts.iter().map(|(name, amount)| json!({"name": name, "amount": amount}));
    let record = json!({
        "record_id": format!("{}-{start}", who[2]),
        "meta": {"site_id": [who[0]], "group_id": [who[1]], "user_id": [who[2]]},
        "components": components.collect::<Vec<_>>(),
        "start_time": time(start),
        "stop_time": time(stop),
    });
    format!("{record}\n")
}

fn site() -> Site {
    let measured = [
        ("Cores", 8),
        ("TotalCPU", 50 * 3_600),
        ("Memory", 10_240),
        ("MaxMemory", 5_120),
        ("GPUs", 2),
    ];
    let jobs = [
        // 10 of its 20 hours are in May. It keeps 2.5 cores busy, so 3 would do, and 6 GiB.
        job(["bfg", "atlas", "ann"], "04-30T14", "05-01T10", &measured),
        job(
            ["bfg", "atlas", "bob"],
            "05-02T00",
            "05-02T20",
            &[("Cores", 1), ("TotalCPUms", 72_000_000)],
        ),
        job(["bfg", "atlas", "bob"], "05-31T14", "06-02T00", &[("Cores", 10), ("Memory", 1_024)]),
        job(["nemo", "cms", "cat"], "05-03T00", "", &[("Cores", 8)]),
        job(["elsewhere", "lhcb", "dan"], "05-04T00", "05-04T05", &[("Cores", 2)]),
        job(["bfg", "cms", "early"], "04-30T00", "05-01T00", &[("Cores", 99)]),
        job(["bfg", "cms", "late"], "06-01T00", "06-02T00", &[("Cores", 99)]),
    ];
    Site::with(POLICY, &jobs.concat())
}

#[track_caller]
fn assert_has(row: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(row.get(name), Some(value), "{name} in {row}");
    }
}

#[test]
fn figures_are_clipped_weighted_and_unknown_where_records_lack_them() {
    let report = site().run(&format!("{MAY} --format json")).exits(0).json();
    let groups = &report["by"]["group"];
    assert_has(
        &groups[0],
        json!({
            "name": "atlas", "records": 3, "core_hours": 200, "gpu_hours": 20,
            "cpu_hours": 45, "cpu_efficiency": 0.45, "cpu_coverage": 0.5, "records_without_cpu_time": 1
        }),
    );
    assert_has(
        &groups[0],
        json!({
            "memory_gib_hours": 110, "peak_memory_gib_hours": 50, "memory_efficiency": 0.5,
            "memory_coverage": 0.4, "energy_kwh": 3, "co2_kg": 1.2, "spare_core_hours": 50,
            "spare_memory_gib_hours": 40, "spare_energy_kwh": 0.75, "spare_co2_kg": 0.3
        }),
    );
    assert_has(
        &groups[1],
        json!({
            "name": "cms", "records": 1, "core_hours": 40, "cpu_hours": null, "cpu_efficiency": null,
            "memory_gib_hours": null, "gpu_hours": null, "energy_kwh": null, "spare_core_hours": null
        }),
    );
    assert_has(&groups[2], json!({"name": null, "core_hours": 10}));
    assert_has(&report["by"]["cluster"][2], json!({"name": null, "core_hours": 10}));
    assert_has(
        &report["by"]["user"][0],
        json!({"name": "bob", "core_hours": 120, "cpu_efficiency": 1}),
    );
    assert_has(
        &report["total"],
        json!({"core_seconds": 900_000, "energy_kwh": 3, "energy_coverage": 0.8}),
    );
}

#[test]
fn every_format_states_the_formulas_and_what_is_missing() {
    let site = site();
    insta::assert_snapshot!(site.run(&format!("{MAY} --by group")).exits(0).stdout);
    for format in ["csv", "json", "html"] {
        let ran = site.run(&format!("{MAY} --by cluster --format {format}")).exits(0);
        assert!(!ran.stdout.contains("bob"));
        ran.says("kWh = core hours × watts per core × PUE").says("1.5").says("group_id lhcb");
    }
}

#[test]
fn the_largest_amounts_are_summed_exactly() {
    let big = |user| job(["bfg", "cms", user], "05-01T00", "05-01T01", &[("Cores", i64::MAX)]);
    let site = Site::with(POLICY, &(big("a") + &big("b")));
    site.run(&format!("{MAY} --format csv")).exits(0).says(",18446744073709551614,");
}

#[test]
fn hostile_names_stay_text() {
    let names = ["</title></svg><script>alert(1)</script>", "=HYPERLINK(\"x\")", "a\u{1b}[2J\nb"];
    let jobs = names.map(|name| job(["bfg", name, name], "05-01T00", "05-02T00", &[("Cores", 1)]));
    let site = Site::with(POLICY, &jobs.concat());
    let page = site.run(&format!("{MAY} --format html")).says("&lt;/svg&gt;&lt;script&gt;").stdout;
    assert!(["<script", "\u{1b}", "src=", "url("].iter().all(|bad| !page.contains(bad)));
    site.run(&format!("{MAY} --format csv")).says("\"user\",\"'=HYPERLINK(\"\"x\"\")\",");
    site.run(MAY).says("a\\u{1b}[2J\\nb");
}

#[test]
fn what_cannot_be_reported_is_refused() {
    let site = site();
    let run = |rest: &str| site.run(&format!("report --policy policy --ledger {rest}"));
    run("ledger.db --month 2999-01").exits(1).says("has not begun");
    run("ledger.db --from 2026-05-02 --to 2026-05-01").exits(1).says("must end after");
    run("ledger.db --from 2020-01-01 --to 2020-01-02").exits(0).says("No record lies");
    run("ledger.db --from 2026-05-01 --to 2999-01-01").exits(0).says("is not over");
    run("http://127.0.0.1:1").exits(1).says("another ledger");
    site.configure("dir: policy", "retention: {keep: 1d, archive: .}");
    let _daemon = site.start();
    eventually("May is pruned", || site.run(MAY).stderr.contains("moved to the archive"));
}

#[test]
fn energy_is_checked_and_shown_in_a_review() {
    let site = site();
    site.write("new/lab.yaml", POLICY.replace("1.5", "0.5").replace("400", "0.4"));
    site.run("validate new").exits(1).says("a PUE is at least 1").says("looks like kilograms");
    site.write("new/lab.yaml", POLICY.replace("1.5", "1.2"));
    site.run("plan --policy new --base policy --ledger ledger.db --offline")
        .says("energy of cluster bfg: pue 1.5 → 1.2");
}

#[test]
fn peak_memory_comes_from_slurm_steps_and_condor_ads() {
    let sacct = "JobID|Cluster|Account|NCPUS|Start|End|AllocTRES|NTasks|MaxRSS
7|bfg|atlas|4|2026-05-01T00:00:00|2026-05-01T01:00:00|mem=8G||
7.batch|bfg|atlas|4|2026-05-01T00:00:00|2026-05-01T01:00:00|mem=8G|1|1048576K
7.0|bfg|atlas|4|2026-05-01T00:00:00|2026-05-01T01:00:00|mem=8G|4|536870912
8|bfg|atlas|4|2026-05-01T00:00:00|2026-05-01T01:00:00|mem=8G||
9.0|bfg|atlas|4|2026-05-01T00:00:00|2026-05-01T01:00:00|mem=8G|1|5G
";
    let condor = "GlobalJobId = \"nemo#1.0#1\"\nJobStatus = 4\nAcctGroup = \"cms\"\nRequestCpus = 1
RequestMemory = 4096\nMemoryUsage = ((ResidentSetSize + 1023) / 1024)\nResidentSetSize = 3145728
RemoteWallClockTime = 3600\nCompletionDate = 1778000000\n";
    let site = Site::with(POLICY, sacct);
    site.write("ads", condor);
    site.run("import ads --ledger ledger.db").exits(0);
    let groups = site.run(&format!("{MAY} --format json")).json()["by"]["group"].take();
    assert_has(
        &groups[0],
        json!({"peak_memory_gib_hours": 2, "memory_efficiency": 0.25, "memory_coverage": 0.5}),
    );
    assert_has(&groups[1], json!({"peak_memory_gib_hours": 3, "memory_efficiency": 0.75}));
}

#[test]
fn the_daemon_reports_a_week_once_and_tells_of_failures() {
    let mail = "{to: pi@example.org, from: fairsync@example.org, sendmail: bin/sendmail}";
    let site = Site::host(
        "dir: policy",
        &format!("report: {{dir: out, day: monday, hour: 0, mail: {mail}}}"),
    );
    site.write("policy/lab.yaml", POLICY);
    site.write(
        "jobs",
        "group_id,site_id,cores,start_time,stop_time\natlas,bfg,2,2020-01-01,2999-01-01\n",
    );
    site.run("import jobs --ledger ledger.db").exits(0);
    site.script("sendmail", "[ -e up ] || exit 75\ncat >> mail");
    let mails = || site.read("mail").matches("Subject: fairsync at lab: utilization in").count();
    let daemon = site.start();
    site.reports("cannot mail it");
    site.write("up", "");
    eventually("the mail is sent", || mails() == 1);
    eventually("only the files fail", || !site.operate("status").stdout.contains("cannot mail it"));
    site.reports("cannot write");
    site.operate("doctor").exits(1).says("report directory");
    daemon.stop();

    // The next leader has another state directory, and shares only the ledger.
    site.write("host.yaml", site.read("host.yaml").replace("state_dir: state", "state_dir: other"));
    std::fs::create_dir(site.path("out")).unwrap();
    let daemon = site.start();
    let files = || std::fs::read_dir(site.path("out")).unwrap().map(|file| file.unwrap().path());
    eventually("the page is written", || files().any(|path| path.extension().unwrap() == "html"));
    site.await_cycle();
    daemon.stop();
    let json = files().find(|path| path.extension().unwrap() == "json").unwrap();
    let written: Value = serde_json::from_slice(&std::fs::read(json).unwrap()).unwrap();
    assert_eq!(written["total"]["core_hours"], 2 * 7 * 24);
    assert_eq!(written, site.operate("report --format json").json());
    assert_eq!((mails(), files().count()), (1, 3));
    assert_eq!(site.read("mail").matches("Content-Disposition: attachment").count(), 2);
}
