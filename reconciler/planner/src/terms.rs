//! A cluster's usage as a sum of terms, each of which is a ledger's answer times a price.
//!
//! Under `charge: sum` a term is one component, so a new price needs no new sums. All queries end
//! at the plan's time: what fell between two dates is the difference of two answers.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{
    Decimal, Factor, GPUS, MILLION, Measure, Meta, PARTITION, Price, QOS, Time, UsageQuery,
};
use fairsync_policy::{Metering, Source, Tariff};
use num_bigint::BigUint;

use crate::exact::{big, round};

pub struct Term {
    pub query: UsageQuery,
    /// The same from when the price next changes, to be taken off.
    pub later: Option<UsageQuery>,
    /// For each factor of the measure.
    pub default_scores: Vec<Option<Decimal>>,
    /// Nothing if the measure counts as it is.
    pub rate: Option<Rate>,
}

/// What a unit of a term's measure costs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rate {
    /// The component that is priced, or nothing for the dearest one.
    component: Option<String>,
    general: Decimal,
    by_partition: BTreeMap<String, Decimal>,
    qos_factors: BTreeMap<String, Decimal>,
    /// How many units the price buys.
    per: i128,
}

impl Rate {
    /// The price and the QOS's factor for a class of records.
    fn of(&self, meta: &Meta) -> (Decimal, Decimal) {
        let listed = |key, list: &BTreeMap<String, Decimal>| {
            meta.get(key)?
                .iter()
                .filter_map(|value| list.get_key_value(value))
                .min()
                .map(|(_, v)| *v)
        };
        let price = listed(PARTITION, &self.by_partition).unwrap_or(self.general);
        (price, listed(QOS, &self.qos_factors).unwrap_or(Decimal::ONE))
    }
}

impl Term {
    pub fn is_free_for(&self, meta: &Meta) -> bool {
        let rate = self.rate.as_ref().map(|rate| rate.of(meta));
        rate.is_some_and(|(price, factor)| price.min(factor) == Decimal::ZERO)
    }

    /// What an amount of the measure costs, both in millionths.
    pub fn cost(&self, meta: &Meta, amount: BigUint) -> BigUint {
        let Some(rate) = &self.rate else { return amount };
        let (price, factor) = rate.of(meta);
        let scaled = amount * big(price.millionths()) * big(factor.millionths());
        round(&scaled, &big(MILLION * MILLION * rate.per))
    }

    /// What is charged, for a reader.
    pub fn subject(&self) -> &str {
        let component = self.rate.as_ref().and_then(|rate| rate.component.as_deref());
        component.unwrap_or("the dearest component")
    }

    pub fn queries(&self) -> impl Iterator<Item = &UsageQuery> {
        [&self.query].into_iter().chain(&self.later)
    }
}

/// `whole` asks for the metering's own measure over its window. The first term has that window.
pub fn terms(metering: &Metering, source: &Source, whole: &UsageQuery) -> Vec<Term> {
    let Some(tariff) = &source.tariff else {
        let default_scores = metering.default_scores.clone();
        return vec![Term { query: whole.clone(), later: None, default_scores, rate: None }];
    };
    let changes = tariff.dates().into_iter().filter(|&date| whole.from < date && date < whole.to);
    let epochs: Vec<_> =
        [whole.from].into_iter().chain(changes).map(|from| (from, rates(tariff, from))).collect();
    let measures: BTreeSet<_> = epochs.iter().flat_map(|(_, rates)| rates.keys()).collect();
    let mut terms = Vec::new();
    for measure in measures {
        let query = |from| UsageQuery { measure: measure.clone(), from, ..whole.clone() };
        let mut steps: Vec<_> =
            epochs.iter().map(|(from, all)| (*from, all.get(measure))).collect();
        steps.dedup_by_key(|&mut (_, rate)| rate);
        for (index, &(from, rate)) in steps.iter().enumerate() {
            let Some(rate) = rate else { continue };
            terms.push(Term {
                query: query(from),
                later: steps.get(index + 1).map(|&(next, _)| query(next)),
                default_scores: vec![tariff.default_score],
                rate: Some(rate.clone()),
            });
        }
    }
    terms.sort_by_key(|term| term.query.from);
    terms
}

/// Each measure that is charged at a time, and what it costs where.
fn rates(tariff: &Tariff, at: Time) -> BTreeMap<Measure, Rate> {
    let factors = tariff.qos_factors.iter().map(|(qos, by)| (qos.clone(), by.at_or_first(at)));
    let free = Rate {
        by_partition: tariff
            .partition_prices
            .keys()
            .map(|name| (name.clone(), Decimal::ZERO))
            .collect(),
        qos_factors: factors.collect(),
        per: 1,
        ..Rate::default()
    };
    let mut rates = BTreeMap::new();
    let by_partition = tariff.partition_prices.iter().map(|(name, list)| (Some(name), list));
    for (partition, list) in by_partition.chain([(None, &tariff.prices)]) {
        let prices = tariff.in_force(list, at);
        let parts = match tariff.takes_max {
            true => vec![(Measure::dearest(prices.clone()), None)],
            false => prices.iter().map(|price| (units(price, &prices), Some(price))).collect(),
        };
        for (measure, price) in parts {
            let rate = rates.entry(measure).or_insert_with(|| Rate {
                component: price.map(|price| price.component.clone()),
                per: price.map_or(1, Price::per),
                ..free.clone()
            });
            let per_hour = price.map_or(Decimal::ONE, |price| price.per_hour);
            match partition {
                Some(name) => drop(rate.by_partition.insert(name.clone(), per_hour)),
                None => rate.general = per_hour,
            }
        }
    }
    rates
}

/// The measure of what pays one price of a list. For `GPUs`, that is those of no priced type.
fn units(price: &Price, list: &[Price]) -> Measure {
    if price.component != GPUS {
        return Measure(vec![Factor::held(&price.component, price.score.as_deref())]);
    }
    let typed = list.iter().filter(|other| other.is_for_one_gpu_type());
    let left_out = typed.map(|typed| Price {
        component: typed.component.clone(),
        per_hour: Decimal::ZERO,
        score: None,
        default_score: None,
    });
    let counted = Price { per_hour: Decimal::ONE, ..price.clone() };
    Measure::dearest([counted].into_iter().chain(left_out).collect())
}
