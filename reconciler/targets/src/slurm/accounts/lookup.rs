//! The host's users and Unix groups. `getent` asks whatever nsswitch.conf names, as slurmctld does.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::ClusterKind;

use crate::Names;
use crate::process::Runner;

/// With 2, some of the names were not found.
const ANSWERED: [i32; 2] = [0, 2];

#[derive(Default)]
pub struct Known {
    /// By name in lower case, the host's spelling.
    pub users: BTreeMap<String, String>,
    pub unix_groups: BTreeMap<String, BTreeSet<String>>,
}

/// `present` are the users that Slurm has. Where a directory does not list its users, only these
/// can be found by their primary group.
pub async fn look_up(
    runner: &Runner,
    names: &Names,
    present: BTreeSet<&str>,
) -> Result<Known, String> {
    let groups =
        entries(runner, "group", names.unix_groups.iter().map(String::as_str).collect()).await?;
    let mut users = Vec::new();
    let mut wanted: BTreeSet<&str> = names.users.iter().map(String::as_str).collect();
    if !groups.is_empty() {
        users = parse(&runner.accepting(&[0, 3], "getent", &["passwd"], b"").await?);
        wanted.extend(
            groups.iter().flat_map(|group| group.last.split_terminator(',')).chain(present),
        );
        users.iter().for_each(|user| _ = wanted.remove(&*user.name));
    }
    let is_plain = |name: &&str| ClusterKind::Slurm.check_object(name).is_ok();
    users.extend(entries(runner, "passwd", wanted.into_iter().filter(is_plain).collect()).await?);
    users.retain(|user| is_plain(&&*user.name));
    let mut by_primary = BTreeMap::<&str, Vec<&str>>::new();
    users.iter().for_each(|user| by_primary.entry(&user.last).or_default().push(&user.name));
    let members = |group: &Entry| {
        let primary = by_primary.get(&*group.id).into_iter().flatten().copied();
        (
            group.name.clone(),
            group.last.split_terminator(',').chain(primary).map(str::to_owned).collect(),
        )
    };
    Ok(Known {
        unix_groups: groups.iter().map(members).collect(),
        users: users
            .iter()
            .map(|user| (user.name.to_ascii_lowercase(), user.name.clone()))
            .collect(),
    })
}

struct Entry {
    name: String,
    id: String,
    /// A group's members, or a user's primary group.
    last: String,
}

async fn entries(runner: &Runner, database: &str, names: Vec<&str>) -> Result<Vec<Entry>, String> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    Ok(parse(&runner.accepting(&ANSWERED, "getent", &[vec![database], names].concat(), b"").await?))
}

fn parse(text: &str) -> Vec<Entry> {
    let entry = |line: &str| {
        let mut cells = line.split(':').map(str::to_owned);
        Some(Entry { name: cells.next()?, id: cells.nth(1)?, last: cells.next()? })
    };
    text.lines().filter_map(entry).collect()
}
