use serde_json::json;

use crate::support::daemon::*;
use crate::support::*;

#[test]
fn a_suspension_works_with_git_down_records_who_and_outlasts_a_restart() {
    let site = Site::on_files(GIT, "");
    let commit = site.push(&weights([5; 4]));
    let daemon = site.start();
    site.has_applied(&commit);
    std::fs::rename(site.path("remote.git"), site.path("away")).unwrap();
    site.operate("suspend --rule rule --reason x").exits(1).says("did you mean `rule1`?");
    site.operate("suspend --for 2h --reason upgrade").exits(0);
    daemon.stop();
    site.meddle("atlher", "9");
    let _daemon = site.start();
    site.await_cycle();
    site.operate("apply --last-good").exits(0).says("4 held");
    site.operate("status").says("suspended by tester until").says("upgrade");
    assert_eq!(site.weights(), [9, 5, 5, 5]);
    site.operate("resume --rule rule1").exits(1).says("the whole site is suspended");
    site.operate("resume").exits(0);
    site.reaches([5; 4]);
    assert_eq!(site.status()["resumed"][0]["by"], "tester");
}

#[test]
fn a_suspension_of_one_rule_leaves_the_others_and_ends_by_itself() {
    let rule = |group: &str, value| {
        format!("kind: fixed, set: queue.weight, groups: [{group}], values: {{{group}: {value}}}")
    };
    let site = with_policy(&file_policy(&[&rule("atlher", 2), &rule("atlpr", 2)]), "");
    site.operate("apply").exits(0);
    site.run("suspend --ledger ledger.db --rule rule1 --for 4s --reason test").exits(0);
    site.write("policy/lab.yaml", file_policy(&[&rule("atlher", 3), &rule("atlpr", 3)]));
    site.operate("apply").exits(0);
    assert_eq!(site.weights(), [2, 1, 1, 3]);
    eventually("the suspension has ended", || {
        site.operate("apply").exits(0).stdout.contains("1 changed")
    });
    assert_eq!(site.weights(), [3, 1, 1, 3]);
}

#[test]
fn no_flag_rename_or_shorter_order_gets_around_a_suspension() {
    let site = with_policy(&weights([2; 4]), "");
    site.operate("apply").exits(0);
    site.operate("suspend --rule rule1 --for 2h --reason long").exits(0);
    site.operate("suspend --rule rule1 --for 1s --reason short").exits(0);
    mark_time();
    site.write("records", lent([1; 4]));
    site.write("policy/lab.yaml", weights([3; 4]).replace("rule1", "renamed"));
    site.write("policy/other.yaml", weights([4; 4]).replace("site: lab", "site: other"));
    for flags in ["", "--records records", "--at 2999-01-01"] {
        site.operate(&format!("apply {flags}")).exits(0).says("4 held").says("long");
    }
    site.operate("apply --site other").exits(1).says("applies no other site's policy");
    assert_eq!(site.weights(), [2; 4]);
}

#[test]
fn a_write_that_arrives_late_keeps_the_original_and_counts_as_the_hours_step() {
    let rule = format!(
        "{}, guards: {{max_step: 10}}, on_remove: restore",
        fixed("queue.weight", [99, 1, 1, 1])
    );
    let site = with_policy(&file_policy(&[&rule]), "");
    site.write("refuse", "");
    site.operate("apply").exits(1);
    std::fs::remove_file(site.path("refuse")).unwrap();
    site.meddle("atlher", "11");
    site.operate("apply").exits(0);
    site.operate("apply --at 2026-01-01").exits(1).says("guards cannot count back");
    site.operate("history").says("the cluster already had this value");
    assert_eq!(site.weights(), [11, 1, 1, 1]);
    site.write("policy/lab.yaml", file_policy(&[]));
    site.operate("apply").exits(0);
    site.operate("rollback --to 1h").exits(0).says("has been released since");
    assert_eq!(site.weights(), [1; 4]);
}

#[test]
fn the_daemon_does_not_undo_a_newer_revision_that_was_applied_by_hand() {
    let site = Site::on_files(&GIT.replace("1s", "1h"), "");
    let first = site.push(&weights([2; 4]));
    let _daemon = site.start();
    site.has_applied(&first);
    let second = site.push(&weights([3; 4]));
    site.operate("apply").exits(0);
    site.has_applied(&second);
    assert_eq!((site.weights(), site.read("writes").lines().count()), ([3; 4], 8));
}

#[test]
fn an_import_from_a_stalled_pipe_blocks_no_order() {
    let site = with_policy(&weights([2; 4]), "");
    site.operate("apply").exits(0);
    let mut import = Process(
        site.command("import - --config host.yaml")
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap(),
    );
    // More than a pipe holds, so the import has begun when this returns.
    std::io::Write::write_all(import.0.stdin.as_mut().unwrap(), &[b'\n'; 200_000]).unwrap();
    site.operate("suspend --reason now").exits(0);
}

#[test]
fn a_rollback_restores_journalled_values_and_suspends() {
    let site = with_policy(&weights([2, 3, 4, 1]), "");
    let _daemon = site.start();
    site.reaches([2, 3, 4, 1]);
    site.await_cycle();
    let good = mark_time();
    site.meddle("atlpr", "66");
    for values in [[2, 3, 4, 1], [7, 7, 4, 1], [8, 3, 4, 8]] {
        site.write("policy/lab.yaml", weights(values));
        site.reaches(values);
    }
    site.await_cycle();
    site.operate(&format!("rollback --to {good} --dry-run")).exits(0).says("2 to change");
    assert_eq!(site.weights(), [8, 3, 4, 8]);
    site.operate(&format!("rollback --to {good}")).exits(0).says("suspended by tester");
    site.await_cycle();
    assert_eq!((site.weights(), site.history("--cause rollback").len()), ([2, 3, 4, 1], 2));
    site.operate("resume").exits(0);
    site.reaches([8, 3, 4, 8]);
    site.operate("rollback --to 2999-01-01").exits(1).says("in the future");
}

#[test]
fn explain_answers_for_a_past_time_from_what_was_known_then() {
    let site = with_policy(&file_policy(&[FROM_USAGE]), "");
    lend(&site, [4, 3, 2, 1]);
    site.operate("apply").exits(0);
    let then = mark_time();
    lend(&site, [30, 0, 0, 0]);
    site.write("policy/lab.yaml", file_policy(&[&FROM_USAGE.replace("1000", "2000")]));
    site.operate("apply").exits(0);
    let past = site.operate(&format!("explain atlher --at {then} --format json")).exits(0).json();
    assert_eq!((&past["recorded"], &past["settings"][0]["desired"]), (&json!(true), &json!(400)));
    assert_eq!(
        past["largest_records"].as_array().unwrap().len(),
        1,
        "the late record was not known"
    );
    let afresh = site
        .operate(&format!("explain atlher --at {then} --recompute --format json"))
        .exits(0)
        .json();
    assert_eq!(afresh["settings"][0]["desired"], 1700);
}

#[test]
fn history_is_filtered() {
    let site = Site::on_files(GIT, "");
    let first = site.push(&weights([2; 4]));
    site.operate("apply --at 2026-01-01").exits(0);
    site.push(
        &(weights([2; 4])
            + "overrides: [{rule: rule1, group: atlpr, value: 9, until: 2999-01-01}]"),
    );
    site.meddle("atlher", "7");
    site.operate("apply --at 2026-01-02").exits(0);
    for (filter, count) in [
        ("", 6),
        ("--group atlpr", 2),
        ("--cause drift", 1),
        ("--cause override", 1),
        ("--since 2026-01-02", 2),
        ("--until 2026-01-01T23:00:00Z", 4),
        (&format!("--revision {}", &first[..7]), 4),
        ("--rule other", 0),
        ("-n 3", 3),
    ] {
        assert_eq!(site.history(filter).len(), count, "{filter}");
    }
    assert_eq!(site.history("")[0]["author"], "Test Author <author@example.org>");
    site.operate("history --cause drift")
        .says("queue.weight of atlher on bfg    7  →    2  applied");
}

#[test]
fn doctor_says_how_to_mend_each_fault() {
    let site = with_policy(&weights([2; 4]), HTTP);
    site.operate("doctor")
        .exits(0)
        .says("can be read (4 objects) and written")
        .says("ledger.db is not there yet");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let rest = format!(
        "http: {{listen: '{}', auth: none}}\nalerts: {{mail: {{to: a@example.org, from: b@example.org, sendmail: bin/none}}}}\n{}",
        taken.local_addr().unwrap(),
        FILE_CLUSTER.replace("bin/set", "bin/gone").replace("allow: [queue.weight]", "allow: []")
    );
    site.configure(&format!("{DIRECTORY}, webhook_secret: {{env: NO_SUCH_VARIABLE}}"), &rest);
    let checks = site.operate("doctor --format json").exits(1).json();
    let failed =
        checks["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] == "failed");
    let failed: Vec<_> = failed.map(|check| check["check"].as_str().unwrap()).collect();
    assert_eq!(
        failed,
        ["webhook secret", "queue.weight on bfg", "rule rule1", "http", "alerts by mail"]
    );
    assert_eq!(site.read("writes"), "");
}
