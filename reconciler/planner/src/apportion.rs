//! Splitting a whole number in proportion.

use fairsync_model::Decimal;
use fairsync_policy::Bounds;
use num_bigint::BigUint;
use num_traits::{One, Zero};

use crate::exact::{big, small};

#[derive(Clone, Debug)]
pub struct Claim<'a> {
    /// Breaks ties.
    pub name: &'a str,
    pub weight: BigUint,
    pub min: i128,
    pub max: i128,
}

impl<'a> Claim<'a> {
    /// Counted in steps of `step` millionths.
    pub fn bounded(name: &'a str, weight: BigUint, bounds: Bounds, step: i128) -> Self {
        let steps = |bound: Decimal| bound.millionths() / step;
        Self {
            name,
            weight,
            min: bounds.min.map_or(0, steps),
            max: bounds.max.map_or(i128::MAX, steps),
        }
    }

    pub fn unbounded(name: &'a str, weight: i128) -> Self {
        Self { name, weight: big(weight), min: 0, max: i128::MAX }
    }
}

/// Parts that sum to `total`, unless every claim is at its `max`.
pub fn apportion(total: i128, claims: &[Claim]) -> Vec<i128> {
    apportion_within_limits(total, claims).0
}

/// With the positions, in order, of the claims that no limit holds.
pub fn apportion_within_limits(total: i128, claims: &[Claim]) -> (Vec<i128>, Vec<usize>) {
    if claims.iter().map(|claim| claim.min).sum::<i128>() > total {
        let minimums: Vec<_> = claims.iter().map(|claim| (claim.name, big(claim.min))).collect();
        return (largest_remainder(total, &minimums), Vec::new());
    }
    let mut parts = vec![0; claims.len()];
    let mut free: Vec<usize> = (0..claims.len()).collect();
    let mut left = total;
    while !free.is_empty() {
        // When all who have weight are at their max, the rest share equally.
        let weightless = free.iter().all(|&index| claims[index].weight.is_zero());
        let weight =
            |index: usize| if weightless { BigUint::one() } else { claims[index].weight.clone() };
        let sum: BigUint = free.iter().map(|&index| weight(index)).sum();
        // Quotas and bounds are all multiplied by `sum`, to stay whole.
        let (mut over, mut excess) = (Vec::new(), BigUint::zero());
        let (mut under, mut shortfall) = (Vec::new(), BigUint::zero());
        for &index in &free {
            let (quota, claim) = (weight(index) * big(left), &claims[index]);
            let (min, max) = (big(claim.min) * &sum, big(claim.max) * &sum);
            if quota > max {
                excess += quota - max;
                over.push((index, claim.max));
            } else if quota < min {
                shortfall += min - quota;
                under.push((index, claim.min));
            }
        }
        // Only the side that is further out is sure to stay at its bound.
        let pinned = if excess > shortfall { over } else { under };
        if pinned.is_empty() {
            let weights: Vec<_> =
                free.iter().map(|&index| (claims[index].name, weight(index))).collect();
            for (&index, part) in free.iter().zip(largest_remainder(left, &weights)) {
                parts[index] = part;
            }
            break;
        }
        for &(index, bound) in &pinned {
            parts[index] = bound;
            left -= bound;
        }
        free.retain(|index| pinned.binary_search_by_key(index, |&(pinned, _)| pinned).is_err());
    }
    (parts, free)
}

/// The weights must not all be 0.
fn largest_remainder(total: i128, weights: &[(&str, BigUint)]) -> Vec<i128> {
    let sum: BigUint = weights.iter().map(|(_, weight)| weight).sum();
    let quotas: Vec<BigUint> = weights.iter().map(|(_, weight)| weight * big(total)).collect();
    let mut parts: Vec<i128> = quotas.iter().map(|quota| small(&(quota / &sum))).collect();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_cached_key(|&index| (std::cmp::Reverse(&quotas[index] % &sum), weights[index].0));
    let spare = total - parts.iter().sum::<i128>();
    order.into_iter().zip(0..spare).for_each(|(index, _)| parts[index] += 1);
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn split(total: i128, claims: &[(&str, i128, i128, i128)]) -> Vec<i128> {
        let claim = |&(name, weight, min, max)| Claim { name, weight: big(weight), min, max };
        apportion(total, &claims.iter().map(claim).collect::<Vec<_>>())
    }

    #[test]
    fn ties_go_by_name() {
        assert_eq!(split(10, &[("c", 1, 0, 99), ("a", 1, 0, 99), ("b", 1, 0, 99)]), [3, 4, 3]);
    }

    #[test]
    fn what_a_maximum_frees_can_lift_another_group_off_its_minimum() {
        assert_eq!(
            split(100, &[("a", 8, 0, 20), ("b", 1, 15, 999), ("c", 1, 0, 999)]),
            [20, 40, 40]
        );
    }

    #[test]
    fn minimums_that_do_not_fit_shrink_in_proportion() {
        assert_eq!(split(30, &[("a", 1, 40, 99), ("b", 9, 20, 99), ("c", 9, 0, 99)]), [20, 10, 0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn parts_sum_to_the_total_and_keep_their_limits(
            total in 0..3000_i128,
            raw in prop::collection::vec((prop_oneof![Just(0), 0..1000_i128], 0..200_i128, 0..1500_i128), 1..8),
        ) {
            let claims: Vec<_> = raw.iter().map(|&(weight, min, room)| ("", weight, min, min + room)).collect();
            let parts = split(total, &claims);
            let (least, most) = claims.iter().fold((0, 0), |(a, b), claim| (a + claim.2, b + claim.3));
            prop_assert_eq!(parts.iter().sum::<i128>(), total.min(most));
            for (part, claim) in parts.iter().zip(&claims) {
                prop_assert!(*part <= claim.3 && (*part >= claim.2 || least > total));
            }
        }

        #[test]
        fn without_limits_each_part_is_its_quota_rounded(
            total in 0..100_000_i128,
            weights in prop::collection::vec(1..1_000_000_i128, 1..12),
        ) {
            let claims: Vec<_> = weights.iter().map(|&weight| Claim::unbounded("", weight)).collect();
            let sum: i128 = weights.iter().sum();
            for (part, weight) in apportion(total, &claims).into_iter().zip(&weights) {
                prop_assert!((part * sum - weight * total).abs() < sum);
            }
        }
    }
}
