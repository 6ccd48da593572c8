//! Slurm's JSON, of each version.

use serde_json::{Value, json};

use crate::*;

fn captured(name: &str) -> Found {
    let path = format!("{}/fixtures/sacct-{name}", env!("CARGO_MANIFEST_DIR"));
    let mut found = parse(std::fs::read(path).unwrap(), &Options::default()).unwrap();
    found.records.sort_by(|a, b| a.record_id.cmp(&b.record_id));
    found
}

#[test]
fn json_gives_the_records_that_the_text_does() {
    for version in ["22.05", "24.11"] {
        let (text, json) =
            (captured(&format!("{version}.txt")), captured(&format!("{version}.json")));
        assert_eq!(json.records, text.records, "{version}");
        let [first, last_task, _, requeued, suspended, running] = &json.records[..] else {
            panic!("{json:?}")
        };
        assert_eq!(
            amounts(first)[..8],
            [
                ("Cores", 2),
                ("Memory", 1_500),
                ("GPUs", 2),
                ("Billing", 2),
                ("GPUs:1g.5gb", 1),
                ("GPUs:a100", 1),
                ("NNodes", 1),
                ("license/matlab", 2)
            ]
        );
        assert_eq!(
            Vec::from_iter(amounts(first)[8..].iter().map(|one| one.0)),
            ["TotalCPU", "TotalCPUms", "MaxMemory"]
        );
        assert_eq!(
            (meta(first, "time_limit"), meta(last_task, "task_id")),
            (Some("5400"), Some("2_2"))
        );
        assert_eq!((meta(requeued, "state"), running.stop_time), (Some("REQUEUED"), None));
        assert!(meta(suspended, "ended_at").unwrap() > &*stamp(suspended.stop_time.unwrap()));
    }
}

/// Four cores for an hour, after ten minutes in the queue.
fn job() -> Value {
    json!({
        "account": "a", "cluster": "c", "job_id": 5, "name": "NAME", "state": {"current": "COMPLETED"}, "steps": [],
        "time": {"elapsed": 3600, "eligible": 1772445000, "submission": 1772445000, "start": 1772445600, "end": 1772449200, "suspended": 0, "limit": 120},
        "tres": {"allocated": [{"type": "cpu", "name": null, "count": 4}]},
    })
}

fn answer(plugin: &str, job: &Value) -> String {
    format!("{:#}", json!({"meta": {"plugin": {"type": plugin}}, "errors": [], "jobs": [job]}))
}

#[test]
fn every_shape_of_one_job_gives_one_record() {
    let usual = parse(answer("", &job()), &Options::default()).unwrap();
    assert_eq!(
        (usual.core_seconds(), &*usual.records[0].record_id),
        (vec![14_400], "slurm-c-5-1772445600")
    );
    let (mut old, mut wrapped) = (job(), job());
    old["time"]["start"] = old["time"]["eligible"].clone();
    wrapped["state"]["current"] = json!(["COMPLETED"]);
    for value in wrapped["time"].as_object_mut().unwrap().values_mut() {
        *value = json!({"set": true, "infinite": false, "number": value});
    }
    let (before, after) =
        answer("", &job()).split_once("NAME").map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    for text in [
        answer("openapi/dbv0.0.37", &old).into_bytes(),
        answer("openapi/slurmdbd", &wrapped).into(),
        format!(
            r#"{{"jobs": [], "warnings": [{{"description": "Zero jobs found"}}]}}{}"#,
            answer("", &job())
        )
        .into(),
        json!({"meta": {}, "jobs": [job()]}).to_string().into(),
        format!("[{}]", job()).into(),
        format!("{}\n", job()).into(),
        [before.as_bytes(), b"m\xfcller \\\"record_id\\\": \\\"JobStatus\\\":", after.as_bytes()]
            .concat(),
    ] {
        assert_eq!(
            parse(&text, &Options::default()).as_ref(),
            Ok(&usual),
            "{}",
            text.escape_ascii()
        );
    }
    for limit in [
        json!(null),
        json!("Infinity"),
        json!(4294967295_u32),
        json!({"set": false, "infinite": true, "number": 0}),
    ] {
        wrapped["time"]["limit"] = limit;
        assert_eq!(
            meta(&parse(answer("", &wrapped), &at_lab()).unwrap().records[0], "time_limit"),
            None
        );
    }
}

#[test]
fn a_job_may_have_more_steps_than_a_record_has_bytes() {
    let step = json!({
        "time": {"total": {"seconds": 0, "microseconds": 0}}, "submit_line": "x".repeat(2_000),
        "tres": {"requested": {"total": [{"type": "cpu", "name": "", "count": 3_000}]}},
    });
    let mut job = job();
    job["steps"] = vec![step; 1_000].into();
    let found = parse(answer("", &job), &at_lab()).unwrap();
    assert_eq!((amounts(&found.records[0])[1], found.skipped.len()), (("TotalCPU", 3_000), 1_000));
}

#[test]
fn a_failure_is_not_an_empty_list() {
    let whole = answer("", &job());
    for (text, cause) in [
        (
            "{\"jobs\": [],\n\"errors\": [{\"error\": \"Connection refused\", \"error_number\": 111}]}",
            "2: Slurm reports an error, so jobs may be missing: `Connection refused`",
        ),
        (
            r#"{"meta": {"plugin": {}}, "errors": [], "nodes": []}"#,
            "1: Slurm's answer has no `jobs`",
        ),
        (
            r#"{"jobs": [{"job_id": 1, "job_state": ["RUNNING"]}]}"#,
            "1: this is the controller's queue",
        ),
        (&whole[..whole.len() - 5], "Slurm's JSON cannot be read: EOF"),
        (
            &whole.replace("\"a\"", &format!("[{}0]", "0,".repeat(600_000))),
            "a value is longer than 1 MiB",
        ),
    ] {
        let error = parse(text, &at_lab()).unwrap_err();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}
