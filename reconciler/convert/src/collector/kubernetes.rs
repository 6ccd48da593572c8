//! AUDITOR's Kubernetes collector.

use serde_json::Value;

use super::draft::{Draft, words};
use crate::Result;
use crate::server::{interval, number, server};

pub const KEYS: &str =
    "auditor_addr auditor_port prometheus_addr prometheus_port collect_interval job_filter";

pub fn draft(config: &Value, site: &str) -> Result<Draft> {
    let (mut draft, filter) = (Draft::new("kubernetes"), &config["job_filter"]);
    draft.set_sites(Vec::new(), site);
    draft.keys.push(("interval", interval(config, "collect_interval", 60)?));
    if config["prometheus_addr"].is_string() {
        let port = number(config, "prometheus_port", 9_090)?;
        draft.keys.push(("prometheus", server(&config["prometheus_addr"], port, &Value::Null)));
    }
    let labels = words(&filter["labels"]).join(",");
    draft.keys.extend((!labels.is_empty()).then(|| ("selector", Value::from(labels).to_string())));
    let namespaces = filter.get("namespace").map_or(vec!["default"], words);
    draft.namespaces = namespaces.into_iter().map(str::to_owned).collect();
    for (key, field) in [("podname", "name"), ("namespace", "namespace")] {
        draft.meta.insert(key.to_owned(), vec![vec![("field", field.to_owned())]]);
    }
    draft.note("it asks the API server of the pod that it runs in; anywhere else, add `api`");
    draft.note("running and failed pods count too, whatever `job_filter.status` was; the meta status is called state, and group_id is the namespace");
    draft.note("components differ: Cores and Memory (MiB) are the requests, in place of naive_cpu_time and memory_limit; cpu is TotalCPU, and memory is MaxMemory (MiB)");
    draft.note("record ids differ from AUDITOR's, and every pod that the API still lists is read, whatever `earliest_datetime` was: delete the finished pods that AUDITOR has, or they count twice");
    Ok(draft)
}
