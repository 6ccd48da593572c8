//! `plan --base`, and the published file.

use serde_json::json;

use crate::support::daemon::*;
use crate::support::web::Server;
use crate::support::*;

/// atlher gave most, but long ago. The values over 14 days are 600, 200, 100 and 100.
const RECORDS: &str = "record_id,group_id,site_id,cores,start_time,stop_time,user_id,partition
1,atlher,nemo,5,2026-01-02,2026-01-03,alice,long
2,atlher,nemo,1,2026-01-12,2026-01-13,bob,long
3,atljak,nemo,2,2026-01-12,2026-01-13,carol,short
4,atlsch,nemo,1,2026-01-12,2026-01-13,carol,short
dave-5,atlpr,nemo,1,2026-01-14,,dave,short
";

/// A site that has applied `policy` from its repository, and has published `published.json`.
fn published(policy: &str) -> Site {
    let site = Site::on_files(GIT, "");
    site.push(policy);
    site.write("records", RECORDS);
    site.operate("import records").exits(0);
    site.operate(&format!("apply --at {AT} --ignore-guards")).exits(0);
    publish(&site, "");
    site
}

fn publish(site: &Site, flags: &str) {
    site.operate(&format!("snapshot --at {AT} --out published.json {flags}")).exits(0);
}

/// Reviews an edit with the published file alone.
fn review(site: &Site, policy: &str, flags: &str) -> Ran {
    site.write("work/policies/lab.yaml", policy);
    site.run(&format!("plan --policy work/policies --base main --snapshot published.json --at 2026-01-15T03:00:00Z {flags}"))
}

#[test]
fn the_change_new_usage_and_drift_are_kept_apart() {
    let policy = file_policy(&[FROM_USAGE]);
    let site = published(&policy);
    site.write(
        "late",
        RECORDS.lines().next().unwrap().to_owned() + "\n6,atlsch,nemo,10,2026-01-03,2026-01-04,,\n",
    );
    site.operate("import late").exits(0);
    site.meddle("atlpr", "1");
    publish(&site, "");
    let shorter = policy.replace("14d", "7d");
    let plan = review(&site, &shorter, "--format json").exits(0);
    assert_eq!(plan.column("last_applied"), json!([600, 200, 100, 100]));
    assert_eq!(plan.column("base"), json!([300, 100, 550, 50]));
    assert_eq!(plan.column("desired"), json!([200, 400, 200, 200]));
    assert_eq!(plan.column("effect"), json!(["loses", "gains", "loses", "gains"]));
    assert_eq!(plan.column("drift"), json!([false, false, false, true]));
    assert_eq!(
        (&plan.json()["changes"], &plan.json()["published_age_seconds"]),
        (&json!(["rule rule1: window 14d → 7d"]), &json!(10_800))
    );
    let text = review(&site, &shorter, "").stdout;
    insta::assert_snapshot!(
        text.lines().filter(|line| !line.starts_with("Planned")).collect::<Vec<_>>().join("\n")
    );
    review(&site, &format!("# A comment\n{}", policy.replace("14d", "2w")), "--fail-on move=0")
        .exits(0)
        .says("moves no setting");
}

#[test]
fn the_published_file_gives_what_the_ledger_gives_and_names_no_user() {
    let policy = file_policy(&[FROM_USAGE])
        .replace("atlher: {}", "atlher: {match: {user_id: [alice, bob]}}");
    let site = published(&policy);
    site.operate("suspend --reason alice").exits(0);
    publish(&site, "");
    for name in ["alice", "bob", "carol", "dave", "tester"] {
        assert!(!site.read("published.json").contains(name), "{name}");
    }
    for window in ["5h", "2d", "13d", "90d"] {
        site.write(
            "work/policies/lab.yaml",
            policy.replace("14d", window).replace("nemo: {}", "nemo: {max_open: 20h, weight: 2}"),
        );
        let rules = |data| {
            site.run(&format!("plan --policy work/policies --at {AT} --format json {data}"))
                .exits(0)
                .json()["rules"][0]["contributed"]
                .clone()
        };
        assert_eq!(
            rules("--snapshot published.json"),
            rules("--ledger ledger.db --offline"),
            "{window}"
        );
    }
}

#[test]
fn a_file_without_collector_types_answers_all_but_a_match_on_them() {
    let policy = file_policy(&[FROM_USAGE]);
    let site = published(&policy);
    let mut file: serde_json::Value = serde_json::from_str(&site.read("published.json")).unwrap();
    file["usage"]["keys"] = json!(["group_id", "site_id"]);
    site.write("published.json", file.to_string());
    let plan = review(&site, &policy.replace("14d", "7d"), "--format json").exits(0);
    assert_eq!(plan.column("desired"), json!([200, 400, 200, 200]));
    let matching = policy.replace("atljak: {}", "atljak: {match: {collector_type: htcondor}}");
    review(&site, &matching, "").says("has no usage by collector_type");
}

#[test]
fn a_change_that_needs_more_than_the_file_has_is_not_guessed() {
    let policy =
        file_policy(&[FROM_USAGE]).replace("atlher: {}", "atlher: {match: {user_id: alice}}");
    let site = published(&policy);
    let by_partition = ("atljak: {}", "atljak: {match: {partition: short}}");
    for ((old, new), lack) in [
        (("14d", "90m"), "has no window of 1h30m"),
        (("14d", "14d, measure: {component: Memory}"), "has no usage in Memory"),
        (by_partition, "has no usage by partition"),
        (("alice", "bob"), "hides the values of user_id"),
        (("obs: bfg", "obs: new"), "does not hold the cluster new"),
    ] {
        let changed =
            policy.replace(old, new).replace("nemo: {}", "nemo: {}, new: {kind: command}");
        let plan = review(&site, &changed, "--format json").exits(0).says(lack);
        assert_eq!(
            (&plan.column("effect")[0], &plan.column("with")[0]),
            (&json!("unknown"), &json!(null)),
            "{lack}"
        );
        review(&site, &changed, "--fail-on move=100000").exits(1).says("cannot be previewed");
    }
    publish(&site, "--key partition");
    assert_eq!(
        review(&site, &policy.replace(by_partition.0, by_partition.1), "--format json")
            .column("effect")[1],
        "gains"
    );
}

#[test]
fn the_report_says_how_long_guards_will_take() {
    let policy = |values, guards: &str| {
        file_policy(&[&format!("{}, guards: {{{guards}}}", fixed("queue.weight", values))])
    };
    let site = published(&policy([100; 4], ""));
    let slowed = policy([135, 90, 100, 101], "max_step: 10, decrease_after: 90m, min_change: 2");
    let plan = review(&site, &slowed, "--format json");
    assert_eq!(
        (plan.column("desired"), plan.column("with")),
        (json!([110, 100, 100, 100]), json!([135, 90, 100, 100]))
    );
    assert_eq!(plan.column("arrives_after_seconds"), json!([10_800, 5_400, 0, 0]));
    review(&site, &slowed, "").says("Guards will take 3h to get there");
}

#[test]
fn the_last_good_revision_is_reviewed_in_place_of_the_hosts_directory() {
    let site = Site::on_files("dir: policy", "");
    site.write("policy/lab.yaml", weights([2; 4]));
    site.operate("apply").exits(0);
    site.write("policy/lab.yaml", weights([3; 4]));
    let desired = |flags: &str| {
        site.operate(&format!("plan --fail-on release --format json {flags}")).column("desired")
    };
    assert_eq!((desired(""), desired("--last-good")), (json!([3, 3, 3, 3]), json!([2, 2, 2, 2])));
}

#[test]
fn limits_stop_a_large_move_or_a_release() {
    let site = published(&weights([100; 4]));
    let moved = weights([120, 100, 100, 100]);
    for (limit, code) in [
        ("move=20", 0),
        ("move=19", 1),
        ("move=20%", 0),
        ("19.9%", 1),
        ("release", 0),
        ("release,move=1", 1),
        ("big", 1),
    ] {
        review(&site, &moved, &format!("--fail-on {limit}")).exits(code);
    }
    let fewer = weights([100; 4]).replace(", atlpr: {}", "").replace(", atlpr: 100", "");
    review(&site, &fewer, "--fail-on move=0").exits(0).says("group atlpr is removed");
    review(&site, &fewer, "--fail-on release")
        .exits(1)
        .says("queue.weight of atlpr on bfg is released");
    review(&site, &weights([100; 4]).replace("atlpr", "nobody"), "")
        .exits(1)
        .says("Would fail: queue `nobody` does not exist");
}

#[test]
fn a_move_too_large_to_measure_breaks_every_limit() {
    let site = published(&weights([100; 4]).replace(", atlpr: {}", "").replace(", atlpr: 100", ""));
    for found in ["-170141183460469231731687303715884", "1000000000000000000000000000000"] {
        site.meddle("atlpr", found);
        publish(&site, "");
        review(&site, &weights([100; 4]), "").exits(0);
        for flags in ["--fail-on move=1000000", "--fail-on move=20% --format markdown"] {
            review(&site, &weights([100; 4]), flags).exits(1).says("queue.weight of atlpr on bfg");
        }
    }
}

#[test]
fn the_review_of_one_file_ignores_an_unreadable_neighbour() {
    let site = Site::new();
    site.write("work/policies/notes.yaml", b"# M\xfcller\n");
    site.push(&weights([1; 4]));
    let plan = site.run("plan --policy work/policies/lab.yaml --base main --offline");
    let plan = plan.exits(0).says("The policy means the same as before");
    assert!(!(plan.stdout + &plan.stderr).contains("notes.yaml"));
}

#[test]
fn new_and_removed_sites_and_an_invalid_base_each_give_a_report() {
    let site = Site::new();
    let named = |name: &str, values| weights(values).replace("site: lab", &format!("site: {name}"));
    site.write("work/policies/gone.yaml", named("gone", [1; 4]));
    site.write("work/policies/same.yaml", named("same", [1; 4]));
    site.push(&weights([1; 4]).replace("values", "valeus"));
    site.git("rm -q policies/gone.yaml");
    site.write("work/policies/new.yaml", named("new", [1; 4]));
    site.write("work/policies/lab.yaml", weights([2; 4]));
    let plan = |flags: &str| site.run(&format!("plan --policy work/policies --base main {flags}"));
    plan("--offline")
        .exits(0)
        .says("gone: The site is removed")
        .says("new: The site is new")
        .says("lab: The base is not valid")
        .says("No change in the policy of same");
    let sites = plan("--offline --format json").json()["sites"].clone();
    assert_eq!(
        [&sites[0]["state"], &sites[1]["base_state"], &sites[2]["base_state"]],
        ["absent", "invalid", "absent"]
    );
    assert_eq!(
        plan("--offline --site new --format json").column("base"),
        json!([null, null, null, null])
    );
    plan("--offline --fail-on release").exits(1).says("the site gone is removed");
    plan("").exits(1).says("give --site, --snapshot or --offline");
    site.run("plan --policy work/policies --base nowhere --offline")
        .exits(1)
        .says("git fetch --depth=1");
    site.write("work/policies/new.yaml", "{{{");
    plan("--offline").exits(1).says("the policy is not valid");
}

#[test]
fn the_daemon_keeps_the_published_file_fresh_and_a_pipeline_downloads_it() {
    let site = Site::on_files(GIT, "publish: {file: published.json}");
    let _daemon = site.start();
    for value in [20, 30] {
        site.push(&weights([value; 4]));
        eventually("the file shows the value", || {
            site.read("published.json").contains(&format!("\"atlpr\":{value}"))
        });
    }
    let file = site.read("published.json");
    let web = Server::start(move |request| {
        Some(if request.header("authorization") == "Bearer t" {
            ("200 OK".into(), file.clone())
        } else {
            ("401 No".into(), String::new())
        })
    });
    let line = format!(
        "plan --policy work/policies --snapshot http://{}/lab.json?key=s3cret --detailed-exitcode",
        web.address
    );
    Ran::from(site.command(&line).env("FAIRSYNC_TOKEN", "t").output().unwrap()).exits(0);
    assert!(!site.run(&line).exits(1).says("401").stderr.contains("s3cret"));
}
