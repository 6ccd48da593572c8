//! One rule from start to end: usage, weights, values, overrides, guards.

use fairsync_model::{
    Allotment, Decimal, Memory, PlannedRule, PlannedSetting, RuleUsage, Since, stamp,
};
use fairsync_policy::{
    Basis, Bounds, Form, Guards, Member, Metering, Override, Rule, RuleKind, digest,
};

use crate::Inputs;
use crate::allot::{allot, lagging};
use crate::decide::{Goal, decide};
use crate::guards::{self, Move};
use crate::kinds::{Verdict, Weights, balance, budget, contribution, fixed, sharing, softmax};
use crate::metering::{Metered, meter};
use crate::values::{self, Wanted};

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
    let mut nodes = None;
    let given = rule.kind.contributed().map(|metering| {
        trusted(&contributed).and_then(|given| contribution::weigh(given, metering.window))
    });
    let Verdict { held, members: wanted } = match &rule.kind {
        RuleKind::Sharing(owners) => {
            let found = sharing::survey(inputs, rule, owners, warnings);
            Verdict::new(
                rule,
                found.and_then(|pool| sharing::rates(rule, owners, nodes.insert(pool))),
            )
        }
        RuleKind::Softmax(terms) => softmax::judge(inputs, rule, terms, given, &pinned, warnings),
        RuleKind::Budget(terms) => budget::judge(inputs, rule, terms, readable(&consumed)),
        _ => {
            let values = weigh(rule, given, &consumed).and_then(|weights| {
                values::from_weights(rule, weights, &pinned, pool(inputs, rule), warnings)
            });
            Verdict::new(rule, values)
        }
    };
    warnings.extend(held.iter().map(|reason| format!("rule {} holds: {reason}", rule.name)));

    let mut goals: Vec<Goal> = (rule.members.iter().enumerate())
        .map(|(index, member)| {
            let wanted = wanted[index].as_ref().ok_or(held.as_deref().unwrap_or_default());
            goal(inputs, rule, member, wanted, overrides[index], warnings)
        })
        .collect();
    if !matches!(rule.kind, RuleKind::Sharing(_)) {
        guard(inputs, rule, &mut goals);
    }
    let shared_overrides = digest([format!("{pinned:?}")]);
    let settings =
        goals.into_iter().zip(&rule.members).enumerate().map(|(index, (goal, member))| {
            // In a total, any override moves every part.
            let overrides = match rule.form {
                Form::Split(_) if pinned.iter().any(Option::is_some) => shared_overrides.clone(),
                _ => pinned[index].map(|value| value.to_string()).unwrap_or_default(),
            };
            let RuleKind::Sharing(owners) = &rule.kind else {
                return decide(inputs, rule, member, goal, overrides, warnings);
            };
            let holding = nodes.as_ref().map(|pool| &pool.holdings[index]);
            let goal = allot(inputs, rule, (member, &owners[index]), holding, goal);
            let mut setting = decide(inputs, rule, member, goal, overrides, warnings);
            if let Some((holding, told)) =
                holding.zip(setting.desired.as_ref().and_then(Allotment::read))
            {
                setting.lagging = lagging(holding, &member.object, &told);
            }
            setting
        });
    let report = |metered: &Option<Result<Metered, String>>| -> Option<RuleUsage> {
        Some(metered.as_ref()?.as_ref().ok()?.report.clone())
    };
    let planned = PlannedRule {
        rule: rule.name.clone(),
        kind: rule.kind.name().to_owned(),
        held,
        suspended: inputs.state.suspension(&rule.name, inputs.at).map(|order| order.describe()),
        contributed: report(&contributed),
        consumed: report(&consumed),
    };
    (planned, settings.collect())
}

type MaybeMetered = Option<Result<Metered, String>>;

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

fn pool(inputs: Inputs, rule: &Rule) -> Result<i64, String> {
    let cluster = inputs.snapshot.and_then(|snapshot| snapshot.clusters.get(&rule.cluster));
    // A pool of nothing is more likely an outage than an order to give every group nothing.
    let cores = cluster.and_then(|cluster| cluster.pool_cores).filter(|&cores| cores > 0);
    cores.ok_or_else(|| {
        format!("no cores of {} were observed, and the total is `pool`", rule.cluster)
    })
}

fn active_override<'a>(
    inputs: Inputs,
    rule: &Rule,
    member: &'a Member,
    warnings: &mut Vec<String>,
) -> Option<&'a Override> {
    let given = member.overridden.as_ref()?;
    let Some(until) = given.until.filter(|&until| until <= inputs.at) else { return Some(given) };
    let (rule, group) = (&rule.name, &member.group);
    warnings.push(format!(
        "rule {rule}: the override for {group} ended at {}; remove it",
        stamp(until)
    ));
    None
}

fn goal(
    inputs: Inputs,
    rule: &Rule,
    member: &Member,
    wanted: Result<&Wanted, &str>,
    overridden: Option<&Override>,
    warnings: &mut Vec<String>,
) -> Goal {
    let owned = inputs.state.owned.get(&rule.key(member));
    let mut goal = Goal {
        value: wanted.ok().map(|wanted| wanted.value),
        wanted: None,
        reason: wanted.map_or_else(|why| format!("held: {why}"), |wanted| wanted.reason.clone()),
        steps: wanted
            .map_or_else(|why| vec![format!("the rule holds: {why}")], |w| w.steps.clone()),
        memory: owned.map(|owned| guards::current(&owned.memory, inputs.at)).unwrap_or_default(),
        overridden: overridden.is_some(),
        falls_at_once: wanted.is_ok_and(|wanted| wanted.falls_at_once),
        delayed: false,
        figures: wanted.map(|wanted| wanted.figures.clone()).unwrap_or_default(),
    };
    if let Some(given) = overridden {
        let until = given.until.map(|until| format!(" until {}", stamp(until))).unwrap_or_default();
        let why = given.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        goal.value = Some(given.value);
        goal.reason = format!("override{until}{why}");
        goal.steps.push(format!("an override sets {}{until}{why}", given.value));
    }
    if let Some(value) = goal.value.filter(|&value| value > rule.spec.max) {
        let note = format!(
            "{value} is clamped to {}, the most that {} accepts",
            rule.spec.max, rule.setting
        );
        warnings.push(format!("rule {}: for {}, {note}", rule.name, member.group));
        goal.reason += &format!("; clamped from {value}");
        goal.steps.push(note);
        goal.value = Some(rule.spec.max);
    }
    goal.wanted = goal.value;
    goal
}

/// Guards act on computed values that have a number to start from.
fn guard(inputs: Inputs, rule: &Rule, goals: &mut [Goal]) {
    let mut moves = Vec::new();
    let mut moving = Vec::new();
    let mut override_moves = false;
    for (member, goal) in rule.members.iter().zip(goals) {
        let from = inputs.standing(&rule.key(member));
        let is_ordered = goal.overridden || (goal.falls_at_once && goal.value < from);
        override_moves |= goal.overridden && from != goal.value;
        let bounds = match rule.form {
            Form::Range { min, max, .. } => Bounds { min: Some(min), max: Some(max) },
            _ => member.limits,
        };
        match (from, goal.value) {
            (_, None) => goal.memory.lows.clear(),
            (Some(from), Some(to)) if !is_ordered && !inputs.ignore_guards => {
                let memory = std::mem::take(&mut goal.memory);
                moves.push(Move {
                    group: &member.group,
                    bounds,
                    from,
                    to,
                    memory,
                    notes: Vec::new(),
                    delayed: false,
                });
                moving.push(goal);
            }
            // A move that no guard limits uses up none of the hour's step.
            (from, to) if from != to => goal.memory = Memory::default(),
            _ => goal.memory.lows.clear(),
        }
    }
    let is_guarded =
        rule.guards != Guards { stale_after: rule.guards.stale_after, ..Guards::default() };
    if override_moves && is_guarded && matches!(rule.form, Form::Split(_)) {
        guards::make_room(&mut moves, rule.spec.step);
    }
    guards::restrain(rule, &mut moves, inputs.at);
    for (goal, mut one) in moving.into_iter().zip(moves) {
        // A value that the cluster holds, but would refuse as a write, can be kept and not stepped to.
        let to: Decimal = if one.to == one.from { one.to } else { one.to.min(rule.spec.max) };
        if to != one.from && rule.guards.max_step.is_some() {
            one.memory.replaced.push(Since { time: inputs.at, value: one.from });
        }
        one.memory.lows.retain(|low| low.value < to);
        for note in &one.notes {
            goal.reason += &format!("; {note}");
        }
        if !one.notes.is_empty() {
            one.notes.push(format!("so from {} the value becomes {to}", one.from));
        }
        goal.steps.append(&mut one.notes);
        (goal.value, goal.memory, goal.delayed) = (Some(to), one.memory, one.delayed);
    }
}
