//! The keys that turn a rule's weights into values.

use fairsync_model::{ClusterKind, Decimal, SettingSpec};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{Checker, Draft};
use crate::document::{Named, Number, Path};
use crate::{Bounds, Form, Member, Total, with_schema};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FormKeys {
    /// The value of a group with no weight.
    pub p_min: Option<Number>,
    /// The value of a group with all the weight.
    pub p_max: Option<Number>,
    /// With `full`, the lowest weight gets `p_min` and the highest `p_max`.
    pub spread: Option<Spread>,
    /// A number to split among the groups, or `pool` for the cluster's observed cores.
    pub total: Option<TotalSpec>,
    /// Bounds on the parts of `total`, by group.
    #[schemars(with = "Named<LimitSpec>")]
    pub limits: IndexMap<String, LimitSpec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Spread {
    Proportional,
    Full,
}

#[derive(Clone, Copy, Debug)]
pub enum TotalSpec {
    Number(Decimal),
    Pool,
}

with_schema!(TotalSpec, {
    "type": ["number", "string"], "minimum": 0, "maximum": 1_000_000_000_000_i64, "pattern": "^pool$",
    "x-expects": "a number or `pool`"
});

impl<'de> Deserialize<'de> for TotalSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(_) => Ok(Self::Pool),
            number => {
                Decimal::deserialize(number).map(Self::Number).map_err(serde::de::Error::custom)
            }
        }
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct LimitSpec {
    /// The least that the group gets.
    pub min: Option<Number>,
    /// The most that the group gets.
    pub max: Option<Number>,
}

impl FormKeys {
    pub const NAMES: [&str; 5] = ["p_min", "p_max", "spread", "total", "limits"];

    pub fn is_given(checker: &Checker, rule: &Draft) -> bool {
        Self::NAMES.iter().any(|key| checker.document.mentions(&rule.path.at(key)))
    }

    /// Gives the rule its form, and its members their limits.
    pub fn check(&self, checker: &mut Checker, rule: &mut Draft) {
        self.check_or(checker, rule, None);
    }

    /// Likewise, for a kind that has a form of its own where the rule gives none.
    pub fn check_or(&self, checker: &mut Checker, rule: &mut Draft, default: Option<Form>) {
        let path = rule.path;
        checker.check_group_keys(&path.at("limits"), &rule.members);
        for member in &mut rule.members {
            let Some(LimitSpec { min, max }) = self.limits.get(&member.group) else { continue };
            member.limits = Bounds { min: min.map(|min| min.0), max: max.map(|max| max.0) };
        }
        if let (Some(max), Some(kind), Some(spec)) = (self.p_max, rule.cluster_kind, rule.spec) {
            checker.check_accepted(&path.at("p_max"), max.0, kind, spec);
        }
        let has = |key| checker.document.mentions(&path.at(key));
        rule.form = if has("total") {
            checker.document.forbid(path, &["p_min", "p_max", "spread"], "beside `total`");
            self.split(checker, rule).map(Form::Split)
        } else if has("p_min") || has("p_max") {
            checker.document.forbid(path, &["limits"], "without `total`");
            self.range(checker, path, rule.spec)
        } else if let Some(default) = default {
            checker.document.forbid(path, &["spread"], "without `p_min` and `p_max`");
            if matches!(default, Form::Range { .. }) {
                checker.document.forbid(path, &["limits"], "without `total`");
            }
            rule.members
                .iter()
                .for_each(|m| check_limits(checker, &path.at("limits"), m, rule.spec));
            Some(default)
        } else {
            let hint = "add `p_min` and `p_max`, or a `total` to split";
            checker.document.error(path, "the rule does not say how weights become values", hint);
            None
        };
    }

    fn range(&self, checker: &mut Checker, path: &Path, spec: Option<SettingSpec>) -> Option<Form> {
        for (key, bound, example) in
            [("p_min", self.p_min, "`p_min: 1`"), ("p_max", self.p_max, "`p_max: 1000`")]
        {
            match bound {
                Some(bound) => checker.check_step(&path.at(key), bound.0, spec),
                None => checker.require(path, key, &format!("it, such as {example}")),
            }
        }
        let (min, max) = (self.p_min?.0, self.p_max?.0);
        if min > max {
            let message = format!("`p_min` ({min}) is above `p_max` ({max})");
            checker.document.error(&path.at("p_min"), message, "swap them, or lower `p_min`");
        }
        Some(Form::Range { min, max, full_spread: self.spread == Some(Spread::Full) })
    }

    fn split(&self, checker: &mut Checker, rule: &Draft) -> Option<Total> {
        let Draft { path: rule_path, ref members, spec, .. } = *rule;
        let path = rule_path.at("total");
        let setting = rule.set.unwrap_or_default();
        if spec.is_some_and(|spec| spec.is_rank) {
            let message = format!("`{setting}` is a rank: it orders a queue, and takes no `total`");
            checker.document.key_error(&path, message, "use `p_min` and `p_max`");
        }
        members
            .iter()
            .for_each(|member| check_limits(checker, &rule_path.at("limits"), member, spec));
        let total = match self.total? {
            TotalSpec::Number(number) => Total::Number(number),
            TotalSpec::Pool => Total::Pool,
        };
        if let Some(kind @ (ClusterKind::Kubernetes | ClusterKind::Openstack)) = rule.cluster_kind
            && total == Total::Pool
        {
            let message = format!("the size of {} cluster is not observed", kind.with_article());
            checker.document.error(&path, message, "write the amount to divide");
        }
        let is_fraction = spec.is_some_and(|spec| spec.is_fraction());
        if is_fraction && !matches!(total, Total::Number(number) if number <= Decimal::ONE) {
            let message =
                format!("`{setting}` is a fraction of the pool, so its total is at most 1");
            checker.document.error(&path, message, "write `total: 1`");
        }
        if let Total::Number(number) = total {
            checker.check_step(&path, number, spec);
            let minimums: i128 = members
                .iter()
                .filter(|m| m.parent.is_none())
                .filter_map(|m| m.limits.min)
                .map(Decimal::millionths)
                .sum();
            if minimums > number.millionths() {
                let sum = Decimal::from_millionths(minimums);
                let message =
                    format!("the minimums add up to {sum}, more than the total of {number}");
                checker.document.warn(
                    &rule_path.at("limits"),
                    message,
                    "they will shrink in proportion",
                );
            }
        }
        Some(total)
    }
}

fn check_limits(checker: &mut Checker, section: &Path, member: &Member, spec: Option<SettingSpec>) {
    let path = section.at(&member.group);
    for (key, bound) in [("min", member.limits.min), ("max", member.limits.max)] {
        bound.inspect(|&bound| checker.check_step(&path.at(key), bound, spec));
    }
    if let (Some(min), Some(max)) = (member.limits.min, member.limits.max) {
        checker.check_order(&path, min, max);
    }
}
