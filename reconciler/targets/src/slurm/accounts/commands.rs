//! From changes to sacctmgr's words. Changes that differ only in a name share one command.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::accounts::ObjectAction::{Close, Create, Delete, Move, Update};
use fairsync_model::accounts::ObjectKind::{Account, Coordinator, Member, User};
use fairsync_model::accounts::{Inventory, ObjectKey, PlannedObject, field};
use fairsync_model::{ClusterKind, Fault};
use indexmap::IndexMap;

/// The most names in one command, so that each ends well within its time limit.
const MOST_NAMES: usize = 50;

/// The order of sending. After each step the tree is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Make,
    Move,
    Edit,
    SetDefault,
    Close,
    DeleteMember,
    /// Slurm deletes a user's default association only as their last.
    DeleteDefaultMember,
    DeleteAccount,
}

pub struct Command {
    pub step: Step,
    pub words: Vec<String>,
    /// The positions of the changes that it serves.
    pub serves: Vec<usize>,
}

/// Refuses whatever sacctmgr could read as syntax. The policy's checks leave none.
pub fn check(change: &PlannedObject) -> Result<(), Fault> {
    let key = change.key();
    let mut names = [key.account(), key.user()].into_iter().chain(change.sets(field::PARENT));
    names.try_for_each(|name| ClusterKind::Slurm.check_object(name)).map_err(Fault::refused)?;
    let is_plain =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-+@,:/".contains(c));
    let is_sound = |name: &String| match change.sets(name).unwrap_or_default() {
        text if name == field::DESCRIPTION => {
            field::description(text).is_ok_and(|stored| stored == text)
        }
        text => is_plain(name) && is_plain(text),
    };
    match change.changes.keys().find(|name| !is_sound(name)) {
        Some(name) => Err(Fault::refused(format!("sacctmgr would misread {name} of {key}"))),
        None => Ok(()),
    }
}

/// By sacctmgr's key. It merges a list of TRES into the one that is there.
fn assignments(change: &PlannedObject) -> BTreeMap<&str, String> {
    let mut all = BTreeMap::<&str, String>::new();
    for (name, own) in &change.changes {
        let value = own.new.as_deref().unwrap_or(if name == field::QOS { "" } else { "-1" });
        match name.split_once('.') {
            Some((limit, tres)) => {
                let list = all.entry(limit).or_default();
                *list += &format!("{}{tres}={value}", if list.is_empty() { "" } else { "," });
            }
            None => drop(all.insert(name, value.to_owned())),
        }
    }
    all
}

/// Under PreserveCaseUser, a user is added as the host spells them.
fn spelt<'a>(before: &'a Inventory, user: &'a str) -> &'a str {
    before.users.as_ref().and_then(|users| users.get(user)).map_or(user, String::as_str)
}

/// `changes` are those that passed [`check`], with their positions.
pub fn commands(
    cluster: &str,
    before: &Inventory,
    changes: &[(usize, &PlannedObject)],
) -> Vec<Command> {
    let mut groups = IndexMap::<(Step, String, Vec<String>), Vec<(usize, String)>>::new();
    let is_moved =
        |(_, change): &(usize, &PlannedObject)| (change.kind == User).then(|| change.key());
    let moved: BTreeSet<_> = changes.iter().filter_map(is_moved).collect();
    for &(position, change) in changes {
        let key = change.key();
        let (account, here) = (format!("account={}", key.account()), format!("cluster={cluster}"));
        let pairs: Vec<_> = assignments(change)
            .into_iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let mut add = |step, verb: &str, scope: &[&str], pairs: &[String]| {
            let tail =
                scope.iter().map(|&word| word.to_owned()).chain(pairs.iter().cloned()).collect();
            let name =
                if change.kind == Account { key.account() } else { spelt(before, key.user()) };
            groups
                .entry((step, verb.to_owned(), tail))
                .or_default()
                .push((position, name.to_owned()));
        };
        let step = match change.action {
            Move => Step::Move,
            Close => Step::Close,
            Create | Update | Delete => Step::Edit,
        };
        match (change.kind, change.action) {
            (Account, Create) => {
                add(Step::Make, "add account", &[&here], &pairs);
                // Adding leaves the description of an account that the slurmdbd knows already.
                if let Some(text) = change
                    .sets(field::DESCRIPTION)
                    .filter(|_| before.elsewhere.contains_key(&key.name))
                {
                    add(
                        step,
                        "modify account where",
                        &[&here, "set"],
                        &[format!("{}={text}", field::DESCRIPTION)],
                    );
                }
            }
            (Account, Delete) => add(Step::DeleteAccount, "delete account where", &[&here], &[]),
            (Account, _) => add(step, "modify account where", &[&here, "set"], &pairs),
            (Member, Create) => add(Step::Make, "add user", &[&account, &here], &pairs),
            (Member, Delete) => {
                let user = ObjectKey::new(User, key.user());
                let is_default = before.field(&user, field::DEFAULT_ACCOUNT) == Some(key.account())
                    && !moved.contains(&user);
                let step = if is_default { Step::DeleteDefaultMember } else { Step::DeleteMember };
                add(step, "delete user where", &[&account, &here], &[]);
            }
            (Member, _) => add(step, "modify user where", &[&account, &here, "set"], &pairs),
            (User, _) => add(Step::SetDefault, "modify user where", &[&here, "set"], &pairs),
            (Coordinator, Delete) => add(step, "delete coordinator", &[&account], &[]),
            (Coordinator, _) => add(step, "add coordinator", &[&account], &[]),
        }
    }
    let mut commands = Vec::new();
    for ((step, verb, tail), names) in groups {
        // An account is looked at once more before it goes. And if one command moves an account and
        // one below it, Slurm 26.05 leaves the lower one's members under the upper one.
        let is_single = matches!(step, Step::DeleteAccount | Step::Move);
        for some in names.chunks(if is_single { 1 } else { MOST_NAMES }) {
            let (serves, names): (Vec<_>, Vec<_>) = some.iter().cloned().unzip();
            let head = ["-i"].into_iter().chain(verb.split(' ')).map(str::to_owned);
            let words =
                head.chain([format!("names={}", names.join(","))]).chain(tail.clone()).collect();
            commands.push(Command { step, words, serves });
        }
    }
    // Slurm 24.11 takes only one level along, so the lowest move first. That makes no circle either.
    let moves = changes.iter().filter(|(_, change)| change.action == Move);
    let depths: BTreeMap<_, _> =
        moves.map(|(position, change)| (*position, before.above(&change.name).count())).collect();
    commands.sort_by_key(|command| {
        (
            command.step,
            Reverse(depths.get(&command.serves[0]).filter(|_| command.step == Step::Move)),
        )
    });
    commands
}

/// New accounts and members for `sacctmgr load`. It names no default account, which `load` would set
/// on every cluster, and quotes every value, or the colon of a typed GPU would split it.
pub fn load_file(cluster: &str, before: &Inventory, changes: &[(usize, &PlannedObject)]) -> String {
    let mut file = format!("Cluster - '{cluster}'\n");
    let mut last_parent = String::new();
    for (_, change) in changes.iter().filter(|(_, change)| change.action == Create) {
        let (key, mut pairs) = (change.key(), assignments(change));
        let (parent, line) = match change.kind {
            Account => (
                pairs.remove(field::PARENT).unwrap_or_default(),
                format!("Account - '{}'", key.name),
            ),
            Member => (key.account().to_owned(), format!("User - '{}'", spelt(before, key.user()))),
            User | Coordinator => continue,
        };
        if parent != last_parent {
            file += &format!("Parent - '{parent}'\n");
            last_parent = parent;
        }
        file += &line;
        file.extend(pairs.into_iter().map(|(name, value)| format!(":{name}='{value}'")));
        file.push('\n');
    }
    file
}
