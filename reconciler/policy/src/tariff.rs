//! What an hour on a cluster costs.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{Decimal, Price, Time};

use crate::Dated;

/// By component, what an hour of one unit costs.
pub type PriceList = BTreeMap<String, Dated>;

#[derive(Clone, Debug, PartialEq)]
pub struct Tariff {
    /// A record pays its largest cost, and not their sum.
    pub takes_max: bool,
    pub prices: PriceList,
    /// Each replaces `prices` for the records of one partition.
    pub partition_prices: BTreeMap<String, PriceList>,
    /// What the charge of a record with that QOS is multiplied by.
    pub qos_factors: BTreeMap<String, Dated>,
    /// By component, the score that its price is multiplied by.
    pub scores: BTreeMap<String, String>,
    pub default_score: Option<Decimal>,
}

impl Tariff {
    /// One of its lists, as it stands at a time.
    pub fn in_force(&self, list: &PriceList, at: Time) -> Vec<Price> {
        let price = |(component, price): (&String, &Dated)| {
            let score = self.scores.get(component).cloned();
            Price {
                component: component.clone(),
                per_hour: price.at_or_first(at),
                default_score: self.default_score.filter(|_| score.is_some()),
                score,
            }
        };
        list.iter().map(price).collect()
    }

    /// Each number, and what it is in words.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = (String, &Dated)> {
        let general = self.prices.iter().map(|(name, price)| (format!("price of {name}"), price));
        let by_partition = self.partition_prices.iter().flat_map(|(partition, list)| {
            let named = move |name| format!("price of {name} in partition {partition}");
            list.iter().map(move |(name, price)| (named(name), price))
        });
        let factors = self.qos_factors.iter().map(|(qos, by)| (format!("factor of QOS {qos}"), by));
        general.chain(by_partition).chain(factors)
    }

    /// When something in it changes. A number's first date changes nothing.
    pub fn dates(&self) -> BTreeSet<Time> {
        self.numbers().flat_map(|(_, number)| number.dates().skip(1)).collect()
    }
}
