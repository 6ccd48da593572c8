//! Ending objects: closed in one cycle, and deleted in a later one, once that harms nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::Cause;
use fairsync_model::accounts::field;
use fairsync_model::accounts::{FieldChange, ObjectAction, ObjectKey, ObjectKind, PlannedObject};
use fairsync_model::text::short;
use fairsync_policy::digest;

use super::draft::Draft;
use super::leaving::{Leaver, Leaving};

pub fn plan(draft: &mut Draft, leaving: Leaving) {
    let goes_with_account = |key: &ObjectKey| {
        key.kind != ObjectKind::Account
            && leaving.contains_key(&ObjectKey::of_account(key.account()))
    };
    let mut closed = Vec::new();
    for (key, leaver) in &leaving {
        let mut claim = draft.claim(key).cloned().unwrap_or_default();
        claim.is_stranger = leaver.is_stranger;
        claim.group = (key.kind == ObjectKind::Account).then(|| leaver.group.clone());
        let goes_alone = key.kind != ObjectKind::Coordinator && !goes_with_account(key);
        claim.is_leaving = goes_alone && !leaver.is_early;
        claim.closed_at = claim.is_leaving.then(|| claim.closed_at.unwrap_or(draft.inputs.at));
        draft.claims.objects.insert(key.clone(), claim);
        if goes_alone && close(draft, key, leaver) {
            closed.push(key);
        }
    }
    revoke_coordinators(draft, &leaving);
    // Jobs that name no account would be refused, although the user has an open one.
    let is_over = |key: &ObjectKey| {
        leaving.get(key).is_some_and(|own| !own.is_stranger)
            && leaving.get(&ObjectKey::of_account(key.account())).is_none_or(|own| !own.is_early)
    };
    let over = leaving.keys().filter(|key| key.kind == ObjectKind::Member && is_over(key));
    move_defaults(draft, &leaving, over, |other| !leaving.contains_key(other));
    // Those that wait count too, or many could go a few at a time.
    let counted = draft
        .claims
        .objects
        .iter()
        .filter(|(_, claim)| claim.is_leaving && claim.approved_by.is_none());
    let counted: Vec<String> = counted.map(|(key, _)| key.to_string()).collect();
    let code = short(&digest([&draft.rule.cluster].into_iter().chain(&counted))).to_owned();
    let refusal = (counted.len() > draft.permit.max_deletes).then(|| {
        format!(
            "{} accounts and members are to be deleted, and max_deletes is {}; if that is meant, run `fairsync apply --approve-deletes {code}` with this host's config",
            counted.len(),
            draft.permit.max_deletes
        )
    });
    let mut deleted = Vec::new();
    for key in ready(draft, &leaving, closed) {
        match refusal.clone().filter(|_| !is_approved(draft, key)) {
            None => deleted.push(key),
            error => {
                let change = deletion(draft, key, &leaving);
                draft.propose(PlannedObject { error, approval: Some(code.clone()), ..change });
            }
        }
    }
    delete(draft, &leaving, deleted);
}

fn is_approved(draft: &Draft, key: &ObjectKey) -> bool {
    draft.claim(key).is_some_and(|claim| claim.approved_by.is_some())
}

/// Gives whether it was closed already.
fn close(draft: &mut Draft, key: &ObjectKey, leaver: &Leaver) -> bool {
    let old = draft.after.field(key, field::CLOSING).map(str::to_owned);
    let is_closed = old.as_deref() == Some("0");
    let Some(claim) = draft.claims.objects.get_mut(key) else { return false };
    if !claim.fields.contains_key(field::CLOSING) {
        claim.before_closing = old.as_ref().and_then(|old| field::limit(field::CLOSING, old));
    }
    let confirmed = claim.fields.entry(field::CLOSING.to_owned()).or_default();
    let cause = if confirmed == "0" { Cause::Drift } else { Cause::Policy };
    if is_closed {
        "0".clone_into(confirmed);
        return true;
    }
    // The limit holds for all that is below it.
    let mut stuck =
        draft.changes.iter().filter(|one| one.action == ObjectAction::Move && one.error.is_some());
    let stuck = stuck.find(|one| draft.after.above(&one.name).any(|above| above == key.name));
    let error = stuck.map(|one| format!("{} could not be moved out of it", one.name));
    let reason = format!("{}; it takes no new jobs", leaver.why);
    let changes =
        [(field::CLOSING.to_owned(), FieldChange { old, new: Some("0".to_owned()) })].into();
    draft.propose(PlannedObject {
        changes,
        cause,
        error,
        ..draft.change(key, &leaver.group, ObjectAction::Close, &reason)
    });
    if let Some(why) = &draft.after.no_effect {
        draft.note(format!("closing stops no job, since {why}"), &key.name);
    }
    false
}

/// Slurm lists a coordinator at every account below theirs, where there is nothing to revoke.
fn revoke_coordinators(draft: &mut Draft, leaving: &Leaving) {
    let is_inherited = |key: &ObjectKey| {
        let at = |above| ObjectKey::within(ObjectKind::Coordinator, above, key.user());
        draft.after.above(key.account()).any(|above| draft.after.objects.contains_key(&at(above)))
    };
    let own: Vec<_> = leaving
        .keys()
        .filter(|key| key.kind == ObjectKind::Coordinator && !is_inherited(key))
        .collect();
    for key in own {
        draft.propose(deletion(draft, key, leaving));
    }
}

/// Of those that are closed, the ones that nothing holds back, from the bottom up.
fn ready<'k>(
    draft: &mut Draft,
    leaving: &Leaving,
    mut closed: Vec<&'k ObjectKey>,
) -> Vec<&'k ObjectKey> {
    closed.retain(|key| leaving.get(key).is_some_and(|leaver| !leaver.is_early));
    closed.sort_by_cached_key(|key| Reverse(draft.after.above(key.account()).count()));
    let mut children = BTreeMap::<String, usize>::new();
    let parents = draft
        .after
        .of_kind(ObjectKind::Account)
        .filter_map(|(_, fields)| fields.get(field::PARENT));
    parents.for_each(|parent| *children.entry(parent.clone()).or_default() += 1);
    let mut ready = Vec::new();
    for key in closed {
        let has_strangers = || {
            draft
                .after
                .within(ObjectKind::Member, &key.name)
                .any(|(member, _)| !leaving.contains_key(member))
        };
        let is_last_of_admin = |member: &ObjectKey| {
            let mut all = draft.after.of_kind(ObjectKind::Member).map(|(other, _)| other);
            draft.after.admins.contains(member.user())
                && all.all(|other| other.user() != member.user() || leaving.contains_key(other))
        };
        let takes_an_admin = || match key.kind {
            ObjectKind::Member => is_last_of_admin(key),
            _ => draft
                .after
                .within(ObjectKind::Member, &key.name)
                .any(|(member, _)| is_last_of_admin(member)),
        };
        let closed_at = draft.claims.objects.get(key).and_then(|claim| claim.closed_at);
        let is_recent = closed_at
            .zip(draft.permit.delete_after)
            .is_some_and(|(at, wait)| draft.inputs.at < at + wait.delta());
        let obstacle = match &draft.after.jobs {
            _ if !draft.permit.delete => "deleting needs `delete: true` in the host config",
            _ if is_recent => "the host's `delete_after` has not passed",
            None => "the queue is not known",
            Some(jobs) if jobs.contains_key(&key.name) => "jobs have yet to end",
            _ if children.get(&key.name).is_some_and(|&left| left > 0) => {
                "there are accounts below"
            }
            _ if takes_an_admin() => {
                "Slurm would delete an Operator or Administrator with their last association"
            }
            _ if has_strangers() => "there are users that the policy never named",
            _ => {
                let parent = draft
                    .after
                    .field(key, field::PARENT)
                    .and_then(|parent| children.get_mut(parent));
                parent.into_iter().for_each(|left| *left -= 1);
                ready.push(key);
                continue;
            }
        };
        draft.note(format!("closed, and not deleted, since {obstacle}"), &key.name);
    }
    ready
}

fn deletion(draft: &Draft, key: &ObjectKey, leaving: &Leaving) -> PlannedObject {
    let (group, why) = leaving.get(key).map_or(("", ""), |leaver| (&leaver.group, &leaver.why));
    let approver = draft.claim(key).and_then(|claim| claim.approved_by.as_ref());
    let reason = approver.map_or(why.to_owned(), |by| format!("{why}; approved by {by}"));
    draft.change(key, group, ObjectAction::Delete, &reason)
}

/// Default accounts are moved first, then the members go, and then the accounts.
fn delete(draft: &mut Draft, leaving: &Leaving, ready: Vec<&ObjectKey>) {
    let (mut accounts, members): (Vec<_>, Vec<_>) =
        ready.into_iter().partition(|key| key.kind == ObjectKind::Account);
    // A child that is refused must not go with its parent.
    let refused: Vec<_> = draft.changes.iter().filter(|one| one.approval.is_some()).collect();
    accounts.retain(|key| {
        refused.iter().all(|one| draft.after.above(&one.name).all(|above| above != key.name))
    });
    let within = accounts.iter().flat_map(|key| draft.after.within(ObjectKind::Member, &key.name));
    let members: BTreeSet<ObjectKey> = within.map(|(key, _)| key).chain(members).cloned().collect();
    move_defaults(draft, leaving, members.iter(), |other| !members.contains(other));
    for key in members.iter().chain(accounts) {
        draft.propose(deletion(draft, key, leaving));
    }
}

/// Where one of `members` is its user's default, another membership that `will_do` takes its place.
fn move_defaults<'k>(
    draft: &mut Draft,
    leaving: &Leaving,
    members: impl Iterator<Item = &'k ObjectKey>,
    will_do: impl Fn(&ObjectKey) -> bool,
) {
    for key in members {
        let user = ObjectKey::new(ObjectKind::User, key.user());
        if draft.after.field(&user, field::DEFAULT_ACCOUNT) != Some(key.account()) {
            continue;
        }
        let is_next = |other: &&ObjectKey| other.user() == key.user() && will_do(other);
        let new = draft.after.of_kind(ObjectKind::Member).map(|(other, _)| other).find(is_next);
        let Some(new) = new else { continue };
        let change = FieldChange {
            old: Some(key.account().to_owned()),
            new: Some(new.account().to_owned()),
        };
        let group = leaving.get(key).map_or("", |leaver| &leaver.group);
        let changes = [(field::DEFAULT_ACCOUNT.to_owned(), change)].into();
        draft.propose(PlannedObject {
            changes,
            ..draft.change(&user, group, ObjectAction::Update, "the present one ends")
        });
    }
}
