//! The arithmetic of a total that was split within limits, for an explanation.

use fairsync_model::Decimal;
use fairsync_model::text::{count, some_of};

use num_bigint::BigUint;
use num_traits::Zero;

use crate::apportion::Claim;
use crate::due::part_of;
use crate::exact::{big, show_ratio};

/// Limits and parts are counted in steps of `step` millionths.
pub struct Division<'a> {
    total: Decimal,
    step: i128,
    /// The weight that is shown as 1.
    scale: &'a BigUint,
    claims: &'a [Claim<'a>],
    parts: &'a [i128],
    weights: BigUint,
    minimums: i128,
    /// The claims that no limit holds, what they divide, and the sum of their weights.
    free: (Vec<usize>, Decimal, BigUint),
    /// The others, with their limits.
    held: String,
}

fn bound(claim: &Claim, part: i128) -> &'static str {
    if part == claim.max { "max" } else { "min" }
}

impl<'a> Division<'a> {
    pub fn new(
        total: Decimal,
        step: i128,
        scale: &'a BigUint,
        claims: &'a [Claim<'a>],
        parts: &'a [i128],
        free: Vec<usize>,
    ) -> Self {
        let held = (0..claims.len()).filter(|index| free.binary_search(index).is_err());
        let taken: i128 = held.clone().map(|index| parts[index] * step).sum();
        let limit = |index: usize| {
            let (claim, part) = (&claims[index], parts[index]);
            let value = Decimal::from_millionths(part * step);
            format!("{} at its {} of {value}", claim.name, bound(claim, part))
        };
        let held = some_of(&Vec::from_iter(held.map(limit)));
        let rest = Decimal::from_millionths(total.millionths() - taken);
        let free_weights = free.iter().map(|&index| &claims[index].weight).sum();
        Self {
            weights: claims.iter().map(|claim| &claim.weight).sum(),
            minimums: claims.iter().map(|claim| claim.min * step).sum(),
            free: (free, rest, free_weights),
            held,
            total,
            step,
            scale,
            claims,
            parts,
        }
    }

    /// From the weight of one claim to its part.
    pub fn steps(&self, index: usize) -> Vec<String> {
        let (claim, part, total) = (&self.claims[index], self.parts[index], self.total);
        let value = Decimal::from_millionths(part * self.step);
        let rounded = |(step, exact): (String, Decimal)| match exact == value {
            true => step,
            false => format!("{step}, rounded to {value} so that the parts add up"),
        };
        let (free, rest, free_weights) = &self.free;
        if self.minimums > total.millionths() {
            let [min, all] = [claim.min * self.step, self.minimums].map(Decimal::from_millionths);
            let exact = part_of(total, &big(min.millionths()), &big(self.minimums));
            let step = format!(
                "the minimums do not fit, so value = min / sum of minimums × total = {min} / {all} × {total} = {exact}"
            );
            return vec![rounded((step, exact))];
        }
        if free.binary_search(&index).is_err() {
            let bound = bound(claim, part);
            let (step, exact) = self.by_weight(claim, &self.weights, total, self.claims.len());
            let how = match (bound, exact > value) {
                _ if exact == value => "which is",
                ("max", true) => "cut to",
                ("max", false) => "which the others' limits raise to",
                (_, false) => "raised to",
                (_, true) => "which the others' limits cut to",
            };
            return vec![format!("{step}, {how} the group's {bound} of {value}")];
        }
        let limits = (!self.held.is_empty()).then(|| {
            format!("limits hold {}; of {total}, that leaves {rest} for the others", self.held)
        });
        let step = rounded(self.by_weight(claim, free_weights, *rest, free.len()));
        limits.into_iter().chain([step]).collect()
    }

    /// A claim's part of `total`, among so many `groups` with `all` weight.
    fn by_weight(
        &self,
        claim: &Claim,
        all: &BigUint,
        total: Decimal,
        groups: usize,
    ) -> (String, Decimal) {
        if all.is_zero() {
            let exact = part_of(total, &big(1), &BigUint::from(groups));
            let groups = count(groups, "group");
            let step = format!(
                "none of {groups} has any weight, so they share {total} equally: value = {total} / {groups} = {exact}"
            );
            return (step, exact);
        }
        let exact = part_of(total, &claim.weight, all);
        let (weight, all) = (show_ratio(&claim.weight, self.scale), show_ratio(all, self.scale));
        let step = format!(
            "value = weight / sum of weights × total = {weight} / {all} × {total} = {exact}"
        );
        (step, exact)
    }
}
