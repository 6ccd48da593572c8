//! The groups' settings as the running negotiator has them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use fairsync_model::{Decimal, Fault, Reading, Value};

use super::clients::Clients;
use super::config::{Config, GROUP_NAMES, lineage};
use super::drop_in::{self, DropIn};
use super::knob::Knob;

/// The value of a group that has none.
const UNSET: &str = "unset";

pub struct Quotas<'a> {
    pub running: Config,
    files: &'a Config,
    drop_in: Option<(&'a Path, DropIn)>,
}

impl<'a> Quotas<'a> {
    pub async fn read(clients: &'a Clients, path: Option<&'a Path>) -> Result<Self, Fault> {
        let text = path.map(drop_in::read).transpose().map_err(Fault::misconfigured)?.flatten();
        let file = DropIn::parse(&text.unwrap_or_default());
        let running = match clients.negotiator().await {
            // The damage may be what keeps it down, and only a write can end that.
            Err(_) if file.is_damaged => clients.files.clone(),
            running => running?,
        };
        Ok(Self { running, files: &clients.files, drop_in: path.map(|path| (path, file)) })
    }

    pub fn reading(&self, knob: Knob) -> Reading {
        let mut values = self.running.effective(knob);
        for group in self.edited(knob, &self.running.values(knob)) {
            let value = values.get(&group).map_or(UNSET.to_owned(), Value::to_string);
            values.insert(group, Value::Word(format!("{value} (drop-in edited)")));
        }
        let unlisted = self.running.fallback(knob).or(Some(Value::Word(UNSET.to_owned())));
        let (caveats, parents) = (self.caveats(knob), self.running.parents());
        Reading { values, unlisted, caveats, parents, ..Reading::default() }
    }

    /// The groups that an edit of the drop-in would change at the next reconfig; with a damaged
    /// file, all that it sets. Their values must differ from every plan's, so that they are written.
    fn edited(&self, knob: Knob, running: &BTreeMap<String, Value>) -> BTreeSet<String> {
        let Some((path, file)) = &self.drop_in else { return BTreeSet::new() };
        let next = self.files.values(knob);
        let is_edited = |group: &&String| {
            let mut entries = [&self.running, self.files].map(|c| c.entry(knob, group)).into_iter();
            let is_ours = entries.any(|entry| entry.is_some_and(|entry| entry.is_in(path)));
            let written = file.values.get(&(group.to_string(), knob)).copied().map(Value::Number);
            let now = running.get(*group);
            // The file leaves it to another to list the group, and none does any more.
            let is_orphan = written.is_some()
                && !next.contains_key(*group)
                && lineage(group).any(|name| !file.groups.contains_key(name));
            let is_changed = now != next.get(*group) && now != written.as_ref();
            is_ours && (file.is_damaged || is_orphan || is_changed)
        };
        running.keys().chain(next.keys()).filter(is_edited).cloned().collect()
    }

    /// Of several for one group, the later counts.
    fn caveats(&self, knob: Knob) -> BTreeMap<String, String> {
        let mut caveats = BTreeMap::new();
        if knob != Knob::Surplus {
            caveats.extend(self.under_empty_parents(knob));
        }
        if knob == Knob::Dynamic {
            caveats.extend(self.under_static_quotas());
        }
        caveats.extend(self.overridden(knob));
        caveats
    }

    fn under_empty_parents(&self, knob: Knob) -> BTreeMap<String, String> {
        let [parts, fixed, surplus] =
            [Knob::Dynamic, Knob::Quota, Knob::Surplus].map(|knob| self.running.effective(knob));
        let is_empty = |parent: &&str| {
            let quota = fixed.get(*parent).or(parts.get(*parent));
            // A 0 that accepts surplus is meant: the branch runs on what the others leave.
            let borrows = (knob == Knob::Quota || quota.is_some())
                && surplus.get(*parent) == Some(&Value::whole(1));
            !borrows && quota.is_none_or(|quota| quota.number() == Some(Decimal::ZERO))
        };
        let caveat = |group: String| {
            let parent = lineage(&group).filter(|name| *name != group).find(is_empty)?;
            let caveat = format!("it is a part of the quota of {parent}, which has none; set one");
            Some((group, caveat))
        };
        self.running.values(knob).into_keys().filter_map(caveat).collect()
    }

    fn under_static_quotas(&self) -> BTreeMap<String, String> {
        let caveat = |group: String| {
            let entry = self.running.entry(Knob::Quota, &group)?;
            let is_ours = self.drop_in.as_ref().is_some_and(|(path, _)| entry.is_in(path));
            let advice = if is_ours { "writing this one removes it" } else { "remove it" };
            let caveat = format!(
                "the static quota {} at {} wins over a dynamic one; {advice}",
                entry.text, entry.place
            );
            Some((group, caveat))
        };
        self.running.values(Knob::Quota).into_keys().filter_map(caveat).collect()
    }

    /// The values of the drop-in that another file defeats.
    fn overridden(&self, knob: Knob) -> BTreeMap<String, String> {
        let Some((path, file)) = &self.drop_in else { return BTreeMap::new() };
        let shown = self.files.values(knob);
        let lost = file.values.iter().filter(|&((group, own), &number)| {
            *own == knob && shown.get(group) != Some(&Value::Number(number))
        });
        lost.filter_map(|((group, _), _)| {
            Some((group.clone(), rival(self.files, path, knob, group)?))
        })
        .collect()
    }
}

/// What `config` prefers to a value that the drop-in at `path` sets.
pub fn rival(config: &Config, path: &Path, knob: Knob, group: &str) -> Option<String> {
    let entry = config.entry(knob, group)?;
    let (name, entry) = if entry.is_in(path) {
        let list = config.get(GROUP_NAMES).filter(|list| !list.is_in(path))?;
        let is_ignored = !config.values(knob).contains_key(group);
        is_ignored.then(|| (GROUP_NAMES.to_owned(), list))?
    } else {
        (knob.name(group), entry)
    };
    Some(format!(
        "{name} = {} at {} overrides {}; remove it there",
        fairsync_model::text::excerpt(&entry.text, 80),
        entry.place,
        path.display()
    ))
}
