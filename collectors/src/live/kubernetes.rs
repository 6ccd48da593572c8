//! Pods from the API server, and what they used from Prometheus.

use std::collections::BTreeMap;

use fairsync_model::{
    CORES, Component, Decimal, GROUP_ID, MILLION, Record, Span, Time, parse_time,
};
use serde_json::Value;

use super::{Cursor, Host, Service, Sighting};
use crate::job::{Job, Nodes, Odd};
use crate::table;

/// A pod's last samples may still be on their way to Prometheus for this long.
const SCRAPE_DELAY: Span = Span::from_seconds(300);
/// Twice what Kubernetes is built for.
const MOST_PODS: usize = 300_000;
const PAGE: usize = 500;

pub async fn read(
    host: &dyn Host,
    namespace: Option<&str>,
    selector: Option<&str>,
    cursor: &Cursor,
    now: Time,
) -> Result<Sighting, String> {
    let path = namespace.map_or("/api/v1/pods".to_owned(), |namespace| {
        format!("/api/v1/namespaces/{namespace}/pods")
    });
    let (mut sighting, mut token, mut prometheus_is_up) =
        (Sighting::default(), String::new(), true);
    let settled: std::collections::HashSet<&String> = cursor.marks.iter().collect();
    // A page that a selector has thinned out counts as a full one, so that empty ones end too.
    let (limit, mut listed) = (PAGE.to_string(), 0);
    loop {
        let query = [
            ("limit", &*limit),
            ("labelSelector", selector.unwrap_or_default()),
            ("continue", &token),
        ];
        let (status, page) = host
            .get(Service::Kubernetes, &path, &query)
            .await
            .ok_or("no API server is configured")??;
        let next = page["metadata"]["continue"].as_str().unwrap_or_default().to_owned();
        // An expired token comes with another, which goes on from the same pod.
        if !(page["items"].is_array() && status == 200 || status == 410 && !next.is_empty()) {
            return Err(format!(
                "the API server answered {status}: {}",
                page["message"].as_str().unwrap_or("no list of pods")
            ));
        }
        for pod in page["items"].as_array().into_iter().flatten() {
            let id = format!("k8s-{}", text(&pod["metadata"]["uid"]));
            if settled.contains(&id) {
                sighting.marks.push(id.clone());
                sighting.unchanged.insert(id);
                continue;
            }
            let mut job = job(pod, &id)
                .map_err(|reason| Odd { id: id.clone(), reason, body: pod["status"].to_string() })
                .transpose();
            if let Some(Ok(Job { record: record @ Record { stop_time: Some(_), .. }, .. })) =
                &mut job
            {
                // Without Prometheus the record goes as it is, and a later poll completes it.
                prometheus_is_up =
                    prometheus_is_up && add_measurements(host, pod, record).await.is_ok();
                // Sending it again would wipe the figures that an earlier poll found.
                if !prometheus_is_up
                    && cursor.seen.contains_key(&id)
                    && !cursor.open.contains_key(&id)
                {
                    sighting.unchanged.insert(id);
                    continue;
                }
                let is_final = prometheus_is_up
                    && record.stop_time.is_some_and(|stop| now - stop > SCRAPE_DELAY.delta());
                sighting.marks.extend(is_final.then_some(id));
            }
            sighting.jobs.extend(job);
        }
        listed += list(&page["items"]).len().max(PAGE);
        if next.is_empty() {
            return Ok(sighting);
        } else if next == token {
            return Err(
                "the API server's list of pods never ends: a page leads to itself".to_owned()
            );
        } else if listed >= MOST_PODS {
            return Err(format!(
                "the API server lists more than {MOST_PODS} pods; give a `namespace`"
            ));
        }
        token = next;
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Nothing for a pod that has not run.
fn job(pod: &Value, id: &str) -> Result<Option<Job>, String> {
    let (metadata, status) = (&pod["metadata"], &pod["status"]);
    let Some(start) = status["startTime"].as_str() else { return Ok(None) };
    let containers =
        list(&status["containerStatuses"]).iter().chain(list(&status["initContainerStatuses"]));
    // The start time is set before the images are pulled, which may never succeed.
    let has_run = |container: &&Value| {
        ["running", "terminated"].iter().any(|state| container["state"][state].is_object())
            || container["lastState"]["terminated"].is_object()
    };
    let time = |value: &Value| parse_time(value.as_str()?).ok();
    let ends: Vec<_> = containers
        .filter(has_run)
        .map(|container| time(&container["state"]["terminated"]["finishedAt"]))
        .collect();
    let stop_time = match text(&status["phase"]) {
        "Pending" if ends.is_empty() => return Ok(None),
        "Succeeded" | "Failed" => {
            // A container lost to an eviction has no end; the pod's last change stands in for it.
            let conditions = list(&status["conditions"]).iter().filter(|_| ends.contains(&None));
            let changes = conditions.map(|condition| time(&condition["lastTransitionTime"]));
            let Some(end) = changes.chain(ends.iter().copied()).flatten().max() else {
                return Ok(None);
            };
            Some(end)
        }
        _ => None,
    };
    let (cores, memory) = (request(pod, "cpu")?, request(pod, "memory")?);
    let up = |amount: i128, unit: i128| {
        i64::try_from(amount.unsigned_abs().div_ceil(unit.unsigned_abs()))
            .map_err(|_| "a request is too large")
    };
    let mut components = vec![
        Component::unscored(CORES, up(cores, MILLION)?),
        Component::unscored("MilliCores", up(cores, 1_000)?),
        Component::unscored("Memory", up(memory, MILLION << 20)?),
    ];
    components.extend(
        Some(up(request(pod, "nvidia.com/gpu")?, MILLION)?)
            .filter(|&gpus| gpus > 0)
            .map(|gpus| Component::unscored("GPUs", gpus)),
    );
    let (namespace, node) = (text(&metadata["namespace"]), text(&pod["spec"]["nodeName"]));
    let plain = [
        ("namespace", namespace),
        ("name", text(&metadata["name"])),
        ("node", node),
        ("serviceaccount", text(&pod["spec"]["serviceAccountName"])),
    ];
    let mut fields: BTreeMap<String, String> =
        plain.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    for kind in ["label", "annotation"] {
        let entries = metadata[format!("{kind}s")].as_object().into_iter().flatten();
        fields.extend(entries.map(|(key, value)| {
            (format!("{kind}:{}", key.to_lowercase()), text(value).to_owned())
        }));
    }
    let meta = table::meta([
        (GROUP_ID, namespace),
        ("state", if stop_time.is_some() { text(&status["phase"]) } else { "Running" }),
    ])?;
    let record = Record {
        record_id: id.to_owned(),
        meta,
        components,
        start_time: parse_time(start)?,
        stop_time,
    };
    Ok(Some(Job { record, fields, nodes: Nodes::One(node.to_owned()) }))
}

/// What the scheduler reserves, in millionths: containers and sidecars run together, while each
/// init container runs alone, beside the sidecars before it.
fn request(pod: &Value, resource: &str) -> Result<i128, String> {
    let spec = &pod["spec"];
    let asked = |holder: &Value| {
        holder["resources"]["requests"][resource].as_str().map(quantity).transpose()
    };
    let (mut sidecars, mut init_peak) = (0, 0);
    for container in list(&spec["initContainers"]) {
        let amount = asked(container)?.unwrap_or(0);
        init_peak = init_peak.max(sidecars + amount);
        sidecars += if container["restartPolicy"] == "Always" { amount } else { 0 };
    }
    let main = list(&spec["containers"])
        .iter()
        .map(|container| Ok(asked(container)?.unwrap_or(0)))
        .sum::<Result<i128, String>>()?;
    let overhead = spec["overhead"][resource].as_str().map_or(Ok(0), quantity)?;
    Ok(asked(spec)?.unwrap_or(init_peak.max(main + sidecars)) + overhead)
}

/// A quantity such as `500m`, `2k`, `1.5Gi` or `129e6`, in millionths.
fn quantity(text: &str) -> Result<i128, String> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .into_iter()
        .zip(1..)
        .map(|(unit, power)| (unit, 1_i128 << (10 * power), 1));
    let large = ["k", "M", "G", "T", "P", "E"]
        .into_iter()
        .zip(1..)
        .map(|(unit, power)| (unit, 1_000_i128.pow(power), 1));
    let small = ["", "m", "u", "n"]
        .into_iter()
        .zip(0..)
        .map(|(unit, power)| (unit, 1, 1_000_i128.pow(power)));
    let scaled = binary.chain(large).chain(small).find_map(|(unit, times, over)| {
        let digits = text.strip_suffix(unit)?;
        let number = digits.parse().ok().or_else(|| Decimal::from_f64(digits.parse().ok()?))?;
        Some(number.millionths().checked_mul(times)? / over)
    });
    scaled
        .filter(|amount| (0..1 << 100).contains(amount))
        .ok_or_else(|| format!("`{text}` is not a quantity"))
}

/// A pod too short to be scraped gets no figure, and not a zero.
async fn add_measurements(host: &dyn Host, pod: &Value, record: &mut Record) -> Result<(), String> {
    let stop = record.stop_time.unwrap_or(record.start_time);
    let (namespace, name, seconds) = (
        &pod["metadata"]["namespace"],
        &pod["metadata"]["name"],
        (stop - record.start_time).num_seconds().max(0) + 1,
    );
    // A container's CPU counter starts at 0, so its largest value is its total. A restart begins a
    // series with a new `id`, whose CPU time adds to the old one's while its memory does not.
    for (component, metric, apart, unit) in [
        ("TotalCPU", "container_cpu_usage_seconds_total", "container,id", 1.0),
        ("MaxMemory", "container_memory_working_set_bytes", "container", 1_048_576.0),
    ] {
        let query = format!(
            "sum(max by({apart})(max_over_time({metric}{{namespace={namespace},pod={name},container!=\"\",container!=\"POD\"}}[{seconds}s])))"
        );
        let Some(answer) = host
            .get(
                Service::Prometheus,
                "/api/v1/query",
                &[("query", &query), ("time", &stop.timestamp().to_string())],
            )
            .await
        else {
            return Ok(());
        };
        let (status, answer) = answer?;
        if answer["status"] != "success" {
            return Err(format!("Prometheus answered {status}"));
        }
        let value = text(&answer["data"]["result"][0]["value"][1])
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite() && *value >= 0.0);
        record.components.extend(
            value.map(|value| Component::unscored(component, (value / unit).round() as i64)),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantities_are_read_by_value() {
        for (text, millionths) in [
            ("500m", 500_000),
            ("2k", 2_000_000_000),
            ("1536Mi", 1_610_612_736_000_000),
            ("129e6", 129_000_000_000_000),
            ("100u", 100),
        ] {
            assert_eq!(super::quantity(text), Ok(millionths), "{text}");
        }
        assert!(super::quantity("1K").is_err());
    }
}
