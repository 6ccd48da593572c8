//! How a change of policy moves what each group is entitled to.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{
    Decimal, Entitlement, HtcondorSetting, KubernetesSetting, Plan, PlannedRule, Setting, Shift,
    SlurmSetting, Snapshot, Time,
};
use fairsync_policy::{Family, Form, Policy, Rule, RuleKind, Total};
use num_traits::ToPrimitive;

use crate::due::{Capacity, Dues};
use crate::exact::big;
use crate::metering::mean_rate;
use crate::queries::query;

/// Of the later dates on which the two policies differ, only the first are looked at.
const MOST_DATES: usize = 3;

/// A rule in one revision.
struct Divider<'a> {
    policy: &'a Policy,
    rule: &'a Rule,
    planned: &'a PlannedRule,
    pool: Option<i64>,
}

/// By rule and date, wherever the two revisions entitle some group differently. Each policy comes
/// with its plan, and both plans are of the same time.
pub fn shifts(
    base: (&Policy, &Plan),
    head: (&Policy, &Plan),
    snapshot: Option<&Snapshot>,
) -> Vec<Shift> {
    let (olds, now) = (dividers(base, snapshot), head.1.at);
    let mut shifts = Vec::<Shift>::new();
    for new in dividers(head, snapshot) {
        let here = || olds.iter().filter(|old| old.rule.cluster == new.rule.cluster);
        let namesake = here().find(|old| old.rule.name == new.rule.name);
        let Some(old) =
            namesake.or_else(|| here().find(|old| old.rule.setting == new.rule.setting))
        else {
            continue;
        };
        let later = dates_apart(old, &new, now).into_iter().take(MOST_DATES).map(Some);
        for from in [None].into_iter().chain(later) {
            let Some(groups) = compare(old, &new, from.unwrap_or(now)) else { continue };
            let rule = new.planned.title();
            match shifts.iter_mut().find(|other| (other.from, &other.groups) == (from, &groups)) {
                Some(same) => same.rules.push(rule),
                None => shifts.push(Shift { rules: vec![rule], from, groups }),
            }
        }
    }
    shifts.sort_by_key(|shift| shift.from);
    shifts
}

fn dividers<'a>(
    (policy, plan): (&'a Policy, &'a Plan),
    snapshot: Option<&Snapshot>,
) -> Vec<Divider<'a>> {
    let divider = |(rule, planned): (&'a Rule, _)| {
        let pool = snapshot.and_then(|all| all.clusters.get(&rule.cluster)?.pool_cores);
        Divider { policy, rule, planned, pool: pool.filter(|&cores| cores > 0) }
    };
    policy.rules.iter().zip(&plan.rules).map(divider).collect()
}

/// The dates after `now` on which a group's share or pledge changes, and is then not the same in both.
fn dates_apart(old: &Divider, new: &Divider, now: Time) -> BTreeSet<Time> {
    let mut by_name = BTreeMap::<&str, [Option<usize>; 2]>::new();
    for (side, divider) in [old, new].into_iter().enumerate() {
        for (index, member) in divider.rule.members.iter().enumerate() {
            by_name.entry(&member.group).or_default()[side] = Some(index);
        }
    }
    let mut dates = BTreeSet::new();
    for [before, after] in by_name.into_values() {
        let both = [(old, before), (new, after)];
        let differs = |&date: &Time| {
            let [old, new] = both.map(|(side, index)| side.declared(index?, date));
            date > now && old.unwrap_or_default() != new.unwrap_or_default()
        };
        let own = both.iter().filter_map(|(side, index)| Some(side.dates((*index)?)));
        dates.extend(own.flatten().filter(differs));
    }
    dates
}

/// Nothing if no group moves, or if either side is not known.
fn compare(old: &Divider, new: &Divider, at: Time) -> Option<Vec<Entitlement>> {
    let (before, after) = (old.parts(at)?, new.parts(at)?);
    let mut earlier: BTreeMap<_, _> = before.iter().map(|part| (part.0, part.2)).collect();
    let entry = |&(group, parent, _): &Part, without, with| Entitlement {
        group: group.to_owned(),
        parent: parent.map(str::to_owned),
        without,
        with,
    };
    let mut groups =
        Vec::from_iter(after.iter().map(|part| entry(part, earlier.remove(part.0), Some(part.2))));
    let removed = before.iter().filter(|part| earlier.contains_key(part.0));
    groups.extend(removed.map(|part| entry(part, Some(part.2), None)));
    groups.iter().any(|one| one.gain().abs() > Entitlement::GRAIN).then_some(groups)
}

/// A group, the one whose part it divides, and its fraction of the whole.
type Part<'a> = (&'a str, Option<&'a str>, f64);

impl Divider<'_> {
    /// Nothing if the rule goes by what groups gave, or divides nothing.
    fn dues(&self) -> Option<Dues<'_>> {
        let rule = self.rule;
        let is_proportion = matches!(
            rule.cluster_kind.setting(&rule.setting),
            Some(
                Setting::Slurm(SlurmSetting::Fairshare)
                    | Setting::Htcondor(HtcondorSetting::Quota | HtcondorSetting::DynamicQuota)
                    | Setting::Kubernetes(KubernetesSetting::Weight)
            )
        );
        let numbers = match &rule.kind {
            _ if rule.takes_tree_shares => &[],
            RuleKind::Fixed(values) if is_proportion => &values[..],
            _ => rule.declared_shares()?,
        };
        Some(Dues { groups: &self.policy.groups, rule, numbers })
    }

    /// A member's share and pledge.
    fn declared(&self, index: usize, at: Time) -> Option<[Decimal; 2]> {
        let group = &self.policy.groups[self.rule.members[index].position];
        Some([self.dues()?.number(index, at), group.pledge(at)])
    }

    fn dates(&self, index: usize) -> impl Iterator<Item = Time> {
        let member = &self.rule.members[index];
        let own = member.dated_share.iter().flat_map(|share| share.dates());
        self.policy.groups[member.position].dates().chain(own)
    }

    /// In the order of the tree.
    fn parts(&self, at: Time) -> Option<Vec<Part<'_>>> {
        let members = &self.rule.members;
        let mut parts: Vec<Option<Part>> = vec![None; members.len()];
        for family in self.rule.families() {
            let above = family.parent.and_then(|parent| parts[parent]);
            let whole = above.map_or(1.0, |part| part.2);
            let weights = self.weights(&family, whole, at)?;
            let sum: f64 = weights.iter().sum();
            if sum <= 0.0 && above.is_none() {
                return None;
            }
            for (&index, weight) in family.members.iter().zip(weights) {
                let part = if sum > 0.0 { whole * (weight / sum) } else { 0.0 };
                parts[index] = Some((&members[index].group, above.map(|part| part.0), part));
            }
        }
        Some(parts.into_iter().flatten().collect())
    }

    /// `whole` is the family's fraction of all.
    fn weights(&self, family: &Family, whole: f64, at: Time) -> Option<Vec<f64>> {
        if let Some(dues) = self.dues() {
            let weights = dues.at(family, &self.capacity(dues, family, whole, at), at).ok()?;
            return weights.members.iter().map(|weight| weight.amount.to_f64()).collect();
        }
        // There a contribution only decides the order.
        let divides = !matches!(self.rule.kind, RuleKind::Softmax(_));
        let given = self.planned.contributed.as_ref().filter(|_| divides)?;
        let of = |&index: &usize| {
            let member = &self.rule.members[index];
            let counts = self.policy.groups[member.position].lifetime.holds(at);
            given.groups.get(&member.group).map(|own| if counts { own.to_f64() } else { 0.0 })
        };
        family.members.iter().map(of).collect()
    }

    /// What pledges are set against: what the family consumed, else its part of a total or the pool.
    fn capacity(&self, dues: Dues, family: &Family, whole: f64, at: Time) -> Capacity {
        let rule = self.rule;
        if let Some(metering) = rule.kind.consumed() {
            let used = self.planned.consumed.as_ref().ok_or_else(String::new)?;
            let query = query(self.policy, metering, used.to);
            let rate = |index: usize| {
                let amount = used.groups.get(&rule.members[index].group).copied();
                mean_rate(&big(amount.unwrap_or_default().millionths()), &query)
            };
            return Ok(dues.consumed(family, rate, at));
        }
        let all = match rule.form {
            Form::Split(Total::Number(total)) if !rule.spec.is_fraction() => Some(total),
            _ => self.pool.map(Decimal::whole),
        };
        all.and_then(|all| Decimal::from_f64(all.to_f64() * whole)).ok_or_else(String::new)
    }
}
