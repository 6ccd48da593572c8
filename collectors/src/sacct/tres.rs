//! Lists of trackable resources, such as `billing=8,cpu=2,gres/gpu:a100=1,mem=1500M`.

use std::collections::BTreeMap;

use fairsync_model::{CORES, Component};

use super::fields;

fn entries(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(',').filter_map(|entry| entry.rsplit_once('='))
}

pub fn find<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    entries(list).find_map(|(found, value)| (found == name).then_some(value))
}

/// All but the CPUs. What has no name of ours keeps Slurm's, as `license/matlab` does.
pub fn components(list: &str) -> Vec<Component> {
    let mut amounts: BTreeMap<String, i64> = entries(list).filter_map(component).collect();
    // Slurm lists the total only if `gres/gpu` itself is tracked.
    let typed = amounts.iter().filter(|(name, _)| name.starts_with("GPUs:"));
    let typed = typed.map(|(_, amount)| *amount).reduce(i64::saturating_add);
    let first = [("Memory", amounts.remove("Memory")), ("GPUs", amounts.remove("GPUs").or(typed))];
    let first = first.into_iter().filter_map(|(name, amount)| Some((name.to_owned(), amount?)));
    first
        .chain(amounts)
        .map(|(name, amount)| Component { name, amount, scores: Vec::new() })
        .collect()
}

fn component((tres, value): (&str, &str)) -> Option<(String, i64)> {
    let is_size = matches!(tres, "mem" | "gres/gpumem") || tres.starts_with("bb/");
    let amount = if is_size { fields::mebibytes(value)? } else { fields::count(value).ok()? };
    (!matches!(tres, "cpu" | "")).then(|| (component_of_tres(tres), amount))
}

/// The component that records have for one of Slurm's trackable resources.
pub fn component_of_tres(tres: &str) -> String {
    match (tres, tres.strip_prefix("gres/gpu:")) {
        ("cpu", _) => CORES.to_owned(),
        ("mem", _) => "Memory".to_owned(),
        ("node", _) => "NNodes".to_owned(),
        ("billing", _) => "Billing".to_owned(),
        ("energy", _) => "Energy".to_owned(),
        ("gres/gpu", _) => "GPUs".to_owned(),
        (_, Some(kind)) => format!("GPUs:{kind}"),
        (other, None) => other.to_owned(),
    }
}
