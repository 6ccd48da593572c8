//! Keys that give each group a number.

use fairsync_model::Decimal;
use fairsync_model::text::some_of;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Checker, Draft};
use crate::document::{Named, Number, Path};
use crate::{Member, Shares};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShareKeys {
    /// For fixed and balance: each group's declared share.
    #[schemars(with = "Option<Named<Number>>")]
    pub shares: Option<IndexMap<String, Number>>,
}

impl ShareKeys {
    pub fn check(&self, checker: &mut Checker, rule: &Draft) -> Option<Shares> {
        let path = &rule.path.at("shares");
        let shares = one_each(checker, path, self.shares.as_ref()?, &rule.members)?;
        if shares.iter().all(|&share| share == Decimal::ZERO) {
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
