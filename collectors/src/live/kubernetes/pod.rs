//! One pod as a job.

use std::collections::BTreeMap;

use fairsync_model::{
    CORES, Component, GROUP_ID, MILLION, Record, SUBMIT_TIME, TIME_LIMIT, Time, parse_time, stamp,
};
use serde_json::Value;

use super::requests::request;
use super::{gpus, list, text};
use crate::job::{Job, Nodes};
use crate::table;

/// Nothing for a pod that has not run. `gone_by` is for a deleted one, and `model` is that of its GPUs.
pub fn job(
    pod: &Value,
    id: &str,
    gone_by: Option<Time>,
    model: Option<&str>,
) -> Result<Option<Job>, String> {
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
        _ => gone_by.map(|latest| {
            let asked =
                time(&metadata["deletionTimestamp"]).map_or(latest, |asked| asked.min(latest));
            asked.max(parse_time(start).unwrap_or(asked))
        }),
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
    components.extend(gpus::components(pod, model)?);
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
    let submitted = time(&metadata["creationTimestamp"]).map(stamp);
    let limit = pod["spec"]["activeDeadlineSeconds"].as_u64().map(|limit| limit.to_string());
    let meta = table::meta([
        (SUBMIT_TIME, &*submitted.unwrap_or_default()),
        (TIME_LIMIT, &limit.unwrap_or_default()),
        (GROUP_ID, namespace),
        (
            "state",
            match text(&status["phase"]) {
                ended @ ("Succeeded" | "Failed") => ended,
                _ if gone_by.is_some() => "Deleted",
                _ => "Running",
            },
        ),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_is_submitted_when_it_is_made_and_limited_by_its_deadline() {
        let pod = serde_json::json!({
            "metadata": {"creationTimestamp": "2026-01-15T09:59:00Z"},
            "spec": {"activeDeadlineSeconds": 600},
            "status": {"phase": "Running", "startTime": "2026-01-15T10:00:00Z"},
        });
        let meta = job(&pod, "k8s-1", None, None).unwrap().unwrap().record.meta;
        assert_eq!([&meta[SUBMIT_TIME][0], &meta[TIME_LIMIT][0]], ["2026-01-15T09:59:00Z", "600"]);
    }
}
