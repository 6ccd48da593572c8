//! `fixed`: weights or values are declared in the policy.

use fairsync_model::{Decimal, KubernetesSetting, Setting, SlurmSetting, Span};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, MemberNote, Terms};
use crate::check::{Checker, Draft, FormKeys, GuardKeys, ShareKeys, one_each, unfit_share};
use crate::digest::DigestText;
use crate::document::{Named, Number};
use crate::{Form, Metering, Shares, Window};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    shares: ShareKeys,
    #[serde(flatten)]
    form: FormKeys,
    #[serde(flatten)]
    guards: GuardKeys,
    /// For fixed: each group's value, set as it is.
    #[schemars(with = "Option<Named<Number>>")]
    values: Option<IndexMap<String, Number>>,
}

impl KindKeys for Keys {
    type Checked = Shares;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Shares> {
        let path = rule.path;
        self.guards.check(checker, rule, false);
        if !checker.document.mentions(&path.at("values")) {
            let shares = self.shares.check(checker, rule);
            if !takes_shares_as_they_are(checker, rule) {
                self.form.check(checker, rule);
            }
            return shares;
        }
        checker.document.forbid(path, &["shares"], "beside `values`");
        rule.members.iter_mut().for_each(|member| member.passes_through = false);
        checker.document.forbid(
            path,
            &FormKeys::NAMES,
            "beside `values`, which are set as they are",
        );
        let values = self.values.as_ref()?;
        for (group, value) in values {
            let path = path.at("values").at(group);
            checker.check_step(&path, value.0, rule.spec);
            if let Some((kind, spec)) = rule.cluster_kind.zip(rule.spec) {
                checker.check_accepted(&path, value.0, kind, spec);
            }
        }
        one_each(checker, &path.at("values"), values, &rule.members)
    }

    fn is_constant(&self) -> bool {
        true
    }

    fn lists_values(&self) -> bool {
        self.values.is_some()
    }
}

/// Slurm's Fairshare and Kueue's weight are shares among siblings, so the tree's need no range or total.
fn takes_shares_as_they_are(checker: &mut Checker, rule: &Draft) -> bool {
    let setting = rule.cluster_kind.zip(rule.set).and_then(|(kind, name)| kind.setting(name));
    let is_fairshare = setting == Some(Setting::Slurm(SlurmSetting::Fairshare));
    let is_weight = setting == Some(Setting::Kubernetes(KubernetesSetting::Weight));
    if !(is_fairshare || is_weight) || !rule.takes_tree_shares || FormKeys::is_given(checker, rule)
    {
        return false;
    }
    if let Some(message) = unfit_share(&checker.tree.groups, &rule.members) {
        checker.document.error(
            rule.path,
            message,
            "add a `total` to split, such as `total: 10000`",
        );
    }
    true
}

impl<'a> Terms<'a> for &'a Shares {
    fn digest(&self, text: &mut DigestText) {
        text.tuple("Fixed", &[self]);
    }

    fn watched_window(&self, form: Form, takes_tree_shares: bool) -> Option<Window> {
        (form != Form::AsGiven || takes_tree_shares).then_some(Window::Last(Span::days(14)))
    }

    fn declared_shares(&self, form: Form) -> Option<&'a [Decimal]> {
        (form != Form::AsGiven).then_some(self)
    }

    fn describe_member(&self, index: usize, form: Form, note: MemberNote) {
        note(if form == Form::AsGiven { "value" } else { "share" }, &self[index]);
    }
}

pub fn meterings_mut(_: &mut Shares) -> Vec<&mut Metering> {
    Vec::new()
}
