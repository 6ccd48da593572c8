//! Scores that follow throttling: arithmetic and faults, against a double of Prometheus.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use fairsync_model::{Time, now, stamp};
use serde_json::{Value, json};

use crate::support::daemon::HTTP;
use crate::support::eventually;
use crate::support::records::JSON;
use crate::support::throttling::{configure, host, import, job, scaled};
use crate::support::web::{Server, request};

const ONCE: &str = "collect throttling --once";
const QUERY: &str = "query: speed";

/// Where two requests meet, 1 to 8 days ago.
fn origin() -> i64 {
    (now().timestamp() - 86_400) / 600_000 * 600_000
}

/// `values` gives each series' value so many seconds after `origin`.
fn prometheus(origin: i64, values: impl Fn(i64) -> Vec<&'static str> + Send + 'static) -> Server {
    Server::start(move |request| {
        let number = |key: &str| -> i64 {
            request
                .line
                .split('&')
                .find_map(|pair| pair.strip_prefix(key))
                .unwrap()
                .parse()
                .unwrap()
        };
        let mut series = [Vec::new(), Vec::new()];
        for time in (number("start=")..=number("end=")).step_by(number("step=") as usize) {
            for (points, value) in series.iter_mut().zip(values(time - origin)) {
                points.push(json!([time, value]));
            }
        }
        let result = series.map(|values| json!({"values": values}));
        Some((
            "200 OK".into(),
            json!({"status": "success", "data": {"result": result}}).to_string(),
        ))
    })
}

#[test]
fn averages_are_exact_and_cost_two_requests_for_thousands_of_jobs() {
    let (t, speeds) =
        (origin(), [("1", 1000), ("0.5", 500), ("0.731", 731), ("0", 0), ("1.2", 1200)]);
    let at = move |second: i64| speeds[second.div_euclid(60).rem_euclid(5) as usize];
    let server = prometheus(t, move |second| vec![at(second).0]);
    let site = host(&server.address, QUERY, "");
    // Many share a stop, so that pages end among equals.
    let runs = Vec::from_iter((0..4_500).map(|n| (n % 7 * 97 - 240, n * 13 % 1_000)));
    let jobs = runs.iter().enumerate();
    let jobs = jobs.map(|(n, (stop, length))| job(&format!("j{n}"), t + stop - length, t + stop));
    import(&site, &Vec::from_iter(jobs), "");
    site.operate(ONCE).exits(0).says("500 records scaled");
    assert_eq!(server.requests().len(), 2);
    let found = scaled(&site);
    for (n, &(stop, length)) in runs.iter().enumerate() {
        let (start, seconds) = (stop - length, length.max(1));
        let sum: i64 = (start..start + seconds).map(|second| at(second).1).sum();
        let millionths = (sum * 20_000 + seconds) / (2 * seconds);
        assert_eq!(found[format!("j{n}")], millionths as f64 / 1e6, "{start} to {stop}");
    }
    site.operate(ONCE).exits(0).says("0 records scaled");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn no_factor_is_made_up_and_a_gap_is_tried_again() {
    let (t, filled) = (origin(), Arc::new(AtomicBool::new(false)));
    let is_filled = filled.clone();
    let server = prometheus(t, move |second| match second / 60 {
        ..=-1 => vec![],
        1 if !is_filled.load(SeqCst) => vec![],
        3 => vec!["NaN"],
        4 => vec!["-0.1"],
        5 => vec!["80"],
        6 => vec!["+Inf"],
        7 => vec!["1", "1"],
        _ => vec!["0.5"],
    });
    let site = host(&server.address, QUERY, "");
    let mut jobs =
        Vec::from_iter((0..8).map(|n| job(&format!("m{n}"), t + n * 60, t + n * 60 + 60)));
    let mut others = ["open", "foreign", "bare"].map(|id| job(id, t, t + 60));
    others[0]["stop_time"] = Value::Null;
    others[1]["meta"]["site_id"] = json!(["nemo"]);
    others[2]["components"][0]["scores"] = json!([]);
    jobs.extend(others.into_iter().chain([job("ancient", 0, t + 60)]));
    import(&site, &jobs, "");
    site.operate(ONCE)
        .exits(1)
        .says(&format!(
            "m1: the series has a gap at {}",
            stamp(Time::from_timestamp(t + 60, 0).unwrap())
        ))
        .says("2 records not scaled, since the series has a gap")
        .says("4 records not scaled, since the query's value is not from 0 to max_factor")
        .says("m7: the query gives several series")
        .says("bare: the raw score is missing");
    assert_eq!(scaled(&site), json!({"m0": 5.0, "m2": 5.0}));
    assert_eq!(server.requests().len(), 2);
    filled.store(true, SeqCst);
    site.operate(ONCE).exits(1).says("1 record scaled");
    assert_eq!(scaled(&site), json!({"m0": 5.0, "m1": 5.0, "m2": 5.0}));
}

#[test]
fn a_record_that_comes_again_keeps_its_scaled_score_only_while_that_holds() {
    let t = origin();
    let server = prometheus(t, |second| vec![if second < 60 { "0.5" } else { "1" }]);
    let site = host(&server.address, QUERY, "");
    let mut jobs = ["same", "longer", "faster", "renamed"].map(|id| job(id, t, t + 60));
    import(&site, &jobs, "");
    site.operate(ONCE).exits(0).says("4 records scaled");
    import(&site, &jobs, "").says("4 repeated");
    jobs[1] = job("longer", t, t + 120);
    jobs[2]["components"][0]["scores"][0]["value"] = json!(20.0);
    jobs[3]["meta"]["user_id"] = json!(["other"]);
    import(&site, &jobs, "--replace").says("3 updated");
    assert_eq!(scaled(&site), json!({"same": 5.0, "renamed": 5.0}));
    site.operate(ONCE).exits(0).says("2 records scaled");
    assert_eq!(scaled(&site), json!({"same": 5.0, "renamed": 5.0, "longer": 7.5, "faster": 10.0}));

    // Another query changes nothing until the range is redone, and then only where it has data.
    let other = prometheus(t, |second| if second < 60 { vec!["0.25"] } else { vec![] });
    configure(&site, &other.address, QUERY, "");
    site.operate(ONCE).exits(0).says("0 records scaled");
    site.operate("collect throttling --from 10d").exits(1).says("longer: the series has a gap");
    assert_eq!(scaled(&site), json!({"same": 2.5, "renamed": 2.5, "longer": 7.5, "faster": 5.0}));
}

#[test]
fn an_answer_in_doubt_scales_nothing() {
    let t = origin();
    let series = json!({"result": [{"values": [[t, "1"]]}]});
    let off_step = json!({"result": [{"values": [[t + 1, "1"]]}]});
    for (head, body, why) in [
        ("400 Bad", json!({"status": "error", "error": "parse error"}), "400: parse error"),
        ("200 OK", json!("<html>"), "200: no series"),
        (
            "200 OK",
            json!({"status": "success", "data": series, "warnings": ["partial"]}),
            "partial",
        ),
        ("200 OK", json!({"status": "success", "data": off_step}), "not asked for"),
    ] {
        let server = Server::start(move |_| Some((head.into(), body.to_string())));
        let site = host(&server.address, QUERY, "");
        import(&site, &[job("a", t, t + 60)], "");
        site.operate(ONCE).exits(1).says(why);
        assert_eq!(scaled(&site), json!({}));
    }
}

#[test]
fn the_daemon_scales_what_comes_over_http_and_shows_gaps() {
    let t = origin();
    let server = prometheus(t, |second| match second {
        0..60 => vec!["0.5"],
        60..120 => vec!["1"],
        _ => vec![],
    });
    let site = host(&server.address, &format!("{QUERY}, interval: 1s"), HTTP);
    let daemon = site.start();
    let send = |method: &str, record: Value| {
        let line = format!("{method} /record");
        assert_eq!(request(&daemon.address(), &line, &[JSON], &record.to_string()).0, 200);
    };
    send("POST", job("a", t, t + 60));
    eventually("it is scaled", || scaled(&site) == json!({"a": 5.0}));
    send("PUT", job("a", t, t + 120));
    eventually("its new run is scaled", || scaled(&site) == json!({"a": 7.5}));
    send("POST", job("b", t, t + 180));
    eventually("status tells", || site.operate("status").stdout.contains("the series has a gap"));
}

#[test]
fn a_mistaken_entry_is_refused() {
    let site = host("127.0.0.1:1", "query: speed, step: 1s, max_factor: 100", "");
    let config = site.read("host.yaml").replace("HEPscore23", "HEPscore23_throttled");
    site.write("host.yaml", config);
    site.operate(ONCE).exits(1).says("from 10s to 1h").says("from 1 to 10").says("already scaled");
}
