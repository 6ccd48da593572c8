//! `accounts`: a Slurm cluster's accounts and their members follow the tree.

use std::collections::HashMap;

use fairsync_model::accounts::ROOT;
use fairsync_model::{ClusterKind, SlurmSetting, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Mistake, Terms};
use crate::check::{Checker, Draft};
use crate::digest::DigestText;
use crate::notes::Notes;
use crate::{Form, Member, Metering, Window};

/// The rule's own members are only the groups whose share no other rule sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Accounts {
    /// Each covered group's position, and its account's name. A parent comes before its children.
    pub names: Vec<(usize, String)>,
    pub removes_strangers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Strangers {
    Keep,
    Remove,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    /// For accounts: what becomes of accounts and members that the policy never named. `remove` needs the host's leave too. Default: keep.
    strangers: Option<Strangers>,
}

impl KindKeys for Keys {
    type Checked = Accounts;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Accounts> {
        checker.document.forbid(rule.path, &["set", "on_remove"], "in an accounts rule");
        rule.takes_tree_shares = true;
        let mut taken = HashMap::from([(ROOT, "Slurm itself")]);
        for Member { group, object, .. } in &rule.members {
            if let Some(first) = taken.insert(object, group) {
                let message =
                    format!("the account `{object}` would belong to both {first} and {group}");
                let hint = format!("give it another name, with `objects: {{{group}: NAME}}`");
                checker.document.error(&rule.path.at("objects").at(group), message, hint);
            }
        }
        let names = rule.members.iter().map(|member| (member.position, member.object.clone()));
        let removes_strangers = self.strangers == Some(Strangers::Remove);
        Some(Accounts { names: names.collect(), removes_strangers })
    }

    fn has_own_setting(&self) -> bool {
        true
    }

    fn own_setting(&self, kind: ClusterKind) -> Result<&'static str, Mistake> {
        let mistake = || {
            (
                format!("an accounts rule works on slurm, and not on {kind}"),
                "take the cluster out of `target`",
            )
        };
        (kind == ClusterKind::Slurm).then_some(SlurmSetting::Fairshare.name()).ok_or_else(mistake)
    }

    fn rivalry(&self, cluster: &str) -> Option<Mistake> {
        Some((format!("two rules manage the accounts of `{cluster}`"), "keep one"))
    }

    fn is_constant(&self) -> bool {
        true
    }
}

impl<'a> Terms<'a> for &'a Accounts {
    fn digest(&self, text: &mut DigestText) {
        text.word("Accounts");
    }

    fn watched_window(&self, _: Form, _: bool) -> Option<Window> {
        Some(Window::Last(Span::days(14)))
    }

    fn describe(&self, _: &[Member], notes: &mut Notes) {
        notes.maybe("strangers", self.removes_strangers.then_some("remove"));
    }
}

pub fn meterings_mut(_: &mut Accounts) -> Vec<&mut Metering> {
    Vec::new()
}
