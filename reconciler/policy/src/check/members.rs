//! The groups that a rule covers, and their objects.

use std::collections::HashSet;

use fairsync_model::{ClusterKind, Setting, SettingSpec, SlurmSetting};

use super::Checker;
use super::written::WrittenRule;
use crate::document::Path;
use crate::syntax::RuleSpec;
use crate::{Bounds, Group, Member};

pub(super) fn object_of(
    rule: &RuleSpec,
    group: &Group,
    kind: Option<ClusterKind>,
    spec: Option<SettingSpec>,
) -> String {
    let own = if kind == Some(ClusterKind::Htcondor) { &group.path } else { &group.name };
    let object = rule.objects.get(&group.name).map_or(own, |name| &name.0);
    if spec.is_some_and(|spec| spec.folds_case) { object.to_lowercase() } else { object.clone() }
}

impl Checker<'_> {
    /// The positions of the known groups that a rule covers, in their order.
    pub(super) fn covered(&self, rule: &WrittenRule) -> Vec<usize> {
        let WrittenRule { path, common, own, .. } = rule;
        let listed = own.listed_groups().or(common.groups.as_deref());
        let Some(listed) = listed else {
            let faulty = self.document.mentions(&path.at("groups"));
            return if faulty { Vec::new() } else { (0..self.tree.groups.len()).collect() };
        };
        let mut known: Vec<_> = listed.iter().filter_map(|name| self.tree.position(name)).collect();
        known.sort();
        known
    }

    pub(super) fn members(
        &mut self,
        written: &WrittenRule,
        kind: Option<ClusterKind>,
        spec: Option<SettingSpec>,
    ) -> Vec<Member> {
        let (path, rule) = (&written.path, written.common);
        for (index, name) in rule.groups.iter().flatten().enumerate() {
            self.known_group(self.document.place(&path.at("groups").at(index)), name);
        }
        if self.tree.groups.is_empty() && !self.tree.incomplete && rule.groups.is_none() {
            let hint = "define some under `groups`, such as `atlas: {}`";
            self.document.error(path, "the rule covers no group", hint);
        }
        let setting = kind.zip(written.set(kind)).and_then(|(kind, name)| kind.setting(name));
        let is_fairshare = setting == Some(Setting::Slurm(SlurmSetting::Fairshare));
        let mut members = Vec::new();
        let (groups, covered) = (&self.tree.groups, self.covered(written));
        for &position in &covered {
            let object = object_of(rule, &groups[position], kind, spec);
            let group = groups[position].name.clone();
            if let Some(Err(rules)) = kind.map(|kind| kind.check_object(&object)) {
                let message = format!("`{object}` cannot name an object");
                let hint = format!("{rules}; set `objects: {{{group}: NAME}}`");
                self.document.error(&path.at("objects").at(&group), message, hint);
            }
            members.push(Member {
                group,
                object,
                position,
                parent: Group::ancestors(groups, position)
                    .find_map(|at| covered.binary_search(&at).ok()),
                limits: Bounds::default(),
                overridden: None,
                more_overrides: Vec::new(),
                dated_share: None,
                passes_through: groups[position].due.passes_through && is_fairshare,
            });
        }
        self.check_group_keys(&path.at("objects"), &members);
        members
    }

    /// Reports the keys under `section` that name none of `members`.
    pub fn check_group_keys(&mut self, section: &Path, members: &[Member]) {
        let names = self.document.keys(section);
        if names.is_empty() {
            return;
        }
        let covered: HashSet<&String> = members.iter().map(|member| &member.group).collect();
        for name in names {
            let path = section.at(&name);
            if covered.contains(&name) || !self.known_group(self.document.key_place(&path), &name) {
                continue;
            }
            if !covered.is_empty() {
                let hint = "add it to the rule's `groups`, or remove this entry";
                self.document.key_error(&path, format!("the rule does not cover `{name}`"), hint);
            }
        }
    }
}
