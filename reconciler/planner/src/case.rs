//! One rule being planned: what its kind can read, and the steps from its verdict to its settings.

use fairsync_model::{Decimal, Heading, PlannedSetting, Value};
use fairsync_policy::{Form, Member, Metering, Override, Rule, Total};

use crate::Inputs;
use crate::decide::decide;
use crate::due::{Capacity, Dues};
use crate::goal::{Goal, active_override, goal, guard};
use crate::metering::{Metered, meter};
use crate::values::{self, Frame, Wanted, Weigh};

pub struct Case<'a> {
    pub inputs: Inputs<'a>,
    pub rule: &'a Rule,
    pub contributed: Counted,
    pub consumed: Counted,
    /// For each member, the value of the override in force.
    pub pinned: Vec<Option<Decimal>>,
    /// For each member, why its group is not in force.
    pub absences: Vec<Option<String>>,
    pub warnings: &'a mut Vec<String>,
    overrides: Vec<Option<&'a Override>>,
}

/// One side of a rule's usage, or why it is not known.
pub struct Counted(pub Result<Metered, String>);

/// What a rule arrives at.
pub struct Verdict {
    /// Why some or all members have no value.
    pub held: Option<String>,
    /// A rule that holds still has a value where a limit must be obeyed.
    pub members: Vec<Option<Wanted>>,
}

impl Verdict {
    pub fn new(rule: &Rule, values: Result<Vec<Wanted>, String>) -> Self {
        match values {
            Ok(values) => Self { held: None, members: values.into_iter().map(Some).collect() },
            Err(why) => Self { held: Some(why), members: vec![None; rule.members.len()] },
        }
    }
}

/// Each member's value from its weight, or why the rule holds.
pub struct Weighed {
    pub values: Result<Vec<Wanted>, String>,
    warnings: Vec<String>,
}

/// A rule's part of the plan.
pub struct Settled {
    pub held: Option<String>,
    pub settings: Vec<PlannedSetting>,
    pub heading: Option<Heading>,
}

impl From<Result<Vec<Wanted>, String>> for Weighed {
    fn from(values: Result<Vec<Wanted>, String>) -> Self {
        Self { values, warnings: Vec::new() }
    }
}

impl Settled {
    /// Names the table of its figures, and that table's column of values.
    pub fn headed(self, title: &str, value: &str) -> Self {
        Self { heading: Some(Heading::new(title, value)), ..self }
    }
}

impl Counted {
    /// Even if there is doubt about it.
    pub fn readable(&self) -> Result<&Metered, String> {
        self.0.as_ref().map_err(String::clone)
    }

    pub fn trusted(&self) -> Result<&Metered, String> {
        self.readable().and_then(|metered| metered.doubt.clone().map_or(Ok(metered), Err))
    }
}

impl<'a> Case<'a> {
    pub fn new(inputs: Inputs<'a>, rule: &'a Rule, warnings: &'a mut Vec<String>) -> Self {
        let mut read = |metering: Option<&Metering>| {
            Counted(match metering {
                Some(metering) => meter(inputs.policy, rule, metering, inputs.usage, warnings),
                None => Err("no usage was read".to_owned()),
            })
        };
        let (contributed, consumed) = (read(rule.kind.contributed()), read(rule.kind.consumed()));
        let overrides: Vec<_> = rule
            .members
            .iter()
            .map(|member| active_override(inputs, rule, member, warnings))
            .collect();
        let pinned = overrides.iter().map(|active| active.map(|active| active.value)).collect();
        let absence = |member: &Member| {
            let lifetime = inputs.policy.groups[member.position].lifetime;
            lifetime.absence(inputs.at).map(|why| format!("the group {why}"))
        };
        let absences = rule.members.iter().map(absence).collect();
        Self { inputs, rule, contributed, consumed, pinned, absences, warnings, overrides }
    }

    /// For each member, the number that its setting has now.
    pub fn standing(&self) -> Vec<Option<Decimal>> {
        self.rule
            .members
            .iter()
            .map(|member| self.inputs.standing(&self.rule.key(member)))
            .collect()
    }

    /// `numbers` are the kind's own, where the rule does not take the tree's.
    pub fn dues(&self, numbers: &'a [Decimal]) -> Dues<'a> {
        Dues { groups: &self.inputs.policy.groups, rule: self.rule, numbers }
    }

    /// For a kind that gives weights. The rule holds if `weigh` fails for any family.
    pub fn weighed(&self, weigh: Weigh) -> Weighed {
        self.weighed_near(None, weigh)
    }

    /// Likewise, but each of `standing` stays while it is nearly right.
    pub fn weighed_near(&self, standing: Option<&[Option<Decimal>]>, weigh: Weigh) -> Weighed {
        let pool = pool_cores(self.inputs, self.rule);
        let frame = Frame {
            rule: self.rule,
            overrides: &self.pinned,
            absences: &self.absences,
            standing,
            pool,
        };
        let mut warnings = Vec::new();
        Weighed { values: values::from_weights(&frame, weigh, &mut warnings), warnings }
    }

    pub fn settle_weighed(&mut self, Weighed { values, warnings }: Weighed) -> Settled {
        self.warnings.extend(warnings);
        self.guard_and_decide(Verdict::new(self.rule, values))
    }

    /// For a kind that gives numbers. Overrides and guards come after it.
    pub fn settle(&mut self, mut verdict: Verdict) -> Settled {
        for (wanted, absence) in verdict.members.iter_mut().zip(&self.absences) {
            if let Some(absence) = absence {
                let steps = vec![format!("{absence}, so the value is 0")];
                *wanted = Some(Wanted::new(Decimal::ZERO, absence.clone(), steps));
            }
        }
        self.guard_and_decide(verdict)
    }

    fn guard_and_decide(&mut self, verdict: Verdict) -> Settled {
        let mut goals = self.goals(&verdict);
        guard(self.inputs, self.rule, &mut goals);
        self.decide(verdict.held, goals)
    }

    /// Each member's number after overrides, and before guards.
    pub fn goals(&mut self, Verdict { held, members }: &Verdict) -> Vec<Goal> {
        let rule = self.rule;
        self.warnings
            .extend(held.iter().map(|reason| format!("rule {} holds: {reason}", rule.name)));
        (rule.members.iter().zip(members).zip(&self.overrides))
            .map(|((member, wanted), &overridden)| {
                let wanted = wanted.as_ref().ok_or(held.as_deref().unwrap_or_default());
                goal(self.inputs, rule, member, wanted, overridden, self.warnings)
            })
            .collect()
    }

    /// What is done about each member's goal.
    pub fn decide<T: Into<Value>>(
        &mut self,
        held: Option<String>,
        goals: impl IntoIterator<Item = Goal<T>>,
    ) -> Settled {
        let rule = self.rule;
        let members = rule.members.iter().zip(goals).zip(rule.override_digests(&self.pinned));
        let settings = members.map(|((member, goal), overrides)| {
            decide(self.inputs, rule, member, goal, overrides, self.warnings)
        });
        Settled { held, settings: settings.collect(), heading: None }
    }
}

fn pool_cores(inputs: Inputs, rule: &Rule) -> Capacity {
    // A pool of nothing is more likely an outage than an order to give every group nothing.
    let cores =
        inputs.cluster(rule).and_then(|cluster| cluster.pool_cores).filter(|&cores| cores > 0);
    let why = if rule.form == Form::Split(Total::Pool) { ", and the total is `pool`" } else { "" };
    cores
        .map(Decimal::whole)
        .ok_or_else(|| format!("no cores of {} were observed{why}", rule.cluster))
}
