//! Slurm's billing, in a policy's words.

use std::collections::BTreeMap;

use fairsync_collectors::{component_of_tres, slurm_milliseconds};
use fairsync_model::text::some_of;
use fairsync_model::{CORES, Decimal, GPUS, MEMORY, Span};
use fairsync_targets::slurm::{Billing, Slurm};

use super::text::{entries, section};
use crate::clusters::DEFAULT_TIME_LIMIT;

/// The most partitions, and the most QOS, that a policy can price.
const MOST_LISTED: usize = 256;
const USUAL_MEMORY: &str = "half_life: 7d";

type Prices = BTreeMap<String, Decimal>;

pub struct Charge {
    /// The cluster's keys.
    pub keys: String,
    /// A rule's line that says how long usage counts.
    pub memory: String,
}

pub async fn read(notes: &mut Vec<String>) -> Charge {
    let slurm = Slurm::new(None, None, DEFAULT_TIME_LIMIT);
    let (billing, factors) = tokio::join!(slurm.billing(), slurm.usage_factors());
    let mut charge = match billing {
        Ok(billing) => Charge { keys: prices(&billing, notes), memory: memory(&billing, notes) },
        Err(fault) => {
            notes.push(format!("prices and the half-life are left out: {}", fault.message));
            Charge { keys: String::new(), memory: USUAL_MEMORY.to_owned() }
        }
    };
    match factors {
        Ok(mut factors) => {
            factors.retain(|_, factor| *factor != Decimal::ONE);
            charge.keys += &section("qos_factors", &entries(listable(factors, "QOS", notes)));
        }
        Err(fault) => notes.push(format!("UsageFactor is left out: {}", fault.message)),
    }
    charge
}

fn listable<T>(
    all: BTreeMap<String, T>,
    noun: &str,
    notes: &mut Vec<String>,
) -> impl Iterator<Item = (String, T)> + use<T> {
    let rest = Vec::from_iter(all.keys().skip(MOST_LISTED));
    if !rest.is_empty() {
        notes.push(format!(
            "a cluster prices at most {MOST_LISTED} {noun}, which leaves out {}",
            some_of(&rest)
        ));
    }
    all.into_iter().take(MOST_LISTED)
}

/// The list that most partitions have is the cluster's.
fn prices(billing: &Billing, notes: &mut Vec<String>) -> String {
    if billing.takes_max_plus_gres {
        notes.push("MAX_TRES_GRES adds GPUs to the largest other cost; the sum stands in for it, and charges more".to_owned());
    }
    let cores = Prices::from([(CORES.to_owned(), Decimal::ONE)]);
    let mut lists = BTreeMap::new();
    for (partition, weights) in &billing.weights {
        let own = weights.as_ref().map(|weights| price_list(weights, billing.takes_max, notes));
        lists.insert(partition.clone(), own.unwrap_or_else(|| cores.clone()));
    }
    let count =
        |list: &&Prices| (lists.values().filter(|other| other == list).count(), **list == cores);
    let usual = lists.values().max_by_key(count).unwrap_or(&cores).clone();
    lists.retain(|_, list| *list != usual);
    let others =
        listable(lists, "partitions", notes).map(|(name, list)| section(&name, &entries(list)));
    let others = section("partition_prices", &others.collect::<String>());
    let is_priced = usual != cores || !others.is_empty();
    let general = if is_priced { section("prices", &entries(usual)) } else { String::new() };
    format!("{}{general}{others}", if billing.takes_max { "charge: max\n" } else { "" })
}

/// From a list such as `CPU=1,Mem=0.25G,GRES/gpu=20`.
fn price_list(weights: &str, takes_max: bool, notes: &mut Vec<String>) -> Prices {
    let mut prices = Prices::new();
    for entry in weights.split(',').filter(|entry| !entry.is_empty()) {
        match price(entry, takes_max) {
            Ok((component, price)) => drop(prices.insert(component, price)),
            Err(why) => notes.push(format!("the billing weight {entry} is left out: {why}")),
        }
    }
    // To Slurm a typed GPU is two resources. Here it pays one price.
    let any = prices.get(GPUS).copied().unwrap_or_default();
    for (_, own) in prices.iter_mut().filter(|(name, _)| name.starts_with("GPUs:")) {
        let both = Decimal::from_millionths(own.millionths() + any.millionths());
        *own = if takes_max { any.max(*own) } else { both };
    }
    if prices.is_empty() {
        prices.insert(CORES.to_owned(), Decimal::ZERO);
    }
    prices
}

fn price(entry: &str, takes_max: bool) -> Result<(String, Decimal), &'static str> {
    const UNREADABLE: &str = "a price is a number from 0 to 10^12";
    let (tres, weight) = entry.rsplit_once('=').ok_or(UNREADABLE)?;
    let tres = tres.to_lowercase();
    let kind = tres.split('/').next().unwrap_or_default();
    if !matches!(kind, "cpu" | "mem" | "node" | "gres" | "license" | "bb") {
        return Err("a job does not hold that resource");
    }
    if takes_max && matches!(kind, "license" | "bb") {
        return Err("Slurm adds it to the largest cost, and `charge: max` adds nothing");
    }
    // A suffix names the unit that the weight is for. Slurm counts sizes in MiB.
    let mut units = ["K", "M", "G", "T", "P"].into_iter().zip(1..);
    let weight = weight.to_uppercase();
    let suffixed = units.find_map(|(unit, power)| Some((weight.strip_suffix(unit)?, power)));
    let (number, power) = suffixed.unwrap_or((&weight, 0));
    let power: i32 = if matches!(kind, "mem" | "bb") { 0.max(power - 2) } else { power };
    let component = component_of_tres(&tres);
    let exact = number.parse::<f64>().map_err(|_| UNREADABLE)?
        * 1024_f64.powi(i32::from(component == MEMORY) - power);
    let price =
        Decimal::from_f64(exact).filter(|_| (0.0..=1e12).contains(&exact)).ok_or(UNREADABLE)?;
    if (price.to_f64() - exact).abs() > exact / 100.0 {
        return Err("a price has only six decimal places");
    }
    Ok((component, price))
}

fn memory(billing: &Billing, notes: &mut Vec<String>) -> String {
    let seconds =
        slurm_milliseconds(&billing.half_life).and_then(|ms| u32::try_from(ms / 1_000).ok());
    match (seconds, billing.reset_period.as_deref()) {
        (Some(seconds @ 1..), reset) => {
            notes.extend(reset.map(|period| {
                format!("the {period} reset of usage is left out: a rule has a half-life or a period, and not both")
            }));
            format!("half_life: {}", Span::from_seconds(seconds))
        }
        (_, Some("MONTHLY")) => "period: month".to_owned(),
        (_, Some("QUARTERLY")) => "period: quarter".to_owned(),
        (_, Some("YEARLY")) => "period: year".to_owned(),
        // Slurm's weeks begin on Sunday, as that year did.
        (_, Some("WEEKLY")) => "period: 7d\nstart: 2023-01-01".to_owned(),
        (_, Some("DAILY")) => "period: 1d\nstart: 2023-01-01".to_owned(),
        _ => {
            notes.push(format!(
                "Slurm's usage does not decay; `{USUAL_MEMORY}` is only a suggestion"
            ));
            USUAL_MEMORY.to_owned()
        }
    }
}
