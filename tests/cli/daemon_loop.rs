//! The loop, on a command cluster.

use serde_json::json;

use crate::support::daemon::*;
use crate::support::web::Server;
use crate::support::*;

#[test]
fn usage_is_taken_in_every_interval_and_journalled_with_its_change() {
    let site = with_policy(&file_policy(&[FROM_USAGE]), "interval: 2s");
    lend(&site, [4, 3, 2, 1]);
    let _daemon = site.start();
    site.reaches([400, 300, 200, 100]);
    lend(&site, [0, 0, 0, 10]);
    site.reaches([200, 150, 100, 550]);
    site.await_cycle();
    let entry = &site.history("--group atlpr --cause usage")[0];
    assert_eq!(
        [&entry["old"], &entry["new"], &entry["usage"]],
        [&json!(100), &json!(550), &json!(11 * 86_400)]
    );
}

#[test]
fn between_intervals_the_same_usage_is_planned_on_unless_someone_applies_newer() {
    let site = with_policy(&file_policy(&[FROM_USAGE]), "interval: 1h");
    lend(&site, [4, 3, 2, 1]);
    let _daemon = site.start();
    site.reaches([400, 300, 200, 100]);
    lend(&site, [0, 0, 0, 10]);
    site.await_cycle();
    assert_eq!(site.weights(), [400, 300, 200, 100]);
    site.operate("apply").exits(0);
    site.await_cycle();
    assert_eq!((site.weights(), site.read("writes").lines().count()), ([200, 150, 100, 550], 8));
}

#[test]
fn max_step_holds_over_cycles_and_restarts_until_it_is_lifted_once() {
    let site = with_policy(
        &file_policy(&[&format!("{}, guards: {{max_step: 10}}", fixed("queue.weight", [500; 4]))]),
        "",
    );
    for _ in 0..2 {
        let daemon = site.start();
        site.await_cycle();
        site.reports("converging");
        daemon.stop();
        assert_eq!(site.weights(), [11; 4]);
    }
    let _daemon = site.start();
    site.operate("apply --ignore-guards").exits(0);
    site.await_cycle();
    assert_eq!(site.weights(), [500; 4]);
    assert_eq!(site.history("-n 1")[0]["operator"], "tester");
}

#[test]
fn a_dry_run_reports_and_never_writes() {
    let site = with_policy(&weights([4, 3, 2, 1]), "mode: dry-run");
    let _daemon = site.start();
    site.reports("3 settings would change");
    site.await_cycle();
    site.operate("apply").exits(1).says("mode: dry-run");
    site.operate("rollback --to 1h").exits(1).says("mode: dry-run");
    assert_eq!(
        (site.read("writes"), site.read("log").matches("would change queue.weight").count()),
        (String::new(), 3)
    );
}

#[test]
fn only_what_the_host_allows_is_written() {
    let site = with_policy(&weights([50, 5, 500, 50]), "");
    let bounded =
        "allow: [{set: queue.weight, objects: [atlher, 'atlj*', atlsch], min: 10, max: 100}]";
    site.configure(DIRECTORY, &FILE_CLUSTER.replace("allow: [queue.weight]", bounded));
    site.operate("apply")
        .exits(1)
        .says("does not allow 5 (min 10, max 100)")
        .says("does not allow queue.weight of atlpr");
    site.configure(DIRECTORY, "");
    site.operate("apply").exits(1).says("the host config does not list it");
    assert_eq!(site.read("writes"), "atlher 50\n");
}

#[test]
fn a_group_that_leaves_is_kept_or_restored_as_the_host_says() {
    for (choice, left_at) in [("keep", 7), ("restore", 1)] {
        let site = with_policy(&weights([7; 4]), "");
        site.configure(DIRECTORY, &format!("{FILE_CLUSTER}\n    on_remove: {choice}"));
        site.operate("apply").exits(0);
        site.write(
            "policy/lab.yaml",
            weights([8; 4]).replace(", atlpr: {}", "").replace(", atlpr: 8", ""),
        );
        site.operate("apply").exits(0).says("1 released");
        assert_eq!(site.weights(), [8, 8, 8, left_at]);
        site.meddle("atlpr", "99");
        site.operate("plan --detailed-exitcode").exits(0);
    }
}

#[test]
fn values_that_the_target_rewrites_give_an_empty_second_plan() {
    let thirds = "kind: fixed, set: queue.weight, decimals: 6, total: 1, groups: [atljak, atlsch, atlpr], shares: {atljak: 1, atlsch: 1, atlpr: 1}";
    let site = with_policy(
        &file_policy(&[
            "kind: fixed, set: queue.weight, groups: [atlher], values: {atlher: 1000}",
            thirds,
        ]),
        "",
    );
    site.script(
        "set",
        "echo \"$2\" | sed 's/^1000$/1k/; s/^0.333333$/0.33333300/' > \"queues/$1\"",
    );
    site.operate("apply").exits(0).says("4 changed");
    assert_eq!(site.read("queues/atlher"), "1k\n");
    site.operate("plan --detailed-exitcode").exits(0);
}

#[test]
fn a_failing_cluster_holds_its_values_is_retried_and_stops_no_other() {
    let site = with_policy("", "");
    let policy = file_policy(&[&fixed("queue.weight", [5; 4]), &fixed("queue.weight", [6; 4])]);
    site.write(
        "policy/lab.yaml",
        policy
            .replace("rule2, obs: bfg", "rule2, obs: nemo")
            .replace("nemo: {}", "nemo: {kind: command}"),
    );
    let hanging = "  nemo: {allow: [queue.weight], timeout: 1s, settings: {queue.weight: {observe: [sleep, 600], apply: [echo, '{object}={value}']}}}";
    site.configure(DIRECTORY, &format!("{FILE_CLUSTER}\n{hanging}"));
    site.write("down", "");
    let _daemon = site.start();
    site.reports("rule rule1 is failing");
    site.reports("`sleep` did not answer within 1 s");
    assert_eq!(site.weights(), [1; 4]);
    std::fs::remove_file(site.path("down")).unwrap();
    site.reaches([5; 4]);
    eventually("the rule is in sync", || site.status()["rules"][0]["state"] == "in_sync");
}

#[test]
fn a_write_that_is_refused_is_not_sent_every_cycle() {
    let site = with_policy(&weights([5, 1, 1, 1]), "");
    site.write("refuse", "");
    let _daemon = site.start();
    eventually("it was tried four times", || site.read("writes").lines().count() == 4);
    site.await_cycle();
    assert_eq!(site.read("writes").lines().count(), 4, "the fourth wait is at least six cycles");
    site.operate("status").says("exit status: 3");
}

#[test]
fn two_writers_never_write_at_once() {
    let site = with_policy(&weights([5; 4]), "");
    site.script(
        "set",
        "mkdir busy || touch clash\nsleep 0.1; echo \"$2\" > \"queues/$1\"; rmdir busy",
    );
    let daemon = site.start();
    let manual: Vec<_> =
        (0..3).map(|_| site.command("apply --config host.yaml").output()).collect();
    assert!(manual.into_iter().all(|output| output.unwrap().status.success()));
    std::thread::scope(|scope| {
        GROUPS.iter().for_each(|group| site.meddle(group, "9"));
        (0..3).for_each(|_| drop(scope.spawn(|| site.operate("apply").exits(0))));
    });
    site.reaches([5; 4]);
    assert!(!site.path("clash").exists());
    site.operate("run").exits(1).says("another fairsync daemon is running");

    site.write(
        "spare.yaml",
        site.read("host.yaml").replace("state_dir: state", "state_dir: spare"),
    );
    let _spare = site.start_with(site.command("run --config spare.yaml"));
    eventually("the spare stands by", || site.read("log").contains("standing by"));
    daemon.stop();
    site.write("policy/lab.yaml", weights([6; 4]));
    site.reaches([6; 4]);
}

#[test]
fn another_writer_raises_one_alert_by_webhook_and_by_mail() {
    let mut refusals = 1;
    let hook = Server::start(move |_| {
        Some((
            if std::mem::take(&mut refusals) > 0 { "503 Busy" } else { "200 OK" }.into(),
            String::new(),
        ))
    });
    let alerts = "alerts: {webhook: {file: hook}, mail: {to: ops@example.org, from: fairsync@example.org, sendmail: bin/sendmail}}";
    let site = with_policy(&weights([5; 4]), alerts);
    site.write("hook", format!("http://{}/hooks/s3cret\n", hook.address));
    site.script("sendmail", "cat >> mail");
    let daemon = site.start();
    for _ in 0..3 {
        site.reaches([5; 4]);
        site.await_cycle();
        site.meddle("atlher", "77");
    }
    site.reports("another writer keeps changing queue.weight of atlher on bfg");
    eventually("the alert got through", || {
        hook.requests().len() == 2 && site.read("mail").contains("another writer")
    });
    let alert: serde_json::Value = serde_json::from_str(&hook.requests()[1].body).unwrap();
    assert_eq!(
        (&alert["site"], &alert["started"][0]["kind"]),
        (&json!("lab"), &json!("other_writer"))
    );
    site.await_cycle();
    assert!(site.read("log").contains("503") && !site.read("log").contains("s3cret"));
    daemon.stop();

    let _daemon = site.start();
    site.await_cycle();
    assert_eq!(
        (
            hook.requests().len(),
            site.read("mail").matches("Subject: fairsync at lab: 1 problem").count()
        ),
        (2, 1)
    );
    site.write("policy/lab.yaml", "broken");
    eventually("the new problem is told", || hook.requests().len() == 3);
    site.write("policy/lab.yaml", weights([5; 4]));
    eventually("its end is told", || site.read("mail").contains("Resolved: revision"));
}

#[test]
fn systemd_is_told_of_readiness_life_and_the_stop() {
    let site = with_policy(&weights([5; 4]), "");
    let socket = std::os::unix::net::UnixDatagram::bind(site.path("notify")).unwrap();
    let mut command = site.command("run --config host.yaml --log-format json");
    // The shell learns the process id that the daemon will have.
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", "WATCHDOG_PID=$$ exec \"$@\"", "sh"])
        .arg(command.get_program())
        .args(command.get_args());
    command = shell;
    command
        .current_dir(site.path(""))
        .env("NOTIFY_SOCKET", site.path("notify"))
        .env("WATCHDOG_USEC", "600000");
    let daemon = site.start_with(command);
    let messages = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let heard = messages.clone();
    std::thread::spawn(move || {
        let mut buffer = [0; 256];
        while let Ok(length) = socket.recv(&mut buffer) {
            heard.lock().unwrap().push_str(std::str::from_utf8(&buffer[..length]).unwrap());
        }
    });
    site.reaches([5; 4]);
    eventually("the watchdog was fed twice", || {
        messages.lock().unwrap().matches("WATCHDOG=1").count() >= 2
    });
    daemon.stop();
    eventually("the stop is heard", || messages.lock().unwrap().contains("STOPPING=1"));
    assert!(messages.lock().unwrap().starts_with("READY=1"));
    let lines: Vec<serde_json::Value> =
        site.read("log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["cause"] == "policy" && line["new"] == "5"));
    site.operate("status --check").exits(1).says("no daemon is running");
}
