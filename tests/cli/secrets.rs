//! A canary in every kind of secret, and a search of all that fairsync puts out.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use crate::support::csv2::{Csv2, PASSWORD};
use crate::support::daemon::FILE_CLUSTER;
use crate::support::web::{Request, Server, request};
use crate::support::*;

/// The word as text, in base64 at each offset, as a list of bytes, and in hex; and CSV2's password.
const TRACES: [&str; 8] = [
    "canary",
    "Y2FuYXJ5",
    "NhbmFye",
    "jYW5hcn",
    "99, 97, 110, 97, 114, 121",
    "63616e617279",
    PASSWORD,
    "ZmFpcnN5bmM6b3Blbi1zZXNhbWU",
];
const IN_FILES: [&str; 7] =
    ["peer", "kubernetes", "prometheus", "throttling", "reader", "webhook", "git"];
const ONE_LINE_KEY: &str = "-----BEGIN PRIVATE KEY----- canary-key -----END PRIVATE KEY-----";

const POLICY: &str = "version: 1
site: lab
groups: {atlher: {}, atljak: {}}
clusters: {nemo: {}, far: {}, bfg: {kind: command}, cloud: {kind: csv2}}
rules:
  - {name: lent, kind: contribution, ubs: [nemo, far], window: 14d, obs: cloud, set: cloud.cores_ctl, total: 100}
  - {name: turns, kind: softmax, obs: bfg, set: queue.weight, order: [atlher, atljak],
     capacity: {property: cores}, headroom: 100}
";

#[track_caller]
fn is_clean(place: &str, text: &str) {
    for trace in TRACES {
        let line = text.lines().find(|line| line.contains(trace));
        assert!(line.is_none(), "{place} has {trace}: {line:?}");
    }
}

#[track_caller]
fn has_clean_files(path: &Path) {
    match path.read_dir() {
        Ok(entries) => entries.for_each(|entry| has_clean_files(&entry.unwrap().path())),
        Err(_) => is_clean(
            &path.display().to_string(),
            &String::from_utf8_lossy(&std::fs::read(path).unwrap()),
        ),
    }
}

/// Runs a command with every log on.
#[track_caller]
fn run(site: &Site, line: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = site.command(line);
    command.env("FAIRSYNC_LOG", "trace").envs(variables.iter().copied());
    let ran = Ran::from(command.output().unwrap());
    is_clean(line, &format!("{}{}", ran.stdout, ran.stderr));
    ran
}

/// Every server in one: a peer, Kubernetes, Prometheus, Keystone, a forge and a chat.
fn working(request: &Request) -> Option<(String, String)> {
    let body = match &request.line {
        line if line.contains("/v3/auth") => {
            json!({"token": {"expires_at": "2999-01-01T00:00:00Z", "project": {"id": "p"}}})
        }
        line if line.contains("/v3/projects") => json!({"project": {"id": "p", "cores": "900"}}),
        line if line.contains("/usage") => json!({"origin": "", "closed": [], "open": []}),
        line if line.contains("/query") => json!({"status": "success", "data": {"result": []}}),
        line if line.contains("/notes") || line.contains("/comments") => json!([]),
        _ => json!({"id": 7, "items": []}),
    };
    Some(("200 OK\r\nX-Subject-Token: canary-session".to_owned(), body.to_string()))
}

/// Some servers repeat what they refuse.
fn refusing(request: &Request) -> Option<(String, String)> {
    let token = request.header("authorization").strip_prefix("Bearer ").unwrap_or_default();
    let said = format!("{} {token}{}", request.line, request.header("private-token"));
    Some(("401 No".to_owned(), json!({"message": said, "error": said}).to_string()))
}

fn host(server: &str, csv2: &str, listen: &str) -> Site {
    let site = Site::on_files("dir: policy", "");
    let at = |name| format!("{{url: 'http://{server}', token: {{file: {name}}}}}");
    let config = format!(
        "site: lab\nledger: out/ledger.db\ndrift_interval: 1s\npublish: {{file: out/published}}
policy: {{dir: policy, webhook_secret: {{file: webhook}}}}
http: {{listen: '{listen}', public: true, auth: {{tokens: [{{name: a, token: {{file: reader}}}}, {{name: b, token: {{env: WRITER}}, role: write}}]}}}}
alerts: {{webhook: {{file: chat}}, mail: {{to: a@example.org, from: b@example.org, sendmail: bin/sendmail}}}}
collectors: [{{kind: kubernetes, site_id: k8s, api: {}, prometheus: {}}}]
throttling: [{{site_id: bfg, query: up, score: HEPscore23, prometheus: {}}}]
{FILE_CLUSTER}
    openstack: {{cloud: lab, clouds_file: clouds.yaml}}
  nemo: {{ledger: {}}}
  far: {{ledger: 'http://canary-user@{server}/?key=canary-query&'}}
  cloud: {{allow: [cloud.cores_ctl], csv2: {{url: 'http://{csv2}', user: fairsync, password: {{file: csv2}}}}}}\n",
        at("kubernetes"),
        at("prometheus"),
        at("throttling"),
        at("peer"),
    );
    site.write("host.yaml", config);
    site.write("policy/lab.yaml", POLICY);
    IN_FILES.iter().for_each(|name| site.write(name, format!("canary-{name}")));
    site.write("csv2", PASSWORD);
    site.write("chat", format!("http://{server}/hooks/canary-chat"));
    let login = "username: ada, password: canary-keystone, project_id: p";
    site.write(
        "clouds.yaml",
        format!("clouds: {{lab: {{auth: {{auth_url: 'http://{server}', {login}}}}}}}"),
    );
    site.script("sendmail", "cat >> out/mail");
    let now = fairsync_model::now().timestamp();
    site.write("job", throttling::job("job", now - 900, now - 600).to_string());
    site.operate("import job").exits(0);
    site
}

fn run_daemon(site: &Site, address: &str, log_format: &str) {
    let mut command = site.command(&format!("run --config host.yaml --log-format {log_format}"));
    command.env("FAIRSYNC_LOG", "trace").env("WRITER", "canary-writer");
    let _ = std::fs::remove_file(site.path("out/published"));
    let daemon = site.start_with(command);
    let ask = |line: &str, header: &str| {
        let (status, body) = request(address, line, &[header], "");
        is_clean(line, &body);
        status
    };
    let reader = "Authorization: Bearer canary-reader";
    eventually("it has planned", || {
        ask("GET /readyz", reader) == 200 && site.path("out/mail").exists()
    });
    for path in ["", "public", "metrics", "group?name=atlher", "records"] {
        ask(&format!("GET /{path}"), reader);
    }
    for path in ["plan", "status", "history", "state"] {
        assert_eq!(ask(&format!("GET /api/v1/{path}"), reader), 200, "{path}");
    }
    ask("GET /api/v1/snapshot", reader);
    for (line, header, status) in [
        ("GET /", "Authorization: Basic YTpjYW5hcnktcmVhZGVy", 200),
        ("GET /", "Authorization: Bearer canary-wrong", 401),
        ("POST /record", "Authorization: Bearer canary-writer", 400),
        ("POST /record", reader, 403),
        ("POST /webhook", "X-Gitlab-Token: canary-webhook", 202),
        ("POST /webhook", "X-Gitlab-Token: canary-wrong", 401),
    ] {
        assert_eq!(ask(line, header), status, "{line} {header}");
    }
    daemon.stop();
    let log = site.read("log");
    assert!(log.contains("TRACE"), "{log}");
    assert_eq!(log.lines().find(|line| line.contains("inotify event:")), None);
    is_clean("the log", &log);
}

fn use_everything(server: &Server, csv2: &str, is_working: bool) -> Site {
    let (address, url) = (format!("127.0.0.1:{}", web::free_port()), &server.address);
    let site = host(url, csv2, &address);
    run_daemon(&site, &address, "text");
    run_daemon(&site, &address, "json");
    let api = format!("http://{url}");
    let variables = [
        ("WRITER", "canary-writer"),
        ("FAIRSYNC_TOKEN", "canary-environment"),
        ("GITLAB_TOKEN", "canary-gitlab"),
        ("CI_API_V4_URL", &api),
        ("CI_PROJECT_ID", "3"),
        ("CI_MERGE_REQUEST_IID", "5"),
        ("FAIRSYNC_LOG_FORMAT", if is_working { "text" } else { "json" }),
    ];
    for line in [
        "doctor --send-test-alert",
        "apply --format json",
        "explain atlher",
        "snapshot --output out/snapshot",
        "status",
        "history --format json",
        "export --refused",
        "collect kubernetes --once",
        "collect throttling --once",
        "plan --base policy --format markdown --comment",
        &format!("plan --snapshot http://ada:canary-password@{url}/file?key=canary-query"),
        &format!("migrate records --from {api} --ledger out/copy.db"),
    ] {
        let config = if line.starts_with("migrate") { "" } else { "--config host.yaml" };
        run(&site, &format!("{line} {config}"), &variables);
    }
    let agent =
        format!("agent --once --node n --url {api} --drop-in out/agent.conf --state-dir out/agent");
    run(&site, &agent, &variables).exits(1);
    has_clean_files(&site.path("out"));

    // Each was used, and none went to a reader.
    let requests = server.requests();
    let sent = format!("{requests:?}");
    for name in
        ["peer", "kubernetes", "throttling", "chat", "keystone", "query", "environment", "gitlab"]
    {
        assert!(sent.contains(&format!("canary-{name}")), "{name} was not used");
    }
    let for_people = requests.iter().filter(|request| !request.line.contains("/v3/auth"));
    for_people.for_each(|request| is_clean(&request.line, &request.body));
    site
}

#[test]
fn no_secret_shows_while_all_works() {
    let csv2 = Csv2::start(&["atlher", "atljak"], &["cloud"]);
    let site = use_everything(&Server::start(working), &csv2.server.address, true);
    assert_eq!(site.weights(), [900, 800, 1, 1]);
    assert!(site.read("out/snapshot").contains("cloud.cores_ctl"));
    assert!(site.read("out/published").contains("cloud.cores_ctl"));
}

#[test]
fn no_secret_shows_while_all_is_refused() {
    let server = Server::start(refusing);
    let (site, address) = (use_everything(&server, &server.address, false), &server.address);
    let proxy = format!("http://ada:canary-proxy@{address}");
    let proxied =
        [("http_proxy", &*proxy), ("HTTP_PROXY", &proxy), ("no_proxy", ""), ("NO_PROXY", "")];
    run(&site, "doctor --config host.yaml", &proxied).exits(1);
    assert!(
        server.requests().iter().any(|request| !request.header("proxy-authorization").is_empty())
    );

    for source in [
        format!("git: 'http://canary-user@{address}/policy.git?key=canary-query'"),
        format!("git: 'https://canary-user@{address}/p', token: {{file: git}}, timeout: 1s"),
    ] {
        site.configure(&source, "");
        run(&site, "doctor --config host.yaml", &[]).exits(1).says("policy source");
        let daemon = site.start();
        // The status may still be that of the daemon before.
        eventually("it leads", || site.read("log").contains("leading"));
        site.reports("the policy cannot be fetched");
        daemon.stop();
        is_clean("the log", &site.read("log"));
        run(&site, "status --config host.yaml --format json", &[]);
    }
}

#[test]
fn no_secret_shows_from_a_file_that_is_malformed() {
    let server = Server::start(refusing);
    let site = host(&server.address, &server.address, "127.0.0.1:0");
    let identity = "cert_file: key, key_file: key";
    let config = site.read("host.yaml");
    let config = config
        .replace("public: true", &format!("tls: {{{identity}}}"))
        .replace("user: fairsync,", &format!("user: fairsync, {identity},"))
        .replace("token: {file: peer}", identity);
    site.write("host.yaml", config);
    site.write("key", ONE_LINE_KEY);
    site.write("webhook", "canary-one\ncanary-two");
    site.write("chat", "canary-chat");
    site.write("clouds.yaml", "clouds: {lab: {auth: {password: 'canary-keystone}}}");
    run(&site, "doctor --send-test-alert --config host.yaml", &[])
        .says("it is not valid PEM")
        .says("must hold one line")
        .says("faulty YAML");
}

#[test]
fn no_secret_shows_from_a_host_config_that_holds_it() {
    let site = Site::new();
    let pasted = ONE_LINE_KEY.replace("- ", "-\n    ");
    for wrong in [
        "policy:\n  git: https://git.example.org/p\n  token:\n    canary",
        "policy: {git: 'https://git.example.org/p', token: {canary}}",
        "policy: {git: 'https://git.example.org/p', token: 'canary}",
        "policy: {git: 'https://canary@git.example.org/p', brunch: main}",
        "policy: {git: 'https://ada:canary/1@git.example.org/p'}",
        "policy: {git: 'http://git.example.org/p?key=canary'}",
        "policy: https://ada:canary@git.example.org/p",
        &format!("policy:\n  git: git@git.example.org:p\n  ssh_key: |\n    {pasted}"),
        "api_key: canary",
        "mode: dryrun # canary",
        "alerts: https://chat.example.org/canary",
        "alerts: {url: 'https://chat.example.org/canary'}",
        "http: {listen: '127.0.0.1:1', auth: canary}",
        "http:\n  listen: '127.0.0.1:1'\n  auth:\n    tokens:\n      - canary",
        "clusters: {a: {ledger: 'postgres://ada:canary@db.example.org/a'}}",
        "clusters: {a: {allow: [], csv2: {url: 'https://a.example.org', user: a, pass: canary}}}",
        "ledger: postgres://ada:canary@db.example.org/a",
        "ledger: postgres://db.example.org/a?password=canary",
        "ledger: [postgres://ada:canary@db.example.org/a\n",
        "ledger: a.db\nledger: postgres://ada:canary@db.example.org/a",
    ] {
        let ledger = if wrong.starts_with("ledger") { "" } else { "ledger: a.db\n" };
        site.write("host.yaml", format!("site: lab\nstate_dir: state\n{ledger}{wrong}\n"));
        for format in ["text", "json"] {
            let line = format!("validate --strict --config host.yaml --format {format}");
            let ran = site.run(&line).exits(1).says("host.yaml");
            is_clean(wrong, &(ran.stdout + &ran.stderr));
        }
    }
}

/// A PostgreSQL that asks for a password, passes it on, and refuses it.
fn refusing_postgres() -> (String, Receiver<String>) {
    let (listener, (sender, passwords)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut bytes = [0; 1_000];
            let _ = stream.read(&mut bytes).and_then(|_| stream.write(b"R\0\0\0\x08\0\0\0\x03"));
            let length = stream.read(&mut bytes).unwrap_or(0);
            let _ = sender.send(String::from_utf8_lossy(&bytes[..length]).into_owned());
            let _ = stream.write(b"E\0\0\0\x1cSFATAL\0C28P01\0Mrefused\0\0");
        }
    });
    (address, passwords)
}

#[test]
fn no_database_password_shows() {
    let (site, (address, passwords)) = (Site::new(), refusing_postgres());
    site.write("pgpass", "canary-malformed\n*:*:*:*:canary-file\n");
    std::fs::set_permissions(site.path("pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    for (user, query, variable, used) in [
        ("ada:canary-url", "", ("UNUSED", ""), "canary-url"),
        ("ada", "&password=canary-query&sslpassword=canary-key", ("UNUSED", ""), "canary-query"),
        ("ada", "", ("PGPASSWORD", "canary-environment"), "canary-environment"),
        ("ada", "", ("PGPASSFILE", "pgpass"), "canary-file"),
    ] {
        let url = format!("postgres://{user}@{address}/db?sslmode=disable{query}");
        site.write("host.yaml", format!("site: lab\nstate_dir: state\nledger: {url}\n"));
        for line in ["doctor", "status --log-format json"] {
            run(&site, &format!("{line} --config host.yaml"), &[variable]).exits(1).says("refused");
        }
        assert!(passwords.try_iter().collect::<String>().contains(used));
    }
    for line in [
        format!("status postgres://ada:canary@{address}/db"),
        format!("import postgres://ada:canary@{address}/db --ledger a.db"),
        format!("status --ledger postgres://ada:canary/1@{address}/db"),
        format!("status --ledger postgres:/ada:canary@{address}/db"),
        format!("status --ledger mysql://ada:canary@{address}/db"),
        "status --ledger password=canary".to_owned(),
    ] {
        run(&site, &line, &[]).exits(1);
    }
}
