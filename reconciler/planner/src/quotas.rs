//! Hard quotas, which lend nothing by themselves: what is in use, and who may take what is idle.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, Value};

use crate::apportion::{Claim, apportion};
use crate::case::Case;
use crate::values::{NEAR, Wanted};

/// For each member, in millionths. A namespace without a limit is not counted by its cluster, and
/// neither is what does not exist.
fn in_use(case: &Case) -> Result<Vec<i128>, String> {
    let rule = case.rule;
    let snapshot = case
        .inputs
        .snapshot
        .ok_or_else(|| format!("the use of {} was not observed", rule.cluster))?;
    let of = |member| {
        let key = rule.key(member);
        let reading = snapshot.reading(&key)?;
        match (reading.usage.get(&key.object), reading.values.get(&key.object)) {
            // A snapshot may come from a file, and hold any number.
            (Some(used), _) => Ok((*used).clamp(Decimal::ZERO, rule.spec.max).millionths()),
            (None, Some(Value::Number(_))) => Err(format!(
                "the cluster does not say how much of {key} is in use; on Kubernetes the quota controller fills in `status.used`"
            )),
            (None, _) => Ok(0),
        }
    };
    rule.members.iter().map(of).collect()
}

fn shown(millionths: i128) -> String {
    grouped(Decimal::from_millionths(millionths))
}

/// Turns each member's softmax into what it leaves beside the others' present use.
pub fn beside_others(
    case: &Case,
    values: &mut [Wanted],
    floor: Option<Decimal>,
) -> Result<(), String> {
    let used = in_use(case)?;
    let all: i128 = used.iter().sum();
    for ((wanted, own), member) in values.iter_mut().zip(used).zip(&case.rule.members) {
        if member.only_divides {
            continue;
        }
        let (softmax, others) = (wanted.value, all - own);
        let left = Decimal::from_millionths(softmax.millionths() - others);
        let least = floor.unwrap_or_default().min(softmax);
        wanted.value = left.rounded_down(case.rule.spec.step).max(least);
        let bound = if wanted.value == left {
            String::new()
        } else {
            format!(", which becomes {}", wanted.value)
        };
        wanted.reason += &format!("; the others use {}", shown(others));
        wanted.steps.push(format!(
            "the other groups use {0}, so its quota = {softmax} − {0} = {left}{bound}",
            Decimal::from_millionths(others)
        ));
    }
    Ok(())
}

/// Each member keeps its part. What it leaves idle beyond `headroom` is also given to those that
/// fill theirs, in proportion to their parts.
pub fn lend(case: &Case, values: &mut [Wanted], headroom: Decimal) -> Result<(), String> {
    let (rule, used, step) = (case.rule, in_use(case)?, case.rule.spec.step);
    let part = |index: usize| case.pinned[index].unwrap_or(values[index].value).millionths();
    let spare = |index: usize| part(index) - used[index] - headroom.millionths();
    let holders = || (0..used.len()).filter(|&index| !rule.members[index].only_divides);
    // An owner that has filled its headroom wants more, and would else get only that much a cycle.
    let is_full =
        holders().map(|index| part(index) - used[index]).sum::<i128>() < headroom.millionths();
    let idle: i128 = holders().filter(|_| !is_full).map(|index| spare(index).max(0)).sum();
    let may_grow = |&index: &usize| {
        let mut upwards = std::iter::successors(Some(index), |&at| rule.members[at].parent);
        upwards.all(|at| {
            case.pinned[at].is_none()
                && case.absences[at].is_none()
                && (at == index || rule.members[at].limits.max.is_none())
        })
    };
    let borrowers: Vec<usize> =
        holders().filter(|&index| spare(index) < 0).filter(may_grow).collect();
    let claim = |&index: &usize| {
        let member = &rule.members[index];
        let room = member.limits.max.map(|max| (max.millionths() - part(index)).max(0) / step);
        let claim = Claim::unbounded(&member.group, part(index).max(step));
        Claim { max: room.unwrap_or(claim.max), ..claim }
    };
    let claims: Vec<Claim> = borrowers.iter().map(claim).collect();
    let standing = case.standing();
    for (&index, loan) in borrowers.iter().zip(apportion(idle / step, &claims)) {
        let (wanted, loan) = (&mut values[index], loan * step);
        if loan == 0 {
            continue;
        }
        let part = wanted.value;
        wanted.value = Decimal::from_millionths(part.millionths() + loan);
        wanted.reason +=
            &format!("{}borrows {}", if wanted.reason.is_empty() { "" } else { "; " }, shown(loan));
        wanted.steps.push(format!(
            "it uses {}, and others leave {} idle beyond a headroom of {headroom}; that is divided by parts among {}, so its quota = {part} + {} = {}",
            shown(used[index]),
            shown(idle),
            fairsync_model::text::count(borrowers.len(), "busy group"),
            Decimal::from_millionths(loan),
            wanted.value
        ));
    }
    for index in holders() {
        let (wanted, limits) = (&mut values[index], rule.members[index].limits);
        // All that are too high must together leave most of the headroom free.
        let below = wanted.value.millionths() * NEAR / 100;
        let above = below.min(headroom.millionths() / (4 * used.len() as i128));
        let is_near = |from: &Decimal| {
            let offset = from.millionths() - wanted.value.millionths();
            let is_within = limits.min <= Some(*from) && limits.max.is_none_or(|max| *from <= max);
            offset != 0
                && (-below..=above).contains(&offset)
                && rule.spec.accepts(*from)
                && is_within
        };
        if let Some(from) = standing[index].filter(is_near) {
            wanted.value = from;
            wanted.steps.push(format!("{from} is near enough to that, and spares a write"));
        }
    }
    Ok(())
}
