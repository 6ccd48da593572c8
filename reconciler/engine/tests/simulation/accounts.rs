//! A Slurm cluster whose accounts are managed, and the judge of each change to them.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::accounts::field::{CLOSING, Fields, PARENT, SHARE};
use fairsync_model::accounts::{Inventory, ObjectAction, ObjectKey, ObjectKind, PlannedObject};
use fairsync_model::{ClusterSnapshot, JournalEntry, Reading, Value};
use fairsync_targets::{Scope, Write};

use crate::cluster::Fault;
use crate::slot::{FACULTIES, GROUPS, HPC, PROJECTS, TEAMS, USERS};
use crate::story::Invariant;
use crate::world::World;

/// No policy names these. `guest` is in the managed part of the tree, and `other` is outside it.
const FOREIGN: [(&str, &str); 3] = [("uni", "root"), ("other", "root"), ("guest", "uni")];

pub struct Accounts {
    objects: BTreeMap<ObjectKey, Fields>,
    /// The projects that have jobs.
    busy: BTreeSet<&'static str>,
    /// Those that were closed when this cycle began.
    closed: BTreeSet<ObjectKey>,
    sent: Vec<PlannedObject>,
    /// With the writes of shares.
    pub calls: usize,
}

fn member(project: &str, user: &str) -> ObjectKey {
    ObjectKey::within(ObjectKind::Member, project, user)
}

impl Accounts {
    pub fn new() -> Self {
        let account = |(name, parent): (&str, &str)| {
            (ObjectKey::of_account(name), Fields::from([(PARENT.into(), parent.into())]))
        };
        let mut objects = BTreeMap::from(FOREIGN.map(account));
        objects.insert(ObjectKey::of_account("root"), Fields::new());
        Self { objects, busy: BTreeSet::new(), closed: BTreeSet::new(), sent: Vec::new(), calls: 0 }
    }

    fn field(&self, key: &ObjectKey, name: &str) -> Option<&str> {
        self.objects.get(key)?.get(name).map(String::as_str)
    }

    fn is_closed(&self, key: &ObjectKey) -> bool {
        self.field(key, CLOSING) == Some("0")
    }

    pub fn meddle(&mut self, project: &str, user: &str) {
        self.objects.remove(&member(project, user));
        if let Some(fields) = self.objects.get_mut(&ObjectKey::of_account(project)) {
            fields.insert(PARENT.into(), "uni".into());
        }
    }

    pub fn begin_or_end_jobs(&mut self, project: &'static str) {
        if !self.busy.remove(project) {
            self.busy.insert(project);
        }
    }

    pub fn cycle_ended(&mut self) {
        self.closed = self.objects.keys().filter(|key| self.is_closed(key)).cloned().collect();
    }

    pub fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        let mut shares = Reading::default();
        for key in self.objects.keys().filter(|key| key.kind == ObjectKind::Account) {
            let share = Value::parse(self.field(key, SHARE).unwrap_or("1"));
            shares.values.insert(key.name.clone(), share);
            shares
                .parents
                .extend(self.field(key, PARENT).map(|above| (key.name.clone(), above.into())));
        }
        let jobs = Some(self.busy.iter().map(|&project| (project.to_owned(), 1)).collect());
        let inventory = Inventory { objects: self.objects.clone(), jobs, ..Inventory::default() };
        ClusterSnapshot {
            settings: [("account.fairshare".to_owned(), shares)].into(),
            accounts: scope.accounts.as_ref().map(|_| Ok(inventory)),
            ..ClusterSnapshot::default()
        }
    }

    /// As sacctmgr would.
    fn apply(&mut self, change: &PlannedObject) -> Result<(), String> {
        let key = change.key();
        let needed = match (change.action, change.kind) {
            (ObjectAction::Create, ObjectKind::Account) => None,
            _ => Some(key.account()),
        };
        let is_missing = |name: &&str| !self.objects.contains_key(&ObjectKey::of_account(name));
        if let Some(missing) = needed.into_iter().chain(change.sets(PARENT)).find(is_missing) {
            return Err(format!("there is no account {missing}"));
        }
        if change.action == ObjectAction::Delete {
            self.objects.retain(|other, _| *other != key && other.account() != key.name);
            return Ok(());
        }
        let fields = self.objects.entry(key).or_default();
        for (field, change) in &change.changes {
            fields.remove(field);
            fields.extend(change.new.clone().map(|value| (field.clone(), value)));
        }
        Ok(())
    }
}

impl World {
    /// Whether the last good policy has this account or member.
    fn is_named(&self, key: &ObjectKey) -> bool {
        let project = self.oracle.policy.projects.get(key.account());
        match key.kind {
            ObjectKind::Account => {
                project.is_some() || GROUPS.iter().chain(&FACULTIES).any(|&name| name == key.name)
            }
            _ => project.is_some_and(|(_, users)| users.contains(key.user())),
        }
    }

    /// What becomes of one command.
    fn call(&mut self, account: &str, fault: Option<Fault>) -> (bool, Result<(), String>) {
        self.accounts.calls += 1;
        let is_suspended = self.oracle.is_suspended(TEAMS, self.clock, self.cores);
        let story = &mut self.oracle.story;
        story.require(Invariant::Suspension, !is_suspended, || format!("{account} is changed"));
        let is_foreign = FOREIGN.iter().any(|&(name, _)| name == account);
        story.require(Invariant::Accounts, !is_foreign, || format!("no policy named {account}"));
        self.is_killed_now();
        self.fate(HPC, account, fault)
    }

    pub fn write_share(&mut self, write: &Write, fault: Option<Fault>) -> Result<(), String> {
        self.tell(format!("  the share of {} becomes {}", write.object, write.value));
        let (arrives, answer) = self.call(&write.object, fault);
        let fields = self.accounts.objects.get_mut(&ObjectKey::of_account(&write.object));
        let fields = fields.ok_or("there is no such account")?;
        fields.extend(arrives.then(|| (SHARE.to_owned(), write.value.to_string())));
        answer
    }

    pub fn change_account(
        &mut self,
        change: &PlannedObject,
        fault: Option<Fault>,
    ) -> Result<(), String> {
        let (key, action) = (change.key(), change.action);
        self.tell(format!("  {} {key} {}", action.name(), change.in_words()));
        self.count(&format!("{} {}", action.name(), key.kind.name()));
        let (Accounts { closed, busy, .. }, is_named) = (&self.accounts, self.is_named(&key));
        let was_closed =
            closed.contains(&key) || closed.contains(&ObjectKey::of_account(key.account()));
        let is_idle = key.kind != ObjectKind::Account || !busy.contains(key.account());
        let is_right = match action {
            ObjectAction::Create | ObjectAction::Move => is_named,
            ObjectAction::Update => true,
            ObjectAction::Close => !is_named,
            ObjectAction::Delete => {
                !is_named && self.oracle.host.deletes_accounts && was_closed && is_idle
            }
        };
        let why = || format!("nothing entitles it to {} {key}", action.name());
        self.oracle.story.require(Invariant::Accounts, is_right, why);
        self.accounts.sent.push(change.clone());
        let (arrives, answer) = self.call(key.account(), fault);
        if arrives { self.accounts.apply(change).and(answer) } else { answer }
    }

    /// At the end of a history.
    pub fn check_accounts(&mut self, journal: &[JournalEntry]) {
        if !self.oracle.host.manages_accounts {
            return;
        }
        for project in PROJECTS {
            let (accounts, own) = (&self.accounts, ObjectKey::of_account(project));
            let faculty = self.oracle.policy.projects.get(project).map(|(faculty, _)| *faculty);
            let may_stay = !self.oracle.host.deletes_accounts || accounts.busy.contains(project);
            let is_right = |key: &ObjectKey| match accounts.objects.contains_key(key) {
                false => !self.is_named(key),
                true if self.is_named(key) => {
                    !accounts.is_closed(key) && accounts.field(&own, PARENT) == faculty
                }
                true => may_stay && (accounts.is_closed(key) || accounts.is_closed(&own)),
            };
            let mut keys = USERS.iter().map(|user| member(project, user)).chain([own.clone()]);
            let wrong = keys.find(|key| !is_right(key));
            let why = || format!("{wrong:?} is not as the policy says: {:?}", accounts.objects);
            self.oracle.story.require(Invariant::Converges, wrong.is_none(), why);
        }
        self.count("accounts end as wanted");
        let mut entries = Vec::from_iter(journal);
        for change in &self.accounts.sent {
            let new = Some(change.journalled().1);
            let is_its =
                |entry: &&JournalEntry| entry.key() == change.setting_key() && entry.new == new;
            let entry = entries.iter().position(is_its).map(|at| entries.swap_remove(at));
            let why = || format!("no entry has {new:?} for {}", change.key());
            self.oracle.story.require(Invariant::Journal, entry.is_some(), why);
        }
    }
}
