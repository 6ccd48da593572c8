//! Which objects are on their way out, and which were never the policy's.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::accounts::field::{self, Fields};
use fairsync_model::accounts::{Claim, ObjectAction, ObjectKey, ObjectKind};
use fairsync_policy::Accounts;

use super::draft::Draft;
use super::wanted::{Account, Wanted};

pub struct Leaver {
    pub group: String,
    pub why: String,
    /// Its group is yet to begin, so it is only closed.
    pub is_early: bool,
    pub is_stranger: bool,
}

pub type Leaving = BTreeMap<ObjectKey, Leaver>;

fn leaver(group: &str, why: impl Into<String>) -> Leaver {
    Leaver { group: group.to_owned(), why: why.into(), is_early: false, is_stranger: false }
}

/// With the strangers that stay.
pub fn find(draft: &mut Draft, wanted: &Wanted, terms: &Accounts) -> (Leaving, Vec<ObjectKey>) {
    let covered: BTreeMap<&str, &Account> =
        wanted.accounts.iter().map(|one| (&*one.name, one)).collect();
    let mut leaving = accounts(draft, wanted, &covered);
    warn_of_renames(draft, &leaving);
    users(draft, &covered, &mut leaving);
    let mut strangers = strangers(draft, wanted, &covered, &leaving);
    if terms.removes_strangers && draft.permit.strangers {
        for key in strangers.drain(..) {
            let stranger =
                Leaver { is_stranger: true, ..leaver(key.account(), "the policy never named it") };
            leaving.insert(key, stranger);
        }
    }
    for key in &strangers {
        if terms.removes_strangers {
            draft.note("strangers stay, since the host config lacks `strangers: true`", &key.name);
        }
        if draft.claim(key).is_some() {
            reopen_stranger(draft, key);
        }
    }
    // What is below a stranger that stays goes by that one's name.
    let all: BTreeSet<&str> = strangers.iter().map(|key| &*key.name).collect();
    let is_topmost = |key: &&ObjectKey| match key.kind {
        ObjectKind::Account => {
            draft.after.field(key, field::PARENT).is_none_or(|parent| !all.contains(parent))
        }
        _ => !all.contains(key.account()),
    };
    (leaving, strangers.iter().filter(is_topmost).cloned().collect())
}

fn accounts(draft: &Draft, wanted: &Wanted, covered: &BTreeMap<&str, &Account>) -> Leaving {
    let mut leaving = Leaving::new();
    for Account { name, group, absence, .. } in &wanted.accounts {
        let Some(absence) = absence else { continue };
        let is_early = group.lifetime.until.is_none_or(|until| draft.inputs.at < until);
        let own = Leaver { is_early, ..leaver(&group.name, format!("the group {absence}")) };
        leaving.insert(ObjectKey::of_account(name), own);
    }
    let all_groups: BTreeSet<_> =
        draft.inputs.policy.groups.iter().map(|group| &group.name).collect();
    let covered_groups: BTreeSet<_> = covered.values().map(|account| &account.group.name).collect();
    for (key, claim) in draft.earlier_claims().filter(|(_, claim)| !claim.is_stranger) {
        let Some(group) = claim.group.as_ref() else { continue };
        // A group that only the rule has left is let go as it is.
        let is_let_go = all_groups.contains(group) && !covered_groups.contains(group);
        if !is_let_go && !wanted.tree.contains(&key.name) {
            leaving.insert(key.clone(), leaver(group, "no longer in the policy"));
        }
    }
    leaving.retain(|key, _| draft.is_inside(&key.name));
    leaving
}

/// Members and coordinators.
fn users(draft: &mut Draft, covered: &BTreeMap<&str, &Account>, leaving: &mut Leaving) {
    let named = covered.values().filter(|account| account.absence.is_some()).flat_map(|account| {
        account
            .members
            .iter()
            .flatten()
            .map(|user| ObjectKey::within(ObjectKind::Member, &account.name, user))
    });
    let is_ours = |(key, claim): &(&ObjectKey, &Claim)| {
        matches!(key.kind, ObjectKind::Member | ObjectKind::Coordinator) && !claim.is_stranger
    };
    let claimed = draft.earlier_claims().filter(is_ours).map(|(key, _)| key);
    let unwanted = claimed.filter(|key| !draft.claims.objects.contains_key(key)).cloned();
    for key in unwanted.chain(named).collect::<BTreeSet<_>>() {
        if !draft.after.objects.contains_key(&key) || !draft.is_inside(key.account()) {
            continue;
        }
        let own = match (
            leaving.get(&ObjectKey::of_account(key.account())),
            covered.get(key.account()),
        ) {
            (Some(account), _) => leaver(&account.group, &account.why),
            (None, Some(account)) if key.kind == ObjectKind::Coordinator => {
                leaver(&account.group.name, "no longer in the policy")
            }
            (None, Some(account)) if account.members.is_some() => {
                leaver(&account.group.name, "no longer a member")
            }
            // The lookup failed.
            (None, Some(account)) if account.group.account.members.is_some() => {
                draft.claims.objects.extend(draft.claim(&key).map(|claim| (key, claim.clone())));
                continue;
            }
            _ => continue,
        };
        leaving.insert(key, own);
    }
}

/// Accounts in the managed part of the tree, and users in them or beside listed members.
fn strangers(
    draft: &Draft,
    wanted: &Wanted,
    covered: &BTreeMap<&str, &Account>,
    leaving: &Leaving,
) -> Vec<ObjectKey> {
    let is_leaving = |account: &str| leaving.contains_key(&ObjectKey::of_account(account));
    let is_strange = |account: &str| {
        let nearest = || draft.after.above(account).find(|above| wanted.tree.contains(*above));
        !wanted.tree.contains(account)
            && !is_leaving(account)
            && draft.is_inside(account)
            && nearest().is_none_or(|above| covered.contains_key(above) || !draft.is_inside(above))
    };
    let mut strangers = Vec::new();
    for (key, _) in draft.after.of_kind(ObjectKind::Account) {
        let (name, is_strange) = (&*key.name, is_strange(&key.name));
        strangers.extend(is_strange.then(|| key.clone()));
        let listed = covered.get(name).and_then(|account| account.members.as_ref());
        if is_strange || is_leaving(name) || (listed.is_some() && draft.is_inside(name)) {
            let is_unnamed = |key: &&ObjectKey| {
                !leaving.contains_key(key) && listed.is_none_or(|all| !all.contains(key.user()))
            };
            strangers.extend(
                draft
                    .after
                    .within(ObjectKind::Member, name)
                    .map(|(key, _)| key)
                    .filter(is_unnamed)
                    .cloned(),
            );
        }
    }
    strangers.sort();
    strangers
}

/// It was closed under a `strangers: remove` that has been taken back.
fn reopen_stranger(draft: &mut Draft, key: &ObjectKey) {
    draft.converge(key, key.account(), Fields::new(), None);
    match draft.claims.objects.get_mut(key) {
        Some(claim) if !claim.fields.is_empty() => claim.is_stranger = true,
        _ => drop(draft.claims.objects.remove(key)),
    }
}

/// An account that goes as a sibling comes is likely one project under two names.
fn warn_of_renames(draft: &mut Draft, leaving: &Leaving) {
    let is_made = |kind, action| kind == ObjectKind::Account && action == ObjectAction::Create;
    let made: Vec<_> = draft.changes.iter().filter(|one| is_made(one.kind, one.action)).collect();
    let mut renames = Vec::new();
    for (old, Leaver { group, .. }) in
        leaving.iter().filter(|(key, _)| draft.after.field(key, field::CLOSING) != Some("0"))
    {
        let is_sibling = |new: &&&fairsync_model::accounts::PlannedObject| {
            new.group == *group || new.sets(field::PARENT) == draft.after.field(old, field::PARENT)
        };
        let new = made
            .iter()
            .filter(is_sibling)
            .min_by_key(|new| (new.group != *group, strsim::levenshtein(&new.name, &old.name)));
        renames.extend(new.map(|new| format!("{} → {}", old.name, new.name)));
    }
    let said = "a rename loses the account's usage, since Slurm cannot rename; to keep it, give the rule `objects: {NEW: OLD}` and the group `match: {group_id: OLD}`. These may be renames";
    renames.iter().for_each(|pair| draft.note(said, pair));
}
