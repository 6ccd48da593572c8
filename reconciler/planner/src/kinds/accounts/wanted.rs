//! The objects that the policy names, and bringing those that are in force in line.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::accounts::field::{self, Fields};
use fairsync_model::accounts::{ObjectKey, ObjectKind, ROOT};
use fairsync_policy::{Accounts, Group, Members};

use super::draft::Draft;

pub struct Wanted<'a> {
    /// From the top down.
    pub accounts: Vec<Account<'a>>,
    /// The accounts of all groups, also those that the rule does not cover.
    pub tree: BTreeSet<String>,
}

pub struct Account<'a> {
    pub name: String,
    pub group: &'a Group,
    /// Absent at the top of the policy's tree.
    parent: Option<String>,
    /// For a group of a delegated file: the account that the file divides.
    delegate_of: Option<String>,
    /// Why the group is not in force.
    pub absence: Option<String>,
    /// In lower case. Absent where the policy names none, or the host cannot tell them.
    pub members: Option<BTreeSet<String>>,
}

impl Account<'_> {
    /// Whether its file has a say in an account.
    fn reaches(&self, draft: &Draft, account: &str) -> bool {
        self.delegate_of
            .as_ref()
            .is_none_or(|top| draft.after.above(account).any(|above| above == top))
    }

    /// Whether a delegated file names an account that is somebody else's.
    fn trespasses(&self, draft: &Draft) -> bool {
        let is_known =
            draft.claim(&ObjectKey::of_account(&self.name)).is_some_and(|claim| !claim.is_stranger);
        draft.after.has_account(&self.name) && !is_known && !self.reaches(draft, &self.name)
    }
}

impl<'a> Wanted<'a> {
    pub fn new(draft: &mut Draft<'a>, terms: &Accounts, is_preview: bool) -> Self {
        let groups = &draft.inputs.policy.groups;
        let mut names: Vec<String> = groups.iter().map(|group| group.name.to_lowercase()).collect();
        terms.names.iter().for_each(|(position, name)| names[*position].clone_from(name));
        let account = |(position, name): &(usize, String)| {
            let group = &groups[*position];
            Account {
                name: name.clone(),
                group,
                parent: group.parent.map(|parent| names[parent].clone()),
                absence: group.lifetime.absence(draft.inputs.at),
                members: members(draft, group, is_preview),
                delegate_of: group.account.delegated_by.map(|by| names[by].clone()),
            }
        };
        let mut accounts: Vec<Account> = terms.names.iter().map(account).collect();
        let barred: Vec<_> = accounts
            .iter()
            .filter(|own| own.trespasses(draft))
            .map(|own| own.name.clone())
            .collect();
        for name in &barred {
            draft.note("a delegated file cannot take over an account from elsewhere in the tree; move it there by hand, or give the group another name", name);
        }
        let is_barred = |position: usize| barred.contains(&names[position]);
        let mut positions = terms.names.iter().map(|&(position, _)| position);
        accounts.retain(|_| {
            positions
                .next()
                .is_some_and(|own| !is_barred(own) && !Group::ancestors(groups, own).any(is_barred))
        });
        Self { accounts, tree: names.into_iter().collect() }
    }

    /// From the top down, so that a parent is in its place before anything comes below it.
    pub fn converge(&self, draft: &mut Draft) {
        let in_force = || self.accounts.iter().filter(|account| account.absence.is_none());
        in_force().for_each(|account| self.account(draft, account));
        if draft.after.is_nameless {
            return;
        }
        let there: Vec<_> =
            in_force().filter(|account| draft.after.has_account(&account.name)).collect();
        let mut defaults = BTreeMap::<String, Vec<&Account>>::new();
        for &account in &there {
            for user in account.members.iter().flatten() {
                let key = ObjectKey::within(ObjectKind::Member, &account.name, user);
                let is_unknown =
                    draft.after.users.as_ref().is_some_and(|known| !known.contains_key(user));
                if is_unknown && !draft.after.objects.contains_key(&key) {
                    let why = draft
                        .after
                        .lookup_error
                        .clone()
                        .unwrap_or("this host does not know them".to_owned());
                    draft.note(format!("users are not added, since {why}"), user);
                    continue;
                }
                let terms = account.group.account.of_member(user);
                draft.converge(&key, &account.group.name, terms.fields, None);
                if terms.is_default == Some(true) && draft.after.objects.contains_key(&key) {
                    defaults.entry(user.clone()).or_default().push(account);
                }
            }
        }
        let mut memberships = BTreeMap::<String, usize>::new();
        for (key, _) in draft.after.of_kind(ObjectKind::Member) {
            *memberships.entry(key.user().to_owned()).or_default() += 1;
        }
        for (user, accounts) in defaults {
            default_account(draft, &user, &accounts, memberships.get(&user) == Some(&1));
        }
        there.into_iter().for_each(|account| coordinators(draft, account, &memberships));
    }

    fn account(&self, draft: &mut Draft, account: &Account) {
        let key = ObjectKey::of_account(&account.name);
        let mut fields = account.group.account.fields_for(&draft.rule.cluster);
        let present = draft.after.field(&key, field::PARENT).map(str::to_owned);
        let is_astray =
            present.as_ref().is_some_and(|above| above != ROOT && !self.tree.contains(above));
        let holds_the_root = self.tree.contains(&draft.permit.under);
        let parent = match &account.parent {
            Some(parent) => Some(parent.clone()),
            // Where the tree hangs is for the host config to say.
            None if present.is_some() && holds_the_root => None,
            None if is_astray && !draft.has_host_config => None,
            None if holds_the_root => Some(ROOT.to_owned()),
            None => Some(draft.permit.under.clone()),
        };
        let refusal = present.filter(|_| is_astray && !draft.has_host_config && parent.is_some());
        let refusal = refusal.map(|above| {
            format!("it is under {above}, outside the policy's tree; moving it from there needs a host config")
        });
        fields.extend(parent.map(|parent| (field::PARENT.to_owned(), parent)));
        let is_reworded = |fields: &Fields| {
            fields
                .get(field::DESCRIPTION)
                .is_some_and(|new| draft.after.field(&key, field::DESCRIPTION) != Some(new))
        };
        if is_reworded(&fields) && !is_ours_alone(draft, &account.name) {
            fields.remove(field::DESCRIPTION);
        }
        draft.converge(&key, &account.group.name, fields, refusal);
    }
}

fn members(draft: &mut Draft, group: &Group, is_preview: bool) -> Option<BTreeSet<String>> {
    let users = match group.account.members.as_ref()? {
        Members::Listed(users) => users,
        // One name stands for them all, so that a preview shows them come and go.
        Members::OfUnixGroup(name) if is_preview && draft.after.users.is_none() => {
            &[format!("(all of the Unix group {name})")].into()
        }
        Members::OfUnixGroup(name) => match draft.after.unix_groups.get(name) {
            Some(users) if !users.is_empty() => users,
            found => {
                let why = match (&draft.after.lookup_error, found) {
                    _ if draft.after.users.is_none() => {
                        "only their host can resolve these Unix groups"
                    }
                    (Some(error), _) => &format!("{error}, for these Unix groups"),
                    (None, Some(_)) => "these Unix groups are empty",
                    (None, None) => "this host does not know these Unix groups",
                };
                draft.note(format!("members stay as they are, since {why}"), name);
                return None;
            }
        },
    };
    Some(users.iter().map(|user| user.to_ascii_lowercase()).collect())
}

/// A description and coordinators belong to an account's name, on every cluster of its slurmdbd.
fn is_ours_alone(draft: &mut Draft, account: &str) -> bool {
    let inputs = draft.inputs;
    let is_ours = |other: &str| {
        let rules = inputs.policy.rules.iter().filter(|rule| rule.accounts().is_some());
        rules
            .filter_map(|rule| inputs.cluster(rule)?.identity.as_ref())
            .any(|own| own.eq_ignore_ascii_case(other))
    };
    let foreign =
        draft.after.elsewhere.get(account).into_iter().flatten().find(|other| !is_ours(other));
    let Some(other) = foreign else { return true };
    let said = format!(
        "descriptions and coordinators are not set where they would hold on {other} too, which this policy does not manage"
    );
    draft.note(said, account);
    false
}

/// An entry of the user's own wins over one for every member, and otherwise the first in the tree.
fn default_account(draft: &mut Draft, user: &str, accounts: &[&Account], is_only: bool) {
    let is_named = |account: &&&Account| {
        account.group.account.users.get(user).is_some_and(|own| own.is_default.is_some())
    };
    let Some(account) = accounts.iter().find(is_named).or(accounts.first()) else { return };
    if accounts.iter().filter(is_named).count() > 1 {
        draft.note("the first in the tree counts where users have several default accounts", user);
    }
    let key = ObjectKey::new(ObjectKind::User, user);
    let present =
        draft.after.field(&key, field::DEFAULT_ACCOUNT).filter(|present| *present != account.name);
    if present.is_some_and(|present| !draft.is_inside(present) || !account.reaches(draft, present))
    {
        return draft.note("default accounts stay where they are beyond the reach of the host's `under`, or of a delegated file", user);
    }
    // Slurm makes a first account the default by itself.
    if !is_only || draft.after.objects.contains_key(&key) {
        let fields = [(field::DEFAULT_ACCOUNT.to_owned(), account.name.clone())].into();
        draft.converge(&key, &account.group.name, fields, None);
    }
}

fn coordinators(draft: &mut Draft, account: &Account, memberships: &BTreeMap<String, usize>) {
    let terms = &account.group.account;
    let is_strange = |key: &&ObjectKey| {
        let at = |above| ObjectKey::within(ObjectKind::Coordinator, above, key.user());
        terms.coordinators.iter().all(|user| !user.eq_ignore_ascii_case(key.user()))
            && draft.claim(key).is_none()
            && draft
                .after
                .above(key.account())
                .all(|above| !draft.after.objects.contains_key(&at(above)))
    };
    let shown = draft.after.within(ObjectKind::Coordinator, &account.name).map(|(key, _)| key);
    for name in Vec::from_iter(shown.filter(is_strange).map(|key| key.name.clone())) {
        draft.note("coordinators that the policy never named are left alone", &name);
    }
    for user in &terms.coordinators {
        let key = ObjectKey::within(ObjectKind::Coordinator, &account.name, user);
        let is_new = !draft.after.objects.contains_key(&key);
        if is_new && !memberships.contains_key(key.user()) {
            draft.note(
                "Slurm takes only members of some account as coordinators, which leaves out",
                user,
            );
        } else if !is_new || is_ours_alone(draft, &account.name) {
            draft.converge(&key, &account.group.name, Fields::new(), None);
        }
    }
}
