//! `accounts`: the objects that make a cluster's tree the policy's. Its shares are set as by `fixed`.

mod ahead;
mod draft;
mod leaving;
mod removal;
mod strangers;
mod wanted;

use std::collections::BTreeMap;

use fairsync_model::accounts::field::{self, Fields};
use fairsync_model::accounts::{
    Claim, Claims, FieldChange, Inventory, ObjectAction, ObjectKey, ObjectKind, PlannedObject, ROOT,
};
use fairsync_model::text::count;
use fairsync_model::{Plan, SlurmSetting, Snapshot};
use fairsync_policy::{Accounts, Policy, Rule};

pub use ahead::{look_ahead, remember};

use self::draft::Draft;
use self::wanted::Wanted;
use crate::Inputs;
use crate::decide::one_name;

/// What all accounts rules do, before any setting is planned.
#[derive(Default)]
pub struct Objects<'a> {
    pub changes: Vec<PlannedObject>,
    claims: BTreeMap<String, Claims>,
    /// By cluster and rule, why nothing is done.
    held: BTreeMap<(&'a str, &'a str), String>,
    /// With the objects that the policy did not name.
    drafts: Vec<(&'a Rule, Inventory, Vec<ObjectKey>)>,
}

impl<'a> Objects<'a> {
    pub fn plan(inputs: Inputs<'a>, warnings: &mut Vec<String>) -> Self {
        Self::new(inputs, false, warnings)
    }

    fn new(inputs: Inputs<'a>, is_preview: bool, warnings: &mut Vec<String>) -> Self {
        let mut all = Self::default();
        // A rule that has left may come back, and must then reopen what it closed.
        for (cluster, kept) in &inputs.state.accounts {
            let closed = kept.objects.iter().filter(|(_, claim)| is_closed(claim));
            let objects: BTreeMap<_, _> =
                closed.map(|(key, claim)| (key.clone(), claim.clone())).collect();
            let identity = kept.identity.clone();
            all.claims.extend(
                (!objects.is_empty()).then(|| (cluster.clone(), Claims { identity, objects })),
            );
        }
        for rule in inputs.policy.rules.iter().filter(|rule| !rule.is_terse) {
            let Some(terms) = rule.accounts() else { continue };
            let kept = inputs.state.accounts.get(&rule.cluster);
            let draft = match draft(inputs, rule, terms, is_preview) {
                Ok(draft) => Some(draft),
                Err(why) => {
                    warnings.push(format!("rule {} holds: {why}", rule.name));
                    all.held.insert((&rule.cluster, &rule.name), why);
                    None
                }
            };
            let is_suspended = inputs.state.suspension(&rule.name, inputs.at).is_some();
            match draft {
                Some((mut draft, strangers)) if !is_suspended => {
                    warnings.extend(draft.warnings());
                    all.changes.append(&mut draft.changes);
                    all.claims.insert(rule.cluster.clone(), draft.claims);
                    all.drafts.push((rule, draft.after, strangers));
                }
                waiting => {
                    let waiting = waiting.map(|(draft, _)| draft.changes.len()).filter(|&n| n > 0);
                    warnings.extend(waiting.map(|waiting| {
                        let changes = count(waiting, "change");
                        format!(
                            "rule {} is suspended, with {changes} to accounts on {} to come",
                            rule.name, rule.cluster
                        )
                    }));
                    all.claims.extend(kept.map(|kept| (rule.cluster.clone(), kept.clone())));
                }
            }
        }
        all
    }

    /// Adds them to a plan whose settings are known. A new account is made with its share.
    pub fn join(self, plan: &mut Plan) {
        let Self { mut changes, claims, held, drafts } = self;
        for (rule, after, unnamed) in drafts {
            let is_share = |cluster: &str, name: &str| {
                cluster == rule.cluster && name == SlurmSetting::Fairshare.name()
            };
            let shares = plan.settings.iter().filter(|one| is_share(&one.cluster, &one.setting));
            let shares: BTreeMap<_, _> =
                shares.filter_map(|one| Some((&*one.object, one.write()?.to_string()))).collect();
            let is_made = |one: &&mut PlannedObject| {
                (one.kind, one.action, &one.cluster)
                    == (ObjectKind::Account, ObjectAction::Create, &rule.cluster)
            };
            for made in changes.iter_mut().filter(is_made) {
                let new = shares.get(&*made.name).cloned();
                made.changes.extend(
                    new.is_some()
                        .then(|| (field::SHARE.to_owned(), FieldChange { old: None, new })),
                );
            }
            let found = strangers::weigh(&rule.cluster, &after, &unnamed, &shares);
            plan.warnings.extend(strangers::warnings(rule, &found));
            plan.strangers.extend(found);
        }
        for planned in &mut plan.rules {
            let is_own =
                |cluster: &str| planned.cluster.as_deref().is_none_or(|own| own == cluster);
            let why =
                held.iter().find(|((cluster, rule), _)| *rule == planned.rule && is_own(cluster));
            planned.held = why.map(|(_, why)| why.clone()).or(planned.held.take());
        }
        (plan.objects, plan.claims) = (changes, Some(claims));
    }
}

/// With the strangers that stay.
fn draft<'a>(
    inputs: Inputs<'a>,
    rule: &'a Rule,
    terms: &Accounts,
    is_preview: bool,
) -> Result<(Draft<'a>, Vec<ObjectKey>), String> {
    let cluster = inputs
        .snapshot
        .map(|snapshot| one_name(inputs.policy, snapshot, &rule.cluster))
        .transpose()?;
    let unseen = |why: &String| format!("cannot observe the accounts of {}: {why}", rule.cluster);
    cluster.and_then(|cluster| cluster.error.as_ref()).map_or(Ok(()), |why| Err(unseen(why)))?;
    let identity = cluster.and_then(|cluster| cluster.identity.clone());
    let claims = inputs.state.accounts.get(&rule.cluster);
    let claims = claims.filter(|claims| identity.is_none() || claims.identity == identity);
    let seen = match cluster.and_then(|cluster| cluster.accounts.as_ref()) {
        Some(observed) => observed.as_ref().map_err(unseen)?.clone(),
        None => remembered(inputs.policy, terms, claims),
    };
    let mut draft = Draft::new(inputs, rule, seen, claims);
    draft.claims.identity = identity;
    let wanted = Wanted::new(&mut draft, terms, is_preview);
    wanted.converge(&mut draft);
    let (leaving, strangers) = leaving::find(&mut draft, &wanted, terms);
    removal::plan(&mut draft, leaving);
    for (key, claim) in draft.earlier_claims().filter(|(_, claim)| is_closed(claim)) {
        if draft.after.field(key, field::CLOSING) == Some("0") {
            draft.claims.objects.entry(key.clone()).or_insert_with(|| claim.clone());
        }
    }
    let is_observed = cluster.is_some_and(|cluster| cluster.accounts.is_some());
    Ok((draft, if is_observed { strangers } else { Vec::new() }))
}

fn is_closed(claim: &Claim) -> bool {
    claim.fields.get(field::CLOSING).is_some_and(|most| most == "0")
}

/// Where nothing is observed, a cluster is taken to be as fairsync last saw it.
fn remembered(policy: &Policy, terms: &Accounts, claims: Option<&Claims>) -> Inventory {
    let claimed =
        || claims.iter().flat_map(|claims| &claims.objects).filter(|(_, claim)| !claim.is_unseen);
    let is_covered =
        |position: &usize| terms.names.binary_search_by_key(position, |(own, _)| *own).is_ok();
    let others =
        (0..policy.groups.len()).filter(|at| !is_covered(at)).map(|at| &policy.groups[at].name);
    let parents = others.chain(claimed().filter_map(|(_, claim)| claim.fields.get(field::PARENT)));
    let at_the_top = || Fields::from([(field::PARENT.to_owned(), ROOT.to_owned())]);
    let mut objects: BTreeMap<_, _> =
        parents.map(|name| (ObjectKey::of_account(name), at_the_top())).collect();
    objects.insert(ObjectKey::of_account(ROOT), Fields::new());
    for (key, claim) in claimed() {
        let confirmed = claim.fields.clone().into_iter().filter(|(_, value)| !value.is_empty());
        objects.entry(key.clone()).or_default().extend(confirmed);
    }
    Inventory { objects, ..Inventory::default() }
}

/// What `inputs.policy` does to objects, beyond all that `base` would do anyway.
pub fn objects_of_change(base: &Policy, inputs: Inputs) -> Vec<PlannedObject> {
    let mut snapshot: Option<Snapshot> = inputs.snapshot.cloned();
    // Where the file hides the members, they are taken to be those of the base.
    for rule in base.rules.iter().filter(|rule| rule.accounts().is_some()) {
        let cluster = snapshot.as_mut().and_then(|all| all.clusters.get_mut(&rule.cluster));
        cluster
            .into_iter()
            .flat_map(|cluster| cluster.accounts.iter_mut().flatten())
            .for_each(|seen| seen.is_nameless = false);
    }
    let mut state = fairsync_model::State { suspensions: Vec::new(), ..inputs.state.clone() };
    let Objects { changes, claims, .. } = Objects::new(
        Inputs { policy: base, snapshot: snapshot.as_ref(), state: &state, ..inputs },
        true,
        &mut Vec::new(),
    );
    state.accounts = claims;
    remember(&mut state, &changes);
    snapshot.iter_mut().for_each(|snapshot| look_ahead(snapshot, &changes));
    let next = |policy| {
        Objects::new(
            Inputs { policy, snapshot: snapshot.as_ref(), state: &state, ..inputs },
            true,
            &mut Vec::new(),
        )
        .changes
    };
    let anyway: BTreeMap<_, _> =
        next(base).into_iter().map(|one| (one.setting_key(), (one.action, one.changes))).collect();
    let is_new = |one: &PlannedObject| {
        anyway
            .get(&one.setting_key())
            .is_none_or(|(action, changes)| (*action, changes) != (one.action, &one.changes))
    };
    next(inputs.policy).into_iter().filter(is_new).collect()
}
