//! A job or step of Slurm's JSON as the cells that sacct would print for it.

use serde_json::Value;

use crate::sacct::Field;

pub type Cells = Vec<(Field, String)>;
/// By path below a job or a step.
pub type Values = std::collections::BTreeMap<String, Value>;

/// The values that are read of a job and of a step.
pub const OF_JOB: [&str; 15] = [
    "/job_id",
    "/cluster",
    "/account",
    "/user",
    "/partition",
    "/qos",
    "/state/current",
    "/time",
    "/tres/allocated",
    "/array/job_id",
    "/array/task_id",
    "/het/job_id",
    "/het/job_offset",
    "/job_state",
    "/required/CPUs",
];
pub const OF_STEP: [&str; 4] =
    ["/time/total", "/tasks/count", "/tres/requested/max", "/tres/requested/total"];

/// Slurm's 32-bit marks for "not set" and "infinite" start here.
const NO_VALUE: u64 = 0xffff_fffe;

fn at<'a>(values: &'a Values, path: &str) -> &'a Value {
    values.get(path).unwrap_or(&Value::Null)
}

/// A number is plain, null, or from 23.02 on `{"set": true, "infinite": false, "number": 1}`.
fn number(value: &Value) -> Option<u64> {
    match value {
        Value::Object(_) if value["set"] == false || value["infinite"] == true => None,
        Value::Object(_) => value["number"].as_u64(),
        plain => plain.as_u64(),
    }
}

fn small(value: &Value) -> Option<u64> {
    number(value).filter(|&number| number < NO_VALUE)
}

fn shown(number: Option<u64>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| shown(number(value)), str::to_owned)
}

/// Of `{"seconds": 1, "microseconds": 500}`.
fn microseconds(time: &Value) -> Option<u64> {
    let seconds = number(&time["seconds"])?.checked_mul(1_000_000)?;
    seconds.checked_add(number(&time["microseconds"]).unwrap_or(0))
}

/// As TotalCPU, which drops the milliseconds from an hour on.
fn cpu_time(microseconds: u64) -> String {
    match microseconds / 1_000_000 {
        seconds @ 3_600.. => seconds.to_string(),
        seconds => format!("{seconds}.{:03}", microseconds / 1_000 % 1_000),
    }
}

fn resources(list: &Value) -> impl Iterator<Item = (String, u64)> {
    list.as_array().into_iter().flatten().filter_map(|tres| {
        let kind = tres["type"].as_str()?;
        let name = tres["name"].as_str().filter(|name| !name.is_empty());
        Some((
            name.map_or(kind.to_owned(), |name| format!("{kind}/{name}")),
            number(&tres["count"])?,
        ))
    })
}

fn resource(list: &Value, wanted: &str) -> Option<u64> {
    resources(list).find_map(|(name, count)| (name == wanted).then_some(count))
}

/// A word, or from 23.11 on a list of the state and its flags. sacct prints a flag in its place.
fn state(value: &Value) -> String {
    let words: Vec<&str> =
        value.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let flags = [
        "COMPLETING",
        "STAGE_OUT",
        "CONFIGURING",
        "RESIZING",
        "REQUEUED",
        "REQUEUE_FED",
        "REQUEUE_HOLD",
        "SPECIAL_EXIT",
        "STOPPED",
        "REVOKED",
    ];
    let word = flags.into_iter().find(|flag| words.contains(flag)).or(words.first().copied());
    word.map_or_else(|| text(value), str::to_owned)
}

/// The step's cells, and its CPU time in microseconds.
pub fn step(values: &Values) -> (Cells, u64) {
    let used = microseconds(at(values, "/time/total"));
    let mut cells = vec![
        (Field::CpuTime, used.map(cpu_time).unwrap_or_default()),
        (Field::Tasks, shown(small(at(values, "/tasks/count")))),
        (Field::MaxRss, shown(resource(at(values, "/tres/requested/max"), "mem"))),
    ];
    // What the tasks used stands under `requested`, with CPU time in milliseconds.
    cells.extend(values.get("/tres/requested/total").map(|usage| {
        let sampled = resource(usage, "cpu").map(|used| format!("cpu={}", used / 1_000));
        (Field::Usage, sampled.unwrap_or_default())
    }));
    (cells, used.unwrap_or(0))
}

/// `steps` is the sum of the steps' CPU times, which only newer versions of sacct put into the job.
/// Nothing for a running job whose start cannot be told.
pub fn job(values: &Values, steps: u64, has_false_starts: bool) -> Option<Cells> {
    let (time, value) = (at(values, "/time"), |path| at(values, path));
    let instant = |key: &str| small(&time[key]).filter(|&seconds| seconds > 0);
    let (mut start, end, elapsed) = (instant("start"), instant("end"), small(&time["elapsed"]));
    let allocated = value("/tres/allocated");
    if has_false_starts && start == instant("eligible") && resources(allocated).next().is_some() {
        start = end?.checked_sub(elapsed.unwrap_or(0) + small(&time["suspended"]).unwrap_or(0));
    }
    let part = |job, mark, index| {
        Some(format!("{}{mark}{}", small(value(job)).filter(|&job| job > 0)?, small(value(index))?))
    };
    let task = part("/array/job_id", '_', "/array/task_id").or(part(
        "/het/job_id",
        '+',
        "/het/job_offset",
    ));
    let tres: Vec<_> =
        resources(allocated).map(|(name, count)| format!("{name}={count}")).collect();
    Some(vec![
        (Field::RawId, text(value("/job_id"))),
        (Field::Id, task.unwrap_or_default()),
        (Field::Cluster, text(value("/cluster"))),
        (Field::Account, text(value("/account"))),
        (Field::User, text(value("/user"))),
        (Field::Partition, text(value("/partition"))),
        (Field::Qos, text(value("/qos"))),
        (Field::State, state(value("/state/current"))),
        (Field::Submit, shown(instant("submission"))),
        (Field::Start, shown(start)),
        (Field::End, shown(end)),
        (Field::Elapsed, shown(elapsed)),
        (Field::LimitMinutes, shown(small(&time["limit"]))),
        (Field::Cores, shown(resource(allocated, "cpu").or(small(value("/required/CPUs"))))),
        (Field::Tres, tres.join(",")),
        (Field::CpuTime, cpu_time(microseconds(&time["total"]).unwrap_or(0).max(steps))),
    ])
}
