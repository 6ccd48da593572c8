//! The groups that a rule covers, and their objects.

use std::collections::HashSet;

use fairsync_model::{COHORT, ClusterKind, KubernetesSetting, Setting, SlurmSetting};

use super::Checker;
use super::written::WrittenRule;
use crate::document::Path;
use crate::syntax::RuleSpec;
use crate::{Bounds, Group, Member};

/// Under `objects`, it stands for all other groups, and in its value for each one's name.
const ANY: &str = "*";

impl Checker<'_> {
    /// The object of the group at `covered[index]`, and whether that only stands for its subgroups'.
    pub(super) fn object_of(
        &self,
        rule: &RuleSpec,
        (covered, index): (&[usize], usize),
        kind: Option<ClusterKind>,
        setting: Option<Setting>,
    ) -> (String, bool) {
        let (groups, position) = (&self.tree.groups, covered[index]);
        let is_above = |&next: &usize| Group::ancestors(groups, next).any(|at| at == position);
        let (group, is_parent) = (&groups[position], covered.get(index + 1).is_some_and(is_above));
        if is_parent && setting.and_then(Setting::flat_quota).is_some() {
            return (format!("{}/{ANY}", group.name), true);
        }
        let own = if kind == Some(ClusterKind::Htcondor) { &group.path } else { &group.name };
        let is_cohort =
            is_parent && setting == Some(Setting::Kubernetes(KubernetesSetting::Weight));
        let object = match (rule.objects.get(&group.name), rule.objects.get(ANY)) {
            (Some(name), _) => name.0.clone(),
            (None, pattern) => {
                let name = pattern.map_or_else(|| own.clone(), |pattern| pattern.replace(ANY, own));
                if is_cohort { format!("{COHORT}{name}") } else { name }
            }
        };
        let folds_case = setting.is_some_and(|setting| setting.spec().folds_case);
        (if folds_case { object.to_lowercase() } else { object }, false)
    }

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
        for (index, &position) in covered.iter().enumerate() {
            let (object, only_divides) = self.object_of(rule, (&covered, index), kind, setting);
            let group = groups[position].name.clone();
            if only_divides && rule.objects.contains_key(&group) {
                let message =
                    format!("`{group}` has subgroups in this rule, and so no quota of its own");
                let hint = "remove this entry, or leave its subgroups out of `groups`";
                self.document.key_error(&path.at("objects").at(&group), message, hint);
            }
            if let Some(Err(rules)) =
                kind.filter(|_| !only_divides).map(|kind| kind.check_object(&object))
            {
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
                only_divides,
            });
        }
        let mut named = self.document.keys(&path.at("objects"));
        named.retain(|name| name != ANY);
        self.check_names(&path.at("objects"), named, &members);
        members
    }

    /// Reports the keys under `section` that name none of `members`.
    pub fn check_group_keys(&mut self, section: &Path, members: &[Member]) {
        self.check_names(section, self.document.keys(section), members);
    }

    fn check_names(&mut self, section: &Path, names: Vec<String>, members: &[Member]) {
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
