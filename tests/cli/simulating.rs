use serde_json::{Value, json};

use crate::support::forge::{Forge, Kind};
use crate::support::{Ran, Site};

const HEAD: &str = "record_id,group_id,site_id,cores,submit_time,start_time,stop_time\n";
const SIMULATE: &str = "simulate --policy policy --from 2026-01-01 --to 2026-01-01T20:00:00Z";

fn policy(rule: &str) -> String {
    format!(
        "version: 1\nsite: lab\ngroups: {{a: {{}}, b: {{}}}}\n\
         clusters: {{x: {{kind: htcondor}}, y: {{kind: slurm}}, z: {{kind: command}}}}\n\
         rules: [{{name: r, kind: fixed, {rule}}}]\n"
    )
}

fn quotas(a: u32, b: u32) -> String {
    policy(&format!("target: x, set: group.quota, total: pool, shares: {{a: {a}, b: {b}}}"))
}

/// On four cores, each group submitted 80 jobs of an hour at once, and ran two at a time.
fn records() -> String {
    let time = |hour: u32| format!("2026-01-{:02}T{:02}:00:00Z", 1 + hour / 24, hour % 24);
    let row = |n: u32| {
        let (group, start, stop) = (["a", "b"][n as usize % 2], time(n / 4), time(n / 4 + 1));
        format!("{n},{group},x,1,{},{start},{stop}\n", time(0))
    };
    HEAD.to_owned() + &(0..160).map(row).collect::<String>()
}

/// Equal quotas were in force, and the change gives `a` three quarters.
fn site() -> Site {
    let site = Site::with(&quotas(3, 1), &records());
    site.write("old/lab.yaml", quotas(1, 1));
    site
}

fn simulate(site: &Site, flags: &str) -> Ran {
    site.run(&format!("{SIMULATE} --ledger ledger.db {flags}"))
}

fn figures(outcome: &Value, figure: &str) -> Value {
    json!([outcome["groups"]["a"][figure], outcome["groups"]["b"][figure]])
}

#[test]
fn a_change_is_set_against_its_base_and_the_base_against_the_records() {
    let site = site();
    let report = simulate(&site, "--base old --format json").exits(0).json();
    assert_eq!((&report["jobs"], &report["clusters"]["x"]["cores"]), (&json!(160), &json!(4)));
    assert_eq!(figures(&report, "due"), json!([0.75, 0.25]));
    assert_eq!(figures(&report, "delivered"), json!([0.75, 0.25]));
    assert_eq!(figures(&report, "wait_median_seconds"), json!([13 * 3_600, 20 * 3_600]));
    assert_eq!(figures(&report["base"], "delivered"), json!([0.5, 0.5]));
    assert_eq!(figures(&report["error"], "delivered"), json!([0.0, 0.0]));
    assert_eq!(figures(&report["error"], "wait_median_seconds"), json!([0, 0]));
    let text =
        simulate(&site, "--base old").exits(0).says("≥20h").says("x has 4 cores (the most").stdout;
    assert_eq!(text.lines().nth(2), Some("  - Gains: a (50.0% → 75.0% of all charge)."));
    // Taken for the policy in force, the new one does not fit the records.
    simulate(&site, "").exits(0).says("misses the records by up to 25.0 points");
}

#[test]
fn a_preview_reads_no_gain_or_order_into_the_values_of_fairshare() {
    let site = site();
    let rule = policy("target: x, set: group.quota, total: 100, window: 1d");
    site.write(
        "policy/lab.yaml",
        rule.replace("fixed", "fairshare").replace("a: {}", "a: {share: 3}"),
    );
    let plan = "plan --policy policy --base old --ledger ledger.db --offline --at 2026-01-02";
    site.write("old/lab.yaml", policy("target: x, set: group.quota, values: {a: 1, b: 99}"));
    let text = site.run(plan).says("Gets a new value: ").stdout;
    assert!(!text.contains("Gains") && !text.contains("The order"), "{text}");
    site.write("policy/lab.yaml", quotas(3, 1).replace("fixed", "fairshare, window: 1d"));
    site.run(plan).exits(1).says("give each group its `share` under `groups`");
}

#[test]
fn a_group_may_submit_more_and_a_cluster_may_grow_or_go() {
    let site = site();
    let report = |flags| simulate(&site, &format!("{flags} --format json")).exits(0).json();
    let more = report("--scale-group a=2 --scale-group b=0.25");
    assert_eq!(
        (figures(&more, "jobs"), figures(&more["base"], "jobs")),
        (json!([160, 20]), json!([80, 80]))
    );
    assert_eq!(figures(&report("--scale-cluster x=2"), "waiting"), json!([0, 40]));
    let gone = report("--scale-cluster x=0 --capacity y=2");
    assert_eq!(gone["what_if"], json!(["x is gone, and the other clusters take 160 jobs of it"]));
    assert_eq!((&gone["clusters"]["y"]["utilization"], &gone["jobs"]), (&json!(1.0), &json!(160)));
}

#[test]
fn a_snapshot_gives_the_size_and_the_weights() {
    let rule = "target: y, set: partition.priority_job_factor, values: {a: 1, b: 9}";
    let site = Site::with(&policy(rule), &records().replace(",x,", ",y,"));
    let delivered =
        |flags| figures(&simulate(&site, &format!("{flags} --format json")).json(), "delivered");
    assert_eq!(delivered(""), json!([0.0, 1.0]));
    let weights = json!({"age": 5, "association": 0, "fairshare": 0, "partition": 0, "qos": 0,
        "max_age": "7d", "half_life": null, "calc_period": "5m"});
    let clusters = json!({"y": {"pool_cores": 2, "multifactor": weights}});
    let snapshot = json!({"taken_at": "2026-02-01T00:00:00Z", "clusters": clusters});
    site.write("s.json", json!({"format": 1, "site": "lab", "snapshot": snapshot}).to_string());
    assert_eq!(delivered("--snapshot s.json"), json!([0.5, 0.5]));
    simulate(&site, "--snapshot s.json")
        .says("y has 2 cores (as in the snapshot)")
        .says("y orders jobs by age");
}

#[test]
fn what_cannot_be_simulated_gets_a_note_and_no_figure() {
    let rows = "1,a,x,1,,2026-01-01,2026-01-02\n2,b,x,9,2026-01-01,2026-01-01,2026-01-02\n\
        3,b,w,1,2026-01-01,2026-01-01,2026-01-02\n";
    let site = Site::with(
        &policy("target: z, set: queue.weight, values: {a: 1, b: 2}"),
        &(HEAD.to_owned() + rows),
    );
    let ran = simulate(&site, "--capacity x=8 --format json")
        .exits(0)
        .says("x has 1 job without a submit time")
        .says("x has 1 job larger than the cluster")
        .says("No cluster of the policy matches 1 job (site_id: w)")
        .says("No model covers the rule r, which sets queue.weight on z")
        .says("there is no forecast");
    for figure in ["delivered", "wait_median_seconds", "wait_p95_seconds", "utilization"] {
        assert_eq!(figures(&ran.json(), figure), json!([null, null]));
    }
    assert_eq!((&ran.json()["jobs"], &ran.json()["error"]), (&json!(0), &Value::Null));
    simulate(&site, "--capacity x=8 --format html").exits(0).says("there is no forecast");
}

#[test]
fn jobs_that_no_longer_fit_are_no_gain_and_an_overbooked_cluster_is_noted() {
    let site = Site::with(
        &quotas(1, 1),
        &records().replace(",b,x,1,", ",b,x,3,").replace("\n1,b,x,3", "\n1,b,x,1"),
    );
    let text = simulate(&site, "--capacity x=4 --scale-cluster x=0.5")
        .exits(0)
        .says("Left out, as too large: b (79 jobs).")
        .stdout;
    assert!(
        !text.lines().any(|line| line.contains("Gains time") && line.contains("b (")),
        "{text}"
    );
    simulate(&site, "--capacity x=4 --capacity x=5").exits(1).says("x is given twice");
    let site =
        Site::with(&quotas(1, 1), &(records() + "late,a,x,2,,2026-01-01T05:30:00Z,2026-01-02\n"));
    simulate(&site, "--capacity x=4").exits(0).says("overbook x at times");
}

#[test]
fn files_give_what_a_ledger_gives_and_a_job_in_two_of_them_counts_once() {
    let site = site();
    site.write("running", format!("{HEAD}open,a,x,1,2025-12-31,2025-12-31,\n"));
    site.run("import running --ledger ledger.db").exits(0);
    let expected = simulate(&site, "--format json").exits(0).json();
    assert_eq!(expected["clusters"]["x"]["cores"], 5);
    for more in ["", "--records records"] {
        let files = format!("--records records --records running {more} --format json");
        assert_eq!(site.run(&format!("{SIMULATE} {files}")).exits(0).json(), expected);
    }
}

#[test]
fn bad_flags_are_refused() {
    let site = site();
    for (flags, why) in [
        ("--capacity x", "write CLUSTER=CORES"),
        ("--capacity x=-4", "write CLUSTER=CORES"),
        ("--capacity x=4,Disks=2", "write CLUSTER=CORES"),
        ("--capacity w=4", "no cluster `w`"),
        ("--scale-group c=2", "no group `c`"),
        ("--scale-group a=101", "a factor from 0 to 100"),
        ("--scale-cluster z=2", "no cluster `z` is simulated"),
    ] {
        simulate(&site, flags).exits(1).says(why);
    }
    let span =
        |span| site.run(&format!("simulate --policy policy --ledger ledger.db {span}")).exits(1);
    span("--from 2026-01-02 --to 2026-01-01").says("--to must be after --from");
    span("--from 2026-01-01 --to 2027-01-01 --interval 1s").says("take a longer interval");
    site.run(SIMULATE).exits(1).says("give --config, --ledger or --records");
}

#[test]
fn a_name_stays_text_and_the_plots_share_an_axis() {
    let name = "<script>@all";
    let site = Site::with(
        &quotas(3, 1)
            .replace("b: {}", &format!("b: {{}}, '{name}': {{}}"))
            .replace("target: x", "groups: [a, b], target: x"),
        &records(),
    );
    simulate(&site, "--out forecast.html").exits(0);
    let page = site.read("forecast.html");
    assert!(page.contains("&lt;script&gt;@all") && !page.contains("<script"));
    let shares = page.split("Shares over time").nth(1).unwrap().split("<h2>").next().unwrap();
    assert_eq!(shares.matches(">80</text>").count(), 3, "{shares}");
    let markdown = simulate(&site, "--format markdown").exits(0).stdout;
    assert_eq!(markdown.matches(name).count(), markdown.matches(&format!("`{name}`")).count());
}

#[test]
fn the_comment_says_what_the_groups_will_get() {
    let (site, forge) = (site(), Forge::start(Kind::Gitlab));
    let plan = "plan --policy policy --base old --offline --simulate --at 2026-01-01T20:00:00Z";
    let mut command = site.command(&format!("{plan} --ledger ledger.db --comment"));
    Ran::from(command.envs(forge.variables()).output().unwrap()).exits(0);
    for line in
        ["- Gains: `a` (50.0% → 75.0% of all charge).", "- Gains time: `a` (median 19h → 13h)."]
    {
        assert!(forge.ours()[0].contains(line), "{}", forge.ours()[0]);
    }
    site.run(plan).exits(1).says("--simulate needs --ledger or --records");
}
