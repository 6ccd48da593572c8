//! For Slurm's `account.fairshare`. Fair Tree orders siblings by share ÷ usage on its own cluster,
//! so each share is that usage times a number that falls with the account's place.

use fairsync_model::Decimal;
use fairsync_policy::{Family, Form};

use super::divide::fixed_point;
use super::lead::{Leads, decimal, fractions, percent};
use super::order::{among_siblings, line_up};
use crate::case::{Case, Weighed};
use crate::values::Wanted;
use crate::weights::{Weight, Weights};

/// In powers of two: from one place to the next at most, and from the first to the last.
const WIDEST_GAP: f64 = 2.0;
const WIDEST_ROW: f64 = 14.0;

struct Shares<'a> {
    case: &'a Case<'a>,
    leads: &'a Leads,
    standing: Vec<Option<Decimal>>,
    min: f64,
    max: f64,
}

pub fn values(case: &Case, leads: &Leads) -> Weighed {
    let Form::Range { min, max, .. } = case.rule.form else {
        // Only the proportions count, so a total can be split in them.
        let shares =
            Shares { case, leads, standing: vec![None; leads.members.len()], min: 0.0, max: 1e7 };
        return case.weighed_near(Some(&case.standing()), &|family, _| {
            let weight = |wanted: Wanted| Weight {
                amount: fixed_point(wanted.value.to_f64()),
                reason: wanted.reason,
                steps: wanted.steps,
            };
            Ok(Weights {
                members: shares.of(family).into_iter().map(weight).collect(),
                scale: fixed_point(1.0),
                void: None,
            })
        });
    };
    let shares =
        Shares { case, leads, standing: case.standing(), min: min.to_f64(), max: max.to_f64() };
    let mut wanted = vec![Wanted::new(min, String::new(), Vec::new()); leads.members.len()];
    for family in &leads.families {
        family.members.iter().zip(shares.of(family)).for_each(|(&index, own)| wanted[index] = own);
    }
    Ok(wanted).into()
}

impl Shares<'_> {
    /// Each member's part of its family's usage here: as Slurm counts it, else by the records.
    fn local_usage(&self, family: &Family) -> (Vec<f64>, &'static str) {
        let rule = self.case.rule;
        let reading =
            self.case.inputs.cluster(rule).and_then(|cluster| cluster.settings.get(&rule.setting));
        let members = family.members.iter();
        match reading.map(|reading| &reading.usage).filter(|usage| !usage.is_empty()) {
            Some(usage) => {
                let raw = |&index: &usize| {
                    usage.get(&rule.members[index].object).map_or(0.0, |raw| raw.to_f64().max(0.0))
                };
                (fractions(members.map(raw)), "by Slurm's own count")
            }
            None => (
                members.map(|&index| self.leads.members[index].used_here).collect(),
                "by the records",
            ),
        }
    }

    /// In the order of the family.
    fn of(&self, family: &Family) -> Vec<Wanted> {
        let (parts, source) = self.local_usage(family);
        let (mut usage, mut levels) =
            (vec![0.0; self.standing.len()], vec![None; self.standing.len()]);
        for (&index, part) in family.members.iter().zip(parts) {
            usage[index] = part;
            levels[index] =
                self.standing[index].map(|share| libm::log2(level(share.to_f64(), part)));
        }
        let order = among_siblings(self.leads, family, &levels);
        let shares = self.in_order(&order, &usage, &levels);
        let mut result: Vec<f64> =
            order.iter().zip(&shares).map(|(&index, &share)| level(share, usage[index])).collect();
        result.sort_by(|a, b| b.total_cmp(a));
        let mut wanted: Vec<_> = order.iter().zip(shares).enumerate().collect();
        wanted.sort_by_key(|(_, (index, _))| **index);
        let explain = |(place, (&index, share)): (usize, (&usize, f64))| {
            if self.case.rule.is_terse {
                return Wanted::new(decimal(share), String::new(), Vec::new());
            }
            let actual = result.partition_point(|&other| other > level(share, usage[index])) + 1;
            let reason = format!("place {actual} of {}", order.len());
            let effect = match (share == 0.0, usage[index] == 0.0) {
                (true, _) => "only a share of 0 keeps it back".to_owned(),
                (false, true) => {
                    format!("with any share, here {share}, it goes first until it has run")
                }
                (false, false) => format!("for that place it takes a share of {share}"),
            };
            let steps = vec![
                format!(
                    "the furthest behind go first, so it is to have place {} among its siblings",
                    place + 1
                ),
                format!(
                    "Slurm orders them by share ÷ usage here, of which it has {} {source}: {effect}",
                    percent(usage[index])
                ),
                match actual == place + 1 {
                    true => format!("Slurm will give it {reason}"),
                    false => format!(
                        "Slurm will give it {reason}, the nearest that shares in the rule's range can give"
                    ),
                },
            ];
            Wanted::new(decimal(share), reason, steps)
        };
        wanted.into_iter().map(explain).collect()
    }

    /// The share of each member of `order`.
    fn in_order(&self, order: &[usize], usage: &[f64], levels: &[Option<f64>]) -> Vec<f64> {
        let users: Vec<usize> = order.iter().copied().filter(|&index| usage[index] > 0.0).collect();
        let high = libm::log2(self.max.max(1.0));
        let row = (WIDEST_GAP * users.len().saturating_sub(1) as f64).min(WIDEST_ROW).min(high);
        let standing: Vec<_> = users.iter().map(|&index| levels[index]).collect();
        // Slurm's usage drifts, so a share that was set at the very edge would move at once.
        let margin = 1.0;
        let gap = row / users.len().saturating_sub(1).max(1) as f64 / 3.0;
        let near: Vec<_> = standing
            .iter()
            .map(|level| level.map(|level| within(level, high - row, high, margin)))
            .collect();
        let mut placed = line_up(&near, (high, high - row), gap).into_iter();
        let (mut shares, mut lowest) = (Vec::new(), f64::INFINITY);
        // Of those before: whether one is behind its due, and whether one has jobs waiting.
        let (mut any_behind, mut any_waits) = (false, false);
        for &index in order {
            let (lead, standing) =
                (&self.leads.members[index], self.standing[index].map(Decimal::to_f64));
            let share = if usage[index] > 0.0 {
                placed
                    .next()
                    .flatten()
                    .map(|level| usage[index] * libm::exp2(level))
                    .or(standing)
                    .unwrap_or_default()
            } else {
                let by_due = lead.due * self.max / 16.0;
                standing.filter(|standing| (standing / by_due - 1.0).abs() < 0.25).unwrap_or(by_due)
            };
            let share = share.round().max(1.0).clamp(self.min, self.max);
            let waits = self.leads.demand.as_ref().is_some_and(|all| all[index].idle > 0);
            // With no share it could never gain the usage here that a share can act on, so it gets
            // one when its jobs wait and overtake nobody's.
            let overtakes = level(share, usage[index]) >= lowest
                && lead.is_ahead
                && any_behind
                && (any_waits || !waits);
            let share = if lead.due == 0.0 || overtakes { self.min } else { share };
            if share > 0.0 {
                lowest = lowest.min(level(share, usage[index]));
            }
            (any_behind, any_waits) = (any_behind || !lead.is_ahead, any_waits || waits);
            shares.push(share);
        }
        shares
    }
}

/// What Slurm calls LevelFS, but for a factor that all siblings share.
fn level(share: f64, usage: f64) -> f64 {
    if share > 0.0 { share / usage } else { 0.0 }
}

/// Takes a value that is at most `margin` outside a range to be at its edge.
fn within(value: f64, low: f64, high: f64, margin: f64) -> f64 {
    if (low - margin..=high + margin).contains(&value) { value.clamp(low, high) } else { value }
}
