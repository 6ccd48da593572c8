//! Values set by hand.

use std::collections::HashMap;

use super::Checker;
use super::dates::lifetime;
use crate::document::Path;
use crate::syntax::SiteFile;
use crate::{Form, Lifetime, Override, Rule, Total, did_you_mean};

impl Checker<'_> {
    /// `rules` are those without mistakes, each with its position in the file.
    pub(super) fn attach_overrides(&mut self, file: &SiteFile, rules: &mut [(usize, Rule)]) {
        let section = Path::root().at("overrides");
        let names = || file.rules.iter().map(|rule| rule.name.as_deref());
        let mut seen = HashMap::<_, Vec<(usize, Lifetime)>>::new();
        for (index, spec) in file.overrides.iter().enumerate() {
            let path = section.at(index);
            let lifetime = lifetime(self.document, &path, spec.from.as_ref(), spec.until.as_ref());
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
            let others = seen.entry((name, group)).or_default();
            if let Some((first, _)) =
                others.iter().find(|(_, other)| !other.within(lifetime).is_empty())
            {
                let message = format!("two overrides for `{group}` in the rule `{name}`");
                let hint = "keep one, or let one begin `from` when the other ends";
                self.document.clash(&path, &section.at(first), message, hint);
            }
            others.push((index, lifetime));
            let Some(value) = spec.value else { continue };
            let reason = spec.reason.as_ref().map(|text| text.0.trim().to_owned());
            let given =
                Override { value: value.0, from: lifetime.from, until: lifetime.until, reason };
            for (_, rule) in rules.iter_mut().filter(|(at, _)| *at == position) {
                self.attach(&path, rule, group, given.clone());
            }
        }
    }

    fn attach(&mut self, path: &Path, rule: &mut Rule, group: &str, given: Override) {
        if rule.grants().is_some() {
            return self.document.error(
                &path.at("rule"),
                "a grants rule has no values to override",
                "give the group a grant with a `reason`",
            );
        }
        self.check_step(&path.at("value"), given.value, Some(rule.spec));
        if let Form::Split(Total::Number(total)) = rule.form
            && given.value > total
        {
            let message = format!("{} is more than the rule's total of {total}", given.value);
            self.document.error(&path.at("value"), message, "lower it, or raise the total");
        }
        self.check_accepted(&path.at("value"), given.value, rule.cluster_kind, rule.spec);
        match rule.members.iter_mut().find(|member| member.group == group) {
            Some(member) if member.passes_through => self.document.error(
                &path.at("group"),
                format!("`{group}` has `share: parent`, and so no value of its own"),
                "override its subgroups, or give it a share",
            ),
            Some(member) if member.overridden.is_some() => member.more_overrides.push(given),
            Some(member) => member.overridden = Some(given),
            None => self.document.error(
                &path.at("group"),
                format!("the rule `{}` does not cover `{group}`", rule.name),
                "add it to the rule's `groups`, or remove the override",
            ),
        }
    }
}
