use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::records::*;
use crate::support::web::request;
use crate::support::*;

fn guarded() -> (Site, String) {
    let (site, address) = Site::ledger_server(
        "auth: {tokens: [{name: ci, token: {file: read}}, {name: nemo, token: {file: write}, role: [write, report], sites: [nemo]}]}",
    );
    site.write("read", "the-readers-token-0123456789");
    site.write("write", "the-writers-token-0123456789");
    (site, address)
}

const READER: &str = "Authorization: Bearer the-readers-token-0123456789";
const WRITER: &str = "Authorization: Bearer the-writers-token-0123456789";

#[test]
fn every_route_refuses_a_missing_or_wrong_credential() {
    let (site, address) = guarded();
    let daemon = site.start();
    daemon.address();
    let described: Value =
        serde_json::from_str(&request(&address, "GET /api/v1/openapi.json", &[READER], "").1)
            .unwrap();
    // A route that is served and not described would escape this test.
    let source = include_str!("../../reconciler/daemon/src/http/routes.rs");
    for path in source.split(".route(\"").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        let is_open = ["/healthz", "/readyz", "/webhook", "/public"].contains(&path);
        assert!(is_open || described["paths"].get(path).is_some(), "{path}");
    }
    let paths = described["paths"].as_object().unwrap();
    for (path, methods) in paths.iter().filter(|(path, _)| *path != "/public") {
        for method in methods.as_object().unwrap().keys() {
            let line = format!("{} {}", method.to_uppercase(), path.replace("{id}", "a"));
            let status = |header| request(&address, &line, &[JSON, header], "{}").0;
            for wrong in [
                "Accept: */*",
                "Authorization: Bearer ",
                "Authorization: Bearer the-readers-token",
                "Authorization: Basic the-writers-token-0123456789",
            ] {
                assert_eq!(status(wrong), 401, "{line} with {wrong}");
            }
            let writes = method != "get" && path != "/api/v1/usage";
            let (right, other) = if writes { (WRITER, READER) } else { (READER, WRITER) };
            assert!(![0, 401, 403, 405].contains(&status(right)), "{line}");
            assert_eq!(status(other), if path == "/health_check" { 200 } else { 403 }, "{line}");
        }
    }
    assert_ne!(request(&address, "POST /webhook", &[], "").0 / 100, 2);
}

#[test]
fn a_wrong_method_is_refused_before_it_is_named() {
    let (site, address) = guarded();
    let daemon = site.start();
    daemon.address();
    for (line, expected) in [
        ("GET /nowhere", [404, 404, 404]),
        ("POST /healthz", [405, 405, 405]),
        ("POST /health_check", [401, 405, 405]),
        ("POST /", [401, 403, 405]),
        ("DELETE /records", [401, 403, 405]),
        ("GET /api/v1/records", [401, 405, 403]),
        ("PUT /api/v1/usage", [401, 405, 403]),
        ("PUT /api/v1/pools/a/b", [401, 403, 405]),
        ("DELETE /record/a", [401, 403, 404]),
    ] {
        let status = |header| request(&address, line, &[header], "").0;
        assert_eq!(["Accept: */*", READER, WRITER].map(status), expected, "{line}");
    }
}

#[test]
fn a_writer_can_touch_only_its_own_sites_records() {
    let (site, address) = guarded();
    site.write("theirs.json", record("theirs", "bfg", "atlher").to_string());
    site.run("import theirs.json --ledger ledger.db").exits(0);
    let (before, daemon) = (site.exported(), site.start());
    daemon.address();
    let send = |line, body: Value| request(&address, line, &[JSON, WRITER], &body.to_string());
    let mut both = record("both", "nemo", "atlher");
    both["meta"]["site_id"] = json!(["nemo", "bfg"]);
    let mut closing = record("theirs", "nemo", "atlher");
    closing["stop_time"] = json!("2026-01-13T00:00:01Z");
    assert_eq!(send("POST /record", record("new", "bfg", "atlher")).0, 403);
    assert_eq!(send("POST /record", both).0, 403);
    assert_eq!(send("PUT /record", closing.clone()).0, 403);
    let (_, receipt) = send(
        "POST /api/v1/records",
        json!({"records": [closing, record("more", "bfg", "atlher")], "on_clash": "overwrite"}),
    );
    assert_eq!(objects(&receipt)[0]["forbidden"], 2);
    assert_eq!(objects(&site.run("export --refused --ledger ledger.db").stdout).len(), 4);
    assert_eq!(send("POST /api/v1/records", record("bare", "nemo", "atlher")).0, 400);
    assert_eq!(site.exported(), before);
    assert_eq!(send("POST /record", record("own", "nemo", "atlher")).0, 200);
    assert_eq!(site.exported().len(), 2);
}

const ROLES: [&str; 8] = ["read", "write", "report", "node", "usage", "metrics", "preview", "view"];

/// Every route, and the roles that open it.
const ROUTES: [(&str, &str); 27] = [
    ("GET /", "read view"),
    ("GET /group", "read view"),
    ("GET /explain", "read view"),
    ("GET /history", "read view"),
    ("GET /statement", "read view"),
    ("GET /metrics", "read metrics"),
    ("GET /api/v1/openapi.json", "read"),
    ("GET /api/v1/plan", "read"),
    ("GET /api/v1/status", "read"),
    ("GET /api/v1/state", "read"),
    ("GET /api/v1/history", "read"),
    ("GET /api/v1/nodes/{node}", "read node"),
    ("GET /api/v1/pools/{cluster}/{pool}", "read node"),
    ("PUT /api/v1/pools/{cluster}/{pool}/report", "report"),
    ("GET /api/v1/snapshot", "read preview"),
    ("POST /api/v1/usage", "read usage"),
    ("POST /api/v1/records", "write"),
    ("POST /record", "write"),
    ("PUT /record", "write"),
    ("GET /record/{id}", "read"),
    ("GET /records", "read"),
    ("POST /records", "write"),
    ("GET /health_check", "read write report node usage metrics preview view"),
    ("GET /healthz", "anyone"),
    ("GET /readyz", "anyone"),
    ("POST /webhook", "anyone"),
    ("GET /public", "anyone"),
];

/// The method and path of each route in the daemon's source.
fn served() -> BTreeSet<String> {
    let source = include_str!("../../reconciler/daemon/src/http/routes.rs");
    let method = regex::Regex::new(r"\b([a-z_]+)\([a-z_]+::").unwrap();
    let mut all = BTreeSet::new();
    for route in source.split(".route(").skip(1) {
        let (path, before) = (route.split('"').nth(1).unwrap(), all.len());
        let methods = method.captures_iter(route.split(';').next().unwrap());
        all.extend(methods.map(|found| format!("{} {path}", found[1].to_uppercase())));
        assert!(all.len() > before, "no method is known of {route}");
    }
    all
}

#[test]
fn every_route_is_tried_with_every_role() {
    assert_eq!(served(), ROUTES.map(|(line, _)| line.to_owned()).into());
    let schema = fairsync_engine::config::schema().to_string();
    assert!(schema.contains(&format!("\"^({})$\"", ROLES.join("|"))), "a role is not tried");

    let token = |role| {
        let groups = if role == "view" { ", groups: hep" } else { "" };
        format!("{{name: {role}, role: {role}, token: {{file: {role}}}{groups}}}")
    };
    let proxy = "{name: proxy, role: view, token: {file: proxy}, header: Who, viewers: {ann: hep}}";
    let tokens = ROLES.map(token).join(", ");
    let (site, address) =
        Site::ledger_server(&format!("public: true, auth: {{tokens: [{tokens}, {proxy}]}}"));
    ROLES.iter().chain(&["proxy"]).for_each(|role| site.write(role, role));
    let daemon = site.start();
    daemon.address();
    let ask = |role: &str, line: &str, body: &str| {
        request(&address, line, &[JSON, "Who: ann", &format!("Authorization: Bearer {role}")], body)
    };
    for (line, open_to) in ROUTES {
        for token in ROLES.into_iter().chain(["proxy", "wrong"]) {
            let role = token.replace("proxy", "view");
            let status = ask(token, line, "{}").0;
            if open_to == "anyone" || open_to.split(' ').any(|one| one == role) {
                assert!(![0, 401, 403, 405].contains(&status), "{line} as {token}: {status}");
            } else {
                assert_eq!(status, if token == "wrong" { 401 } else { 403 }, "{line} as {token}");
            }
        }
    }
    let sums_by = |key: &str| {
        let measure = json!([{"component": "Cores", "cumulative": false}]);
        let query = json!({"keys": ["collector_type", key], "measure": measure, "from": "2026-01-01T00:00:00Z", "to": AT});
        ask("usage", "POST /api/v1/usage", &query.to_string()).0
    };
    assert_eq!(["group_id", "user_id", &"k".repeat(257)].map(sums_by), [200, 403, 400]);
}
