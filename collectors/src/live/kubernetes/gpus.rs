//! A pod's GPUs, and their types.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{Component, GPUS, MILLION, Record};
use serde_json::Value;

use super::list;
use super::requests::request;

/// Resources that do not say which model they are.
const PLAIN: [&str; 5] = [
    "nvidia.com/gpu",
    "nvidia.com/gpu.shared",
    "amd.com/gpu",
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
];
/// A part of a GPU, whose profile is its type.
const MIG: &str = "nvidia.com/mig-";
/// The labels of a node that name its model.
const MODEL_LABELS: [&str; 4] = [
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "gpu.intel.com/product",
    "cloud.google.com/gke-accelerator",
];

fn resources(pod: &Value) -> BTreeSet<&str> {
    let containers =
        list(&pod["spec"]["containers"]).iter().chain(list(&pod["spec"]["initContainers"]));
    let names = containers.filter_map(|one| one["resources"]["requests"].as_object()).flatten();
    let is_gpu = |name: &&str| PLAIN.contains(name) || name.starts_with(MIG);
    names.map(|(name, _)| name.as_str()).filter(is_gpu).collect()
}

pub fn has_any(pod: &Value) -> bool {
    !resources(pod).is_empty()
}

pub fn model(labels: &Value) -> Option<String> {
    MODEL_LABELS.iter().find_map(|label| labels[label].as_str()).map(str::to_lowercase)
}

pub fn recorded_model(record: &Record) -> Option<String> {
    let typed = |one: &Component| Some(one.name.strip_prefix(GPUS)?.strip_prefix(':')?.to_owned());
    record.components.iter().find_map(typed)
}

/// `GPUs` for all of them, and `GPUs:TYPE` for those whose type is known.
pub fn components(pod: &Value, model: Option<&str>) -> Result<Vec<Component>, String> {
    let mut amounts = BTreeMap::<String, i64>::new();
    for resource in resources(pod) {
        let count = request(pod, resource)?.unsigned_abs().div_ceil(MILLION.unsigned_abs());
        let count = i32::try_from(count).map_err(|_| "a request is too large")?;
        let kind =
            if PLAIN.contains(&resource) { model } else { resource.strip_prefix("nvidia.com/") };
        for name in [GPUS.to_owned()].into_iter().chain(kind.map(|kind| format!("{GPUS}:{kind}"))) {
            *amounts.entry(name).or_default() += i64::from(count);
        }
    }
    amounts.retain(|_, amount| *amount > 0);
    Ok(amounts.iter().map(|(name, &amount)| Component::unscored(name, amount)).collect())
}
