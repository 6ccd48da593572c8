//! The agent and its route. Scripts stand in for HTCondor's tools, to show faults on demand.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use fairsync_model::{ClusterKind, Owned, SHARED_GROUPS, SettingKey, Value};
use serde_json::json;

use crate::support::web::{Server, request};
use crate::support::*;

const DROP_IN: &str = "config.d/agent.conf";
const SHARED: &str = "shared (n1.lab) with (dyw,juno), dedicated (n[2-3].lab)";
const DEDICATED: &str = "shared () with (dyw,juno), dedicated (n[1-3].lab)";

/// The file `startd` is the config that the startd last read. Other files switch faults on.
pub fn worker() -> Site {
    let site = Site::new();
    site.write("config.d/.keep", "");
    site.script(
        "condor_config_val",
        r#"case $1 in
-dump) [ ! -e unparsable ] || { echo "Illegal Identifier" >&2; exit 1; }; cat "$CONDOR_CONFIG";;
FULL_HOSTNAME) ! grep -qs nonsense config.d/agent.conf && echo N1.Lab;;
*) [ ! -e down ] || exit 1
   [ "$2" != -verbose ] || { echo " # at: 99-local.conf, line 1"; exit; }
   shift; for name; do sed -n "s/^$name = //p" startd | tail -n 1 | grep . || echo Not defined; done;;
esac"#,
    );
    site.script(
        "condor_reconfig",
        "[ ! -e down ] || { echo \"Can't find address\" >&2; exit 1; }\n\
         echo \"$*\" >> reconfigs; cat config.d/*.conf > startd 2> /dev/null; true",
    );
    site
}

pub fn agent(address: &str, flags: &str) -> String {
    format!("agent --url http://{address} --drop-in {DROP_IN} --state-dir kept {flags}")
}

fn guests(site: &Site) -> String {
    let config = site.read("startd");
    let line = config.lines().find_map(|line| line.strip_prefix("FAIRSYNC_SHARED_GROUPS = "));
    line.unwrap_or_default().to_owned()
}

/// Puts an allotment into the state, as a cycle does.
fn allot(site: &Site, cluster: &str, owner: &str, allotment: &str) {
    allot_on(ClusterKind::Htcondor, site, cluster, owner, allotment);
}

fn allot_on(kind: ClusterKind, site: &Site, cluster: &str, owner: &str, allotment: &str) {
    let key =
        SettingKey { cluster: cluster.into(), setting: SHARED_GROUPS.into(), object: owner.into() };
    let owned = Owned {
        rule: "share".into(),
        group: owner.into(),
        kind,
        on_remove: None,
        applied: Value::Word(allotment.into()),
        original: Value::Word(String::new()),
        rule_digest: String::new(),
        overrides_digest: String::new(),
        memory: Default::default(),
    };
    site.in_ledger(async |ledger| {
        let mut change = ledger.change_state("lab").await.unwrap();
        change.state.owned.insert(key, owned);
        change.commit().await.unwrap();
    });
}

fn assignment(guests: &[&str]) -> String {
    json!({"cluster": "pool", "node": "n1.lab", "owning_groups": ["bes"], "shared_groups": guests})
        .to_string()
}

/// A daemon that gives whatever answer it was last told to.
fn scripted() -> (Server, impl Fn(&str, &str)) {
    let answer = Arc::new(Mutex::new(None));
    let given = answer.clone();
    let server = Server::start(move |_| given.lock().unwrap().clone());
    (server, move |head: &str, body: &str| {
        *answer.lock().unwrap() = Some((head.to_owned(), body.to_owned()))
    })
}

#[test]
fn a_command_clusters_setting_of_the_same_name_is_served_to_no_node() {
    let (site, _) = Site::ledger_server("auth: none");
    allot_on(ClusterKind::Command, &site, "pool", "bes", SHARED);
    allot(&site, "far", "bes", "shared () with (), dedicated (n9.lab)");
    let daemon = site.start();
    let status = |node| daemon.get(&format!("/api/v1/nodes/{node}")).0;
    assert_eq!(["n1.lab", "n9.lab"].map(status), [404, 200]);
}

#[test]
fn the_daemon_serves_each_node_from_the_ledger() {
    let (site, address) = Site::ledger_server("auth: none");
    allot(&site, "pool", "bes", SHARED);
    let daemon = site.start();
    let get = |rest: &str| daemon.get(&format!("/api/v1/nodes/{rest}"));
    assert_eq!(get("N1.lab"), (200, assignment(&["dyw", "juno"])));
    assert_eq!(get("n2.lab"), (200, assignment(&[]).replace("n1", "n2")));
    assert_eq!([get("n1").0, get("n1.lab?cluster=far").0, get("n1.lab?a=b").0], [404, 404, 400]);

    let node = worker();
    node.run(&agent(&address, "--once")).exits(0).says("owned by bes and shared with dyw,juno");
    let kept: serde_json::Value = serde_json::from_str(&node.read("kept/assignment.json")).unwrap();
    let known = format!("If-None-Match: \"other\", W/{}", kept["last"]["tag"].as_str().unwrap());
    let again = || request(&address, "GET /api/v1/nodes/n1.lab", &[&known], "");
    assert_eq!(again(), (304, String::new()));
    daemon.stop();
    let daemon = site.start();
    daemon.address();
    assert_eq!(again().0, 304);

    allot(&site, "pool", "bes", DEDICATED);
    eventually("the change is served", || again() == (200, assignment(&[])));
    allot(&site, "far", "juno", SHARED);
    eventually("the name is ambiguous", || again().0 == 409);
    node.run(&agent(&address, "--once")).exits(1).says("far, pool").says("--cluster");
    node.run(&agent(&address, "--once --cluster pool")).exits(0).says("dedicated to bes");
}

#[test]
fn an_agent_follows_the_daemon_and_repairs_edits_while_it_is_away() {
    let (site, address) = Site::ledger_server("auth: {tokens: [{name: a, token: {file: token}}]}");
    let node = worker();
    [&site, &node].iter().for_each(|host| host.write("token", "the-agents-token-0123456789\r\n"));
    allot(&site, "pool", "bes", DEDICATED);
    let daemon = site.start();
    daemon.address();
    node.run(&agent(&address, "--once")).exits(1).says("401").says("no assignment yet");
    assert!(!node.path(DROP_IN).exists());

    let start =
        || node.start_with(node.command(&agent(&address, "--token-file token --interval 1s")));
    let running = start();
    eventually("the node is dedicated", || guests(&node) == "\"\"");
    node.run(&agent(&address, "--once")).exits(1).says("another agent is running");
    allot(&site, "pool", "bes", SHARED);
    eventually("the node is shared", || node.read("log").contains("shared with dyw,juno"));
    let written = node.read(DROP_IN);
    assert_eq!(node.path(DROP_IN).metadata().unwrap().permissions().mode() & 0o777, 0o644);

    daemon.stop();
    eventually("the outage is logged", || node.read("log").contains("cannot reach"));
    running.stop();
    assert_eq!(node.read("reconfigs"), "-daemon startd\n".repeat(2));
    node.write(DROP_IN, "nonsense");
    let _running = start();
    eventually("the edit is repaired", || node.read(DROP_IN) == written);
    std::fs::remove_file(node.path(DROP_IN)).unwrap();
    eventually("the file is back", || node.read(DROP_IN) == written);
    assert!(!node.read("log").contains("the-agents-token"));
}

#[test]
fn a_faulty_answer_changes_nothing() {
    let (node, (server, answer)) = (worker(), scripted());
    let once = || node.run(&agent(&server.address, "--once"));
    answer("304 Not Modified", "");
    once().exits(1).says("304");
    answer("200 OK\r\nETag: \"one\"", &assignment(&["juno"]));
    once().exits(0);
    let written = node.read(DROP_IN);
    let many: Vec<_> = (0..1_000).map(|n| format!("g{n}")).collect();
    for (head, body, complaint) in [
        ("404 Not Found", String::new(), "404"),
        ("503 Service Unavailable", String::new(), "503"),
        ("302 Found\r\nLocation: /elsewhere", String::new(), "redirects"),
        ("200 OK", "<html>".to_owned(), "is refused"),
        ("200 OK", "{}".to_owned(), "missing field"),
        ("200 OK", " ".repeat(2 << 20), "larger than 1 MiB"),
        ("200 OK", assignment(&[]).replace("n1", "n2"), "it is for `n2.lab`"),
        ("200 OK", assignment(&[]).replace("\"bes\"", ""), "no owner"),
        ("200 OK", assignment(&many.iter().map(String::as_str).collect::<Vec<_>>()), "1000 groups"),
        ("200 OK", assignment(&["a\"\nSTART = true"]), "not a top-level group"),
        ("200 OK", assignment(&["$(NAME)"]), "not a top-level group"),
        ("200 OK", assignment(&["a,b"]), "not a top-level group"),
        ("200 OK", assignment(&[""]), "not a top-level group"),
    ] {
        answer(head, &body);
        once().exits(1).says(complaint).says("shared with juno");
        assert_eq!(server.requests().last().unwrap().header("if-none-match"), "\"one\"");
    }
    answer("304 Not Modified", "");
    once().exits(0).says("shared with juno");
    assert_eq!((node.read(DROP_IN), node.read("reconfigs").lines().count()), (written, 1));
}

#[test]
fn a_change_that_the_startd_does_not_show_is_rolled_back_and_tried_again() {
    let (node, (server, answer)) = (worker(), scripted());
    let once = || node.run(&agent(&server.address, "--once"));
    let files = || std::fs::read_dir(node.path("config.d")).unwrap().count();
    answer("200 OK\r\nETag: \"one\"", &assignment(&["juno"]));
    node.write("down", "");
    once().exits(1).says("cannot reconfigure the startd").says("rolled back");
    assert_eq!(files(), 1);
    std::fs::remove_file(node.path("down")).unwrap();
    once().exits(0);
    let written = node.read(DROP_IN);

    answer("200 OK\r\nETag: \"two\"", &assignment(&["dyw"]));
    for (fault, complaint) in [
        ("unparsable", "Illegal Identifier"),
        ("down", "Can't find address"),
        ("config.d/local.conf", "is \"all\", not \"dyw\" (set in 99-local.conf, line 1)"),
    ] {
        node.write(fault, "FAIRSYNC_SHARED_GROUPS = \"all\"\n");
        once().exits(1).says(complaint);
        std::fs::remove_file(node.path(fault)).unwrap();
        assert_eq!(
            (node.read(DROP_IN), guests(&node), files()),
            (written.clone(), "\"juno\"".into(), 2)
        );
    }
    once().exits(0);
    assert_eq!(server.requests().last().unwrap().header("if-none-match"), "\"one\"");
    assert_eq!(guests(&node), "\"dyw\"");

    // As after a crash between the write and the reconfig.
    node.write("startd", &written);
    answer("304 Not Modified", "");
    once().exits(0);
    assert_eq!(guests(&node), "\"dyw\"");
}

#[test]
fn flags_are_checked_and_a_foreign_file_is_left_alone() {
    let (node, (server, answer)) = (worker(), scripted());
    answer("200 OK", &assignment(&["juno"]));
    let once = |flags: &str| node.run(&agent(&server.address, &format!("--once {flags}")));
    once("--node ../state").exits(1).says("not a host name");
    once("--owning-attribute my-groups").exits(1).says("an attribute's name is");
    once("--owning-attribute fairsync_shared_groups").exits(1).says("must differ");
    node.run(&agent(&format!("me:secret@{}", server.address), "--once"))
        .exits(1)
        .says("without a user");
    node.write(DROP_IN, "START = true\n");
    once("").exits(1).says("was not written by the agent");
    assert_eq!((server.requests().len(), node.read(DROP_IN).as_str()), (0, "START = true\n"));

    node.write(DROP_IN, "");
    node.write("kept/assignment.json", "{");
    once(
        "--node N1.LAB --owning-attribute IHEP_OWNING_GROUPS --shared-attribute IHEP_SHARED_GROUPS",
    )
    .exits(0)
    .says("assignment.json is ignored");
    assert!(
        node.read("startd")
            .contains("IHEP_OWNING_GROUPS = \"bes\"\nIHEP_SHARED_GROUPS = \"juno\"\n")
    );
}
