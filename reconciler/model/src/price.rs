//! What the components of a record cost.

use serde::{Deserialize, Serialize};

use crate::{Component, Decimal, MILLION};

/// The component that holds a record's memory, in MiB. It is priced by the GiB.
pub const MEMORY: &str = "Memory";
/// The component that counts a record's GPUs of all types. `GPUs:TYPE` counts those of one.
pub const GPUS: &str = "GPUs";

/// What an hour of one unit of a component costs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Price {
    pub component: String,
    pub per_hour: Decimal,
    /// A score of the component by which the price is multiplied.
    pub score: Option<String>,
    pub default_score: Option<Decimal>,
}

/// The largest of a record's costs.
pub(crate) struct Dearest {
    /// In millionths. Nothing if it is too large to hold.
    pub rate: Option<i128>,
    /// A score without a default was taken as 1.
    pub lacks_score: bool,
}

fn is_typed_gpu(component: &str) -> bool {
    component.strip_prefix(GPUS).is_some_and(|rest| rest.starts_with(':'))
}

impl Price {
    pub fn is_for_one_gpu_type(&self) -> bool {
        is_typed_gpu(&self.component)
    }

    /// How much of the component, as it is recorded, the price buys.
    pub fn per(&self) -> i128 {
        if self.component == MEMORY { 1024 } else { 1 }
    }

    fn cost(&self, amount: i128, score: Decimal) -> Option<i128> {
        let scaled =
            amount.checked_mul(self.per_hour.millionths())?.checked_mul(score.millionths())?;
        let scale = MILLION * self.per();
        Some(scaled.checked_add(scale / 2)? / scale)
    }
}

/// All GPUs are one term, in which each pays its type's price, else that of `GPUs`.
pub(crate) fn dearest(prices: &[Price], components: &[Component]) -> Dearest {
    let named = |name: &str| components.iter().find(|component| component.name == name);
    let amount = |name: &str| named(name).map_or(0, |component| i128::from(component.amount));
    let typed = components.iter().filter(|component| is_typed_gpu(&component.name));
    let all_gpus = typed.map(|gpus| i128::from(gpus.amount)).sum::<i128>().max(amount(GPUS));
    let priced_by_type = prices.iter().filter(|price| price.is_for_one_gpu_type());
    let other_gpus = all_gpus - priced_by_type.map(|price| amount(&price.component)).sum::<i128>();

    let (mut largest, mut gpus, mut lacks_score) = (Some(0), Some(0_i128), false);
    for price in prices {
        let units = if price.component == GPUS { other_gpus } else { amount(&price.component) };
        if units <= 0 {
            continue;
        }
        let score = price.score.as_ref().map_or(Some(Decimal::ONE), |name| {
            let mut scores = named(&price.component).into_iter().flat_map(|held| &held.scores);
            match scores.find(|score| &score.name == name) {
                Some(score) => Decimal::from_f64(score.value),
                None => {
                    lacks_score |= price.default_score.is_none();
                    price.default_score.or(Some(Decimal::ONE))
                }
            }
        });
        let cost = score.and_then(|score| price.cost(units, score));
        if price.component == GPUS || price.is_for_one_gpu_type() {
            gpus = gpus.zip(cost).and_then(|(sum, cost)| sum.checked_add(cost));
        } else {
            largest = largest.zip(cost).map(|(largest, cost)| cost.max(largest));
        }
    }
    Dearest { rate: largest.zip(gpus).map(|(largest, gpus)| largest.max(gpus)), lacks_score }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dearest_term_counts_and_all_gpus_are_one() {
        let prices = [("Cores", "1"), ("Memory", "0.25"), ("GPUs", "20"), ("GPUs:a100", "64")].map(
            |(component, price)| Price {
                component: component.into(),
                per_hour: price.parse().unwrap(),
                score: None,
                default_score: None,
            },
        );
        for (held, cost) in [
            (&[("Cores", 4)][..], 4),
            (&[("Cores", 4), ("Memory", 65_536)], 16),
            (&[("Cores", 4), ("GPUs", 2), ("GPUs:a100", 2)], 128),
            (&[("Cores", 70), ("GPUs", 2), ("GPUs:a100", 1), ("GPUs:v100", 1)], 84),
            (&[("GPUs:v100", 3)], 60),
            (&[("Licences", 3)], 0),
        ] {
            let components: Vec<_> = (held.iter())
                .map(|&(name, amount)| Component { name: name.into(), amount, scores: Vec::new() })
                .collect();
            assert_eq!(dearest(&prices, &components).rate, Some(cost * MILLION), "{held:?}");
        }
    }
}
