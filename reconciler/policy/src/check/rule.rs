//! One rule: its target, its members and its guards.

use std::collections::HashSet;

use fairsync_model::{ACCEPT_SURPLUS, ClusterKind, Decimal, SHARED_GROUPS, SettingSpec, Span};

use super::Checker;
use crate::document::{Duration, Number, Path};
use crate::syntax::{KindSpec, OrderSpec, RuleSpec};
use crate::{Bounds, Guards, Member, Rule, did_you_mean};

const TIER: &str = "partition.priority_tier";
const SOFTMAX: &str = "cloud.cores_softmax";
const CORE_LIMITS: [&str; 4] =
    ["cloud.cores_ctl", "account.max_cores", "group.quota", "pool.max_cores"];
const DEFAULT_SHARE_AFTER: Span = Span::from_seconds(600);

pub(super) fn object_of(rule: &RuleSpec, group: &str, spec: Option<SettingSpec>) -> String {
    let object = rule.objects.get(group).map_or(group, |name| name);
    if spec.is_some_and(|spec| spec.folds_case) { object.to_lowercase() } else { object.to_owned() }
}

impl Checker<'_> {
    /// Runs every check before it gives up, so that all of a rule's mistakes show at once.
    pub(super) fn rule(&mut self, path: &Path, rule: &RuleSpec) -> Option<Rule> {
        let cluster_kind = self.target(path, rule);
        let spec = cluster_kind.and_then(|kind| self.setting(path, rule, kind));
        let mut members = self.members(path, rule, cluster_kind, spec);
        let kind = self.kind(path, rule, &members, spec);
        let form = self.form(path, rule, &members, spec);
        let written = [("p_max", rule.p_max)].into_iter().map(|(key, n)| (path.at(key), n));
        let values = rule.values.iter().flatten().map(|(g, n)| (path.at("values").at(g), Some(*n)));
        for ((path, number), (kind, spec)) in
            written.chain(values).zip(cluster_kind.zip(spec).into_iter().cycle())
        {
            number.inspect(|number| self.check_accepted(&path, number.0, kind, spec));
        }
        let mut guards = self.guards(path, rule, spec);
        if rule.kind == Some(KindSpec::Sharing) {
            members.retain(|member| rule.owners.contains_key(&member.group));
            guards.decrease_after = match &rule.share_after {
                None => Some(DEFAULT_SHARE_AFTER),
                Some(wait) if wait.is_zero() => None,
                Some(wait) => Duration::read(Some(wait), self.document, &path.at("share_after")),
            };
        }
        let watched =
            kind.as_ref().zip(form).and_then(|(kind, form)| self.watched(rule, kind, form));
        Some(Rule {
            watched,
            name: rule.name.as_ref()?.0.clone(),
            kind: kind?,
            form: form?,
            cluster: self.local_name(rule.obs.as_ref()?).to_owned(),
            cluster_kind: cluster_kind?,
            setting: rule.set.as_ref()?.0.clone(),
            spec: spec?,
            members,
            guards,
            on_remove: rule.on_remove,
            accept_surplus: rule.accept_surplus,
            digest: String::new(),
        })
    }

    fn target(&mut self, rule_path: &Path, rule: &RuleSpec) -> Option<ClusterKind> {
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

    fn setting(&mut self, path: &Path, rule: &RuleSpec, kind: ClusterKind) -> Option<SettingSpec> {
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

    /// The known groups that a rule covers, in the order of the file's groups.
    pub(super) fn covered(&self, path: &Path, rule: &RuleSpec) -> Vec<String> {
        let listed = match &rule.order {
            Some(OrderSpec::Listed(order)) if rule.kind == Some(KindSpec::Softmax) => Some(order),
            _ => rule.groups.as_ref(),
        };
        let Some(listed) = listed else {
            let faulty = self.document.mentions(&path.at("groups"));
            return if faulty { Vec::new() } else { self.group_names.iter().cloned().collect() };
        };
        let mut known: Vec<_> =
            listed.iter().filter_map(|name| self.group_names.get_full(&name.0)).collect();
        known.sort();
        known.into_iter().map(|(_, name)| name.clone()).collect()
    }

    fn members(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        kind: Option<ClusterKind>,
        spec: Option<SettingSpec>,
    ) -> Vec<Member> {
        for (index, name) in rule.groups.iter().flatten().enumerate() {
            self.known_group(self.document.place(&path.at("groups").at(index)), name);
        }
        if self.group_names.is_empty() && rule.groups.is_none() {
            let hint = "define some under `groups`, such as `atlas: {}`";
            self.document.error(path, "the rule covers no group", hint);
        }
        let covered = self.covered(path, rule);
        for section in ["objects", "limits", "shares", "values", "owners", "core_hours"] {
            self.check_group_keys(&path.at(section), &covered);
        }
        let mut members = Vec::new();
        for group in covered {
            let object = object_of(rule, &group, spec);
            if let Some(Err(rules)) = kind.map(|kind| kind.check_object(&object)) {
                let message = format!("`{object}` cannot name an object");
                let hint = format!("{rules}; set `objects: {{{group}: NAME}}`");
                self.document.error(&path.at("objects").at(&group), message, hint);
            }
            let limits = rule.limits.get(&group).map(|limits| Bounds {
                min: limits.min.map(|number| number.0),
                max: limits.max.map(|number| number.0),
            });
            members.push(Member {
                group,
                object,
                limits: limits.unwrap_or_default(),
                overridden: None,
            });
        }
        members
    }

    fn check_group_keys(&mut self, section: &Path, covered: &[String]) {
        let covered: HashSet<&String> = covered.iter().collect();
        for name in self.document.keys(section) {
            let path = section.at(&name);
            if covered.contains(&name) || !self.known_group(self.document.key_place(&path), &name) {
                continue;
            }
            if !covered.is_empty() {
                let hint = "add it to the rule's `groups`, or remove this entry";
                self.document.key_error(&path, format!("the rule does not cover `{name}`"), hint);
            }
        }
    }

    fn guards(&mut self, rule_path: &Path, rule: &RuleSpec, spec: Option<SettingSpec>) -> Guards {
        let (path, guards) = (rule_path.at("guards"), &rule.guards);
        let mut amount = |key, found: Option<Number>| {
            found
                .map(|number| number.0)
                .inspect(|&value| self.check_step(&path.at(key), value, spec))
        };
        let max_step = amount("max_step", guards.max_step);
        let min_change = amount("min_change", guards.min_change);
        if max_step == Some(Decimal::ZERO) {
            let hint = "raise it; to stop all moves, use `fairsync suspend`";
            self.document.error(
                &path.at("max_step"),
                "with `max_step: 0` no value could move",
                hint,
            );
        }
        let reads_nothing = match rule.kind {
            Some(KindSpec::Softmax) => matches!(rule.order, Some(OrderSpec::Listed(_))),
            kind => kind == Some(KindSpec::Fixed),
        };
        if guards.stale_after.is_some() && reads_nothing {
            let message = "this rule reads no usage, so `stale_after` has no effect";
            self.document.warn(&path.at("stale_after"), message, "remove it");
        }
        let mut span = |key, found| Duration::read(found, self.document, &path.at(key));
        Guards {
            max_step,
            min_change,
            decrease_after: span("decrease_after", guards.decrease_after.as_ref()),
            stale_after: span("stale_after", guards.stale_after.as_ref()),
        }
    }

    /// Reports each of `keys` that the rule has, although it has no use for them.
    pub(super) fn forbid(&mut self, rule: &Path, keys: &[&str], because: &str) {
        let present = self.document.keys(rule);
        for key in keys.iter().filter(|key| present.iter().any(|present| present == *key)) {
            let message = format!("`{key}` has no meaning {because}");
            self.document.key_error(&rule.at(key), message, "remove it");
        }
    }

    /// Reports a key that the rule needs, unless it is there and was reported as faulty.
    pub(super) fn require(&mut self, rule: &Path, key: &str, example: &str) {
        if !self.document.mentions(&rule.at(key)) {
            self.document.error(rule, format!("the rule needs `{key}`"), format!("add {example}"));
        }
    }
}
