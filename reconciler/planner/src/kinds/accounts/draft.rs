//! One cluster's changes while they are planned. Each is judged on the tree that those before it leave.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::accounts::field::{self, Fields};
use fairsync_model::accounts::{
    AccountPermit, Claim, Claims, FieldChange, Inventory, ObjectAction, ObjectKey, ObjectKind,
    PlannedObject,
};
use fairsync_model::text::some_of;
use fairsync_model::{Cause, SettingKey, SlurmSetting};
use fairsync_policy::Rule;

use crate::Inputs;

/// `account.max_cores` writes it.
const CORE_LIMIT: &str = "GrpTRES.cpu";
/// When the policy no longer names one of these, it stays as it is. Any other is unset.
const LASTING: [&str; 3] = [field::PARENT, field::DESCRIPTION, field::DEFAULT_ACCOUNT];

pub struct Draft<'a> {
    pub inputs: Inputs<'a>,
    pub rule: &'a Rule,
    pub permit: AccountPermit,
    pub has_host_config: bool,
    /// The host config allows no accounts at all.
    is_barred: bool,
    /// The cluster after `changes`.
    pub after: Inventory,
    pub changes: Vec<PlannedObject>,
    known: Option<&'a Claims>,
    pub claims: Claims,
    /// The accounts whose core limit another rule sets.
    limited: BTreeSet<&'a str>,
    /// By what is said of them, names.
    notes: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Draft<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        rule: &'a Rule,
        seen: Inventory,
        known: Option<&'a Claims>,
    ) -> Self {
        let host = inputs.cluster(rule).and_then(|cluster| cluster.permit.as_ref());
        let permit = host.and_then(|host| host.accounts.clone());
        let limiting = (inputs.policy.rules.iter()).filter(|other| {
            other.grants().is_none()
                && other.cluster == rule.cluster
                && other.setting == SlurmSetting::MaxCores.name()
        });
        Self {
            inputs,
            rule,
            has_host_config: host.is_some(),
            is_barred: host.is_some() && permit.is_none(),
            permit: permit.unwrap_or_else(AccountPermit::plain),
            after: seen,
            changes: Vec::new(),
            known,
            claims: Claims::default(),
            limited: limiting
                .flat_map(|other| &other.members)
                .map(|member| &*member.object)
                .collect(),
            notes: BTreeMap::new(),
        }
    }

    pub fn claim(&self, key: &ObjectKey) -> Option<&'a Claim> {
        self.known?.objects.get(key)
    }

    pub fn earlier_claims(&self) -> impl Iterator<Item = (&'a ObjectKey, &'a Claim)> + use<'a> {
        self.known.into_iter().flat_map(|claims| &claims.objects)
    }

    /// Whether the host lets an account be touched.
    pub fn is_inside(&self, account: &str) -> bool {
        !self.is_barred && self.after.above(account).any(|above| above == self.permit.under)
    }

    /// One warning gathers all names of which the same is said.
    pub fn note(&mut self, said: impl Into<String>, name: &str) {
        self.notes.entry(said.into()).or_default().insert(name.to_owned());
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let Rule { name, cluster, .. } = self.rule;
        self.notes.iter().map(move |(said, names)| {
            format!("rule {name} on {cluster}: {said}: {}", some_of(&Vec::from_iter(names)))
        })
    }

    pub fn change(
        &self,
        key: &ObjectKey,
        group: &str,
        action: ObjectAction,
        reason: &str,
    ) -> PlannedObject {
        PlannedObject {
            rule: self.rule.name.clone(),
            group: group.to_owned(),
            cluster: self.rule.cluster.clone(),
            kind: key.kind,
            name: key.name.clone(),
            action,
            changes: BTreeMap::new(),
            cause: Cause::Policy,
            reason: reason.to_owned(),
            error: None,
            approval: None,
            outcome: None,
        }
    }

    /// Adds a change, with an error if it may not or cannot be made. Gives whether it will be.
    pub fn propose(&mut self, mut change: PlannedObject) -> bool {
        change.error = change.error.take().or_else(|| self.judge(&change).err());
        let is_sound = change.error.is_none();
        if is_sound {
            self.after.apply(&change);
        }
        self.changes.push(change);
        is_sound
    }

    fn judge(&self, change: &PlannedObject) -> Result<(), String> {
        let cluster = &self.rule.cluster;
        if self.is_barred {
            return Err(format!(
                "the host config does not allow accounts; see `clusters.{cluster}.allow`"
            ));
        }
        self.after.check(&self.permit, change)?;
        let lacks = |all: &Option<BTreeSet<String>>, name: &str| {
            all.as_ref().is_some_and(|all| !all.contains(name))
        };
        let lists =
            [field::QOS, field::DEFAULT_QOS].into_iter().filter_map(|field| change.sets(field));
        if let Some(name) = lists
            .flat_map(|list| list.split_terminator(','))
            .find(|name| lacks(&self.after.qos, name))
        {
            return Err(format!(
                "{cluster} has no QOS `{name}`, and fairsync makes none; run `sacctmgr add qos {name}`"
            ));
        }
        if let Some(name) =
            change.sets(field::DEFAULT_QOS).filter(|_| !change.changes.contains_key(field::QOS))
        {
            let key = change.key();
            let start = change.sets(field::PARENT).unwrap_or(key.account());
            let upwards =
                [start].into_iter().chain(self.after.above(start)).map(ObjectKey::of_account);
            let list = [key.clone()]
                .into_iter()
                .chain(upwards)
                .find_map(|at| self.after.field(&at, field::QOS));
            if let Some(list) = list.filter(|list| {
                !list.starts_with(['+', '-']) && list.split(',').all(|one| one != name)
            }) {
                return Err(format!(
                    "its default QOS `{name}` is not among those that it may use ({list}); add it to `qos`"
                ));
            }
        }
        let mut tres = change.changes.keys().filter_map(|field| Some(field.split_once('.')?.1));
        match tres.find(|name| lacks(&self.after.tres, name)) {
            Some(name) => Err(format!(
                "{cluster} counts no TRES `{name}`; add it to AccountingStorageTRES, or move the limit under `account_on`"
            )),
            None => Ok(()),
        }
    }

    /// Whether another rule has the field, as a grants rule does while a grant is spent.
    fn is_ceded(&self, key: &ObjectKey, field: &str) -> bool {
        let setting = match field {
            CORE_LIMIT if self.limited.contains(&*key.name) => return true,
            CORE_LIMIT => SlurmSetting::MaxCores,
            field::QOS | field::DEFAULT_QOS => SlurmSetting::AccountQos,
            _ => return false,
        };
        let (cluster, object) = (self.rule.cluster.clone(), key.name.clone());
        self.inputs.state.owned.contains_key(&SettingKey {
            cluster,
            setting: setting.name().to_owned(),
            object,
        })
    }

    /// Gives an object these fields, and unsets those that it had from an earlier policy.
    /// `refusal` is why it must not be changed.
    pub fn converge(
        &mut self,
        key: &ObjectKey,
        group: &str,
        mut fields: Fields,
        refusal: Option<String>,
    ) {
        let (old, present) = (self.claim(key), self.after.objects.get(key));
        let is_ceded = |field: &str| self.is_ceded(key, field);
        fields.retain(|field, _| !is_ceded(field));
        let dropped = old.iter().flat_map(|old| old.fields.keys()).filter(|field| {
            present.is_some()
                && !fields.contains_key(*field)
                && !LASTING.contains(&field.as_str())
                && !is_ceded(field)
        });
        let dropped = dropped.map(|field| match field.as_str() {
            field::CLOSING => (field, old.and_then(|old| old.before_closing.clone())),
            field::SHARE => (field, Some("1".to_owned())),
            _ => (field, None),
        });
        let mut claim = Claim {
            group: (key.kind == ObjectKind::Account).then(|| group.to_owned()),
            is_unseen: present.is_none() && old.is_none_or(|old| old.is_unseen),
            ..Claim::default()
        };
        let (mut changes, mut is_drift) = (BTreeMap::new(), old.is_some_and(|old| !old.is_unseen));
        for (field, new) in
            fields.iter().map(|(field, value)| (field, Some(value.clone()))).chain(dropped)
        {
            let shown = present.and_then(|present| present.get(field));
            if shown == new.as_ref() {
                claim.fields.extend(
                    new.filter(|_| fields.contains_key(field)).map(|value| (field.clone(), value)),
                );
                continue;
            }
            let confirmed = old.and_then(|old| old.fields.get(field));
            is_drift &= new.is_some() && confirmed == new.as_ref();
            claim.fields.insert(field.clone(), confirmed.cloned().unwrap_or_default());
            changes.insert(field.clone(), FieldChange { old: shown.cloned(), new });
        }
        if changes.contains_key(field::CLOSING) {
            claim.before_closing = old.and_then(|old| old.before_closing.clone());
        }
        let reopens =
            changes.get(field::CLOSING).is_some_and(|change| change.old.as_deref() == Some("0"));
        let (action, reason) = match present {
            Some(_) if changes.is_empty() => {
                if key.kind == ObjectKind::User || self.is_inside(key.account()) {
                    self.claims.objects.insert(key.clone(), claim);
                }
                return;
            }
            None if key.kind != ObjectKind::User => (ObjectAction::Create, "in the policy"),
            _ if changes.contains_key(field::PARENT) => {
                (ObjectAction::Move, "its usage moves with it")
            }
            _ if reopens => (ObjectAction::Update, "open to new jobs again"),
            _ => (ObjectAction::Update, "as the policy says"),
        };
        let (cause, reason) =
            if is_drift { (Cause::Drift, "drift") } else { (Cause::Policy, reason) };
        let change = PlannedObject {
            changes,
            cause,
            error: refusal,
            ..self.change(key, group, action, reason)
        };
        let claim = if self.propose(change) { Some(claim) } else { old.cloned() };
        self.claims.objects.extend(claim.map(|claim| (key.clone(), claim)));
    }
}
