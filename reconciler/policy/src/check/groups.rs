//! Groups and their matches.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::GROUP_ID;

use super::Checker;
use crate::document::{Document, Path};
use crate::syntax::{ConditionSpec, MatchSpec, SiteFile};
use crate::{Condition, Diagnostic, Group, GroupIndex, Matcher};

pub(super) fn matcher(document: &mut Document, path: &Path, spec: &MatchSpec) -> Matcher {
    let mut conditions = BTreeMap::new();
    for (key, condition) in &spec.0 {
        let condition = match condition {
            ConditionSpec::Values(values) => {
                Condition::AnyOf(values.0.iter().map(|value| value.0.clone()).collect())
            }
            ConditionSpec::Pattern { regex: None } => continue,
            ConditionSpec::Pattern { regex: Some(text) } => {
                let Some(pattern) = document.regex(&path.at(key).at("regex"), &text.0) else {
                    continue;
                };
                Condition::Pattern(pattern)
            }
        };
        conditions.insert(key.clone(), condition);
    }
    Matcher(conditions)
}

impl Checker<'_> {
    pub(super) fn groups(&mut self, file: &SiteFile) -> Vec<Group> {
        let mut groups = Vec::new();
        for (name, spec) in &file.groups {
            let path = Path::root().at("groups").at(name);
            let mut matcher_on = BTreeMap::new();
            for (cluster, matches) in &spec.match_on {
                let path = path.at("match_on").at(cluster);
                self.cluster(self.document.key_place(&path), cluster);
                let cluster = self.local_name(cluster).to_owned();
                // Renaming the cluster over there would make this file invalid.
                self.needs.extend(cluster.split_once('/').map(|(site, _)| site.to_owned()));
                matcher_on.insert(cluster, matcher(self.document, &path, matches));
            }
            let matcher = match &spec.matches {
                Some(matches) => matcher(self.document, &path.at("match"), matches),
                None => Matcher::equals(GROUP_ID, name),
            };
            groups.push(Group { name: name.clone(), matcher, matcher_on });
        }
        self.warn_of_overlaps(&groups);
        groups
    }

    fn warn_of_overlaps(&mut self, groups: &[Group]) {
        // No cluster has an empty name, so this stands for all without a match of their own.
        let mut clusters = BTreeSet::from([""]);
        clusters
            .extend(groups.iter().flat_map(|group| group.matcher_on.keys().map(String::as_str)));
        let mut reported = BTreeSet::new();
        for cluster in clusters {
            let index = GroupIndex::new(groups, cluster);
            for (position, group) in groups.iter().enumerate() {
                let Some(earlier) = index.earlier_overlap(position) else { continue };
                if !reported.insert(position) {
                    continue;
                }
                let earlier = &groups[earlier].name;
                let on = if cluster.is_empty() { String::new() } else { format!(" on {cluster}") };
                let place = |name| self.document.key_place(&Path::root().at("groups").at(name));
                let warning = Diagnostic::warning(
                    place(&group.name),
                    format!("the matches of `{earlier}` and `{}` overlap{on}", group.name),
                    format!("a record that matches both counts for `{earlier}`, which comes first"),
                );
                self.document.report(warning.with_other(place(earlier)));
            }
        }
    }
}
