//! From an owner's rate to the nodes that it shares.

use std::collections::BTreeSet;

use fairsync_model::hostlist::compress;
use fairsync_model::text::{count, excerpt, grouped};
use fairsync_model::{Allotment, Decimal, Figure, MILLION, Memory, Node, stamp};
use fairsync_policy::{Member, Owner, Rule};

use crate::Inputs;
use crate::goal::Goal;
use crate::guards;
use crate::kinds::sharing::Holding;

/// `goal` holds the rate. `holding` is absent when the nodes are not known.
pub fn allot(
    inputs: Inputs,
    rule: &Rule,
    member: &Member,
    owner: &Owner,
    holding: Option<&Holding>,
    mut goal: Goal,
) -> Goal<Allotment> {
    let Some((rate, holding)) = goal.value.zip(holding) else {
        goal.memory.lows.clear();
        return goal.with(None);
    };
    let owned = inputs.state.owned.get(&rule.key(member));
    let before = owned.and_then(|owned| Allotment::read(&owned.applied)).unwrap_or_default();
    let choice = Choice { holding, owner: &member.object };
    let cores = i128::from(holding.cores());
    let target = rate.millionths() * cores;
    let mut shared = choice.nearest(&before.shared, target);
    goal.steps.push(format!(
        "{rate} × {cores} = {} cores, and the nearest whole nodes have {}",
        Decimal::from_millionths(target),
        choice.cores(&shared)
    ));

    // A changed policy and an override are orders, and do not wait.
    let is_routine = owned.is_some_and(|owned| owned.rule_digest == rule.digest)
        && !goal.overridden
        && !inputs.ignore_guards;
    match rule.guards.decrease_after.filter(|_| is_routine) {
        Some(wait) => {
            let dedicated = |shared| Decimal::from_millionths(cores * MILLION - shared);
            let from = dedicated(choice.cores(&before.shared) * MILLION);
            let lows = &mut goal.memory.lows;
            let (kept, until) =
                guards::await_decrease(lows, from, dedicated(target), wait, inputs.at);
            let allowed = choice.nearest(&before.shared, cores * MILLION - kept.millionths());
            if allowed != shared {
                let wanted = count(choice.cores(&shared), "core");
                let note = format!("share_after {wait} delays {wanted} until {}", stamp(until));
                goal.reason += &format!("; {note}");
                goal.steps.push(note);
                (shared, goal.delayed) = (allowed, true);
            }
        }
        None => goal.memory = Memory::default(),
    }

    let shared_cores = choice.cores(&shared);
    goal.reason = format!("{} of {} cores, {}", grouped(shared_cores), grouped(cores), goal.reason);
    goal.figures.insert(Figure::SharingRate, rate);
    goal.figures.insert(Figure::SharedCores, Decimal::from_millionths(shared_cores * MILLION));
    // A node must not come back shared to an owner that shares nothing.
    shared.extend(holding.absent.intersection(&before.shared).filter(|_| target > 0).cloned());
    let all = holding.up.keys().map(|&name| name.to_owned()).chain(holding.absent.clone());
    let dedicated = all.filter(|name| !shared.contains(name)).collect();
    let after = Allotment { shared, dedicated, guests: owner.guests.clone() };
    for (verb, nodes) in moves(&before, &after) {
        goal.reason += &format!("; {verb} {}", excerpt(&nodes, 120));
        goal.steps.push(format!("it {verb} {nodes}"));
    }
    goal.with(Some(after))
}

/// The nodes that are up, and do not advertise their part in `allotment`.
pub fn lagging(holding: &Holding, owner: &str, allotment: &Allotment) -> Vec<String> {
    let lags = |name: &&String| {
        let node = holding.up.get(name.as_str());
        node.is_some_and(|node| node.assignment != Some(allotment.assignment(owner, name)))
    };
    allotment.nodes().filter(lags).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

fn moves(before: &Allotment, after: &Allotment) -> impl Iterator<Item = (&'static str, String)> {
    let (had, has): (BTreeSet<_>, BTreeSet<_>) =
        (before.nodes().collect(), after.nodes().collect());
    let gained = has.difference(&had).copied().filter(|_| !had.is_empty());
    let all = [
        ("shares", compress(after.shared.difference(&before.shared))),
        ("takes back", compress(before.shared.intersection(&after.dedicated))),
        ("gains", compress(gained)),
        ("gives up", compress(had.difference(&has).copied())),
    ];
    all.into_iter().filter(|(_, nodes)| !nodes.is_empty())
}

struct Choice<'a> {
    holding: &'a Holding<'a>,
    owner: &'a str,
}

impl Choice<'_> {
    fn cores(&self, nodes: &BTreeSet<String>) -> i128 {
        let up = nodes.iter().filter_map(|name| self.holding.up.get(name.as_str()));
        up.map(|node| i128::from(node.cores)).sum()
    }

    /// Moves one node at a time while that brings the shared cores nearer to `target`, which is in
    /// millionths. No other node moves, so the same target never moves one twice.
    fn nearest(&self, start: &BTreeSet<String>, target: i128) -> BTreeSet<String> {
        let owners_use = |node: &Node| node.used.get(self.owner).copied().unwrap_or(0);
        let guests_use = |node: &Node| {
            let guests = node.used.iter().filter(|(group, _)| *group != self.owner);
            guests.map(|(_, &cores)| i128::from(cores)).sum::<i128>()
        };
        // Guests get the nodes that the owner uses least, and lose those that they use least.
        let mut to_share: Vec<_> = self.holding.up.iter().rev().collect();
        to_share.sort_by_key(|(_, node)| owners_use(node));
        let mut to_take_back: Vec<_> = self.holding.up.iter().collect();
        to_take_back.sort_by_key(|(_, node)| guests_use(node));

        let is_up = |name: &&String| self.holding.up.contains_key(name.as_str());
        let mut shared: BTreeSet<String> = start.iter().filter(is_up).cloned().collect();
        let mut excess = self.cores(&shared) * MILLION - target;
        let size = |node: &Node| i128::from(node.cores) * MILLION;
        loop {
            let mut moved = false;
            // Nodes that fit the gap go before those that overshoot it.
            for reach in [1, 2] {
                for &(&name, node) in &to_take_back {
                    if reach * excess > size(node) && shared.remove(name) {
                        (excess, moved) = (excess - size(node), true);
                    }
                }
                for &(&name, node) in &to_share {
                    if -reach * excess >= size(node) && shared.insert(name.to_owned()) {
                        (excess, moved) = (excess + size(node), true);
                    }
                }
            }
            if !moved {
                return shared;
            }
        }
    }
}
