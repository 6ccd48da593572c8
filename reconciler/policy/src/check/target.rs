//! The cluster and the setting that a rule writes.

use fairsync_model::{ACCEPT_SURPLUS, ClusterKind, SettingSpec};

use super::Checker;
use super::written::WrittenRule;
use crate::did_you_mean;
use crate::document::Path;
use crate::kinds::KindName;
use crate::syntax::RuleSpec;

const TIER: &str = "partition.priority_tier";

impl Checker<'_> {
    pub(super) fn target(&mut self, rule_path: &Path, rule: &RuleSpec) -> Option<ClusterKind> {
        let path = rule_path.at("obs");
        let name = self.local_name(rule.obs.as_ref()?);
        if name.contains('/') {
            let hint = "a rule writes only to its own site; move it to that site's file";
            self.document.error(&path, format!("`{name}` belongs to another site"), hint);
            return None;
        }
        let kind = self.cluster(self.document.place(&path), name)?.kind;
        let kind_path = Path::root().at("clusters").at(name).at("kind");
        if kind.is_none() && !self.document.mentions(&kind_path) {
            let hint = format!("say which system runs it, such as `{name}: {{kind: slurm}}`");
            self.document.error(&path, format!("the cluster `{name}` has no `kind`"), hint);
        }
        kind
    }

    pub(super) fn setting(
        &mut self,
        written: &WrittenRule,
        kind: ClusterKind,
    ) -> Option<SettingSpec> {
        let (path, rule) = (&written.path, written.common);
        let name = &rule.set.as_ref()?.0;
        let Some(spec) = kind.spec(name) else {
            let hint = did_you_mean(name, kind.settings().iter().map(|&(name, _)| name));
            let message = format!("a {kind} cluster has no setting `{name}`");
            self.document.error(&path.at("set"), message, hint);
            return None;
        };
        self.check_fit(written, name, kind == ClusterKind::Command);
        let from_usage = rule.kind.is_some() && !written.own.is_constant();
        if name == TIER && from_usage && rule.allow_tier != Some(true) {
            self.document.error(
                &path.at("set"),
                "a tier overrides every other priority factor, so the top group would always start first",
                "set partition.priority_job_factor, or opt in with `allow_tier: true`",
            );
        }
        if kind != ClusterKind::Command {
            self.document.forbid(path, &["decimals"], &format!("on a {kind} cluster"));
        } else if let Some(decimals) = rule.decimals {
            return Some(SettingSpec { step: spec.step / 10_i128.pow(decimals), ..spec });
        }
        Some(spec)
    }

    /// Reports a setting that the rule's kind or other keys do not go with.
    fn check_fit(&mut self, rule: &WrittenRule, setting: &str, is_custom: bool) {
        let WrittenRule { path, common, own } = rule;
        if !["group.quota", "group.quota_dynamic"].contains(&setting) {
            self.document.forbid(
                path,
                &["accept_surplus"],
                "unless the rule sets an HTCondor quota",
            );
        }
        let Some(kind) = common.kind else { return };
        let (message, hint) = match KindName::reserving(setting) {
            Some(other) if other == kind => return,
            Some(other) => (
                format!("only a {} rule can set `{setting}`", other.name()),
                format!("write `kind: {}`", other.name()),
            ),
            None => match own.misfit(setting, is_custom, common.accept_surplus) {
                Some((message, hint)) => (message, hint.to_owned()),
                None if setting == ACCEPT_SURPLUS && !own.lists_values() => (
                    format!("`{setting}` is 1 or 0, and does not follow weights"),
                    "use `accept_surplus: true` on the quota's rule, or a fixed rule with `values`"
                        .to_owned(),
                ),
                None => return,
            },
        };
        self.document.error(&path.at("set"), message, hint);
    }
}
