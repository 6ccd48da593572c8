//! The groups that a rule covers, and their objects.

use std::collections::HashSet;

use fairsync_model::{ClusterKind, SettingSpec};

use super::Checker;
use crate::document::Path;
use crate::syntax::{KindSpec, OrderSpec, RuleSpec};
use crate::{Bounds, Member};

pub(super) fn object_of(rule: &RuleSpec, group: &str, spec: Option<SettingSpec>) -> String {
    let object = rule.objects.get(group).map_or(group, |name| name);
    if spec.is_some_and(|spec| spec.folds_case) { object.to_lowercase() } else { object.to_owned() }
}

impl Checker<'_> {
    /// The known groups that a rule covers, in the order of the file's groups.
    pub(super) fn covered(&self, path: &Path, rule: &RuleSpec) -> Vec<String> {
        let listed = match &rule.order {
            Some(OrderSpec::Listed(order)) if rule.kind == Some(KindSpec::Softmax) => Some(order),
            _ => rule.groups.as_ref(),
        };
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
        path: &Path,
        rule: &RuleSpec,
        kind: Option<ClusterKind>,
        spec: Option<SettingSpec>,
    ) -> Vec<Member> {
        for (index, name) in rule.groups.iter().flatten().enumerate() {
            self.known_group(self.document.place(&path.at("groups").at(index)), name);
        }
        if self.group_names.is_empty() && rule.groups.is_none() {
            let hint = "define some under `groups`, such as `atlas: {}`";
            self.document.error(path, "the rule covers no group", hint);
        }
        let covered = self.covered(path, rule);
        for section in ["objects", "limits", "shares", "values", "owners", "core_hours"] {
            self.check_group_keys(&path.at(section), &covered);
        }
        let mut members = Vec::new();
        for group in covered {
            let object = object_of(rule, &group, spec);
            if let Some(Err(rules)) = kind.map(|kind| kind.check_object(&object)) {
                let message = format!("`{object}` cannot name an object");
                let hint = format!("{rules}; set `objects: {{{group}: NAME}}`");
                self.document.error(&path.at("objects").at(&group), message, hint);
            }
            let limits = rule.limits.get(&group).map(|limits| Bounds {
                min: limits.min.map(|number| number.0),
                max: limits.max.map(|number| number.0),
            });
            members.push(Member {
                group,
                object,
                limits: limits.unwrap_or_default(),
                overridden: None,
            });
        }
        members
    }

    fn check_group_keys(&mut self, section: &Path, covered: &[String]) {
        let covered: HashSet<&String> = covered.iter().collect();
        for name in self.document.keys(section) {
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
