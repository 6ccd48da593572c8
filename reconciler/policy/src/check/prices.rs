//! A cluster's prices.

use fairsync_model::{CORES, Decimal, GPUS, MEMORY};
use indexmap::IndexMap;

use super::dates::dated;
use crate::document::{Document, Path};
use crate::group_syntax::DatedSpec;
use crate::syntax::{ChargeSpec, ClusterSpec};
use crate::{Dated, PriceList, Tariff, did_you_mean};

/// Each costs the ledger a query, or under `max` sums of its own.
const MOST_DATES: usize = 100;

/// Nothing if a core-hour simply costs 1.
pub(super) fn tariff(document: &mut Document, path: &Path, spec: &ClusterSpec) -> Option<Tariff> {
    let prices = match &spec.prices {
        Some(prices) => price_list(document, &path.at("prices"), prices),
        None => [(CORES.to_owned(), Dated::always(Decimal::ONE))].into(),
    };
    let partition_prices = spec.partition_prices.iter().map(|(partition, prices)| {
        let path = path.at("partition_prices").at(partition);
        if document.keys(&path).is_empty() {
            document.error(&path, "the list is empty", "for a free partition, write `{Cores: 0}`");
        }
        (partition.clone(), price_list(document, &path, prices))
    });
    let tariff = Tariff {
        takes_max: spec.charge == Some(ChargeSpec::Max),
        partition_prices: partition_prices.collect(),
        prices,
        qos_factors: numbers(document, &path.at("qos_factors"), &spec.qos_factors),
        scores: spec.scores.iter().map(|(name, score)| (name.clone(), score.0.clone())).collect(),
        default_score: spec.default_score.map(|score| score.0),
    };
    check_scores(document, path, &tariff);
    if tariff.dates().len() > MOST_DATES {
        let message = format!("the prices change on more than {MOST_DATES} dates");
        document.key_error(path, message, "remove those before the longest window");
    }
    let keys = ["prices", "partition_prices", "qos_factors", "scores"];
    keys.iter().any(|key| document.mentions(&path.at(key))).then_some(tariff)
}

fn numbers(document: &mut Document, path: &Path, specs: &IndexMap<String, DatedSpec>) -> PriceList {
    specs.iter().map(|(name, spec)| (name.clone(), dated(document, &path.at(name), spec))).collect()
}

/// A component that no record has costs nothing, so a slip in its name would go unnoticed.
fn price_list(
    document: &mut Document,
    path: &Path,
    specs: &IndexMap<String, DatedSpec>,
) -> PriceList {
    for name in specs.keys() {
        let (kind, gpu_type) = name.split_at(name.find(':').unwrap_or(name.len()));
        let meant = match kind.to_lowercase().as_str() {
            "core" | "cores" | "cpu" | "cpus" => CORES,
            "mem" | "memory" | "ram" => MEMORY,
            "gpu" | "gpus" | "gres/gpu" => GPUS,
            _ => continue,
        };
        let gpu_type = gpu_type.to_lowercase();
        if *name != format!("{meant}{gpu_type}") {
            let message = format!("the collectors write no component `{name}`");
            let hint = format!("write `{meant}{gpu_type}`, unless your records have this one");
            document.warn(&path.at(name), message, hint);
        }
    }
    numbers(document, path, specs)
}

fn check_scores(document: &mut Document, path: &Path, tariff: &Tariff) {
    let lists = || tariff.partition_prices.values().chain([&tariff.prices]);
    for component in tariff.scores.keys() {
        if !lists().any(|list| list.contains_key(component)) {
            let hint = did_you_mean(component, lists().flatten().map(|(name, _)| name.as_str()));
            let message = format!("`{component}` has a score and no price");
            document.key_error(&path.at("scores").at(component), message, hint);
        }
    }
    if tariff.default_score.is_some() && !document.mentions(&path.at("scores")) {
        let hint = "name one, such as `scores: {Cores: HEPscore23}`, or remove it";
        document.key_error(&path.at("default_score"), "no score is charged", hint);
    }
}
