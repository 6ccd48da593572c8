//! Keys that give each group a number.

use fairsync_model::text::some_of;
use fairsync_model::{Decimal, Time};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::dates::dated;
use super::{Checker, Draft};
use crate::document::{Named, Number, Path};
use crate::group_syntax::{DatedSchema, DatedSpec};
use crate::{Dated, Member, Shares};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShareKeys {
    /// For fixed and balance: each group's share among its siblings, or shares by date. Default: the tree's.
    #[schemars(with = "Option<Named<DatedSchema>>")]
    pub shares: Option<IndexMap<String, DatedSpec>>,
}

impl ShareKeys {
    /// Where shares go by date, each member has its own, and these are the last.
    pub fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Shares> {
        let groups = &checker.tree.groups;
        let path = &rule.path.at("shares");
        if !checker.document.mentions(path) {
            rule.takes_tree_shares = true;
            return Some(
                rule.members.iter().map(|m| groups[m.position].share(Time::MAX_UTC)).collect(),
            );
        }
        let given = self.shares.as_ref()?.iter();
        let given: IndexMap<_, _> = given
            .map(|(group, share)| (group.clone(), dated(checker.document, &path.at(group), share)))
            .collect();
        let last =
            |(group, share): (&String, &Dated)| (group.clone(), Number(share.at(Time::MAX_UTC)));
        let shares = one_each(checker, path, &given.iter().map(last).collect(), &rule.members)?;
        for member in &mut rule.members {
            member.dated_share =
                given.get(&member.group).filter(|own| own.dates().next().is_some()).cloned();
        }
        if given.values().flat_map(Dated::values).all(|share| share == Decimal::ZERO) {
            checker.document.warn(path, "all shares are 0, so the rule will hold", "raise one");
        }
        Some(shares)
    }
}

/// A forgotten group must not become a group with nothing.
pub fn one_each(
    checker: &mut Checker,
    path: &Path,
    given: &IndexMap<String, Number>,
    members: &[Member],
) -> Option<Shares> {
    checker.check_group_keys(path, members);
    let groups = || members.iter().map(|member| member.group.as_str());
    let forgotten: Vec<&str> =
        groups().filter(|group| !checker.document.mentions(&path.at(group))).collect();
    if !forgotten.is_empty() {
        let hint =
            "give each a number (0 is one), or list the groups meant under the rule's `groups`";
        checker.document.error(path, format!("no entry for {}", some_of(&forgotten)), hint);
    }
    groups().map(|group| Some(given.get(group)?.0)).collect()
}
