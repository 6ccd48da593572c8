//! `fixed`: weights or values are declared in the policy.

use fairsync_model::{Decimal, MILLION, Time};
use fairsync_policy::{Family, Form};
use num_bigint::BigUint;

use crate::case::{Case, Settled};
use crate::due::{Capacity, Dues};
use crate::exact::big;
use crate::weights::{Weight, Weights};

pub fn plan<'a>(case: &mut Case<'a>, numbers: &'a [Decimal]) -> Settled {
    let (dues, at, rule) = (case.dues(numbers), case.inputs.at, case.rule);
    let weighed = case.weighed(&|family, capacity| match rule.form {
        Form::AsGiven => Ok(as_given(dues, family, at)),
        Form::Split(_) if rule.takes_tree_shares && !rule.spec.is_fraction() => {
            after_overrides(dues, &case.pinned, family, capacity, at)
        }
        Form::Split(_) | Form::Range { .. } => dues.at(family, capacity, at),
    });
    case.settle_weighed(weighed)
}

/// For numbers that are set as they are.
fn as_given(dues: Dues, family: &Family, at: Time) -> Weights {
    let members = family.members.iter().map(|&index| dues.number(index, at)).map(|value| {
        let (reason, steps) = dues.rule.explain(|| {
            let (reason, step) = match dues.rule.takes_tree_shares {
                true => ("its share in the tree", format!("the tree gives it a share of {value}")),
                false => ("fixed by the policy", format!("the policy fixes the value at {value}")),
            };
            (reason.to_owned(), vec![step])
        });
        Weight { amount: big(value.millionths()), reason, steps }
    });
    Weights { members: members.collect(), scale: big(MILLION), void: None }
}

/// A pledge is an amount, so it comes first in what overrides leave of a total.
fn after_overrides(
    dues: Dues,
    pinned: &[Option<Decimal>],
    family: &Family,
    total: &Capacity,
    at: Time,
) -> Result<Weights, String> {
    let overrides = || family.members.iter().map(|&index| pinned[index]);
    let taken: i128 = overrides().flatten().map(Decimal::millionths).sum();
    let left = total.clone().map(|all| Decimal::from_millionths((all.millionths() - taken).max(0)));
    let free = family.members.iter().copied().filter(|&index| pinned[index].is_none());
    let free = dues.at(&Family { members: free.collect(), ..*family }, &left, at)?;
    let void = free.void.filter(|_| !free.members.is_empty());
    let nothing = || Weight { amount: BigUint::ZERO, reason: String::new(), steps: Vec::new() };
    let mut weights = free.members.into_iter();
    let members = overrides()
        .filter_map(|given| if given.is_some() { Some(nothing()) } else { weights.next() });
    Ok(Weights { members: members.collect(), scale: free.scale, void })
}
