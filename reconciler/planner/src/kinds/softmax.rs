//! `softmax`: the first group may fill the cloud, and each next one leaves more of it free.

use std::cmp::Reverse;

use fairsync_model::text::{excerpt, grouped};
use fairsync_model::{ClusterSnapshot, Decimal, Figure, Value};
use fairsync_policy::{Capacity, Family, Headroom, Order, Rule, Softmax};

use super::fairshare::{Leads, precedence};
use crate::case::{Case, Settled, Verdict};
use crate::quotas::beside_others;
use crate::values::Wanted;
use crate::weights::Weights;

/// The cores that the first group gets, and how that is known.
struct Size {
    cores: Decimal,
    steps: Vec<String>,
    /// What the provider allows.
    provided: Option<Decimal>,
}

pub fn plan(case: &mut Case, terms: &Softmax) -> Settled {
    let ranking = ranking(case, &terms.order);
    let mut warnings = Vec::new();
    let verdict = judge(case, terms, ranking, &mut warnings);
    case.warnings.extend(warnings);
    case.settle(verdict).headed("Cloud limits", "Core limit")
}

/// The members from first to last, and for each member why it stands there.
type Ranking = (Vec<usize>, Vec<Wanted>);

fn ranking(case: &Case, order: &Order) -> Result<Ranking, String> {
    let members = &case.rule.members;
    let mut causes = vec![Wanted::new(Decimal::ZERO, String::new(), Vec::new()); members.len()];
    let mut order = match order {
        Order::Listed(order) => order.clone(),
        Order::Contribution(metering) => {
            let all = Family { parent: None, members: (0..members.len()).collect() };
            let given =
                Weights::contributed(case.rule, &all, case.contributed.trusted()?, metering.window);
            let (given, mut order) = (given.unless_void()?.members, all.members);
            order.sort_by_key(|&index| (Reverse(&given[index].amount), &members[index].group));
            for (cause, weight) in causes.iter_mut().zip(given) {
                (cause.reason, cause.steps) = (weight.reason, weight.steps);
            }
            order
        }
        Order::Fairshare(terms) => {
            let leads = Leads::new(case, terms)?;
            let order = precedence(&leads, &case.standing());
            leads
                .members
                .into_iter()
                .zip(&mut causes)
                .for_each(|(lead, cause)| lead.explain(cause));
            order
        }
    };
    order.retain(|&index| !members[index].only_divides);
    Ok((order, causes))
}

fn judge(
    case: &Case,
    terms: &Softmax,
    ranking: Result<Ranking, String>,
    warnings: &mut Vec<String>,
) -> Verdict {
    let (inputs, rule, overrides) = (case.inputs, case.rule, &case.pinned);
    let cluster = inputs.cluster(rule);
    let size = match size(rule, &terms.capacity, cluster) {
        Ok(size) => size,
        Err(why) => return Verdict::new(rule, Err(why)),
    };
    let standing: Vec<_> = rule.members.iter().map(|m| inputs.standing(&rule.key(m))).collect();
    let exceeds = |value: &Option<Decimal>| size.provided.zip(*value).is_some_and(|(p, v)| v > p);
    let values = values_in_order(rule, terms, &size, ranking, cluster, &standing, warnings);
    let values = values.and_then(|mut values| match rule.hard_quota() {
        Some(_) => beside_others(case, &mut values, terms.floor).map(|()| values),
        None => Ok(values),
    });
    let mut verdict = Verdict::new(rule, values);
    for (wanted, _) in verdict.members.iter_mut().zip(&rule.members).filter(|(_, m)| m.only_divides)
    {
        wanted.iter_mut().for_each(|wanted| wanted.value = size.cores);
    }
    // An override above the provider's value would otherwise lift the guards of all for good.
    let is_lowered =
        overrides.iter().zip(&standing).any(|(given, value)| exceeds(value) && given != value);
    for (wanted, value) in verdict.members.iter_mut().zip(&standing) {
        let is_unlimited = value.is_none() && size.provided.is_some();
        if wanted.is_none() && (exceeds(value) || is_unlimited) {
            let reason = format!("the provider allows only {}", grouped(size.cores));
            *wanted = Some(Wanted::new(size.cores, reason, size.steps.clone()));
        }
        if let Some(wanted) = wanted {
            wanted.falls_at_once = is_lowered;
            wanted.figures.insert(Figure::CapacityCores, size.cores);
        }
    }
    verdict
}

fn size(
    rule: &Rule,
    capacity: &Capacity,
    cluster: Option<&ClusterSnapshot>,
) -> Result<Size, String> {
    let (name, max) = match capacity {
        Capacity::Cores(cores) => {
            let steps = vec![format!("the policy gives a capacity of {}", grouped(cores))];
            return Ok(Size { cores: *cores, steps, provided: None });
        }
        Capacity::Property { name, max } => (name, max),
    };
    let property = format!("the property {name} of {}", rule.cluster);
    let cluster = cluster.ok_or_else(|| format!("{property} was not observed"))?;
    if let Some(error) = cluster.property_error.as_ref() {
        return Err(format!("{property} cannot be read: {error}"));
    }
    let provided = match cluster.properties.get(name) {
        Some(Value::Number(cores)) if cores.is_whole() && *cores >= Decimal::ZERO => *cores,
        Some(other) => {
            let shown = excerpt(&other.to_string(), 40);
            return Err(format!("{property} is `{shown}`, and not a whole number of 0 or more"));
        }
        None if cluster.error.is_some() => return Err(format!("{property} was not observed")),
        None => return Err(format!("{property} is not set")),
    };
    let cores = max.map_or(provided, |max| provided.min(max));
    let cut = if cores < provided { format!(", cut to the max of {cores}") } else { String::new() };
    let steps = vec![format!("{property} gives a capacity of {}{cut}", grouped(provided))];
    Ok(Size { cores, steps, provided: Some(provided) })
}

fn values_in_order(
    rule: &Rule,
    terms: &Softmax,
    size: &Size,
    ranking: Result<Ranking, String>,
    cluster: Option<&ClusterSnapshot>,
    standing: &[Option<Decimal>],
    warnings: &mut Vec<String>,
) -> Result<Vec<Wanted>, String> {
    let (order, mut values) = ranking?;
    let first = order.first().ok_or("the rule covers no group")?;
    let (headroom, why) = headroom(rule, terms.headroom, *first, cluster)?;
    let (mut above, (unit, harm)) = (size.cores, Softmax::words(rule.hard_quota()));
    for (place, &index) in order.iter().enumerate() {
        let Wanted { value, reason, steps, figures, .. } = &mut values[index];
        let cause = if reason.is_empty() { String::new() } else { format!(" for {reason}") };
        *reason = format!(
            "place {} of {} on {} {unit}{cause}",
            place + 1,
            order.len(),
            grouped(size.cores)
        );
        *value = size.cores;
        steps.extend(size.steps.clone());
        figures.insert(Figure::HeadroomCores, headroom);
        if place == 0 {
            steps.push("it comes first, and so gets all of it".to_owned());
            continue;
        }
        let left = size.cores.millionths() - place as i128 * headroom.millionths();
        *value = Decimal::from_millionths(left);
        *reason += &format!(", headroom {}", grouped(headroom));
        steps.extend(why.clone());
        steps.push(format!(
            "value = capacity − groups before it × headroom = {} − {place} × {headroom} = {value}",
            size.cores
        ));
        let note = match terms.floor.map(|floor| floor.min(above)) {
            Some(floor) if *value < floor => {
                *value = floor;
                Some(format!("raised to the floor of {floor}"))
            }
            None if left <= 0 && size.cores > Decimal::ZERO => {
                *value = standing[index].unwrap_or(above).min(above);
                warnings.push(format!(
                    "rule {}: headroom would leave {} no {unit}, which {harm}; it keeps {value} until the policy sets a `floor`",
                    rule.name, rule.members[index].group
                ));
                Some(format!("headroom leaves it nothing, so it keeps {value}"))
            }
            _ => None,
        };
        *value = (*value).max(Decimal::ZERO);
        reason.extend(note.iter().map(|note| format!("; {note}")));
        steps.extend(note);
        // A kept value may have a fraction, which the next group must not be given.
        above = value.rounded_down(rule.spec.step);
    }
    Ok(values)
}

/// Also says why, unless it is fixed.
fn headroom(
    rule: &Rule,
    Headroom { min, max }: Headroom,
    first: usize,
    cluster: Option<&ClusterSnapshot>,
) -> Result<(Decimal, Option<String>), String> {
    if min == max {
        return Ok((min, None));
    }
    let demand = cluster.and_then(|cluster| cluster.demand.as_ref());
    let demand = demand.ok_or_else(|| format!("the jobs of {} were not observed", rule.cluster))?;
    let first = &rule.members[first];
    let idle = demand.get(&first.object).map_or(0, |jobs| jobs.idle);
    let headroom = Decimal::whole(idle).max(min).min(max);
    let why = format!(
        "the idle jobs of {} ask for {} cores, so within {min} and {max} the headroom is {headroom}",
        first.group,
        grouped(idle)
    );
    Ok((headroom, Some(why)))
}
