//! The CSV2 target, against a double.

use serde_json::json;

use crate::support::csv2::{Cloud, Csv2, Fault, PASSWORD};
use crate::support::web::Server;
use crate::support::*;

const TURNS: &str = "kind: softmax, set: cloud.cores_softmax, order: [belle, atlas], capacity: 4000, headroom: 1000";
const ALLOW: &str = "allow: [cloud.cores_softmax, cloud.cores_ctl]";

fn govern(site: &Site, rule: &str) {
    let head =
        "version: 1\nsite: lab\ngroups: {belle: {}, atlas: {}}\nclusters: {arbutus: {kind: csv2}}";
    site.write("policy/lab.yaml", format!("{head}\nrules: [{{name: r, obs: arbutus, {rule}}}]\n"));
}

fn connect(site: &Site, keys: &str) {
    site.configure("dir: policy", &format!("clusters: {{arbutus: {{{ALLOW}, {keys}}}}}"));
}

/// The default group is one that the policy does not know.
fn lab(rule: &str) -> (Site, Csv2) {
    let (site, csv2) = (Site::new(), Csv2::start(&["ops", "atlas", "belle"], &["arbutus", "ec2"]));
    connect(&site, &csv2.section(&site));
    govern(&site, rule);
    (site, csv2)
}

fn softmax(csv2: &Csv2) -> [i64; 2] {
    ["belle", "atlas"].map(|group| csv2.cloud(group, "arbutus").softmax)
}

#[test]
fn softmax_is_set_and_nothing_else_on_new_and_old_servers() {
    for (is_old, global_view) in [(false, false), (true, false), (false, true)] {
        let (site, csv2) = lab(TURNS);
        csv2.state().is_old = is_old;
        csv2.state().global_view = global_view;
        csv2.change("atlas", "arbutus", |cloud| cloud.ctl = 100);
        let mut expected = csv2.state().clouds.clone();
        site.operate("apply").exits(0).says("unlimited");
        for (group, cores) in [("belle", 4_000), ("atlas", 3_000)] {
            expected.get_mut(&(group.into(), "arbutus".into())).unwrap().softmax = cores;
        }
        assert_eq!(csv2.state().clouds, expected);
        site.operate("apply").exits(0);
        let mut updates = csv2.updates();
        updates.sort();
        assert_eq!(
            updates,
            [
                "group=atlas&cloud_name=arbutus&cores_softmax=3000",
                "group=belle&cloud_name=arbutus&cores_softmax=4000"
            ]
        );
    }
}

#[test]
fn an_amazon_cloud_under_another_name_is_divided_by_its_quota() {
    let (site, csv2) =
        lab("kind: fixed, set: cloud.cores_ctl, total: pool, shares: {belle: 3, atlas: 1}");
    let amazon = Cloud { kind: "amazon", enabled: true, softmax: 40, ctl: -1, quota: 800 };
    for group in ["ops", "atlas", "belle"] {
        csv2.change(group, "ec2", |cloud| *cloud = amazon.clone());
    }
    connect(&site, &csv2.section(&site).replace("user:", "cloud: ec2, user:"));
    // The list would show 40 for both, and fail the read-back.
    site.operate("apply").exits(0);
    assert_eq!(csv2.cloud("belle", "ec2"), Cloud { ctl: 600, ..amazon });
    assert_eq!(csv2.cloud("atlas", "ec2"), Cloud { ctl: 200, ..amazon });
    assert_eq!(csv2.cloud("belle", "arbutus").ctl, -1);
}

#[test]
fn headroom_follows_the_first_groups_idle_cores() {
    let (site, csv2) = lab(&TURNS.replace("1000", "{min: 64, max: 400}"));
    csv2.state().global_view = true;
    for (idle, atlas) in [(0, 3_936), (20, 3_820), (900, 3_600)] {
        csv2.state().jobs = vec![("belle", 8, idle, 5), ("belle", 1, idle, 0), ("atlas", 8, 7, 1)];
        site.operate("apply").exits(0);
        assert_eq!(softmax(&csv2), [4_000, atlas]);
    }
}

#[test]
fn the_daemon_repairs_drift_and_outlives_an_expired_login() {
    let (site, csv2) = lab(TURNS);
    let _daemon = site.start();
    eventually("both are set", || softmax(&csv2) == [4_000, 3_000]);
    csv2.state().fault = Some(Fault::LoginExpired);
    csv2.change("atlas", "arbutus", |cloud| cloud.softmax = -5);
    site.reports("the login is wrong or has expired");
    csv2.state().fault = None;
    eventually("the drift is repaired", || softmax(&csv2) == [4_000, 3_000]);
    assert!(!site.read("log").contains(PASSWORD));
}

#[test]
fn the_plan_warns_of_values_that_do_not_work_as_meant() {
    let (site, csv2) = lab(TURNS);
    site.operate("apply").exits(0);
    csv2.change("belle", "arbutus", |cloud| cloud.quota = 3_500);
    csv2.change("atlas", "arbutus", |cloud| cloud.enabled = false);
    site.operate("plan").says("above the cloud's quota of 3,500").says("disabled in CSV2");
    csv2.change("belle", "arbutus", |cloud| cloud.softmax = -5);
    site.operate("plan").says("negative(-5)").says("takes this negative value as 0");
}

#[test]
fn a_quota_of_zero_is_unknown() {
    let (site, csv2) = lab(TURNS);
    site.operate("apply").exits(0);
    for group in ["ops", "atlas", "belle"] {
        csv2.change(group, "arbutus", |cloud| cloud.quota = 0);
    }
    assert!(!site.operate("plan").exits(0).stdout.contains("above the cloud's quota"));
    govern(&site, "kind: fixed, set: cloud.cores_ctl, total: pool, shares: {belle: 3, atlas: 1}");
    let snapshot = site.operate("snapshot").exits(0).json();
    assert!(snapshot["snapshot"]["clusters"]["arbutus"]["pool_cores"].is_null());
    site.operate("apply").says("held");
    assert_eq!(csv2.cloud("belle", "arbutus").ctl, -1);
}

#[test]
fn unlimited_is_restored_only_by_hand() {
    let (site, csv2) = lab(&format!("{TURNS}, on_remove: restore"));
    csv2.change("atlas", "arbutus", |cloud| cloud.softmax = 70);
    site.operate("apply").exits(0);
    govern(&site, "kind: fixed, set: cloud.cores_ctl, values: {belle: 9, atlas: 9}");
    site.operate("apply").exits(1).says("set cores_softmax to -1 by hand");
    assert_eq!(softmax(&csv2), [4_000, 70]);
    csv2.change("belle", "arbutus", |cloud| cloud.softmax = -1);
    site.operate("apply").exits(0);
    assert!(!csv2.updates().concat().contains("=-"));
}

#[test]
fn a_fault_in_reading_gives_an_error_and_no_value() {
    let status = "GET /cloud/status/?belle";
    for (fault, complaint) in [
        (Fault::LoginExpired, "HTTP 401: the login is wrong or has expired"),
        (Fault::StatusFails("belle"), "group belle: CSV2 refused: CV-01900 the database"),
        (Fault::GroupIgnored, "answered for the group \"ops\""),
        (Fault::Page(status, "200 OK".into()), "an HTML page"),
        (Fault::Page(status, "500 Internal Server Error".into()), "HTTP 500"),
        (Fault::Silent(status), "did not answer in time"),
    ] {
        let (site, csv2) = lab(TURNS);
        connect(&site, &format!("timeout: 2s, {}", csv2.section(&site)));
        csv2.state().fault = Some(fault);
        let ran = site.operate("apply").exits(1).says(complaint);
        assert!(!ran.stdout.contains("unlimited"), "{}", ran.stdout);
        assert_eq!(csv2.updates(), [""; 0]);
    }
}

#[test]
fn a_failed_update_is_an_error_and_the_next_one_works() {
    for (fault, is_old, complaint) in [
        (Fault::CloudRefuses, false, "cannot log in to the cloud"),
        (Fault::CloudRefuses, true, "cannot log in to the cloud"),
        (Fault::SessionEndsBeforeUpdate, false, "the session has expired"),
        (Fault::OutcomeLost, false, "did not say how the update ended"),
        (Fault::Page("POST", "502 Bad Gateway".into()), false, "HTTP 502"),
    ] {
        let (site, csv2) = lab(TURNS);
        csv2.state().fault = Some(fault);
        csv2.state().is_old = is_old;
        let ran = site.operate("apply").exits(1).says(complaint);
        assert!(!(ran.stdout + &ran.stderr).contains("cloud-admin"));
        assert_eq!(softmax(&csv2), [-1, -1]);
        assert!(site.history("").iter().all(|entry| entry["outcome"] != "applied"));
        csv2.state().fault = None;
        site.operate("apply").exits(0);
        assert_eq!(softmax(&csv2), [4_000, 3_000]);
    }
}

#[test]
fn an_update_without_an_answer_is_judged_by_reading_back() {
    let (site, csv2) = lab(TURNS);
    connect(&site, &format!("timeout: 2s, {}", csv2.section(&site)));
    csv2.change("belle", "arbutus", |cloud| cloud.softmax = 4_000);
    csv2.state().fault = Some(Fault::SilentAfterUpdate);
    site.operate("apply").exits(0);
    assert_eq!(site.history("")[0]["outcome"], json!("applied"));
    assert_eq!(softmax(&csv2), [4_000, 3_000]);
}

#[test]
fn the_login_follows_no_redirect_to_another_server() {
    let elsewhere = Server::start(|_| Some(("200 OK".into(), String::new())));
    let redirect = format!("302 Found\r\nLocation: http://{}/cloud/list/", elsewhere.address);
    for start in ["GET", "POST"] {
        let (site, csv2) = lab(TURNS);
        csv2.state().fault = Some(Fault::Page(start, redirect.clone()));
        site.operate("apply").exits(1).says("does not follow this redirect");
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn an_unknown_cloud_is_named_with_those_that_exist() {
    let (site, csv2) = lab(TURNS);
    connect(&site, &csv2.section(&site).replace("user:", "cloud: arbutos, user:"));
    site.operate("apply").exits(1).says("has a cloud `arbutos`").says("ec2");
    assert_eq!(csv2.updates(), [""; 0]);
    connect(&site, &csv2.section(&site));
    csv2.state().clouds.remove(&("atlas".into(), "arbutus".into()));
    site.operate("apply").exits(1).says("group `atlas` does not exist on arbutus");
}

#[test]
fn doctor_checks_the_login_and_changes_nothing() {
    let (site, csv2) = lab(TURNS);
    let doctor = || site.operate("doctor");
    doctor().exits(0).says("CSV2 password of arbutus").says("can be read (3 objects) and written");
    site.write("csv2-password", "wrong");
    doctor().exits(1).says("the login is wrong");
    assert_eq!(csv2.updates(), [""; 0]);
}

#[test]
fn the_host_config_needs_a_safe_url_and_a_whole_login() {
    let (site, _csv2) = lab(TURNS);
    let url = "url: 'https://localhost'";
    for (keys, complaint) in [
        ("kind: csv2".to_owned(), "`csv2` is missing"),
        (format!("csv2: {{{url}}}"), "needs a login"),
        (format!("csv2: {{{url}, user: me}}"), "give both `user` and `password`"),
        (format!("csv2: {{{url}, key_file: k}}"), "a key needs its certificate"),
        (format!("csv2: {{{url}, user: me, password: {PASSWORD}}}"), "keep the secret out"),
        ("csv2: {url: 'http://csv2.example', cert_file: c}".to_owned(), "must be an https URL"),
        (format!("kind: slurm, csv2: {{{url}}}"), "no meaning on a slurm cluster"),
    ] {
        connect(&site, &keys);
        let ran = site.operate("validate").exits(1).says(complaint);
        assert!(!(ran.stdout + &ran.stderr).contains(PASSWORD));
    }
    connect(&site, &format!("csv2: {{{url}, cert_file: proxy.pem}}"));
    site.operate("validate").exits(0);
}
