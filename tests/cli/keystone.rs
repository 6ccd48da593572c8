//! Capacity from a double of Keystone, which shows the faults that a real one does not.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::daemon::*;
use crate::support::web::{Request, Server};
use crate::support::*;

const SECRET: &str = "0070hunter2";
const BY_PASSWORD: &str = "username: ada, password: 0070hunter2, project_name: hep";
const IN_FILE: &str = "{cloud: lab, clouds_file: clouds.yaml}";
const RULE: &str = "kind: softmax, set: queue.weight, order: [atlher, atljak, atlsch, atlpr], \
                    capacity: {property: dynamic-cores}, headroom: 100";

type Answer = Option<(String, String)>;

fn answer(head: &str, body: impl ToString) -> Answer {
    Some((head.to_owned(), body.to_string()))
}

fn is_login(request: &Request) -> bool {
    request.line == "POST /v3/auth/tokens?nocatalog"
}

/// Its clock is years behind ours.
fn token(expires: &str) -> Answer {
    let token = json!({
        "issued_at": "2020-01-01T00:00:00.000000Z",
        "expires_at": format!("2020-01-01T{expires}.000000Z"),
        "project": {"id": "p1"},
    });
    answer("201 Created\r\nX-Subject-Token: the-token", json!({"token": token}))
}

fn healthy(request: &Request, cores: &Value) -> Answer {
    if is_login(request) {
        return token("01:00:00");
    }
    assert_eq!(request.header("x-auth-token"), "the-token");
    let id = request.line.strip_prefix("GET /v3/projects/").unwrap();
    let project = json!({"id": id, "name": "hep", "billing": "private", "dynamic-cores": cores});
    answer("200 OK", json!({"project": project}))
}

fn keystone() -> Server {
    Server::start(|request| healthy(request, &json!("1000")))
}

fn logins(server: &Server) -> Vec<Value> {
    let logins = server.requests().into_iter().filter(is_login);
    logins.map(|login| serde_json::from_str::<Value>(&login.body).unwrap()["auth"].take()).collect()
}

fn clouds(server: &Server, auth: &str, rest: &str) -> String {
    format!(
        "clouds:\n  lab:\n    auth: {{auth_url: 'http://{}', {auth}}}\n    {rest}\n",
        server.address
    )
}

fn site_with(server: &Server, openstack: &str) -> Site {
    let site = Site::on_files("dir: policy", "");
    if !openstack.is_empty() {
        let host = site.read("host.yaml");
        site.write("host.yaml", format!("{host}    timeout: 3s\n    openstack: {openstack}\n"));
    }
    site.write("policy/lab.yaml", file_policy(&[RULE]));
    site.write("clouds.yaml", clouds(server, BY_PASSWORD, ""));
    site.write("records", lent([1; 4]));
    site.operate("import records").exits(0);
    site
}

#[track_caller]
fn holds(site: &Site, why: &str) {
    let before = site.weights();
    let ran = site.operate("apply").says(why);
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains(SECRET));
    assert_eq!(site.weights(), before);
}

#[test]
fn only_a_whole_number_is_a_capacity_and_only_what_rules_ask_for_is_published() {
    let cores = Arc::new(Mutex::new(json!("1000")));
    let stored = cores.clone();
    let server = Server::start(move |request| healthy(request, &stored.lock().unwrap()));
    let site = site_with(&server, IN_FILE);
    site.operate("apply").exits(0);
    assert_eq!(site.weights(), [1000, 900, 800, 700]);
    let snapshot = || {
        site.operate("snapshot --output seen.json").exits(0);
        site.read("seen.json")
    };
    let seen = snapshot();
    assert!(seen.contains("dynamic-cores"));
    assert!(["private", SECRET, "the-token"].iter().all(|text| !seen.contains(text)));
    for bad in [json!(-5), json!(1.5), json!(500.0), json!(""), json!("1e3"), json!([1])] {
        *cores.lock().unwrap() = bad.clone();
        let why = format!("is `{bad}`, and not a whole number");
        holds(&site, &why);
        snapshot();
        site.operate("plan --snapshot seen.json").says(&why);
    }
    site.operate("doctor").exits(1).says("property dynamic-cores of bfg");
    *cores.lock().unwrap() = Value::Null;
    holds(&site, "is not set");
    *cores.lock().unwrap() = json!(2000);
    site.operate("apply").exits(0);
    assert_eq!(site.weights(), [2000, 1900, 1800, 1700]);
    site.operate("doctor").exits(0).says("the project `hep` can be read").says("is 2000");
}

#[test]
fn every_fault_of_keystone_holds_the_rule_and_leaves_the_cluster_working() {
    let elsewhere = keystone();
    let moved = format!("307 Moved\r\nLocation: http://{}/v3/auth/tokens", elsewhere.address);
    let faults = [
        (true, answer("401 Unauthorized", SECRET), "check the credentials"),
        (true, answer(&moved, ""), "it redirects"),
        (true, answer("200 OK", "<html>"), "does not answer as Keystone does"),
        (false, answer(&moved, ""), "it redirects"),
        (false, answer("401 Unauthorized", ""), "401 Unauthorized"),
        (false, answer("403 Forbidden", ""), "the role reader"),
        (false, answer("503 Service Unavailable", "<html>"), "503"),
        (
            false,
            answer("200 OK", r#"{"project": {"id": "p2", "dynamic-cores": 5}}"#),
            "does not answer as",
        ),
        (false, None, "did not answer within 3s"),
    ];
    for (at_login, fault, why) in faults {
        let server = Server::start(move |request| {
            if is_login(request) == at_login { fault.clone() } else { healthy(request, &json!(9)) }
        });
        let site = site_with(&server, IN_FILE);
        let softmax = RULE.replace(", atlsch, atlpr", "");
        let other = "kind: fixed, set: queue.weight, groups: [atlpr], values: {atlpr: 7}";
        site.write("policy/lab.yaml", file_policy(&[&softmax, other]));
        assert!(!site.operate("apply").says(why).stdout.contains(SECRET));
        assert_eq!(site.weights(), [1, 1, 1, 7], "{why}");
        assert_eq!(logins(&server).len(), 1);
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn the_forms_of_an_entry_give_the_login_that_they_mean() {
    let server = keystone();
    let site = site_with(&server, "{cloud: lab, project_id: p7}");
    let password = |mut user: Value, scope: Value| {
        user["password"] = SECRET.into();
        json!({"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope})
    };
    let credential = |credential: Value| json!({"identity": {"methods": ["application_credential"], "application_credential": credential}});
    let named = |name: &str, domain: Value| json!({"name": name, "domain": domain});
    let (default, uni) = (json!({"id": "default"}), json!({"name": "uni"}));
    let forms = [
        (
            BY_PASSWORD.to_owned(),
            password(named("ada", default.clone()), json!({"project": named("hep", default)})),
        ),
        (
            format!("{BY_PASSWORD}, domain_name: uni, project_domain_id: 010"),
            password(named("ada", uni.clone()), json!({"project": named("hep", json!({"id": "010"}))})),
        ),
        (
            format!("user_id: 12e3, password: {SECRET}, tenant_id: 00123456789012345678901234567890"),
            password(json!({"id": "12e3"}), json!({"project": {"id": "00123456789012345678901234567890"}})),
        ),
        (
            format!("user_id: u, password: {SECRET}, system_scope: all"),
            password(json!({"id": "u"}), json!({"system": {"all": true}})),
        ),
        (
            "application_credential_id: 1, application_credential_secret: no, project_id: p".to_owned(),
            credential(json!({"id": "1", "secret": "no"})),
        ),
        (
            "application_credential_name: n, application_credential_secret: s, username: ada, user_domain_name: uni".to_owned(),
            credential(json!({"name": "n", "secret": "s", "user": named("ada", uni)})),
        ),
    ];
    for (auth, expected) in forms {
        site.write("clouds.yaml", clouds(&server, &auth, ""));
        let mut plan = site.command("plan --config host.yaml");
        plan.env("HOME", site.path("home")).env("OS_CLIENT_CONFIG_FILE", site.path("clouds.yaml"));
        Ran::from(plan.env_remove("OS_CLIENT_SECURE_FILE").output().unwrap()).exits(0);
        assert_eq!(logins(&server).pop().unwrap(), expected);
        assert_eq!(server.requests().pop().unwrap().line, "GET /v3/projects/p7");
    }
}

#[test]
fn files_are_found_in_the_home_directory_with_anchors_and_a_secure_file() {
    let server = keystone();
    let site = site_with(&server, "{cloud: lab}");
    std::fs::remove_file(site.path("clouds.yaml")).unwrap();
    let text = format!(
        "\u{feff}shared: &shared\n  auth_url: http://{}/v3/\n  username: ada\n  password: old\n\
         clouds:\n  other: {{auth_type: v3oidcpassword, verify: false}}\n  lab:\n    \
         identity_api_version: 3\n    regions: [a, b]\n    auth:\n      <<: *shared\n      project_id: p1\n",
        server.address
    );
    site.write("home/.config/openstack/clouds.yaml", text.replace('\n', "\r\n"));
    site.write("home/.config/openstack/secure.yaml", "clouds: {lab: {auth: {password: new}}}");
    let mut apply = site.command("apply --config host.yaml");
    for name in ["XDG_CONFIG_HOME", "OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE"] {
        apply.env_remove(name);
    }
    Ran::from(apply.env("HOME", site.path("home")).output().unwrap()).exits(0);
    assert_eq!(site.weights()[0], 1000);
    assert_eq!(logins(&server)[0]["identity"]["password"]["user"]["password"], "new");
}

#[test]
fn an_entry_that_cannot_be_used_says_why_and_sends_nothing() {
    let server = keystone();
    let site = site_with(&server, IN_FILE);
    let with = |rest| clouds(&server, BY_PASSWORD, rest);
    for (text, why) in [
        (with("verify: False"), "name the cloud's authority in `cacert`"),
        (with("auth_type: v3oidcpassword"), "`auth_type` is not supported"),
        (with("cacert: absent.pem"), "absent.pem"),
        (with("").replace("lab:", "lap:"), "has no cloud `lab`"),
        (with("").replace("', ", "/v2.0', "), "v2.0 is not supported"),
        (with("").replace("http://", &format!("http://ada:{SECRET}@")), "must be an https://"),
        (with("").replace("password: ", "password: *"), "line 3 has faulty YAML"),
        (with("").replace("password: ", "password: a, password: "), "line 3 has a duplicate key"),
        (clouds(&server, "username: ada", ""), "`password` is missing"),
        ("clouds: {lab: {profile: vexxhost}}".to_owned(), "vendor profiles"),
    ] {
        site.write("clouds.yaml", text);
        holds(&site, why);
    }
    site.operate("doctor").exits(1).says("OpenStack of bfg");
    holds(&site_with(&server, ""), "gives this cluster no `openstack");
    assert!(server.requests().is_empty());
}

#[test]
fn a_daemon_keeps_its_token_until_it_nears_its_end_or_the_credentials_change() {
    let mut is_first = true;
    let server = Server::start(move |request| match std::mem::take(&mut is_first) {
        true => token("00:00:02"),
        false => healthy(request, &json!(1000)),
    });
    let site = site_with(&server, IN_FILE);
    let _daemon = site.start();
    eventually("the short token is renewed", || logins(&server).len() == 2);
    site.await_cycle();
    assert_eq!((logins(&server).len(), site.weights()[0]), (2, 1000));
    site.write("rotated", "clouds: {lab: {auth: {password: rotated}}}");
    std::fs::rename(site.path("rotated"), site.path("secure.yaml")).unwrap();
    eventually("the new password is used", || logins(&server).len() == 3);
    assert_eq!(logins(&server)[2]["identity"]["password"]["user"]["password"], "rotated");
    assert!(!site.read("log").contains(SECRET) && !site.read("log").contains("the-token"));
}
