//! A policy that says what a live cluster has now, so that its first plan is empty.

mod accounts;
mod charge;
mod host;
mod rules;
mod text;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::HtcondorSetting::{DynamicQuota, Quota};
use fairsync_model::SlurmSetting::{AccountPriority, AccountQos, Fairshare, MaxCores};
use fairsync_model::accounts::ACCOUNTS;
use fairsync_model::text::some_of;
use fairsync_model::{
    ClusterKind, ClusterSnapshot, INHERITED, PARENT, Setting, SettingSpec, Value, now,
};

pub use fairsync_yaml::scalar;

use self::rules::Rules;
use self::text::{comment, prefixed, section};
use self::tree::{Tree, Values};
use crate::survey::Survey;
use crate::{Clusters, Error, Result};

pub struct Adopted {
    /// The system's own name for the cluster.
    pub cluster: String,
    /// The policy's `groups`, `clusters` and `rules`.
    pub yaml: String,
    /// What was left out, and why.
    pub notes: Vec<String>,
    /// The host config's `clusters` and `collectors`.
    pub host: String,
}

/// By setting, the values that are taken over.
type Taken = Vec<(&'static str, Values)>;

/// The settings that a fixed rule can take over. Who owns a node is for its site to say.
pub fn adoptable(
    kind: ClusterKind,
) -> impl Iterator<Item = &'static (&'static str, SettingSpec)> + Clone {
    kind.settings().iter().filter(move |(name, _)| {
        !matches!(kind.setting(name), Some(Setting::SHARED_GROUPS | Setting::Slurm(AccountQos)))
    })
}

/// Reads these settings, or all, from the cluster that this shell's clients reach.
pub async fn adopt(kind: ClusterKind, settings: &[String]) -> Result<Adopted> {
    if let Some(foreign) = settings.iter().find(|setting| kind.spec(setting).is_none()) {
        return Err(Error::Other(format!(
            "{} cluster has no setting {foreign}",
            kind.with_article()
        )));
    }
    let chosen: Vec<_> = adoptable(kind)
        .map(|(name, _)| *name)
        .filter(|name| settings.is_empty() || settings.iter().any(|wanted| wanted == name))
        .collect();
    let snapshot =
        observe(kind, &chosen, kind == ClusterKind::Slurm && settings.is_empty()).await?;
    let identity = snapshot.identity.as_deref().unwrap_or_default();
    // A pool is known by its list of collectors, each perhaps with a port.
    let mut hosts = identity.split([',', ' ', ':', '?']);
    let cluster = hosts.next().filter(|host| !host.is_empty()).unwrap_or("pool").to_owned();
    let mut notes = Vec::new();
    let mut taken: Taken =
        chosen.iter().map(|&name| (name, usable(&snapshot, kind, name, &mut notes))).collect();
    let mut tree = tree_of(&snapshot, kind, &taken, &mut notes);
    match &snapshot.accounts {
        Some(Ok(seen)) => tree.accounts = accounts::keys(seen, &mut notes),
        Some(Err(why)) => notes.push(format!("members and limits are left out: {why}")),
        None => {}
    }
    keep_groups(&tree, &mut taken, &mut notes);
    if taken.is_empty() {
        if notes.is_empty() {
            notes.push(format!(
                "It answers, but no group has a value for {}; start from the example, with a plain `fairsync init`",
                chosen.join(", ")
            ));
        }
        return Err(Error::Other(format!(
            "the cluster has no value to take over. {}",
            notes.join("; ")
        )));
    }
    let yaml = policy(Rules { kind, cluster: &cluster, tree: &tree }, &taken, &mut notes).await;
    let allowed =
        |(name, _): &(&'static str, Values)| if tree.manages(name) { ACCOUNTS } else { *name };
    let host = host::sections(kind, &cluster, &Vec::from_iter(taken.iter().map(allowed))).await;
    Ok(Adopted { cluster, yaml, notes, host })
}

/// The chosen settings, and those that give their objects a share.
async fn observe(
    kind: ClusterKind,
    chosen: &[&str],
    with_accounts: bool,
) -> Result<ClusterSnapshot> {
    let of_shares: &[&str] = match kind {
        ClusterKind::Htcondor => &[Quota.name(), DynamicQuota.name()],
        ClusterKind::Slurm
            if [MaxCores, AccountPriority].iter().any(|own| chosen.contains(&own.name())) =>
        {
            &[Fairshare.name()]
        }
        _ => &[],
    };
    let mut survey = Survey::default();
    for name in chosen.iter().chain(of_shares) {
        survey.add("", kind, name);
    }
    if with_accounts {
        survey.add_accounts("");
    }
    let snapshot =
        Clusters::AtKeyboard.observe(&survey, now()).await.clusters.remove("").unwrap_or_default();
    match &snapshot.error {
        Some(error) => Err(Error::Other(format!("cannot observe the cluster: {error}"))),
        None => Ok(snapshot),
    }
}

fn usable(
    snapshot: &ClusterSnapshot,
    kind: ClusterKind,
    setting: &str,
    notes: &mut Vec<String>,
) -> Values {
    let mut values = Values::new();
    let Some((reading, own)) = snapshot.settings.get(setting).zip(kind.setting(setting)) else {
        return values;
    };
    notes.extend(reading.error.iter().map(|error| format!("{setting} is left out: {error}")));
    let is_root = |name: &str| {
        matches!(own, Setting::Slurm(Fairshare | MaxCores | AccountPriority)) && name == "root"
    };
    let is_unset = |value: &Value| value.is_unlimited() || *value == Value::parse(INHERITED);
    for (name, value) in
        reading.values.iter().filter(|(name, value)| !is_root(name) && !is_unset(value))
    {
        let can_be_set = match value {
            Value::Number(number) => own.spec().accepts(*number),
            Value::Word(word) => own == Setting::Slurm(Fairshare) && word == PARENT,
        };
        if can_be_set && kind.check_object(name).is_ok() {
            values.insert(name.clone(), value.clone());
        } else {
            notes.push(format!(
                "{setting} of {name} is left out: a rule cannot set that name to {value}"
            ));
        }
    }
    values
}

/// The cluster's own tree. Only where none was read do partitions or QOS stand for groups.
fn tree_of(
    snapshot: &ClusterSnapshot,
    kind: ClusterKind,
    taken: &Taken,
    notes: &mut Vec<String>,
) -> Tree {
    let mut trees = snapshot.settings.values().map(|reading| &reading.parents);
    let mut tree = match trees.find(|parents| !parents.is_empty()) {
        Some(parents) => Tree::new(parents, notes),
        None => {
            let names: BTreeSet<_> = taken.iter().flat_map(|(_, values)| values.keys()).collect();
            Tree::flat(names.into_iter().cloned().collect())
        }
    };
    // A share need not be one that a rule can write.
    let observed = |setting: &str| -> Values {
        let values =
            snapshot.settings.get(setting).into_iter().flat_map(|reading| reading.values.clone());
        let is_share = |value: &Value| match value {
            Value::Number(number) => (0.0..=1e12).contains(&number.to_f64()),
            Value::Word(word) => word == PARENT,
        };
        values.filter(|(_, value)| is_share(value)).collect()
    };
    match kind {
        ClusterKind::Htcondor => {
            tree.share_by_quotas(&observed(Quota.name()), &observed(DynamicQuota.name()))
        }
        _ => tree.shares = observed(Fairshare.name()),
    }
    tree
}

/// A rule sets the values of groups, so a partition or a QOS needs a group of its name.
fn keep_groups(tree: &Tree, taken: &mut Taken, notes: &mut Vec<String>) {
    let groups: BTreeSet<_> = tree.names.iter().collect();
    for (setting, values) in taken.iter_mut() {
        let others: BTreeMap<_, _>;
        (*values, others) =
            std::mem::take(values).into_iter().partition(|(name, _)| groups.contains(name));
        let others = Vec::from_iter(others.iter().map(|(name, value)| format!("{name} ({value})")));
        if !others.is_empty() {
            notes.push(format!(
                "{setting} of {} is left out: no group has that name",
                some_of(&others)
            ));
        }
    }
    taken.retain(|(_, values)| !values.is_empty());
}

async fn policy(rules: Rules<'_>, taken: &Taken, notes: &mut Vec<String>) -> String {
    let Rules { kind, cluster, tree } = rules;
    let (charge, unread) = match kind {
        ClusterKind::Slurm if !tree.accounts.is_empty() => (
            Some(charge::read(notes).await),
            "the QOS themselves, admin levels, WCKeys and the root account stay in Slurm",
        ),
        ClusterKind::Slurm => (
            Some(charge::read(notes).await),
            "users, their shares, and all limits but an account's cores stay in Slurm",
        ),
        _ => (None, "users' priorities, PRIORITY_HALFLIFE and SLOT_WEIGHT stay in HTCondor"),
    };
    let rule = |(setting, values): &(&str, Values)| {
        let offered = charge.as_ref().filter(|_| *setting == Fairshare.name());
        let offer = offered.map(|charge| format!("\n{}", rules.offer(values, &charge.memory)));
        rules.fixed(setting, values) + &offer.unwrap_or_default()
    };
    let all = Vec::from_iter(taken.iter().map(rule)).join("\n");
    let mut seen = BTreeSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    let remarks = notes.iter().map(String::as_str).chain([unread]);
    let keys = charge.as_ref().map_or("", |charge| &charge.keys);
    format!(
        "# Not carried over:\n{}\n{}\n{}\nrules:\n{}",
        remarks.map(|remark| comment(&format!("- {remark}"))).collect::<String>(),
        section("groups", &tree.yaml(None)),
        section("clusters", &section(cluster, &format!("kind: {kind}\n{keys}"))),
        prefixed("  ", &all)
    )
}

#[cfg(test)]
mod tests {
    use fairsync_model::Reading;

    use super::*;

    #[test]
    fn only_values_that_a_rule_can_set_are_taken_over() {
        let (kind, setting, mut notes) = (ClusterKind::Htcondor, "group.quota", Vec::new());
        let found = [("a", "-5"), ("b", "2.5"), ("c", "3000000000"), ("d", "0")];
        let values = found.map(|(name, value)| (name.to_owned(), Value::parse(value))).into();
        let settings = [(setting.to_owned(), Reading { values, ..Reading::default() })].into();
        let snapshot = ClusterSnapshot { settings, ..ClusterSnapshot::default() };
        let taken = usable(&snapshot, kind, setting, &mut notes);
        assert_eq!((taken, notes.len()), ([("d".to_owned(), Value::whole(0))].into(), 3));
    }
}
