//! The groups that a rule covers, and their objects.

use std::collections::HashSet;

use fairsync_model::{ClusterKind, SettingSpec};

use super::Checker;
use super::written::WrittenRule;
use crate::document::Path;
use crate::syntax::RuleSpec;
use crate::{Bounds, Member};

pub(super) fn object_of(rule: &RuleSpec, group: &str, spec: Option<SettingSpec>) -> String {
    let object = rule.objects.get(group).map_or(group, |name| name);
    if spec.is_some_and(|spec| spec.folds_case) { object.to_lowercase() } else { object.to_owned() }
}

impl Checker<'_> {
    /// The known groups that a rule covers, in the order of the file's groups.
    pub(super) fn covered(&self, rule: &WrittenRule) -> Vec<String> {
        let WrittenRule { path, common, own } = rule;
        let listed = own.listed_groups().or(common.groups.as_deref());
        let Some(listed) = listed else {
            let faulty = self.document.mentions(&path.at("groups"));
            return if faulty { Vec::new() } else { self.group_names.iter().cloned().collect() };
        };
        let mut known: Vec<_> =
            listed.iter().filter_map(|name| self.group_names.get_full(&name.0)).collect();
        known.sort();
        known.into_iter().map(|(_, name)| name.clone()).collect()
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
        if self.group_names.is_empty() && rule.groups.is_none() {
            let hint = "define some under `groups`, such as `atlas: {}`";
            self.document.error(path, "the rule covers no group", hint);
        }
        let mut members = Vec::new();
        for group in self.covered(written) {
            let object = object_of(rule, &group, spec);
            if let Some(Err(rules)) = kind.map(|kind| kind.check_object(&object)) {
                let message = format!("`{object}` cannot name an object");
                let hint = format!("{rules}; set `objects: {{{group}: NAME}}`");
                self.document.error(&path.at("objects").at(&group), message, hint);
            }
            members.push(Member { group, object, limits: Bounds::default(), overridden: None });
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
