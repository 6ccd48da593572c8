//! Programs, servers and clients that do not stop.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::daemon::{HTTP, fixed, weights};
use crate::support::web::{Server, request};
use crate::support::*;

/// Writes `start`, and then `piece` until the other side hangs up.
fn flood(mut stream: &TcpStream, start: &str, piece: &str) {
    let pieces = piece.repeat((1 << 16) / piece.len());
    let _ = stream.write_all(start.as_bytes());
    while stream.write_all(pieces.as_bytes()).is_ok() {}
}

/// The URL of a server whose every answer has no end.
fn endless(start: &'static str, piece: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream).lines().map_while(Result::ok);
            head.take_while(|line| !line.is_empty()).for_each(drop);
            flood(&stream, &format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{start}"), piece);
        }
    });
    url
}

fn answering(body: String) -> Server {
    Server::start(move |_| Some(("200 OK".to_owned(), body.clone())))
}

fn collecting(keys: &str) -> Site {
    Site::host("dir: policy", &format!("collectors: [{{site_id: lab, {keys}}}]"))
}

#[test]
fn a_client_program_that_prints_without_end_is_stopped() {
    const TOO_MUCH: &str = "it printed more than 256 MiB";
    for (kind, setting, program, script) in [
        ("slurm", "qos.priority", "scontrol", "cat /dev/zero"),
        ("slurm", "qos.priority", "scontrol", "cat /dev/zero >&2 & cat /dev/zero"),
        ("htcondor", "group.quota", "condor_config_val", "cat /dev/zero"),
    ] {
        let site = Site::new();
        site.write("policy/lab.yaml", policy(&[&fixed(setting, [1; 4])]).replace("slurm", kind));
        site.script(program, script);
        site.refuses("plan --policy policy", TOO_MUCH);
    }
    let site = Site::on_files("dir: policy", "");
    site.write("policy/lab.yaml", weights([1; 4]));
    site.script("show", "cat /dev/zero");
    site.refuses("plan --config host.yaml", TOO_MUCH);
    for (kind, program) in [("slurm", "sacct"), ("htcondor", "condor_q")] {
        let site = collecting(&format!("kind: {kind}"));
        site.script("sacctmgr", "true");
        site.script(program, "cat /dev/zero");
        site.refuses(&format!("collect {kind} --once --config host.yaml"), TOO_MUCH);
    }
}

#[test]
fn a_job_with_a_huge_host_list_is_set_aside() {
    let site = collecting("kind: slurm, backlog: 1h, scores: [{name: s, value: 1, nodes: n}]");
    let now = fairsync_model::now().timestamp();
    let lists = [
        "n[1-4000000000]x[2-1]".to_owned(),
        "n[1]".repeat(100_000),
        format!("n[{}-1]", "0".repeat(70_000)),
    ];
    let row =
        |(nodes, id)| format!("lab|{id}|a|u|p|q|COMPLETED|{now}|{now}|0|1|cpu=1|0|{nodes}||\n");
    site.write("rows", lists.iter().zip(1..).map(row).collect::<String>());
    site.stand_in_for_sacct("cat rows");
    let ran = Ran::from(site.capped("collect slurm --once --config host.yaml").output().unwrap());
    assert_eq!(ran.exits(0).stderr.matches("set aside: its NodeList cannot be read").count(), 3);
}

#[test]
fn an_endless_list_of_records_is_refused() {
    let record = r#"{"record_id":"r","components":[],"start_time":"2026-01-01T00:00:00Z"}"#;
    for (start, piece, reason) in [
        ("[", " ", "none ends within 1 MiB"),
        ("{\"record_id\":\"", "x", "none ends within 1 MiB"),
        ("{\"unknown\":", "[", "none ends within 1 MiB"),
        ("", record, "sent more than the 1000 records that were asked for"),
    ] {
        let line = format!("migrate records --ledger ledger.db --from {}", endless(start, piece));
        Site::new().refuses(&line, reason);
    }
}

#[test]
fn an_endless_answer_is_refused() {
    let (url, site) = (endless("[", "0,"), collecting("kind: slurm"));
    site.write("policy/lab.yaml", policy(&[PRIORITIES]));
    site.refuses(&format!("plan --policy policy --snapshot {url}"), "larger than 256 MiB");
    site.refuses(&format!("plan --policy policy --offline --ledger {url}"), "larger than 256 MiB");
    let agent = format!("agent --once --node n1 --drop-in d --state-dir a --url {url}");
    site.refuses(&agent, "larger than 1 MiB");
    collecting(&format!("kind: kubernetes, api: '{url}'"))
        .refuses("collect kubernetes --once --config host.yaml", "larger than 256 MiB");
}

#[test]
fn csv2_and_keystone_cannot_flood() {
    let (url, many) = (endless("[", "0,"), answering(format!("[{}0]", "0,".repeat(8_000_000))));
    let site = Site::new();
    site.write(
        "policy/lab.yaml",
        policy(&[&fixed("cloud.cores_ctl", [1; 4])]).replace("slurm", "csv2"),
    );
    site.write("password", "secret");
    site.write(
        "clouds.yaml",
        format!("clouds: {{c: {{auth_url: '{url}', username: u, password: p}}}}"),
    );
    let connect = |url: &str| {
        let csv2 = format!("csv2: {{url: '{url}', user: u, password: {{file: password}}}}");
        let openstack = "openstack: {cloud: c, clouds_file: clouds.yaml}";
        let keys = format!("kind: csv2, allow: [cloud.cores_ctl], {csv2}, {openstack}");
        site.configure("dir: policy", &format!("clusters: {{bfg: {{{keys}}}}}"));
    };
    connect(&url);
    site.refuses("plan --config host.yaml", "larger than 32 MiB");
    connect(&format!("http://{}", many.address));
    site.refuses("plan --config host.yaml", "more than 2000000 values");
    site.refuses("doctor --config host.yaml", "larger than 4 MiB");
}

#[test]
fn a_list_of_pods_that_never_ends_or_is_all_commas_is_refused() {
    let page = |token: usize| format!(r#"{{"items": [], "metadata": {{"continue": "{token}"}}}}"#);
    let mut pages = (0..).map(page);
    for (server, reason) in [
        (answering(page(0)), "a page leads to itself"),
        (
            Server::start(move |_| Some(("200 OK".to_owned(), pages.next()?))),
            "more than 300000 pods",
        ),
        (answering(format!("[{}0]", "0,".repeat(8_000_000))), "more than 2000000 values"),
        (answering("[".repeat(1_000_000)), "no list of pods"),
    ] {
        collecting(&format!("kind: kubernetes, api: 'http://{}'", server.address))
            .refuses("collect kubernetes --once --config host.yaml", reason);
    }
}

#[test]
fn the_daemon_outlives_endless_and_deeply_nested_requests() {
    let site = Site::on_files("dir: policy", HTTP);
    site.write("policy/lab.yaml", weights([1; 4]));
    let daemon = site.start_with(site.capped("run --config host.yaml"));
    let (address, json) = (daemon.address(), "Content-Type: application/json");
    let body = format!("HTTP/1.1\r\n{json}\r\nContent-Length: 99999999999\r\n\r\n[");
    for (start, status) in [
        ("GET /records?".to_owned(), "431"),
        ("GET / HTTP/1.1\r\nCookie: ".to_owned(), "431"),
        (format!("POST /record {body}"), "413"),
        (format!("POST /records {body}"), "413"),
        (format!("POST /api/v1/records {body}"), "413"),
        (format!("POST /api/v1/usage {body}"), "413"),
        (format!("PUT /api/v1/pools/c/p/report {body}"), "413"),
    ] {
        let (stream, mut answer) = (TcpStream::connect(&address).unwrap(), [0; 12]);
        std::thread::scope(|scope| {
            scope.spawn(|| flood(&stream, &start, "0"));
            (&stream).read_exact(&mut answer).unwrap();
        });
        assert_eq!(str::from_utf8(&answer[9..]), Ok(status), "{start}");
    }
    let deep = format!("{{\"unknown\": {}", "[".repeat(1_000_000));
    for line in ["POST /record", "PUT /record", "POST /api/v1/records", "POST /api/v1/usage"] {
        assert_eq!(request(&address, line, &[json], &deep).0, 400, "{line}");
    }
    assert_eq!(daemon.get("/healthz").0, 200);
    daemon.stop();
}
