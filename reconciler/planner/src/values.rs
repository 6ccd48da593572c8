//! From weights to the values that a rule wants.

use fairsync_model::{Decimal, Figures, MILLION};
use fairsync_policy::{Form, Rule, Total};
use num_bigint::BigUint;
use num_traits::Zero;

use crate::apportion::{Claim, apportion};
use crate::exact::{big, ratio, round, show_ratio, small};
use crate::weights::Weights;

/// A member's value before any guard.
#[derive(Clone)]
pub struct Wanted {
    pub value: Decimal,
    pub reason: String,
    pub steps: Vec<String>,
    pub figures: Figures,
    /// No guard may slow a decrease to it.
    pub falls_at_once: bool,
}

impl Wanted {
    pub fn new(value: Decimal, reason: String, steps: Vec<String>) -> Self {
        Self { value, reason, steps, figures: Figures::new(), falls_at_once: false }
    }
}

/// `overrides` has an entry for each member. `pool` is the observed size, or why there is none.
pub fn from_weights(
    rule: &Rule,
    weights: Weights,
    overrides: &[Option<Decimal>],
    pool: Result<i64, String>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Wanted>, String> {
    let values = match rule.form {
        Form::AsGiven => {
            let given = weights.members.iter().map(|weight| ratio(&weight.amount, &weights.scale));
            given.map(|value| (value, Vec::new())).collect()
        }
        Form::Range { min, max, full_spread } => scale(rule, &weights, min, max, full_spread),
        Form::Split(Total::Number(total)) => split(rule, &weights, total, overrides, warnings),
        Form::Split(Total::Pool) => {
            split(rule, &weights, Decimal::whole(pool?), overrides, warnings)
        }
    };
    let wanted = weights.members.into_iter().zip(values).map(|(weight, (value, steps))| {
        Wanted::new(value, weight.reason, [weight.steps, steps].concat())
    });
    Ok(wanted.collect())
}

fn scale(
    rule: &Rule,
    weights: &Weights,
    min: Decimal,
    max: Decimal,
    full_spread: bool,
) -> Vec<(Decimal, Vec<String>)> {
    let amounts = || weights.members.iter().map(|weight| &weight.amount);
    let show = |amount: &BigUint| show_ratio(amount, &weights.scale);
    let (lowest, highest) = match (amounts().min(), amounts().max()) {
        (Some(lowest), Some(highest)) if full_spread => (lowest.clone(), highest.clone()),
        _ => (BigUint::zero(), weights.sum()),
    };
    let breadth = &highest - &lowest;
    let value = |amount: &BigUint| {
        if breadth.is_zero() {
            return (max, vec![format!("all weights are equal, so each group gets p_max, {max}")]);
        }
        let above_min = (amount - &lowest) * big(max.millionths() - min.millionths());
        let steps = small(&round(&above_min, &(&breadth * big(rule.spec.step))));
        let value = Decimal::from_millionths(min.millionths() + steps * rule.spec.step);
        let exact = min.millionths() + small(&round(&above_min, &breadth));
        let exact = Decimal::from_millionths(exact);
        let fraction = if full_spread {
            format!("({} − {1}) / ({2} − {1})", show(amount), show(&lowest), show(&highest))
        } else {
            format!("{} / {}", show(amount), show(&highest))
        };
        let rounded = if exact == value { String::new() } else { format!(", rounded to {value}") };
        (value, vec![format!("value = {fraction} × ({max} − {min}) + {min} = {exact}{rounded}")])
    };
    amounts().map(value).collect()
}

fn split(
    rule: &Rule,
    weights: &Weights,
    total: Decimal,
    overrides: &[Option<Decimal>],
    warnings: &mut Vec<String>,
) -> Vec<(Decimal, Vec<String>)> {
    let step = rule.spec.step;
    let taken: i128 = overrides.iter().flatten().map(|value| value.millionths()).sum();
    let left = Decimal::from_millionths((total.millionths() - taken).max(0));
    let taken = Decimal::from_millionths(taken);
    if taken > total {
        warnings.push(format!(
            "rule {}: overrides take {taken}, more than the total of {total}",
            rule.name
        ));
    }
    let free: Vec<usize> =
        (0..overrides.len()).filter(|&index| overrides[index].is_none()).collect();
    let claims: Vec<Claim> = (free.iter().map(|&index| (&rule.members[index], index)))
        .map(|(member, index)| {
            Claim::bounded(
                &member.group,
                weights.members[index].amount.clone(),
                member.limits,
                step,
            )
        })
        .collect();
    let sum: BigUint = claims.iter().map(|claim| &claim.weight).sum();
    let mut values: Vec<_> =
        overrides.iter().map(|value| (value.unwrap_or_default(), Vec::new())).collect();
    let parts = apportion(left.millionths() / step, &claims);
    for ((&index, claim), part) in free.iter().zip(&claims).zip(parts) {
        let (value, steps) = &mut values[index];
        *value = Decimal::from_millionths(part * step);
        if rule.form == Form::Split(Total::Pool) {
            steps.push(format!("the pool has {total} cores"));
        }
        if taken > Decimal::ZERO {
            steps.push(format!("overrides take {taken} of {total}, which leaves {left}"));
        }
        let quota = ratio(&(&claim.weight * big(left.millionths())), &(&sum * big(MILLION)));
        let ending = match (quota.millionths() - value.millionths()).abs() {
            0 => String::new(),
            gap if gap < step => format!(", rounded to {value} so that the parts add up"),
            _ if part == claim.max => format!(", cut to the group's max of {value}"),
            _ if part == claim.min => format!(", raised to the group's min of {value}"),
            _ => format!(", which becomes {value} to fit the limits and the total"),
        };
        let (weight, all) =
            (show_ratio(&claim.weight, &weights.scale), show_ratio(&sum, &weights.scale));
        steps.push(format!("value = {weight} / {all} × {left} = {quota}{ending}"));
    }
    values
}
