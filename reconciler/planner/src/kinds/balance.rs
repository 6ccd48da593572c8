//! `balance`: a group's weight falls as its consumed fraction u outgrows its due fraction s.

use fairsync_policy::{Basis, Family, Metering, Rule, Window};
use num_bigint::BigUint;
use num_traits::{FromPrimitive, One, ToPrimitive, Zero};

use crate::case::{Case, Settled};
use crate::exact::{percent, show_ratio};
use crate::metering::Metered;
use crate::weights::{Weight, Weights, rivals};

/// Binary places of the factor F.
const PLACES: u32 = 128;

pub fn plan<'a>(case: &mut Case<'a>, basis: &'a Basis, consumed: &Metering) -> Settled {
    let weighed = case.weighed(&|family, _| {
        let due = match basis {
            Basis::Contributed(metering) => Weights::contributed(
                case.rule,
                family,
                case.contributed.trusted()?,
                metering.window,
            ),
            Basis::Declared(shares) => {
                let used = case.consumed.trusted()?;
                let dues = case.dues(shares);
                let capacity = dues.consumed(family, |index| used.mean_rate(index), used.query.to);
                dues.over(family, &Ok(capacity), &used.query)?
            }
        };
        Ok(weigh(case.rule, family, due, case.consumed.trusted()?, consumed.window))
    });
    if !case.rule.spec.is_rank && consumed.sources.len() > 1 {
        case.warnings.push(format!(
            "rule {}: over several clusters, balance settles away from the shares; `kind: fairshare` delivers them",
            case.rule.name
        ));
    }
    case.settle_weighed(weighed)
}

/// `due` says what each group is entitled to: what it gave, or what was declared for it.
fn weigh(
    rule: &Rule,
    family: &Family,
    due: Weights,
    consumed: &Metered,
    window: Window,
) -> Weights {
    let (all_due, total) = (due.sum(), consumed.sum(&family.members));
    let one = BigUint::one() << PLACES;
    let (all_used, rivals, when) = (consumed.show(&total), rivals(rule, family), window.phrase());
    let uses = family.members.iter().map(|&index| (&consumed.sums[index], &consumed.steps[index]));
    let members = due.members.into_iter().zip(uses).map(|(due, (used, parts))| {
        let factor = factor(&(used * &all_due), &(&due.amount * (&total).max(&BigUint::one())));
        let amount = &factor * if rule.spec.is_rank { &all_due } else { &due.amount };
        let (reason, steps) = rule.explain(|| {
            let (s, u) = (show_ratio(&due.amount, &all_due), show_ratio(used, &total));
            let f = show_ratio(&factor, &one);
            let (due_share, used_share) = (percent(&due.amount, &all_due), percent(used, &total));
            let mut steps = due.steps;
            steps.extend(parts.iter().map(|part| format!("consumed {part}")));
            steps.push(format!(
                "that is {used_share} of the {all_used} that {rivals} consumed {when}"
            ));
            steps.push(if due.amount.is_zero() {
                "F = 0, because the group is due nothing".to_owned()
            } else {
                format!("F = 2^(−consumed / due) = 2^(−{u} / {s}) = {f}")
            });
            if rule.spec.is_rank {
                steps.push("the setting orders the queue, so the weight is F alone".to_owned());
            } else {
                let weight = show_ratio(&amount, &(&one * &all_due));
                steps.push(format!("weight = due × F = {s} × {f} = {weight}"));
            }
            (format!("due {due_share}, consumed {used_share} {when}"), steps)
        });
        Weight { amount, reason, steps }
    });
    Weights { members: members.collect(), scale: &one * &all_due, void: due.void }
}

/// 2^(−numerator/denominator) with [`PLACES`] binary places; 0 if the denominator is.
fn factor(numerator: &BigUint, denominator: &BigUint) -> BigUint {
    if denominator.is_zero() {
        return BigUint::zero();
    }
    let exponent = ((numerator << 64_u8) / denominator).to_f64().unwrap_or(f64::INFINITY);
    // libm gives the same bits on every machine; the system's exp2 need not.
    let power = libm::exp2(-libm::ldexp(exponent, -64));
    BigUint::from_f64(libm::ldexp(power, PLACES as i32)).unwrap_or_default()
}
