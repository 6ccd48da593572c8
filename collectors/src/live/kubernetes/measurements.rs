//! What a finished pod used, from Prometheus.

use fairsync_model::{Component, Record};
use serde_json::Value;

use super::text;
use crate::live::{Host, Service};

/// A pod too short to be scraped gets no figure, and not a zero.
pub async fn add_measurements(
    host: &dyn Host,
    pod: &Value,
    record: &mut Record,
) -> Result<(), String> {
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
