//! One rule from start to end: usage, weights, values, overrides, guards.

use fairsync_model::{Allotment, Decimal, PlannedRule, PlannedSetting};
use fairsync_policy::{Basis, Form, Metering, Override, Rule, RuleKind, digest};

use crate::allot::{allot, lagging};
use crate::decide::decide;
use crate::goal::{Goal, active_override, goal, guard};
use crate::kinds::sharing::Pool;
use crate::kinds::{Verdict, Weights, balance, budget, contribution, fixed, sharing, softmax};
use crate::metering::{Metered, meter};
use crate::{Inputs, values};

/// Absent if the rule reads no such usage.
type MaybeMetered = Option<Result<Metered, String>>;

pub fn plan(
    inputs: Inputs,
    rule: &Rule,
    warnings: &mut Vec<String>,
) -> (PlannedRule, Vec<PlannedSetting>) {
    let mut read =
        |metering: &Metering| meter(inputs.policy, rule, metering, inputs.usage, warnings);
    let contributed = rule.kind.contributed().map(&mut read);
    let consumed = rule.kind.consumed().map(&mut read);
    let overrides: Vec<Option<&Override>> =
        rule.members.iter().map(|member| active_override(inputs, rule, member, warnings)).collect();
    let pinned: Vec<_> = overrides.iter().map(|active| active.map(|active| active.value)).collect();
    let (verdict, pool) = judge(inputs, rule, &contributed, &consumed, &pinned, warnings);
    let Verdict { held, members: wanted } = verdict;
    warnings.extend(held.iter().map(|reason| format!("rule {} holds: {reason}", rule.name)));
    let goals = (rule.members.iter().zip(&wanted).zip(overrides))
        .map(|((member, wanted), overridden)| {
            let wanted = wanted.as_ref().ok_or(held.as_deref().unwrap_or_default());
            goal(inputs, rule, member, wanted, overridden, warnings)
        })
        .collect();
    let settings = settings(inputs, rule, goals, &pinned, pool.as_ref(), warnings);
    let report = |metered: MaybeMetered| Some(metered?.ok()?.report);
    let planned = PlannedRule {
        rule: rule.name.clone(),
        kind: rule.kind.name().to_owned(),
        held,
        suspended: inputs.state.suspension(&rule.name, inputs.at).map(|order| order.describe()),
        contributed: report(contributed),
        consumed: report(consumed),
    };
    (planned, settings)
}

/// What the rule's kind arrives at, and the nodes of a sharing rule, if they are known.
fn judge<'a>(
    inputs: Inputs<'a>,
    rule: &Rule,
    contributed: &MaybeMetered,
    consumed: &MaybeMetered,
    pinned: &[Option<Decimal>],
    warnings: &mut Vec<String>,
) -> (Verdict, Option<Pool<'a>>) {
    let given = rule.kind.contributed().map(|metering| {
        trusted(contributed).and_then(|given| contribution::weigh(given, metering.window))
    });
    let verdict = match &rule.kind {
        RuleKind::Sharing(owners) => match sharing::survey(inputs, rule, owners, warnings) {
            Ok(pool) => {
                return (Verdict::new(rule, sharing::rates(rule, owners, &pool)), Some(pool));
            }
            Err(why) => Verdict::new(rule, Err(why)),
        },
        RuleKind::Softmax(terms) => softmax::judge(inputs, rule, terms, given, pinned, warnings),
        RuleKind::Budget(terms) => budget::judge(inputs, rule, terms, readable(consumed)),
        RuleKind::Contribution(_) | RuleKind::Fixed(_) | RuleKind::Balance { .. } => {
            let values = weigh(rule, given, consumed).and_then(|weights| {
                values::from_weights(rule, weights, pinned, pool_cores(inputs, rule), warnings)
            });
            Verdict::new(rule, values)
        }
    };
    (verdict, None)
}

fn settings(
    inputs: Inputs,
    rule: &Rule,
    mut goals: Vec<Goal>,
    pinned: &[Option<Decimal>],
    pool: Option<&Pool>,
    warnings: &mut Vec<String>,
) -> Vec<PlannedSetting> {
    if !matches!(rule.kind, RuleKind::Sharing(_)) {
        guard(inputs, rule, &mut goals);
    }
    let members = rule.members.iter().zip(goals).zip(override_digests(rule, pinned));
    let settings = members.enumerate().map(|(index, ((member, goal), overrides))| {
        let RuleKind::Sharing(owners) = &rule.kind else {
            return decide(inputs, rule, member, goal, overrides, warnings);
        };
        let holding = pool.map(|pool| &pool.holdings[index]);
        let goal = allot(inputs, rule, member, &owners[index], holding, goal);
        let mut setting = decide(inputs, rule, member, goal, overrides, warnings);
        let told = setting.desired.as_ref().and_then(Allotment::read);
        if let Some((holding, told)) = holding.zip(told) {
            setting.lagging = lagging(holding, &member.object, &told);
        }
        setting
    });
    settings.collect()
}

/// For each member, the overrides that bear on its value.
fn override_digests(rule: &Rule, pinned: &[Option<Decimal>]) -> Vec<String> {
    // In a total, any override moves every part.
    if matches!(rule.form, Form::Split(_)) && pinned.iter().any(Option::is_some) {
        return vec![digest([format!("{pinned:?}")]); pinned.len()];
    }
    pinned.iter().map(|own| own.map(|value| value.to_string()).unwrap_or_default()).collect()
}

fn readable(metered: &MaybeMetered) -> Result<&Metered, String> {
    metered.as_ref().ok_or("no usage was read")?.as_ref().map_err(String::clone)
}

fn trusted(metered: &MaybeMetered) -> Result<&Metered, String> {
    readable(metered).and_then(|metered| metered.doubt.clone().map_or(Ok(metered), Err))
}

/// The weights, or why the rule holds. `given` are those of the contributions, if it counts any.
fn weigh(
    rule: &Rule,
    given: Option<Result<Weights, String>>,
    consumed: &MaybeMetered,
) -> Result<Weights, String> {
    let given = given.unwrap_or_else(|| Err("no usage was read".to_owned()));
    match &rule.kind {
        RuleKind::Fixed(values) if rule.form == Form::AsGiven => Ok(fixed::as_given(values)),
        RuleKind::Fixed(shares) => fixed::weigh(shares),
        RuleKind::Balance { basis, consumed: metering } => {
            let due = match basis {
                Basis::Contributed(_) => given?,
                Basis::Declared(shares) => fixed::weigh(shares)?,
            };
            Ok(balance::weigh(due, trusted(consumed)?, metering.window, rule.spec.is_rank))
        }
        _ => given,
    }
}

fn pool_cores(inputs: Inputs, rule: &Rule) -> Result<i64, String> {
    // A pool of nothing is more likely an outage than an order to give every group nothing.
    let cores =
        inputs.cluster(rule).and_then(|cluster| cluster.pool_cores).filter(|&cores| cores > 0);
    cores.ok_or_else(|| {
        format!("no cores of {} were observed, and the total is `pool`", rule.cluster)
    })
}
