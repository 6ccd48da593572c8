//! From what a rule wants to where a setting is to be now, after overrides and guards.

use std::cmp::Ordering;

use fairsync_model::{Decimal, Figures, Memory, SettingSpec, Since, Time, stamp};
use fairsync_policy::{Bounds, Family, Form, Guards, Member, Override, Rule};

use crate::Inputs;
use crate::guards::{self, Move, Set};
use crate::values::Wanted;

/// Where a rule wants one setting now.
pub struct Goal<T = Decimal> {
    /// Absent when the rule holds and no override applies.
    pub value: Option<T>,
    /// The value before guards.
    pub wanted: Option<Decimal>,
    pub reason: String,
    pub steps: Vec<String>,
    /// The guards' memory once the value is applied.
    pub memory: Memory,
    pub overridden: bool,
    pub falls_at_once: bool,
    pub delayed: bool,
    pub figures: Figures,
}

impl Goal {
    /// For a rule whose number only leads to the value.
    pub fn with<T>(self, value: Option<T>) -> Goal<T> {
        let Self { reason, steps, memory, overridden, falls_at_once, delayed, figures, .. } = self;
        Goal {
            value,
            wanted: None,
            reason,
            steps,
            memory,
            overridden,
            falls_at_once,
            delayed,
            figures,
        }
    }
}

pub fn active_override<'a>(
    inputs: Inputs,
    rule: &Rule,
    member: &'a Member,
    warnings: &mut Vec<String>,
) -> Option<&'a Override> {
    for until in
        member.overrides().filter_map(|given| given.until).filter(|&until| until <= inputs.at)
    {
        let (rule, group, until) = (&rule.name, &member.group, stamp(until));
        warnings.push(format!("rule {rule}: the override for {group} ended at {until}; remove it"));
    }
    member.overrides().find(|given| given.lifetime().holds(inputs.at))
}

pub fn goal(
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
    if member.passes_through {
        (goal.value, goal.reason) = (None, "share: parent".to_owned());
        goal.steps = vec![
            "the policy says `share: parent`, so its subgroups compete with its siblings"
                .to_owned(),
        ];
    }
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
pub fn guard(inputs: Inputs, rule: &Rule, goals: &mut [Goal]) {
    let splits = matches!(rule.form, Form::Split(_));
    let is_guarded =
        rule.guards != Guards { stale_after: rule.guards.stale_after, ..Guards::default() };
    let (mut moves, mut movers, mut sets) = (Vec::<Move>::new(), Vec::new(), Vec::new());
    // For each member: its move, and whether it has moved at once, whatever the guards say.
    let (mut move_of, mut jumps) = (vec![None; goals.len()], vec![false; goals.len()]);
    let mut families = rule.families();
    if rule.members.iter().any(|member| member.only_divides) {
        // Quotas that form no tree add up all together.
        let holders = (0..goals.len()).filter(|&index| !rule.members[index].only_divides);
        families = vec![Family { parent: None, members: holders.collect() }];
    }
    for family in families {
        let first = moves.len();
        let parent = family.parent.filter(|_| splits && !rule.spec.is_fraction());
        for &index in &family.members {
            let (member, goal) = (&rule.members[index], &mut goals[index]);
            let key = rule.key(member);
            let from = inputs.standing(&key);
            // Room for an override that cannot be written would be made anew in every plan.
            let is_due = |&value: &Decimal| goal.overridden && from != Some(value);
            jumps[index] = goal.value.filter(is_due).is_some_and(|value| {
                inputs.snapshot.is_none_or(|seen| seen.value(&key).is_ok())
                    && inputs.permits(&key, &value.into()).is_ok()
            });
            if let Some(one) = begin(inputs, rule, member, goal, from) {
                move_of[index] = Some(moves.len());
                moves.push(one);
                movers.push(index);
            }
        }
        let set =
            Set { moves: first..moves.len(), parent: parent.and_then(|index| move_of[index]) };
        if splits && is_guarded && family.members.iter().chain(&parent).any(|&index| jumps[index]) {
            let moved = guards::make_room(&mut moves, &set, rule.spec.step);
            moved.into_iter().for_each(|one| jumps[movers[one]] = true);
        }
        sets.push(set);
    }
    guards::restrain(rule, &mut moves, &sets, inputs.at);
    for (index, one) in movers.into_iter().zip(moves) {
        follow(&mut goals[index], one, rule, inputs.at);
    }
}

/// The move that a goal asks for, if guards may limit it.
fn begin<'a>(
    inputs: Inputs,
    rule: &Rule,
    member: &'a Member,
    goal: &mut Goal,
    from: Option<Decimal>,
) -> Option<Move<'a>> {
    let is_ordered = goal.overridden || (goal.falls_at_once && goal.value < from);
    let bounds = match rule.form {
        Form::Range { min, max, .. } => Bounds { min: Some(min), max: Some(max) },
        _ => member.limits,
    };
    match (from, goal.value) {
        (_, None) => goal.memory.lows.clear(),
        (Some(from), Some(to)) if !is_ordered && !inputs.ignore_guards => {
            let (group, memory) = (&member.group, std::mem::take(&mut goal.memory));
            return Some(Move {
                group,
                bounds,
                from,
                to,
                memory,
                notes: Vec::new(),
                steps: Vec::new(),
                delayed: false,
            });
        }
        // A move that no guard limits uses up none of the hour's step.
        (from, to) if from != to => goal.memory = Memory::default(),
        _ => goal.memory.lows.clear(),
    }
    None
}

/// A value that the cluster holds, but would refuse as a write, can be kept. A step from it lands on
/// one that can be written, and is shortened to lose a fraction.
fn landing(one: &Move, spec: SettingSpec) -> Decimal {
    let to = match one.to.cmp(&one.from) {
        Ordering::Equal => return one.to,
        Ordering::Greater => one.to,
        // On the way down, a shorter step ends higher.
        Ordering::Less => Decimal::from_millionths(one.to.millionths() + spec.step - 1),
    };
    to.rounded_down(spec.step).clamp(Decimal::ZERO, spec.max)
}

/// Takes over what the guards made of a move.
fn follow(goal: &mut Goal, mut one: Move, rule: &Rule, at: Time) {
    let to = landing(&one, rule.spec);
    if to != one.from && rule.guards.max_step.is_some() {
        one.memory.replaced.push(Since { time: at, value: one.from });
    }
    one.memory.lows.retain(|low| low.value < to);
    for note in &one.notes {
        goal.reason += &format!("; {note}");
    }
    goal.steps.append(&mut one.steps);
    if to != one.to {
        goal.steps.push(format!("{} does not accept {}, which becomes {to}", rule.setting, one.to));
    } else if !one.notes.is_empty() && !one.delayed && to != one.from {
        goal.steps.push(format!("from there no guard holds back its move to {to}"));
    }
    (goal.value, goal.memory, goal.delayed) = (Some(to), one.memory, one.delayed);
}
