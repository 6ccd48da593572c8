//! The keys that turn a rule's weights into values.

use fairsync_model::{Decimal, SettingSpec};

use super::Checker;
use crate::document::Path;
use crate::syntax::{RuleSpec, Spread, TotalSpec};
use crate::{Form, Member, Total};

impl Checker<'_> {
    pub(super) fn form(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        spec: Option<SettingSpec>,
    ) -> Option<Form> {
        let has = |key| self.document.mentions(&path.at(key));
        if rule.kind.is_some_and(|kind| !kind.weighs()) {
            Some(Form::AsGiven)
        } else if has("values") {
            let foreign = ["p_min", "p_max", "spread", "total", "limits"];
            self.forbid(path, &foreign, "beside `values`, which are set as they are");
            Some(Form::AsGiven)
        } else if has("total") {
            self.forbid(path, &["p_min", "p_max", "spread"], "beside `total`");
            self.split(path, rule, members, spec).map(Form::Split)
        } else if has("p_min") || has("p_max") {
            self.forbid(path, &["limits"], "without `total`");
            self.range(path, rule, spec)
        } else {
            let hint = "add `p_min` and `p_max`, or a `total` to split";
            self.document.error(path, "the rule does not say how weights become values", hint);
            None
        }
    }

    fn range(&mut self, path: &Path, rule: &RuleSpec, spec: Option<SettingSpec>) -> Option<Form> {
        for (key, bound, example) in
            [("p_min", rule.p_min, "`p_min: 1`"), ("p_max", rule.p_max, "`p_max: 1000`")]
        {
            match bound {
                Some(bound) => self.check_step(&path.at(key), bound.0, spec),
                None => self.require(path, key, &format!("it, such as {example}")),
            }
        }
        let (min, max) = (rule.p_min?.0, rule.p_max?.0);
        if min > max {
            let message = format!("`p_min` ({min}) is above `p_max` ({max})");
            self.document.error(&path.at("p_min"), message, "swap them, or lower `p_min`");
        }
        Some(Form::Range { min, max, full_spread: rule.spread == Some(Spread::Full) })
    }

    fn split(
        &mut self,
        rule_path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        spec: Option<SettingSpec>,
    ) -> Option<Total> {
        let path = rule_path.at("total");
        let setting = rule.set.as_deref().unwrap_or_default();
        if spec.is_some_and(|spec| spec.is_rank) {
            let message = format!("`{setting}` is a rank: it orders a queue, and takes no `total`");
            self.document.key_error(&path, message, "use `p_min` and `p_max`");
        }
        members.iter().for_each(|member| self.limits(&rule_path.at("limits"), member, spec));
        let total = match rule.total? {
            TotalSpec::Number(number) => Total::Number(number),
            TotalSpec::Pool => Total::Pool,
        };
        let is_fraction = spec.is_some_and(|spec| spec.max == Decimal::ONE);
        if is_fraction && !matches!(total, Total::Number(number) if number <= Decimal::ONE) {
            let message =
                format!("`{setting}` is a fraction of the pool, so its total is at most 1");
            self.document.error(&path, message, "write `total: 1`");
        }
        if let Total::Number(number) = total {
            self.check_step(&path, number, spec);
            let minimums: i128 =
                members.iter().filter_map(|m| m.limits.min).map(Decimal::millionths).sum();
            if minimums > number.millionths() {
                let sum = Decimal::from_millionths(minimums);
                let message =
                    format!("the minimums add up to {sum}, more than the total of {number}");
                self.document.warn(
                    &rule_path.at("limits"),
                    message,
                    "they will shrink in proportion",
                );
            }
        }
        Some(total)
    }

    fn limits(&mut self, section: &Path, member: &Member, spec: Option<SettingSpec>) {
        let path = section.at(&member.group);
        for (key, bound) in [("min", member.limits.min), ("max", member.limits.max)] {
            bound.inspect(|&bound| self.check_step(&path.at(key), bound, spec));
        }
        if let (Some(min), Some(max)) = (member.limits.min, member.limits.max) {
            self.check_order(&path, min, max);
        }
    }
}
