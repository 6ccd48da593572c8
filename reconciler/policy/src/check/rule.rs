//! One rule from its parts, and its guards.

use fairsync_model::{Decimal, SettingSpec, Span};

use super::Checker;
use crate::document::{Duration, Number, Path};
use crate::syntax::{KindSpec, OrderSpec, RuleSpec};
use crate::{Guards, Rule};

const DEFAULT_SHARE_AFTER: Span = Span::from_seconds(600);

impl Checker<'_> {
    /// Runs every check before it gives up, so that all of a rule's mistakes show at once.
    pub(super) fn rule(&mut self, path: &Path, rule: &RuleSpec) -> Option<Rule> {
        let cluster_kind = self.target(path, rule);
        let spec = cluster_kind.and_then(|kind| self.setting(path, rule, kind));
        let mut members = self.members(path, rule, cluster_kind, spec);
        let kind = self.kind(path, rule, &members, spec);
        let form = self.form(path, rule, &members, spec);
        if let Some((kind, spec)) = cluster_kind.zip(spec) {
            if let Some(max) = rule.p_max {
                self.check_accepted(&path.at("p_max"), max.0, kind, spec);
            }
            for (group, value) in rule.values.iter().flatten() {
                self.check_accepted(&path.at("values").at(group), value.0, kind, spec);
            }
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
}
