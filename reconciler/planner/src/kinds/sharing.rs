//! `sharing`: how much of its cores each owner shares.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::hostlist::{compress, short_name};
use fairsync_model::text::{count, excerpt, grouped};
use fairsync_model::{Allotment, ClusterSnapshot, Decimal, Demand, Figure, MILLION, Node};
use fairsync_policy::{Owner, Rate, Rule};

use crate::Inputs;
use crate::values::Wanted;

/// A node that is down keeps its place, unless this many are: then they are drones, and gone.
const MOST_ABSENT: usize = 10_000;

/// One owner's nodes.
#[derive(Default)]
pub struct Holding<'a> {
    pub up: BTreeMap<&'a str, &'a Node>,
    /// Those that were once seen, and are not now.
    pub absent: BTreeSet<String>,
}

impl Holding<'_> {
    pub fn cores(&self) -> i64 {
        self.up.values().fold(0, |sum, node| sum.saturating_add(node.cores))
    }
}

pub struct Pool<'a> {
    cluster: &'a ClusterSnapshot,
    /// For each member of the rule.
    pub holdings: Vec<Holding<'a>>,
}

/// Who owns which of the pool's nodes, or why that is not known.
pub fn survey<'a>(
    inputs: Inputs<'a>,
    rule: &Rule,
    owners: &[Owner],
    warnings: &mut Vec<String>,
) -> Result<Pool<'a>, String> {
    let cluster = inputs
        .cluster(rule)
        .filter(|cluster| cluster.nodes.values().any(|node| node.cores > 0))
        .ok_or_else(|| format!("no nodes of {} were observed", rule.cluster))?;
    let mut holdings: Vec<Holding> = owners.iter().map(|_| Holding::default()).collect();
    let (mut disputed, mut orphans) = (Vec::new(), Vec::new());
    for (name, node) in cluster.nodes.iter().filter(|(_, node)| node.cores > 0) {
        let is_assigned = node.assignment.as_ref().is_some_and(|a| !a.owning_groups.is_empty());
        match claimants(owners, name)[..] {
            [] => orphans.extend(is_assigned.then_some(name)),
            [first, ref others @ ..] => {
                holdings[first].up.insert(name, node);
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
            claimants(owners, &name).first().map(|&first| holdings[first].absent.insert(name));
        }
    }
    let mut warn = |names: Vec<&String>, what: &str| {
        let shown = excerpt(&compress(names.iter().copied()), 200);
        warnings.extend((!names.is_empty()).then(|| format!("rule {}: {shown}: {what}", rule.name)))
    };
    warn(disputed, "the patterns of several owners match, and the first group in the file wins");
    warn(orphans, "the policy names no owner, so the last groups stay in force");
    for (member, _) in
        rule.members.iter().zip(&holdings).filter(|(_, holding)| holding.up.is_empty())
    {
        warnings.push(format!("rule {}: no node of {} is in the pool", rule.name, member.group));
    }
    Ok(Pool { cluster, holdings })
}

/// The owners that name a node most closely.
fn claimants(owners: &[Owner], node: &str) -> Vec<usize> {
    let claims: Vec<_> = owners.iter().map(|owner| owner.nodes.claim(node)).collect();
    let closest = claims.iter().flatten().max();
    (0..owners.len()).filter(|&at| closest.is_some() && claims[at].as_ref() == closest).collect()
}

pub fn rates(rule: &Rule, owners: &[Owner], pool: &Pool) -> Result<Vec<Wanted>, String> {
    let all = owners.iter().zip(&rule.members).zip(&pool.holdings);
    all.map(|((owner, member), holding)| {
        let demand = pool.cluster.demand.as_ref();
        let demand = demand.map(|all| all.get(&member.object).copied().unwrap_or_default());
        let mut wanted = match owner.rate {
            Rate::Fixed(rate) => {
                Wanted::new(rate, format!("rate {rate}"), vec![format!("the policy shares {rate}")])
            }
            Rate::Dynamic { min, max } => {
                let unknown = || format!("the queues of {} could not all be read", rule.cluster);
                by_demand(demand.ok_or_else(unknown)?, holding.cores(), min, max)
            }
        };
        wanted.steps.insert(0, describe(owner, holding));
        wanted.figures.insert(Figure::OwnedCores, Decimal::whole(holding.cores()));
        for Demand { running, idle } in demand.into_iter() {
            wanted.figures.insert(Figure::RunningCores, Decimal::whole(running));
            wanted.figures.insert(Figure::IdleCores, Decimal::whole(idle));
        }
        Ok(wanted)
    })
    .collect()
}

fn describe(owner: &Owner, holding: &Holding) -> String {
    let seen: BTreeSet<&str> =
        holding.up.keys().flat_map(|&name| [name, short_name(name)]).collect();
    let missing = owner.nodes.names.iter().filter(|name| !seen.contains(name.as_str()));
    let missing = match compress(missing) {
        none if none.is_empty() => none,
        some => format!("; not in the pool now: {}", excerpt(&some, 200)),
    };
    let (cores, nodes) = (count(holding.cores(), "core"), count(holding.up.len(), "node"));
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
