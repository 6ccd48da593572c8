//! From weights to the values that a rule wants.

use fairsync_model::{Decimal, Figures, MILLION};
use fairsync_policy::{Bounds, Family, Form, Rule, Total};
use num_bigint::BigUint;
use num_traits::Zero;

use crate::apportion::{Claim, apportion_within_limits};
use crate::division::Division;
use crate::due::{Capacity, part_of};
use crate::exact::{big, ratio, round, show_ratio, small};
use crate::weights::Weights;

/// In percent of the value, or of its family's mean. The law makes up for so small an error by itself.
pub const NEAR: i128 = 4;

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

/// Gives a family its weights, from what it has to divide.
pub type Weigh<'a> = &'a dyn Fn(&Family, &Capacity) -> Result<Weights, String>;

/// What bears on a rule's values beside its weights. The lists have an entry for each member.
pub struct Frame<'a> {
    pub rule: &'a Rule,
    pub overrides: &'a [Option<Decimal>],
    /// Why its group is not in force, if it is not.
    pub absences: &'a [Option<String>],
    /// The observed cores of the cluster.
    pub pool: Capacity,
    /// For a rule that leaves a value alone while it is nearly right: where each stands.
    pub standing: Option<&'a [Option<Decimal>]>,
}

/// From the top of the tree down, so that each family divides what its parent got.
pub fn from_weights(
    frame: &Frame,
    weigh: Weigh,
    warnings: &mut Vec<String>,
) -> Result<Vec<Wanted>, String> {
    let rule = frame.rule;
    let mut wanted =
        vec![Wanted::new(Decimal::ZERO, String::new(), Vec::new()); rule.members.len()];
    let mut capacities: Vec<Capacity> = vec![Ok(Decimal::ZERO); wanted.len()];
    for family in rule.families() {
        let total = match (rule.form, family.parent) {
            (Form::Split(_), Some(_)) if rule.spec.is_fraction() => Some(Ok(Decimal::ONE)),
            (Form::Split(_), Some(parent)) => Some(Ok(wanted[parent].value)),
            (Form::Split(Total::Number(total)), None) => Some(Ok(total)),
            (Form::Split(Total::Pool), None) => Some(frame.pool.clone()),
            (Form::Range { .. } | Form::AsGiven, _) => None,
        };
        let whole = family.parent.map_or(&frame.pool, |parent| &capacities[parent]).clone();
        let of_whole = |part: Decimal| {
            whole.clone().map(|all| part_of(all, &big(part.millionths()), &big(MILLION)))
        };
        let capacity = match total.clone() {
            Some(total) if rule.spec.is_fraction() => total.and_then(of_whole),
            Some(total) => total,
            None => whole.clone(),
        };
        let weights = frame.of_those_in_force(&family, weigh(&family, &capacity)?)?;
        let mut values = match (rule.form, total) {
            (_, Some(total)) => split(frame, &family, &weights, total?, warnings),
            (Form::Range { min, max, full_spread }, None) => {
                scale(rule, &family, &weights, min, max, full_spread)
            }
            (_, None) => {
                let given =
                    weights.members.iter().map(|weight| ratio(&weight.amount, &weights.scale));
                given.map(|value| (value, Vec::new())).collect()
            }
        };
        calm(frame, &family, &mut values);
        let sum = weights.sum();
        for ((&index, weight), (value, steps)) in
            family.members.iter().zip(weights.members).zip(values)
        {
            capacities[index] = match rule.form {
                Form::Split(_) => of_whole(value),
                _ => whole.clone().map(|all| part_of(all, &weight.amount, &sum)),
            };
            wanted[index] = Wanted::new(value, weight.reason, [weight.steps, steps].concat());
        }
    }
    Ok(wanted)
}

/// Puts back each standing value that is near the wanted one, as far as a total still adds up.
fn calm(frame: &Frame, family: &Family, values: &mut [(Decimal, Vec<String>)]) {
    let (rule, Some(standing)) = (frame.rule, frame.standing) else { return };
    let mean = values.iter().map(|(value, _)| value.millionths()).sum::<i128>()
        / values.len().max(1) as i128;
    let offset = |(slot, &index): (usize, &usize)| {
        let (from, to) = (standing[index]?, values[slot].0.millionths());
        let Bounds { min, max } = match rule.form {
            Form::Range { min, max, .. } => Bounds { min: Some(min), max: Some(max) },
            _ => rule.members[index].limits,
        };
        let may_stay = frame.overrides[index].is_none()
            && rule.spec.accepts(from)
            && min.is_none_or(|min| min <= from)
            && max.is_none_or(|max| from <= max);
        let offset = from.millionths() - to;
        (may_stay && offset.abs() * 100 <= to.max(mean) * NEAR && offset.abs() * 2 <= to)
            .then_some((slot, offset))
    };
    let mut offsets: Vec<_> = family.members.iter().enumerate().filter_map(offset).collect();
    if matches!(rule.form, Form::Split(_)) {
        let mut excess: i128 = offsets.iter().map(|&(_, offset)| offset).sum();
        offsets.sort_by_key(|&(_, offset)| -offset * excess.signum());
        for (_, offset) in &mut offsets {
            let given_up = excess.signum() * offset.abs().min(excess.abs());
            (*offset, excess) = (*offset - given_up, excess - given_up);
        }
    }
    for (slot, offset) in offsets.into_iter().filter(|&(_, offset)| offset != 0) {
        let (value, steps) = &mut values[slot];
        *value = Decimal::from_millionths(value.millionths() + offset);
        steps.extend(
            rule.explain(|| Some(format!("{value} is near enough to that, and spares a write"))),
        );
    }
}

impl Frame<'_> {
    /// Fails if that leaves nothing at the top of the tree.
    fn of_those_in_force(&self, family: &Family, mut weights: Weights) -> Result<Weights, String> {
        for (&index, weight) in family.members.iter().zip(&mut weights.members) {
            if let Some(absence) = &self.absences[index] {
                weight.steps.push(format!("{absence}, so its weight is 0"));
                (weight.amount, weight.reason) = (BigUint::zero(), absence.clone());
            }
        }
        // That all groups have ended is an order, where having no weight is a reason for doubt.
        let is_over = family.members.iter().all(|&index| self.absences[index].is_some());
        if family.parent.is_some() || is_over { Ok(weights) } else { weights.unless_void() }
    }
}

fn scale(
    rule: &Rule,
    family: &Family,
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
    let ends = rule.explain(|| {
        let owner = |end: &BigUint| {
            let slot = amounts().position(|amount| amount == end).filter(|_| full_spread)?;
            Some(format!("{}, of {}", show(end), rule.members[family.members[slot]].group))
        };
        let (lowest, highest) = (owner(&lowest)?, owner(&highest)?);
        Some(format!("`spread: full` gives p_min to the lowest weight ({lowest}), and p_max to the highest ({highest})"))
    });
    let value = |amount: &BigUint| {
        if highest.is_zero() {
            return (min, vec![format!("no group here has any weight, so each gets p_min, {min}")]);
        }
        if breadth.is_zero() {
            return (max, vec![format!("all weights are equal, so each group gets p_max, {max}")]);
        }
        let above_min = (amount - &lowest) * big(max.millionths() - min.millionths());
        let steps = small(&round(&above_min, &(&breadth * big(rule.spec.step))));
        let value = Decimal::from_millionths(min.millionths() + steps * rule.spec.step);
        if rule.is_terse {
            return (value, Vec::new());
        }
        let exact = min.millionths() + small(&round(&above_min, &breadth));
        let exact = Decimal::from_millionths(exact);
        let (words, fraction) = if full_spread {
            let numbers =
                format!("({} − {1}) / ({2} − {1})", show(amount), show(&lowest), show(&highest));
            ("(weight − lowest) / (highest − lowest)", numbers)
        } else {
            ("weight / sum of weights", format!("{} / {}", show(amount), show(&highest)))
        };
        let rounded = if exact == value { String::new() } else { format!(", rounded to {value}") };
        let step = format!(
            "value = {words} × (p_max − p_min) + p_min = {fraction} × ({max} − {min}) + {min} = {exact}{rounded}"
        );
        (value, ends.iter().cloned().chain([step]).collect())
    };
    amounts().map(value).collect()
}

fn split(
    frame: &Frame,
    family: &Family,
    weights: &Weights,
    total: Decimal,
    warnings: &mut Vec<String>,
) -> Vec<(Decimal, Vec<String>)> {
    let (rule, step) = (frame.rule, frame.rule.spec.step);
    let parent = family.parent.map(|parent| &rule.members[parent].group);
    let overrides: Vec<_> = family.members.iter().map(|&index| frame.overrides[index]).collect();
    let taken: i128 = overrides.iter().flatten().map(|value| value.millionths()).sum();
    let left = Decimal::from_millionths((total.millionths() - taken).max(0));
    let taken = Decimal::from_millionths(taken);
    if taken > total {
        let whose = parent.map(|parent| format!(" that {parent} has")).unwrap_or_default();
        warnings.push(format!(
            "rule {}: overrides take {taken}, more than the total of {total}{whose}",
            rule.name
        ));
    }
    let free: Vec<usize> =
        (0..overrides.len()).filter(|&index| overrides[index].is_none()).collect();
    let claim = |&slot: &usize| {
        let index = family.members[slot];
        let nothing = Bounds { min: None, max: Some(Decimal::ZERO) };
        let limits =
            if frame.absences[index].is_some() { nothing } else { rule.members[index].limits };
        Claim::bounded(
            &rule.members[index].group,
            weights.members[slot].amount.clone(),
            limits,
            step,
        )
    };
    let claims: Vec<Claim> = free.iter().map(claim).collect();
    let mut values: Vec<_> =
        overrides.iter().map(|value| (value.unwrap_or_default(), Vec::new())).collect();
    let (parts, unlimited) = apportion_within_limits(left.millionths() / step, &claims);
    let division = rule
        .explain(|| Some(Division::new(left, step, &weights.scale, &claims, &parts, unlimited)));
    for (claim, (&index, part)) in free.iter().zip(&parts).enumerate() {
        let (value, steps) = &mut values[index];
        *value = Decimal::from_millionths(part * step);
        let Some(division) = &division else { continue };
        steps.extend(match parent {
            Some(parent) if rule.spec.is_fraction() => {
                Some(format!("the value is a fraction of what {parent} has"))
            }
            Some(parent) => Some(format!("{parent} has {total} to divide")),
            None => (rule.form == Form::Split(Total::Pool))
                .then(|| format!("the pool has {total} cores")),
        });
        if taken > Decimal::ZERO {
            steps.push(format!("overrides take {taken} of {total}, which leaves {left}"));
        }
        steps.extend(division.steps(claim));
    }
    values
}
