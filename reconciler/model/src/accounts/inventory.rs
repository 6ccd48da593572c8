//! The objects that a cluster has, and which changes its host lets through.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::change::{ABSENT, BETWEEN_FIELDS, ObjectAction, PlannedObject};
use super::field::{self, Fields};
use super::key::{ObjectKey, ObjectKind, ROOT};
use crate::{Span, Value};

/// A snapshot may come from a file, and hold a circle.
const DEEPEST: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    /// With their own values, and not those that they inherit. Coordinators are inherited.
    pub objects: BTreeMap<ObjectKey, Fields>,
    /// Absent where it is not known, as are `tres`, `jobs` and `users`.
    pub qos: Option<BTreeSet<String>>,
    pub tres: Option<BTreeSet<String>>,
    /// Each account that the slurmdbd knows, with the other clusters that have it.
    pub elsewhere: BTreeMap<String, BTreeSet<String>>,
    /// By account and by member, the jobs that have not ended. Read only if something is closed.
    pub jobs: Option<BTreeMap<String, usize>>,
    /// Of the users that were asked for, those that the host knows, by their names in lower case.
    pub users: Option<BTreeMap<String, String>>,
    /// The users who are Operators or Administrators.
    pub admins: BTreeSet<String>,
    /// Of the Unix groups that were asked for, the members of those that the host knows.
    pub unix_groups: BTreeMap<String, BTreeSet<String>>,
    /// Why the host's users and groups could not be looked up.
    pub lookup_error: Option<String>,
    /// Why limits, and so closing, have no effect.
    pub no_effect: Option<String>,
    /// All that names a person was taken out.
    pub is_nameless: bool,
}

/// A host's terms for `accounts`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccountPermit {
    /// Only what is below this account is touched.
    pub under: String,
    pub delete: bool,
    pub max_deletes: usize,
    /// How long something stays closed at least.
    pub delete_after: Option<Span>,
    /// Strangers may be closed, and with `delete` deleted.
    pub strangers: bool,
}

impl AccountPermit {
    /// What plain `accounts` allows.
    pub fn plain() -> Self {
        Self {
            under: ROOT.to_owned(),
            delete: false,
            max_deletes: 10,
            delete_after: None,
            strangers: false,
        }
    }
}

impl Inventory {
    pub fn field(&self, key: &ObjectKey, name: &str) -> Option<&str> {
        self.objects.get(key)?.get(name).map(String::as_str)
    }

    pub fn has_account(&self, name: &str) -> bool {
        self.objects.contains_key(&ObjectKey::of_account(name))
    }

    pub fn of_kind(&self, kind: ObjectKind) -> impl Iterator<Item = (&ObjectKey, &Fields)> {
        self.objects.range(ObjectKey::new(kind, "")..).take_while(move |(key, _)| key.kind == kind)
    }

    /// The members or the coordinators of an account.
    pub fn within(
        &self,
        kind: ObjectKind,
        account: &str,
    ) -> impl Iterator<Item = (&ObjectKey, &Fields)> {
        let all = self.objects.range(ObjectKey::within(kind, account, "")..);
        all.take_while(move |(key, _)| key.kind == kind && key.account() == account)
    }

    /// The accounts above one, from its parent up.
    pub fn above(&self, account: &str) -> impl Iterator<Item = &str> {
        let parent = |name: &str| self.field(&ObjectKey::of_account(name), field::PARENT);
        std::iter::successors(parent(account), move |name| parent(name)).take(DEEPEST)
    }

    /// Says why a change must not be made now, if it must not.
    pub fn check(&self, permit: &AccountPermit, change: &PlannedObject) -> Result<(), String> {
        let (key, under) = (change.key(), &*permit.under);
        let see = || format!("see `clusters.{}.allow`", change.cluster);
        let inside = |account: &str| match self.above(account).any(|above| above == under) {
            true => Ok(()),
            false => Err(format!(
                "the host config allows only what is below {under}, and {account} is not; {}",
                see()
            )),
        };
        if let Some(parent) = change.sets(field::PARENT) {
            if !self.has_account(parent) {
                return Err(format!("its parent {parent} does not exist on {}", change.cluster));
            }
            if self.above(parent).any(|above| above == change.name) {
                return Err(format!("its new parent {parent} is still below it"));
            }
            (parent != under).then(|| inside(parent)).transpose()?;
        }
        match (change.kind, change.action) {
            (ObjectKind::Account | ObjectKind::Member, ObjectAction::Delete) if !permit.delete => {
                Err(format!("the host config does not allow deleting; {}", see()))
            }
            (ObjectKind::Account, ObjectAction::Create) if change.sets(field::PARENT).is_some() => {
                Ok(())
            }
            (ObjectKind::User, _) => {
                let present = self.field(&key, field::DEFAULT_ACCOUNT);
                inside(present.or(change.sets(field::DEFAULT_ACCOUNT)).unwrap_or_default())
            }
            _ => inside(key.account()),
        }
    }

    /// Becomes what the cluster will show after a change.
    pub fn apply(&mut self, change: &PlannedObject) {
        if change.action == ObjectAction::Delete {
            self.objects.remove(&change.key());
            return;
        }
        let fields = self.objects.entry(change.key()).or_default();
        for (field, change) in &change.changes {
            match &change.new {
                Some(value) => fields.insert(field.clone(), value.clone()),
                None => fields.remove(field),
            };
        }
    }

    /// Whether an object is as the journal's new value says, and if not, how it is.
    pub fn shows(&self, key: &ObjectKey, journalled: &Value) -> Result<(), String> {
        let text = journalled.to_string();
        match (self.objects.contains_key(key), text == ABSENT) {
            (true, true) => return Err(format!("{key} is still there")),
            (false, false) => return Err(format!("{key} is not there")),
            _ => {}
        }
        for (field, value) in text.split(BETWEEN_FIELDS).filter_map(|pair| pair.split_once('=')) {
            let shown = self.field(key, field);
            if shown.unwrap_or_default() != value {
                return Err(format!("{field} of {key} reads back as {}", shown.unwrap_or("unset")));
            }
        }
        Ok(())
    }

    /// Leaves only the accounts, for a file that is published.
    pub fn drop_names(&mut self) {
        self.objects.retain(|key, _| key.kind == ObjectKind::Account);
        self.jobs.iter_mut().for_each(|jobs| jobs.retain(|name, _| !name.contains('/')));
        self.admins.clear();
        (self.users, self.unix_groups, self.is_nameless) = (None, BTreeMap::new(), true);
    }
}
