//! `sharing`: how much of its cores each owner shares, and on which nodes.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::hostlist::{compress, short_name};
use fairsync_model::text::{count, excerpt, grouped};
use fairsync_model::{
    Allotment, ClusterSnapshot, Decimal, Demand, Figure, MILLION, Memory, Node, stamp,
};
use fairsync_policy::{Member, Owner, Rate, Rule};

use crate::case::{Case, Settled, Verdict};
use crate::goal::Goal;
use crate::values::Wanted;
use crate::{Inputs, guards};

/// A node that is down keeps its place, unless this many are: then they are drones, and gone.
const MOST_ABSENT: usize = 10_000;

/// One owner's nodes.
#[derive(Default)]
struct OwnedNodes<'a> {
    up: BTreeMap<&'a str, &'a Node>,
    /// Those that were once seen, and are not now.
    absent: BTreeSet<String>,
}

impl OwnedNodes<'_> {
    fn cores(&self) -> i64 {
        self.up.values().fold(0, |sum, node| sum.saturating_add(node.cores))
    }
}

struct Pool<'a> {
    cluster: &'a ClusterSnapshot,
    /// For each member of the rule.
    by_owner: Vec<OwnedNodes<'a>>,
}

/// The guards of other kinds do not apply: `allot` has the one wait that sharing knows.
pub fn plan(case: &mut Case, owners: &[Owner]) -> Settled {
    let (inputs, rule) = (case.inputs, case.rule);
    let pool = survey(inputs, rule, owners, case.warnings);
    let rates = pool.as_ref().map_err(String::clone).and_then(|pool| rates(rule, owners, pool));
    let verdict = Verdict::new(rule, rates);
    let by_owner = pool.map(|pool| pool.by_owner).unwrap_or_default();
    let goals = case.goals(&verdict).into_iter().enumerate().map(|(index, goal)| {
        allot(inputs, rule, &rule.members[index], &owners[index], by_owner.get(index), goal)
    });
    let mut settled = case.decide(verdict.held, goals);
    for (setting, owned_nodes) in settled.settings.iter_mut().zip(&by_owner) {
        if let Some(told) = setting.desired.as_ref().and_then(Allotment::read) {
            setting.lagging = lagging(owned_nodes, &setting.object, &told);
        }
    }
    settled.headed("Shared nodes", "Shared")
}

/// Who owns which of the pool's nodes, or why that is not known.
fn survey<'a>(
    inputs: Inputs<'a>,
    rule: &Rule,
    owners: &[Owner],
    warnings: &mut Vec<String>,
) -> Result<Pool<'a>, String> {
    let cluster = inputs
        .cluster(rule)
        .filter(|cluster| cluster.nodes.values().any(|node| node.cores > 0))
        .ok_or_else(|| format!("no nodes of {} were observed", rule.cluster))?;
    let mut by_owner: Vec<OwnedNodes> = owners.iter().map(|_| OwnedNodes::default()).collect();
    let (mut disputed, mut orphans) = (Vec::new(), Vec::new());
    for (name, node) in cluster.nodes.iter().filter(|(_, node)| node.cores > 0) {
        let is_assigned = node.assignment.as_ref().is_some_and(|a| !a.owning_groups.is_empty());
        match claimants(owners, name)[..] {
            [] => orphans.extend(is_assigned.then_some(name)),
            [first, ref others @ ..] => {
                by_owner[first].up.insert(name, node);
                disputed.extend((!others.is_empty()).then_some(name));
            }
        }
    }
    let known = (inputs.state.owned.iter())
        .filter(|(key, _)| (&key.cluster, &key.setting) == (&rule.cluster, &rule.setting))
        .filter_map(|(_, owned)| Allotment::read(&owned.applied));
    let absent: BTreeSet<String> = known
        .flat_map(|allotment| allotment.shared.into_iter().chain(allotment.dedicated))
        .filter(|name| cluster.nodes.get(name).is_none_or(|node| node.cores <= 0))
        .collect();
    if absent.len() <= MOST_ABSENT {
        for name in absent {
            claimants(owners, &name).first().map(|&first| by_owner[first].absent.insert(name));
        }
    }
    let mut warn = |names: Vec<&String>, what: &str| {
        let shown = excerpt(&compress(names.iter().copied()), 200);
        warnings.extend((!names.is_empty()).then(|| format!("rule {}: {shown}: {what}", rule.name)))
    };
    warn(disputed, "the patterns of several owners match, and the first group in the file wins");
    warn(orphans, "the policy names no owner, so the last groups stay in force");
    for (member, _) in
        rule.members.iter().zip(&by_owner).filter(|(_, owned_nodes)| owned_nodes.up.is_empty())
    {
        warnings.push(format!("rule {}: no node of {} is in the pool", rule.name, member.group));
    }
    Ok(Pool { cluster, by_owner })
}

/// The owners that name a node most closely.
fn claimants(owners: &[Owner], node: &str) -> Vec<usize> {
    let claims: Vec<_> = owners.iter().map(|owner| owner.nodes.claim(node)).collect();
    let closest = claims.iter().flatten().max();
    (0..owners.len()).filter(|&at| closest.is_some() && claims[at].as_ref() == closest).collect()
}

fn rates(rule: &Rule, owners: &[Owner], pool: &Pool) -> Result<Vec<Wanted>, String> {
    let all = owners.iter().zip(&rule.members).zip(&pool.by_owner);
    all.map(|((owner, member), owned_nodes)| {
        let demand = pool.cluster.demand.as_ref();
        let demand = demand.map(|all| all.get(&member.object).copied().unwrap_or_default());
        let mut wanted = match owner.rate {
            Rate::Fixed(rate) => {
                Wanted::new(rate, format!("rate {rate}"), vec![format!("the policy shares {rate}")])
            }
            Rate::Dynamic { min, max } => {
                let unknown = || format!("the queues of {} could not all be read", rule.cluster);
                by_demand(demand.ok_or_else(unknown)?, owned_nodes.cores(), min, max)
            }
        };
        wanted.steps.insert(0, describe(owner, owned_nodes));
        wanted.figures.insert(Figure::OwnedCores, Decimal::whole(owned_nodes.cores()));
        for Demand { running, idle } in demand.into_iter() {
            wanted.figures.insert(Figure::RunningCores, Decimal::whole(running));
            wanted.figures.insert(Figure::IdleCores, Decimal::whole(idle));
        }
        Ok(wanted)
    })
    .collect()
}

fn describe(owner: &Owner, owned_nodes: &OwnedNodes) -> String {
    let seen: BTreeSet<&str> =
        owned_nodes.up.keys().flat_map(|&name| [name, short_name(name)]).collect();
    let missing = owner.nodes.names.iter().filter(|name| !seen.contains(name.as_str()));
    let missing = match compress(missing) {
        none if none.is_empty() => none,
        some => format!("; not in the pool now: {}", excerpt(&some, 200)),
    };
    let (cores, nodes) = (count(owned_nodes.cores(), "core"), count(owned_nodes.up.len(), "node"));
    format!("it owns {cores} on {nodes}{missing}")
}

fn by_demand(Demand { running, idle }: Demand, owned: i64, min: Decimal, max: Decimal) -> Wanted {
    let spare = (i128::from(owned) - i128::from(running) - i128::from(idle)).max(0);
    let free = Decimal::from_millionths(spare * MILLION / i128::from(owned.max(1)));
    let rate = free.max(min).min(max);
    let jobs = format!("{} running and {} idle cores", grouped(running), grouped(idle));
    let bounded = match rate.cmp(&free) {
        std::cmp::Ordering::Greater => format!(", raised to the min of {min}"),
        std::cmp::Ordering::Less => format!(", cut to the max of {max}"),
        std::cmp::Ordering::Equal => String::new(),
    };
    let step =
        format!("its {jobs} leave {spare}, so the rate is {spare} / {owned} = {free}{bounded}");
    Wanted::new(rate, format!("rate {rate} with {jobs}"), vec![step])
}

/// From an owner's rate to the nodes that it shares.
///
/// `goal` holds the rate. `owned_nodes` is absent when the nodes are not known.
fn allot(
    inputs: Inputs,
    rule: &Rule,
    member: &Member,
    owner: &Owner,
    owned_nodes: Option<&OwnedNodes>,
    mut goal: Goal,
) -> Goal<Allotment> {
    let Some((rate, owned_nodes)) = goal.value.zip(owned_nodes) else {
        goal.memory.lows.clear();
        return goal.with(None);
    };
    let owned = inputs.state.owned.get(&rule.key(member));
    let before = owned.and_then(|owned| Allotment::read(&owned.applied)).unwrap_or_default();
    let picker = NodePicker { owned_nodes, owner: &member.object };
    let cores = i128::from(owned_nodes.cores());
    let target = rate.millionths() * cores;
    let mut shared = picker.nearest(&before.shared, target);
    goal.steps.push(format!(
        "{rate} × {cores} = {} cores, and the nearest whole nodes have {}",
        Decimal::from_millionths(target),
        picker.cores(&shared)
    ));

    // A changed policy and an override are orders, and do not wait.
    let is_routine = owned.is_some_and(|owned| !rule.has_changed_by(inputs.at, &owned.rule_digest))
        && !goal.overridden
        && !inputs.ignore_guards;
    match rule.guards.decrease_after.filter(|_| is_routine) {
        Some(wait) => {
            let dedicated = |shared| Decimal::from_millionths(cores * MILLION - shared);
            let from = dedicated(picker.cores(&before.shared) * MILLION);
            let lows = &mut goal.memory.lows;
            let (kept, until) =
                guards::await_decrease(lows, from, dedicated(target), wait, inputs.at);
            let allowed = picker.nearest(&before.shared, cores * MILLION - kept.millionths());
            if allowed != shared {
                let wanted = count(picker.cores(&shared), "core");
                let note = format!("share_after {wait} delays {wanted} until {}", stamp(until));
                goal.reason += &format!("; {note}");
                goal.steps.push(note);
                (shared, goal.delayed) = (allowed, true);
            }
        }
        None => goal.memory = Memory::default(),
    }

    let shared_cores = picker.cores(&shared);
    goal.reason = format!("{} of {} cores, {}", grouped(shared_cores), grouped(cores), goal.reason);
    goal.figures.insert(Figure::SharingRate, rate);
    goal.figures.insert(Figure::SharedCores, Decimal::from_millionths(shared_cores * MILLION));
    // A node must not come back shared to an owner that shares nothing.
    shared.extend(owned_nodes.absent.intersection(&before.shared).filter(|_| target > 0).cloned());
    let all = owned_nodes.up.keys().map(|&name| name.to_owned()).chain(owned_nodes.absent.clone());
    let dedicated = all.filter(|name| !shared.contains(name)).collect();
    let after = Allotment { shared, dedicated, guests: owner.guests.clone() };
    for (verb, nodes) in moves(&before, &after) {
        goal.reason += &format!("; {verb} {}", excerpt(&nodes, 120));
        goal.steps.push(format!("it {verb} {nodes}"));
    }
    goal.with(Some(after))
}

/// The nodes that are up, and do not advertise their part in `allotment`.
fn lagging(owned_nodes: &OwnedNodes, owner: &str, allotment: &Allotment) -> Vec<String> {
    let lags = |name: &&String| {
        let node = owned_nodes.up.get(name.as_str());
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

struct NodePicker<'a> {
    owned_nodes: &'a OwnedNodes<'a>,
    owner: &'a str,
}

impl NodePicker<'_> {
    fn cores(&self, nodes: &BTreeSet<String>) -> i128 {
        let up = nodes.iter().filter_map(|name| self.owned_nodes.up.get(name.as_str()));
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
        let mut to_share: Vec<_> = self.owned_nodes.up.iter().rev().collect();
        to_share.sort_by_key(|(_, node)| owners_use(node));
        let mut to_take_back: Vec<_> = self.owned_nodes.up.iter().collect();
        to_take_back.sort_by_key(|(_, node)| guests_use(node));

        let is_up = |name: &&String| self.owned_nodes.up.contains_key(name.as_str());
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
