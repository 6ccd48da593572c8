//! Values set by hand.

use std::collections::HashMap;

use super::Checker;
use crate::document::{Path, Timestamp};
use crate::syntax::SiteFile;
use crate::{Form, Override, Rule, Total, did_you_mean};

impl Checker<'_> {
    /// `rules` are those without mistakes, each with its position in the file.
    pub(super) fn attach_overrides(&mut self, file: &SiteFile, rules: &mut [(usize, Rule)]) {
        let section = Path::root().at("overrides");
        let names = || file.rules.iter().map(|rule| rule.name.as_deref());
        let mut seen = HashMap::new();
        for (index, spec) in file.overrides.iter().enumerate() {
            let path = section.at(index);
            let until = Timestamp::read(spec.until.as_ref(), self.document, &path.at("until"));
            if !self.document.mentions(&path.at("until")) {
                self.document.warn(&path, "the override never ends", "add `until: DATE`");
            }
            let group_place = self.document.place(&path.at("group"));
            let group = spec.group.as_deref().filter(|name| self.known_group(group_place, name));
            let Some(name) = spec.rule.as_deref() else { continue };
            let Some(position) = names().position(|known| known == Some(name)) else {
                let hint = did_you_mean(name, names().flatten());
                self.document.error(&path.at("rule"), format!("unknown rule `{name}`"), hint);
                continue;
            };
            let Some(group) = group else { continue };
            if let Some(first) = seen.insert((name, group), index) {
                let message = format!("two overrides for `{group}` in the rule `{name}`");
                self.document.clash(&path, &section.at(first), message, "keep one");
            }
            let rule = rules.iter_mut().find(|(at, _)| *at == position);
            let (Some((_, rule)), Some(value)) = (rule, spec.value) else { continue };
            self.check_step(&path.at("value"), value.0, Some(rule.spec));
            if let Form::Split(Total::Number(total)) = rule.form
                && value.0 > total
            {
                let message = format!("{} is more than the rule's total of {total}", value.0);
                self.document.error(&path.at("value"), message, "lower it, or raise the total");
            }
            self.check_accepted(&path.at("value"), value.0, rule.cluster_kind, rule.spec);
            let reason = spec.reason.as_ref().map(|text| text.0.trim().to_owned());
            match rule.members.iter_mut().find(|member| member.group == group) {
                Some(member) => {
                    member.overridden = Some(Override { value: value.0, until, reason })
                }
                None => self.document.error(
                    &path.at("group"),
                    format!("the rule `{name}` does not cover `{group}`"),
                    "add it to the rule's `groups`, or remove the override",
                ),
            }
        }
    }
}
