//! An accounts rule sets only the shares that no other rule does.

use std::collections::HashSet;

use super::Checker;
use crate::document::Path;
use crate::{Dated, Group, Member, Rule};

impl Checker<'_> {
    /// `rules` are those without mistakes, each with its position in the file.
    pub(super) fn cede_shares(&mut self, rules: &mut [(usize, Rule)]) {
        let groups = &self.tree.groups;
        for at in 0..rules.len() {
            let own = &rules[at].1;
            if own.accounts().is_none() {
                continue;
            }
            let others = rules.iter().map(|(_, other)| other).filter(|other| {
                other.accounts().is_none()
                    && other.grants().is_none()
                    && (&other.cluster, &other.setting) == (&own.cluster, &own.setting)
            });
            let taken: HashSet<_> =
                others.flat_map(|other| &other.members).map(|one| one.object.clone()).collect();
            let (index, rule) = &mut rules[at];
            rule.members.retain(|member| !taken.contains(&member.object));
            let left: Vec<usize> = rule.members.iter().map(|member| member.position).collect();
            for member in &mut rule.members {
                member.parent = Group::ancestors(groups, member.position)
                    .find_map(|above| left.binary_search(&above).ok());
            }
            if let Some(message) = unfit_share(groups, &rule.members) {
                let hint =
                    "add a fairshare rule for account.fairshare, or a fixed one with a `total`";
                self.document.error(&Path::root().at("rules").at(*index), message, hint);
            }
        }
    }
}

/// Why the tree's shares cannot be set as they are, if they cannot.
pub fn unfit_share(groups: &[Group], members: &[Member]) -> Option<String> {
    let is_unfit = |member: &&Member| {
        let due = &groups[member.position].due;
        due.pledge.is_some()
            || due.share.iter().flat_map(Dated::values).any(|share| !share.is_whole())
    };
    let group = &members.iter().find(is_unfit)?.group;
    Some(format!("`{group}` has a pledge or a fractional share, and Slurm takes whole shares"))
}
