//! The pool's slots and jobs.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::text::excerpt;
use fairsync_model::{Assignment, Demand, Fault, Node};
use futures_util::future::join_all;

use super::clients::Clients;
use super::config::{Config, LEFTOVERS, lineage, names};
use super::knob::truth;
use super::setup::NodeAttributes;

const UNDEFINED: &str = "undefined";
/// A backfill slot offers the cores of other slots a second time.
const USABLE_SLOTS: &str = "Offline =!= true && BackfillSlot =!= true";
/// Idle, running, sending output or suspended; and not in the scheduler, grid or local universe.
const JOBS_FOR_SLOTS: &str = "member(JobStatus, {1, 2, 6, 7}) && !member(JobUniverse, {7, 9, 12})";

#[derive(Debug, Default)]
pub struct Slots {
    pub nodes: BTreeMap<String, Node>,
    pub any_partitionable: bool,
}

impl Slots {
    pub async fn read(clients: &Clients, attributes: &NodeAttributes) -> Result<Self, Fault> {
        let NodeAttributes { owning, shared } = attributes;
        // With `-startd`, newer versions list daemons in place of slots.
        let query = ["-constraint", USABLE_SLOTS, "-af:t", "Machine", owning, shared];
        let columns = ["AccountingGroup", "State", "SlotType", "Cpus", "TotalSlotCpus"];
        Self::parse(&clients.run("condor_status", &[&query[..], &columns].concat()).await?)
            .map_err(Fault::refused)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut slots = Self::default();
        for line in text.lines().filter(|line| !line.is_empty()).map(str::to_lowercase) {
            let unclear = || format!("`condor_status` printed `{}`", excerpt(&line, 200));
            let fields: Vec<&str> = line.split('\t').collect();
            // The group is its user's text, and may hold a tab.
            let [machine, owning, shared, group, .., state, kind, cpus, total] = fields[..] else {
                return Err(unclear());
            };
            let cpus = cores(cpus).ok_or_else(unclear)?;
            let node = slots.nodes.entry(machine.to_owned()).or_default();
            slots.any_partitionable |= kind == "partitionable";
            // A dynamic slot is a part of a partitionable one, whose `Cpus` are what is left.
            if kind != "dynamic" {
                node.cores += cores(total).unwrap_or(cpus);
                node.assignment = node.assignment.take().or_else(|| assignment(owning, shared));
            }
            if let Some(group) = top_group(group)
                && ["claimed", "preempting"].contains(&state)
                && kind != "partitionable"
            {
                *node.used.entry(group).or_default() += cpus;
            }
        }
        Ok(slots)
    }

    /// A collector that has just started knows no slots, so none is not a size.
    pub fn cores(&self) -> Option<i64> {
        Some(self.nodes.values().map(|node| node.cores).sum()).filter(|&cores| cores > 0)
    }
}

fn cores(text: &str) -> Option<i64> {
    let cores = text.parse::<f64>().ok()?;
    (0.0..=f64::from(i32::MAX)).contains(&cores).then(|| cores.ceil() as i64)
}

fn assignment(owning: &str, shared: &str) -> Option<Assignment> {
    let groups = |list| names(list).filter(|_| list != UNDEFINED).map(str::to_owned).collect();
    ([owning, shared] != [UNDEFINED; 2])
        .then(|| Assignment { owning_groups: groups(owning), shared_groups: groups(shared) })
}

/// `atlas` for `Atlas.prod.alice@example.org`.
fn top_group(accounting_group: &str) -> Option<String> {
    let top = accounting_group.split(['.', '@']).next()?;
    (!top.is_empty() && top != UNDEFINED).then(|| top.to_lowercase())
}

/// One call for each schedd, since `condor_q -global` passes over those that it cannot reach.
async fn queues(clients: &Clients) -> Result<Vec<String>, Fault> {
    let schedds = clients.schedds().await?;
    if schedds.is_empty() {
        return Err(Fault::passing("the collector knows no schedd"));
    }
    let queues = schedds.iter().map(|name| async move {
        let query = ["-name", name, "-allusers", "-constraint", JOBS_FOR_SLOTS, "-af:t"];
        let columns = ["JobStatus", "CpusProvisioned", "RequestCpus", "AccountingGroup"];
        clients.run("condor_q", &[&query[..], &columns].concat()).await
    });
    join_all(queues).await.into_iter().collect()
}

/// One user's odd job must not hide the queue, so a line that is no job is passed over.
fn jobs(queue: &str) -> impl Iterator<Item = [&str; 4]> {
    queue.lines().filter_map(|line| line.splitn(4, '\t').collect::<Vec<_>>().try_into().ok())
}

/// The names, in lower case, of all that may be a group with running or waiting jobs.
pub async fn groups_with_jobs(clients: &Clients) -> Result<BTreeSet<String>, Fault> {
    // The negotiator is a cycle behind the queues, and forgets waiting jobs at each reconfig.
    // But only it knows the jobs of a schedd that has left, or that flocks from another pool.
    let (mut groups, queues) = tokio::try_join!(clients.busy_groups(), queues(clients))?;
    groups.extend(queues.iter().flat_map(|queue| queued_groups(queue)));
    Ok(groups)
}

/// A user's name may hold dots too, so every leading part of a job's group counts.
fn queued_groups(queue: &str) -> BTreeSet<String> {
    let submitters = jobs(queue).filter_map(|[.., group]| group.split('@').next());
    submitters.filter(|name| *name != UNDEFINED).flat_map(lineage).map(str::to_lowercase).collect()
}

/// By top-level group, and by each of `subgroups`, whose names are in lower case.
pub async fn demand(
    clients: &Clients,
    subgroups: &BTreeSet<String>,
) -> Result<BTreeMap<String, Demand>, Fault> {
    let mut demand = BTreeMap::new();
    for queue in queues(clients).await? {
        add_jobs_of(&queue, subgroups, &mut demand);
    }
    Ok(demand)
}

pub fn add_jobs(queue: &str, demand: &mut BTreeMap<String, Demand>) {
    add_jobs_of(queue, &BTreeSet::new(), demand);
}

fn add_jobs_of(queue: &str, subgroups: &BTreeSet<String>, demand: &mut BTreeMap<String, Demand>) {
    for [status, given, asked, group] in jobs(queue) {
        let Some(top) = top_group(group) else { continue };
        // A request that depends on the slot has no value yet.
        let asked = cores(asked).unwrap_or(1).max(1);
        // What follows the last known group is a user's name, which no snapshot holds.
        let below =
            lineage(group.split('@').next().unwrap_or(group)).skip(1).map(str::to_lowercase);
        for name in below.filter(|name| subgroups.contains(name)).chain([top]) {
            let group: &mut Demand = demand.entry(name).or_default();
            match status {
                "1" => group.idle += asked,
                _ => group.running += cores(given).unwrap_or(asked),
            }
        }
    }
}

/// The schedds that fill a partitionable slot by themselves. One that does not answer is taken to
/// share the negotiator's config.
pub async fn greedy_schedds(clients: &Clients, negotiator: &Config) -> Vec<String> {
    let usual = negotiator.get(LEFTOVERS).and_then(|entry| truth(&entry.text));
    let schedds = clients.schedds().await.unwrap_or_default();
    let answers = schedds.into_iter().map(|name| async move {
        let answer =
            clients.run("condor_config_val", &["-name", &name, "-schedd", LEFTOVERS]).await;
        let is_greedy = answer.ok().and_then(|text| truth(&text)).or(usual);
        (is_greedy != Some(false)).then_some(name)
    });
    join_all(answers).await.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partitionable_slot_counts_once() {
        let text = "WN1|BES|juno, dyw|undefined|Unclaimed|Partitionable|14|20
WN1|BES|juno, dyw|Juno.sim.al.ice@lab|Claimed|Dynamic|4|4
WN1|BES|juno, dyw|undefined|Claimed|Dynamic|2|2
wn2|bes||bes.bob@lab|Claimed|Static|1|1
wn2|bes||undefined|Unclaimed|Static|1|1
wn3|undefined|undefined|undefined|Owner|Static|8|8
";
        let slots = Slots::parse(&text.replace('|', "\t")).unwrap();
        assert_eq!((slots.cores(), slots.any_partitionable), (Some(30), true));
        assert_eq!(slots.nodes["wn1"].used, [("juno".to_owned(), 4)].into());
        let guests = |node: &str| Some(slots.nodes[node].assignment.as_ref()?.shared_groups.len());
        assert_eq!(["wn1", "wn2", "wn3"].map(guests), [Some(2), Some(0), None]);
        assert_eq!(Slots::parse("").unwrap().cores(), None);
        assert!(Slots::parse("wn1 8").is_err());
    }

    #[test]
    fn a_job_keeps_its_group_and_every_parent_busy() {
        let queue = "2|4|3|BES.sim.al@lab.org\n1|1|1|juno\n1|1|1|undefined\nx";
        let groups = queued_groups(&queue.replace('|', "\t"));
        assert_eq!(Vec::from_iter(groups), ["bes", "bes.sim", "bes.sim.al", "juno"]);
    }

    #[test]
    fn demand_is_in_cores_by_top_level_group() {
        let queue =
            "2|4|3|BES.sim.al\n1|4|2|bes.bob\n1|undefined|undefined|bes.bob\n1|1|1|undefined\nx";
        let mut demand = BTreeMap::new();
        add_jobs(&queue.replace('|', "\t"), &mut demand);
        assert_eq!(demand, [("bes".to_owned(), Demand { running: 4, idle: 3 })].into());
    }
}
