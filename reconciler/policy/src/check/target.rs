//! The cluster and the setting that a rule writes.

use fairsync_model::{
    ACCEPT_SURPLUS, ClusterKind, Decimal, POOL_MAX_CORES, SHARED_GROUPS, SettingSpec,
};

use super::Checker;
use crate::did_you_mean;
use crate::document::Path;
use crate::syntax::{KindSpec, RuleSpec};

const TIER: &str = "partition.priority_tier";
const SOFTMAX: &str = "cloud.cores_softmax";
const CORE_LIMITS: [&str; 4] =
    ["cloud.cores_ctl", "account.max_cores", "group.quota", POOL_MAX_CORES];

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
        path: &Path,
        rule: &RuleSpec,
        kind: ClusterKind,
    ) -> Option<SettingSpec> {
        let name = &rule.set.as_ref()?.0;
        let Some(spec) = kind.spec(name) else {
            let hint = did_you_mean(name, kind.settings().iter().map(|&(name, _)| name));
            let message = format!("a {kind} cluster has no setting `{name}`");
            self.document.error(&path.at("set"), message, hint);
            return None;
        };
        self.check_fit(path, rule, name, kind == ClusterKind::Command);
        let from_usage = rule.kind.is_some_and(|kind| kind != KindSpec::Fixed);
        if name == TIER && from_usage && rule.allow_tier != Some(true) {
            self.document.error(
                &path.at("set"),
                "a tier overrides every other priority factor, so the top group would always start first",
                "set partition.priority_job_factor, or opt in with `allow_tier: true`",
            );
        }
        if kind != ClusterKind::Command {
            self.forbid(path, &["decimals"], &format!("on a {kind} cluster"));
        } else if let Some(decimals) = rule.decimals {
            return Some(SettingSpec { step: spec.step / 10_i128.pow(decimals), ..spec });
        }
        Some(spec)
    }

    /// Elsewhere a value that is too large is clamped. HTCondor's daemons would die of it.
    pub(super) fn check_accepted(
        &mut self,
        path: &Path,
        value: Decimal,
        kind: ClusterKind,
        spec: SettingSpec,
    ) {
        if kind == ClusterKind::Htcondor && value > spec.max {
            let message = format!("this setting takes at most {}, not {value}", spec.max);
            self.document.error(path, message, "lower it");
        }
    }

    /// Reports a setting that the rule's kind or other keys do not go with.
    fn check_fit(&mut self, path: &Path, rule: &RuleSpec, setting: &str, is_custom: bool) {
        if !["group.quota", "group.quota_dynamic"].contains(&setting) {
            self.forbid(path, &["accept_surplus"], "unless the rule sets an HTCondor quota");
        }
        let (message, hint) = match (rule.kind, setting) {
            (None, _) | (Some(KindSpec::Sharing), SHARED_GROUPS) => return,
            (Some(KindSpec::Sharing), _) => (
                format!("a sharing rule cannot set `{setting}`"),
                "write `set: node.shared_groups`, on an htcondor cluster",
            ),
            (_, SHARED_GROUPS) => {
                (format!("only a sharing rule can set `{setting}`"), "write `kind: sharing`")
            }
            (Some(KindSpec::Softmax), _) if !is_custom && setting != SOFTMAX => (
                format!("a softmax rule cannot set `{setting}`"),
                "write `set: cloud.cores_softmax`",
            ),
            (Some(KindSpec::Budget), _) if !is_custom && !CORE_LIMITS.contains(&setting) => (
                format!("`{setting}` does not limit a group's cores"),
                "set cloud.cores_ctl, account.max_cores, group.quota or pool.max_cores",
            ),
            (Some(KindSpec::Budget), _) if rule.accept_surplus == Some(true) => (
                "a group that accepts surplus runs past its quota, and so past its grant"
                    .to_owned(),
                "write `accept_surplus: false`",
            ),
            (_, ACCEPT_SURPLUS) if rule.values.is_none() => (
                format!("`{setting}` is 1 or 0, and does not follow weights"),
                "use `accept_surplus: true` on the quota's rule, or a fixed rule with `values`",
            ),
            _ => return,
        };
        self.document.error(&path.at("set"), message, hint);
    }
}
