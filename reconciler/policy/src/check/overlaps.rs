//! Groups that would take each other's records.

use std::collections::BTreeSet;

use fairsync_model::GROUP_ID;

use super::{Files, Tree};
use crate::{Condition, Diagnostic, Group, GroupIndex};

impl Tree {
    pub(super) fn check_overlaps(&self, files: &mut Files) {
        // No cluster has an empty name, so this stands for all without a match of their own.
        let mut clusters = BTreeSet::from([""]);
        let named = self.groups.iter().flat_map(|group| group.matcher_on.keys());
        clusters.extend(named.map(String::as_str));
        let mut reported = BTreeSet::new();
        for cluster in clusters {
            let index = GroupIndex::new(&self.groups, cluster);
            for position in 0..self.groups.len() {
                let overreach = self.overreach(position, cluster, &index, files);
                let found = overreach.or_else(|| self.overlap(position, cluster, &index, files));
                if let Some(diagnostic) =
                    found.filter(|found| reported.insert((position, found.is_error())))
                {
                    files.documents[self.origins[position].file].report(diagnostic);
                }
            }
        }
    }

    fn overlap(
        &self,
        position: usize,
        cluster: &str,
        index: &GroupIndex,
        files: &Files,
    ) -> Option<Diagnostic> {
        // A rival that reaches too far has an error of its own.
        let rival = index
            .rival(position)
            .filter(|&rival| self.overreach(rival, cluster, index, files).is_none())?;
        let depth = |at| Group::ancestors(&self.groups, at).count();
        let why = if depth(rival) > depth(position) { "is deeper" } else { "comes first" };
        let (name, winner) = (&self.groups[position].name, &self.groups[rival].name);
        let on = if cluster.is_empty() { String::new() } else { format!(" on {cluster}") };
        let warning = Diagnostic::warning(
            self.place(position, files),
            format!("the matches of `{winner}` and `{name}` overlap{on}"),
            format!("a record that matches both counts for `{winner}`, which {why}"),
        );
        Some(warning.with_other(self.place(rival, files)))
    }

    /// A delegated file must not claim records that belong outside its group.
    fn overreach(
        &self,
        position: usize,
        cluster: &str,
        index: &GroupIndex,
        files: &Files,
    ) -> Option<Diagnostic> {
        let root = self.origins[position].delegated_by?;
        let (group, owner) = (&self.groups[position], &self.groups[root].name);
        let on_group_id = |at: usize| self.groups[at].matcher_for(cluster).0.get(GROUP_ID);
        let error = |message, hint| Diagnostic::error(self.place(position, files), message, hint);
        if !matches!(on_group_id(position), Some(Condition::AnyOf(_))) {
            let message = format!("the match of `{}` may reach beyond `{owner}`", group.name);
            let hint = format!(
                "in a delegated file a match lists its values of `{GROUP_ID}`, beside any other keys"
            );
            return Some(error(message, hint));
        }
        let is_outside = |other: usize| {
            let is_inside =
                other == root || Group::ancestors(&self.groups, other).any(|at| at == root);
            // A pattern that would take the delegating group's own name is there for what is left.
            let takes_the_rest =
                matches!(on_group_id(other), Some(Condition::Pattern(any)) if any.is_match(owner));
            !is_inside && !takes_the_rest
        };
        let other = index
            .overlapping(position, is_outside)
            .or_else(|| index.namesakes(position).find(|&other| is_outside(other)))?;
        let message = format!(
            "`{}` matches records of `{}`, which is outside `{owner}`",
            group.name, self.groups[other].name
        );
        let hint = "a delegated file only divides its group's part; change the match".to_owned();
        Some(error(message, hint).with_other(self.place(other, files)))
    }
}
