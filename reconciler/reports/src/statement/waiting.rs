//! Why a group's jobs wait, in plain words.

use std::collections::BTreeMap;

use fairsync_model::text::count;
use fairsync_model::{
    ClusterKind, ClusterSnapshot, Decimal, Reading, SlurmSetting, Snapshot, Value,
};
use fairsync_policy::{Group, Policy};

pub fn sentences(policy: &Policy, position: usize, snapshot: &Snapshot) -> Vec<String> {
    let mut sentences = Vec::new();
    for (name, cluster) in &snapshot.clusters {
        let Some(&kind) = policy.targets.get(name) else { continue };
        let object = |at: usize| object(policy, name, kind, at);
        let Some(demand) = &cluster.demand else {
            sentences.extend(
                cluster
                    .error
                    .iter()
                    .map(|why| format!("On {name} the queue cannot be seen: {why}.")),
            );
            continue;
        };
        // HTCondor counts a subgroup's jobs for the groups above it too.
        let is_below = |at: &usize| {
            kind != ClusterKind::Htcondor
                && Group::ancestors(&policy.groups, *at).any(|above| above == position)
        };
        let objects: Vec<_> = (position..policy.groups.len())
            .filter(|at| *at == position || is_below(at))
            .map(object)
            .collect();
        let own = objects.iter().filter_map(|object| demand.get(object));
        let (running, idle) =
            own.fold((0, 0), |(running, idle), one| (running + one.running, idle + one.idle));
        let mut reasons = BTreeMap::<&str, u64>::new();
        for (reason, jobs) in
            objects.iter().filter_map(|object| cluster.waiting.get(object)).flatten()
        {
            *reasons.entry(reason).or_default() += jobs;
        }
        let wait = match idle {
            _ if !reasons.is_empty() => String::new(),
            0 => ", and no job waits".to_owned(),
            cores => format!(", and waiting jobs ask for {}", count(cores, "core")),
        };
        sentences.push(format!("On {name} its jobs run on {}{wait}.", count(running, "core")));
        for (reason, jobs) in &reasons {
            sentences.push(format!(
                "On {name}, {} waiting: {} ({reason}).",
                count(jobs, "job"),
                plainly(reason)
            ));
        }
        if idle > 0 || !reasons.is_empty() {
            sentences.extend(
                rank(cluster, &objects[0])
                    .map(|places| format!("In the fairshare order of {name}, {places}.")),
            );
            sentences
                .extend(quota(cluster, &objects[0]).map(|limit| format!("On {name} {limit}.")));
        }
    }
    sentences
}

/// What a cluster's queue calls a group.
fn object(policy: &Policy, cluster: &str, kind: ClusterKind, position: usize) -> String {
    let rules = policy.rules.iter().filter(|rule| rule.cluster == cluster);
    let rules = rules
        .filter(|rule| !["partition.", "qos."].iter().any(|other| rule.setting.starts_with(other)));
    let mut members = rules.filter_map(|rule| {
        Some(&rule.members[rule.members.binary_search_by_key(&position, |one| one.position).ok()?])
    });
    let group = &policy.groups[position];
    members.next().map_or_else(
        || if kind == ClusterKind::Htcondor { &group.path } else { &group.name }.to_lowercase(),
        |member| member.object.clone(),
    )
}

/// Slurm's reasons. The longer beginning of a word comes first.
fn plainly(reason: &str) -> &'static str {
    const WORDS: [(&str, &str); 14] = [
        ("Priority", "other jobs come first"),
        ("Resources", "next in line, until enough is free"),
        ("None", "the scheduler has not looked yet"),
        ("Dependency", "another job must end first"),
        ("JobHeld", "held, until somebody releases it"),
        ("BeginTime", "it asked for a later start"),
        ("JobArrayTaskLimit", "its array runs as many tasks as it allows"),
        (
            "AssocGrpCpuLimit",
            "the account is at its limit of cores, which grants lower when they are spent or nearly so",
        ),
        ("Assoc", "the account or the user is at a limit"),
        ("InvalidQOS", "the account may not use its QOS now; move it with `scontrol update job`"),
        ("QOS", "its QOS is at a limit"),
        ("Partition", "its partition is down, or does not take such a job"),
        ("ReqNodeNotAvail", "nodes that it needs are down or reserved"),
        ("Nodes required", "nodes that it needs are down or reserved"),
    ];
    WORDS
        .iter()
        .find(|(start, _)| reason.starts_with(start))
        .map_or("see `man squeue`", |(_, words)| words)
}

/// Fair Tree puts siblings in the order of their shares over their usage, from the top down.
fn rank(cluster: &ClusterSnapshot, account: &str) -> Option<String> {
    let reading = cluster
        .settings
        .get(SlurmSetting::Fairshare.name())
        .filter(|own| own.no_effect.is_none())?;
    let level = |name: &str| {
        let (share, usage) = (reading.values.get(name)?.number()?, reading.usage.get(name)?);
        Some(if share == Decimal::ZERO { 0.0 } else { share.to_f64() / usage.to_f64() })
    };
    let upwards =
        std::iter::successors(Some(account), |name| reading.parents.get(*name).map(String::as_str));
    let place = |name: &str| {
        let (own, parent) = (level(name)?, reading.parents.get(name)?);
        let siblings = reading
            .parents
            .iter()
            .filter(|(_, above)| *above == parent)
            .filter_map(|(other, _)| level(other));
        let (ahead, all) = siblings
            .fold((0, 0), |(ahead, all), other| (ahead + usize::from(other > own), all + 1));
        Some(format!("{name} has place {} of {all} under {parent}", ahead + 1))
    };
    let mut places: Vec<_> = upwards.take(32).filter_map(place).collect();
    places.reverse();
    (!places.is_empty()).then(|| places.join(", and "))
}

/// A number that caps the group, where the scheduler gives no reasons.
fn quota(cluster: &ClusterSnapshot, object: &str) -> Option<String> {
    let settings = cluster.settings.iter().filter(|_| cluster.waiting.is_empty());
    let value = |(setting, reading): (&String, &Reading)| {
        Some(format!("its {setting} is {}", reading.values.get(object).and_then(Value::number)?))
    };
    Some(Vec::from_iter(settings.filter_map(value)).join(", and ")).filter(|all| !all.is_empty())
}
