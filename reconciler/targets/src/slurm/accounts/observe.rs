//! Reading all of a cluster's associations, in a number of calls that does not grow with them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::accounts::field::{self, Fields, LIMITS};
use fairsync_model::accounts::{Inventory, ObjectKey, ObjectKind};

use super::lookup::look_up;
use crate::Names;
use crate::process::Runner;
use crate::slurm::parse::{lines, unexpected};

/// Where a user's partitions differ. No policy gives it, so a write evens them out.
const MIXED: &str = "(by partition)";

pub async fn observe(runner: &Runner, cluster: &str, names: &Names) -> Result<Inventory, String> {
    let show = async |words: &str| {
        let arguments: Vec<&str> = ["-nP", "show"].into_iter().chain(words.split(' ')).collect();
        runner.run("sacctmgr", &arguments).await.map_err(String::from)
    };
    // Without these two flags, inherited values look like an association's own.
    let own = format!(
        "assoc cluster={cluster} WOPLimits WithRawQOSLevel format=Account,User,ParentName,Fairshare,QOS,DefaultQOS,{}",
        LIMITS.join(",")
    );
    let defaults = format!("assoc cluster={cluster} OnlyDefaults WOPLimits format=User,Account");
    let (associations, defaults, accounts, everywhere, users, qos, tres) = tokio::try_join!(
        show(&own),
        show(&defaults),
        show("account WithCoord format=Account,Coordinators,Description"),
        show("assoc user= WOPLimits format=Account,Cluster"),
        show("user format=User,AdminLevel"),
        show("qos format=Name"),
        show("tres format=Type,Name"),
    )?;
    let mut inventory = Inventory {
        objects: objects(&associations)?,
        qos: Some(lines(&qos).map(str::to_ascii_lowercase).collect()),
        tres: Some(
            lines(&tres)
                .map(|line| line.trim_end_matches('|').replace('|', "/").to_ascii_lowercase())
                .collect(),
        ),
        admins: pairs(&users)?
            .into_iter()
            .filter(|(_, level)| level != "none")
            .map(|(user, _)| user)
            .collect(),
        ..Inventory::default()
    };
    if inventory.objects.is_empty() {
        return Err(format!(
            "sacctmgr shows no account on `{cluster}`; is it registered, and may this user see it?"
        ));
    }
    for (user, account) in pairs(&defaults)?.into_iter().filter(|(user, _)| !user.is_empty()) {
        inventory.objects.insert(
            ObjectKey::new(ObjectKind::User, &user),
            [(field::DEFAULT_ACCOUNT.to_owned(), account)].into(),
        );
    }
    add_accounts(&mut inventory, &accounts);
    for (account, other) in
        pairs(&everywhere)?.into_iter().filter(|(_, other)| !other.eq_ignore_ascii_case(cluster))
    {
        inventory.elsewhere.entry(account).or_default().insert(other);
    }
    if inventory
        .objects
        .values()
        .any(|fields| fields.get(field::CLOSING).is_some_and(|most| most == "0"))
    {
        let queue =
            runner.run("squeue", &["--local", "--all", "--noheader", "--format=%a|%u"]).await;
        let jobs = queue.map_err(String::from).and_then(|queue| jobs(&queue));
        inventory.jobs = jobs.inspect_err(|error| tracing::warn!("{error}")).ok();
    }
    let present: BTreeSet<_> =
        inventory.of_kind(ObjectKind::Member).map(|(key, _)| key.user()).collect();
    let known = look_up(runner, names, present).await;
    inventory.lookup_error = known.as_ref().err().cloned();
    let known = known.unwrap_or_default();
    (inventory.users, inventory.unix_groups) = (Some(known.users), known.unix_groups);
    Ok(inventory)
}

fn pairs(text: &str) -> Result<Vec<(String, String)>, String> {
    let pair = |line: &str| {
        let (left, right) = line.split_once('|').ok_or_else(|| unexpected("Slurm", line))?;
        Ok((left.trim().to_ascii_lowercase(), right.trim().to_ascii_lowercase()))
    };
    lines(text).map(pair).collect()
}

fn objects(associations: &str) -> Result<BTreeMap<ObjectKey, Fields>, String> {
    let mut objects = BTreeMap::new();
    for line in lines(associations) {
        let (key, fields) = association(line).ok_or_else(|| unexpected("sacctmgr", line))?;
        match objects.entry(key) {
            Entry::Vacant(place) => drop(place.insert(fields)),
            Entry::Occupied(mut place) => {
                let first: &mut Fields = place.get_mut();
                let differing = first
                    .keys()
                    .chain(fields.keys())
                    .filter(|&name| first.get(name) != fields.get(name));
                let differing: Vec<_> =
                    differing.map(|name| (name.clone(), MIXED.to_owned())).collect();
                first.extend(differing);
            }
        }
    }
    Ok(objects)
}

fn association(line: &str) -> Option<(ObjectKey, Fields)> {
    let cells: Vec<&str> = line.split('|').map(str::trim).collect();
    let [account, user, parent, share, qos, default_qos, limits @ ..] = &cells[..] else {
        return None;
    };
    let key = match *user {
        "" => ObjectKey::of_account(account),
        user => ObjectKey::within(ObjectKind::Member, account, user),
    };
    let parent = if user.is_empty() { parent } else { "" };
    let plain = [
        (field::PARENT, parent),
        (field::SHARE, share),
        (field::QOS, qos),
        (field::DEFAULT_QOS, default_qos),
    ];
    let plain = plain.into_iter().filter(|(_, text)| !text.is_empty());
    let mut fields: Fields = plain
        .map(|(name, text)| (name.to_owned(), field::list(text.split_terminator(','))))
        .collect();
    for (name, cell) in LIMITS.into_iter().zip(limits) {
        for entry in cell.split_terminator(',') {
            let (name, text) = match entry.split_once('=') {
                Some((tres, text)) => (format!("{name}.{}", tres.to_ascii_lowercase()), text),
                None => (name.to_owned(), entry),
            };
            let value = field::limit(&name, text).unwrap_or_else(|| text.to_owned());
            fields.insert(name, value);
        }
    }
    (limits.len() == LIMITS.len()).then_some((key, fields))
}

/// Someone else's description may hold anything, a line's end too.
fn add_accounts(inventory: &mut Inventory, text: &str) {
    for line in lines(text) {
        let &[name, coordinators, description] = &line.splitn(3, '|').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let Some(fields) = inventory.objects.get_mut(&ObjectKey::of_account(name)) else {
            inventory.elsewhere.entry(name.to_ascii_lowercase()).or_default();
            continue;
        };
        fields
            .entry(field::DESCRIPTION.to_owned())
            .or_insert(description.trim().to_ascii_lowercase());
        let key = |user| (ObjectKey::within(ObjectKind::Coordinator, name, user), Fields::new());
        inventory.objects.extend(coordinators.split_terminator(',').map(key));
    }
}

fn jobs(queue: &str) -> Result<BTreeMap<String, usize>, String> {
    let mut jobs = BTreeMap::new();
    for (account, user) in pairs(queue)? {
        *jobs.entry(format!("{account}/{user}")).or_default() += 1;
        *jobs.entry(account).or_default() += 1;
    }
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_partitions_are_one_member_that_shows_where_they_differ() {
        let row = |share, limits| {
            format!("Hep|ann|||{share}|||{limits}{}\n", "|".repeat(14)).replacen("|||", "||", 1)
        };
        let all = objects(&(row("1", "cpu=2K,mem=2048M") + &row("2", "cpu=2048,mem=2G"))).unwrap();
        let fields: Vec<_> = all[&ObjectKey::new(ObjectKind::Member, "hep/ann")]
            .iter()
            .map(|(k, v)| format!("{k}={v}"))
            .collect();
        assert_eq!(fields, ["Fairshare=(by partition)", "GrpTRES.cpu=2048", "GrpTRES.mem=2G"]);
        assert!(objects("hep|ann||1").is_err());
    }
}
