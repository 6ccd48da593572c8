//! The cluster and the setting that a rule writes.

use fairsync_model::{ClusterKind, HtcondorSetting, Setting, SettingSpec, SlurmSetting};

use super::Checker;
use super::written::WrittenRule;
use crate::did_you_mean;
use crate::document::Path;
use crate::kinds::KindName;

impl Checker<'_> {
    pub(super) fn target(&mut self, rule: &WrittenRule) -> Option<ClusterKind> {
        let path = rule.target_path.clone();
        let name = self.local_name(rule.target?);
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
        let is_left_to_kind =
            written.own.has_own_setting() && !self.document.mentions(&path.at("set"));
        if let Some((message, hint)) =
            written.own.own_setting(kind).err().filter(|_| is_left_to_kind)
        {
            self.document.error(&written.target_path, message, hint);
        }
        let name = written.set(Some(kind))?;
        let Some(setting) = kind.setting(name) else {
            let hint = did_you_mean(name, kind.settings().iter().map(|&(name, _)| name));
            let message = format!("{} cluster has no setting `{name}`", kind.with_article());
            self.document.error(&path.at("set"), message, hint);
            return None;
        };
        let spec = setting.spec();
        self.check_fit(written, setting, name);
        let from_usage = rule.kind.is_some() && !written.own.is_constant();
        if setting == Setting::Slurm(SlurmSetting::Tier)
            && from_usage
            && rule.allow_tier != Some(true)
        {
            self.document.error(
                &path.at("set"),
                "a tier overrides every other priority factor, so the top group would always start first",
                "set partition.priority_job_factor, or opt in with `allow_tier: true`",
            );
        }
        if setting != Setting::Custom {
            self.document.forbid(
                path,
                &["decimals"],
                &format!("on {} cluster", kind.with_article()),
            );
        } else if let Some(decimals) = rule.decimals {
            return Some(SettingSpec { step: spec.step / 10_i128.pow(decimals), ..spec });
        }
        Some(spec)
    }

    /// Reports a setting that the rule's kind or other keys do not go with.
    fn check_fit(&mut self, rule: &WrittenRule, setting: Setting, name: &str) {
        let WrittenRule { path, common, own, .. } = rule;
        // A command cluster may stand in for a pool, and then has a `group.accept_surplus` too.
        let as_htcondor = HtcondorSetting::named(name);
        if !matches!(as_htcondor, Some(HtcondorSetting::Quota | HtcondorSetting::DynamicQuota)) {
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
                format!("only a {} rule can set `{name}`", other.name()),
                format!("write `kind: {}`", other.name()),
            ),
            None => match own.misfit(setting, name, common.accept_surplus) {
                Some((message, hint)) => (message, hint.to_owned()),
                None if setting == Setting::Htcondor(HtcondorSetting::AcceptSurplus) && !own.lists_values() => (
                    format!("`{name}` is 1 or 0, and does not follow weights"),
                    "use `accept_surplus: true` on the quota's rule, or a fixed rule with `values`"
                        .to_owned(),
                ),
                None => return,
            },
        };
        self.document.error(&path.at("set"), message, hint);
    }
}
