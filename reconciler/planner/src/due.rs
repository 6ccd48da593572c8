//! What the policy declares each group to be due: at one time, or over a span.

use std::collections::BTreeSet;

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, MILLION, Time, UsageQuery, day_or_stamp};
use fairsync_policy::{Dated, Family, Group, Rule};
use num_bigint::BigUint;
use num_traits::{One, Zero};

use crate::exact::{big, percent, round, show_ratio, small};
use crate::weights::{Weight, Weights};

/// Binary places of a fraction that is a product or a mean of others.
const PLACES: u32 = 96;

/// What a family has to divide, in the unit of its pledges, or why that is not known.
pub type Capacity = Result<Decimal, String>;

#[derive(Clone, Copy)]
pub struct Dues<'a> {
    pub groups: &'a [Group],
    pub rule: &'a Rule,
    /// The kind's own number for each member, where the rule does not take the tree's.
    pub numbers: &'a [Decimal],
}

impl Dues<'_> {
    /// A member's number, or its share of the tree, as it stands at a time.
    pub fn number(&self, index: usize, at: Time) -> Decimal {
        let member = &self.rule.members[index];
        let group = &self.groups[member.position];
        match &member.dated_share {
            _ if self.rule.takes_tree_shares => group.share(at),
            _ if !group.lifetime.holds(at) => Decimal::ZERO,
            Some(share) => share.at(at),
            None => self.numbers[index],
        }
    }

    pub fn at(&self, family: &Family, capacity: &Capacity, at: Time) -> Result<Weights, String> {
        if self.rule.takes_tree_shares {
            return self.descend(&self.ways_down(family), 0, capacity, at);
        }
        let shares: Vec<_> = family.members.iter().map(|&index| self.number(index, at)).collect();
        Ok(Weights::declared(&shares, self.rule.is_terse))
    }

    /// What a family had to divide, from each member's mean rate. A pledge counts in full where it
    /// went unused, or an idle one would leave nothing to those that did run.
    pub fn consumed(&self, family: &Family, rate: impl Fn(usize) -> Decimal, at: Time) -> Decimal {
        let pledge = |index: usize| self.groups[self.rule.members[index].position].pledge(at);
        let parts = family.members.iter().map(|&index| rate(index).max(pledge(index)).millionths());
        Decimal::from_millionths(parts.fold(0, i128::saturating_add))
    }

    /// The mean over the window of `query`, in which each moment counts as its usage does.
    pub fn over(
        &self,
        family: &Family,
        capacity: &Capacity,
        query: &UsageQuery,
    ) -> Result<Weights, String> {
        let ways = self.ways_down(family);
        let of_groups = ways.iter().flatten().flat_map(|&position| self.groups[position].dates());
        let own = family
            .members
            .iter()
            .filter_map(|&index| self.rule.members[index].dated_share.as_ref());
        let dates: BTreeSet<Time> = (of_groups.chain(own.flat_map(Dated::dates)))
            .filter(|date| query.from < *date && *date < query.to && self.rule.dates.contains(date))
            .collect();
        let starts: Vec<Time> = [query.from].into_iter().chain(dates).collect();
        let last = starts[starts.len() - 1];
        let mut latest = self.at(family, capacity, last)?;
        let mut means = vec![BigUint::zero(); family.members.len()];
        for (index, &start) in starts.iter().enumerate().filter(|_| starts.len() > 1) {
            let stop = starts.get(index + 1).unwrap_or(&query.to);
            let length = big(query.accrued(MILLION, start.timestamp(), stop.timestamp()));
            let then = self.at(family, capacity, start)?;
            let sum = then.sum();
            for (mean, weight) in means.iter_mut().zip(then.members) {
                *mean += round(&(weight.amount << PLACES), &sum) * &length;
            }
        }
        let scale: BigUint = means.iter().sum();
        if scale.is_zero() {
            // No date fell in the window, or nobody was due anything before its very end.
            return if latest.void.is_some() {
                self.at(family, capacity, query.to)
            } else {
                Ok(latest)
            };
        }
        for (weight, mean) in latest.members.iter_mut().zip(means) {
            weight.steps.push(format!(
                "that holds since {}; over the time that usage counts, its due is {}",
                day_or_stamp(last),
                percent(&mean, &scale)
            ));
            weight.amount = mean;
        }
        Ok(Weights { members: latest.members, scale, void: None })
    }

    /// For each member, the groups from below the family's parent down to it. A rule may skip levels.
    fn ways_down(&self, family: &Family) -> Vec<Vec<usize>> {
        let top = family.parent.map(|parent| self.rule.members[parent].position);
        let way = |&index: &usize| {
            let position = self.rule.members[index].position;
            let above =
                Group::ancestors(self.groups, position).take_while(|&above| Some(above) != top);
            let above = above.filter(|&above| !self.groups[above].due.passes_through);
            let mut way: Vec<_> = [position].into_iter().chain(above).collect();
            way.reverse();
            way
        };
        family.members.iter().map(way).collect()
    }

    /// Divides `capacity` among the groups at `level` of `ways`, and on down to where each ends.
    fn descend(
        &self,
        ways: &[Vec<usize>],
        level: usize,
        capacity: &Capacity,
        at: Time,
    ) -> Result<Weights, String> {
        let branches: Vec<_> = ways.chunk_by(|a, b| a[level] == b[level]).collect();
        let siblings: Vec<_> = branches.iter().map(|ways| &self.groups[ways[0][level]]).collect();
        let among = among_siblings(&siblings, capacity, at, self.rule.is_terse)?;
        if ways.iter().all(|way| way.len() == level + 1) {
            return Ok(among);
        }
        let (sum, one) = (among.sum(), BigUint::one() << PLACES);
        let mut members = Vec::new();
        for ((ways, group), weight) in branches.into_iter().zip(siblings).zip(among.members) {
            let amount = round(&(&weight.amount * &one), &sum);
            if ways[0].len() == level + 1 {
                members.push(Weight { amount, ..weight });
                continue;
            }
            let part = capacity.clone().map(|all| part_of(all, &weight.amount, &sum));
            let below = self.descend(ways, level + 1, &part, at)?;
            let sum_below = below.sum();
            members.extend(below.members.into_iter().map(|own| {
                let above = weight.steps.iter().map(|step| format!("for {}, {step}", group.name));
                let amount = round(&(&amount * own.amount), &sum_below);
                let together = format!("together that is {}", percent(&amount, &one));
                let steps = above.chain(own.steps).chain([together]).collect();
                Weight { amount, reason: format!("{} in {}", own.reason, group.name), steps }
            }));
        }
        let is_void = members.iter().all(|weight| weight.amount.is_zero());
        Ok(Weights { members, scale: one, void: is_void.then(|| "all shares are 0".to_owned()) })
    }
}

pub fn part_of(all: Decimal, weight: &BigUint, sum: &BigUint) -> Decimal {
    Decimal::from_millionths(small(&round(&(big(all.millionths()) * weight), sum)))
}

/// Pledges come first, and shrink in proportion if they do not fit. What is left goes by share.
fn among_siblings(
    siblings: &[&Group],
    capacity: &Capacity,
    at: Time,
    is_terse: bool,
) -> Result<Weights, String> {
    let shares: Vec<_> = siblings.iter().map(|group| group.share(at)).collect();
    let pledges: Vec<_> = siblings.iter().map(|group| group.pledge(at)).collect();
    let sum = |all: &[Decimal]| Decimal::from_millionths(all.iter().map(|n| n.millionths()).sum());
    let (all_shares, all_pledges) = (sum(&shares), sum(&pledges));
    if all_pledges == Decimal::ZERO {
        return Ok(Weights::declared(&shares, is_terse));
    }
    let unknown = |why| format!("what is left after the pledges is not known: {why}");
    let capacity =
        (all_shares > Decimal::ZERO).then(|| capacity.clone().map_err(unknown)).transpose()?;
    let left = capacity.map_or(0, |all| all.millionths() - all_pledges.millionths()).max(0);
    let left = Decimal::from_millionths(left);
    let per_share = big(all_shares.millionths().max(1));
    let scale = &per_share * big(MILLION);
    let members = shares.into_iter().zip(pledges).map(|(share, pledge)| {
        let amount = big(pledge.millionths()) * &per_share + big(left.millionths()) * big(share.millionths());
        let pledged = format!("{} of {} pledged", grouped(pledge), grouped(all_pledges));
        let shared = format!("{} of {} shares", grouped(share), grouped(all_shares));
        let step = match capacity {
            None => format!("the policy declares {pledged}, and no shares"),
            Some(all) if left == Decimal::ZERO => {
                format!("the policy declares {pledged}; that leaves nothing of {} for shares", grouped(all))
            }
            Some(all) => format!(
                "the policy declares {pledged}, and {shared} in the {} that pledges leave of {}: {}",
                grouped(left),
                grouped(all),
                show_ratio(&amount, &scale)
            ),
        };
        let reason = match (pledge > Decimal::ZERO, share > Decimal::ZERO) {
            (true, true) => format!("{pledged}, and {shared} in the rest"),
            (false, true) => format!("{shared} in what pledges leave"),
            (_, false) => pledged,
        };
        Weight { amount, reason, steps: vec![step] }
    });
    Ok(Weights { members: members.collect(), scale, void: None })
}

/// The fraction of the whole that the tree gives each group at a time, if there is `capacity` to
/// divide, in the unit of the pledges.
pub fn tree_dues(groups: &[Group], capacity: Decimal, at: Time) -> Vec<Decimal> {
    let mut families = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (position, group) in groups.iter().enumerate() {
        families.entry(group.parent).or_default().push(position);
    }
    let mut dues = vec![Decimal::ZERO; groups.len()];
    for (parent, members) in families {
        let whole = parent.map_or(Decimal::ONE, |parent| dues[parent]);
        let part = part_of(capacity, &big(whole.millionths()), &big(MILLION));
        let siblings: Vec<_> = members.iter().map(|&position| &groups[position]).collect();
        let Ok(weights) = among_siblings(&siblings, &Ok(part), at, true) else { continue };
        let sum = weights.sum();
        for (position, weight) in members.into_iter().zip(weights.members) {
            dues[position] = part_of(whole, &weight.amount, &sum);
        }
    }
    dues
}
