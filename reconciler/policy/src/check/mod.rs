//! What a schema cannot check: that names resolve, and that the parts fit together.

mod apel;
mod budget;
mod clashes;
mod clusters;
mod energy;
mod form;
mod groups;
mod kind;
mod members;
mod overrides;
mod rule;
mod sharing;
mod size;
mod softmax;
mod target;

use std::collections::BTreeSet;

use fairsync_model::{Decimal, MILLION, SettingSpec};

pub use clusters::Catalog;

use crate::document::{Document, Path};
use crate::syntax::SiteFile;
use crate::{Diagnostic, Group, Policy, Rule, did_you_mean};

const NO_SLASH: &str = "remove it: `site/cluster` names another site's cluster";

/// What the checks of one site share.
struct Checker<'a> {
    document: &'a mut Document,
    site: &'a str,
    catalog: &'a Catalog,
    /// Every group that the file names, faulty ones too, in its order.
    group_names: indexmap::IndexSet<String>,
    /// Other sites whose clusters are read.
    needs: BTreeSet<String>,
}

/// The site's policy, which is complete only if no error was reported, and the sites it needs.
pub fn site(
    document: &mut Document,
    file: &SiteFile,
    catalog: &Catalog,
    revision: &str,
) -> (Policy, BTreeSet<String>) {
    let root = Path::root();
    let site = file.site.as_deref().unwrap_or_default();
    let group_names = document.keys(&root.at("groups")).into_iter().collect();
    let mut checker = Checker { document, site, catalog, group_names, needs: BTreeSet::new() };
    let lacks_rules = !checker.document.mentions(&root.at("rules"));
    checker.outline(file, lacks_rules);
    let groups = checker.groups(file);
    // Rules that are too many to hold are too many to check, as are their overrides.
    let affordable = checker.afford_rules(file);
    let rules = affordable.map(|()| checker.rules(file, &groups)).unwrap_or_default();
    let targets = file.clusters.iter().filter_map(|(name, spec)| Some((name.clone(), spec.kind?)));
    let policy = Policy {
        site: site.to_owned(),
        revision: revision.to_owned(),
        groups,
        clusters: checker.own_clusters(file),
        targets: targets.collect(),
        apel: file.apel.as_ref().and_then(|spec| checker.apel(spec)),
        lacks_rules,
        rules,
    };
    (policy, checker.needs)
}

/// Overrides are left out: they are a cause of their own. The digest is stored, so renaming a field
/// of these types would read as a change of policy after an upgrade; a test pins it.
fn rule_digest(rule: &Rule, groups: &[Group]) -> String {
    let members: Vec<_> = rule.members.iter().map(|m| (&m.group, m.limits)).collect();
    let matching = rule.kind.meterings().next().map(|_| groups);
    crate::digest([format!("{:?}", (&rule.kind, rule.form, members, matching))])
}

impl Checker<'_> {
    /// The site's name, and whether the file has the sections that it needs.
    fn outline(&mut self, file: &SiteFile, lacks_rules: bool) {
        let path = Path::root().at("site");
        if self.site.contains('/') {
            let message = format!("the site name `{}` holds a `/`", self.site);
            self.document.error(&path, message, NO_SLASH);
        }
        if lacks_rules && file.clusters.is_empty() {
            let hint =
                "add them; to release all of the site's settings on purpose, write `rules: []`";
            self.document.error(&path, "the site has no rules and no clusters", hint);
        } else if lacks_rules && !file.groups.is_empty() {
            let hint = "it can only lend usage to other sites; if that is meant, write `rules: []`";
            self.document.warn(&path, "the site has groups, and no `rules`", hint);
        }
    }

    /// Those without mistakes, with their overrides.
    fn rules(&mut self, file: &SiteFile, groups: &[Group]) -> Vec<Rule> {
        let section = Path::root().at("rules");
        self.report_repeated_rules(file);
        let mut rules: Vec<(usize, Rule)> = (file.rules.iter().enumerate())
            .filter_map(|(index, spec)| Some((index, self.rule(&section.at(index), spec)?)))
            .collect();
        self.report_shared_settings(file);
        self.report_rival_sharing_rules(file);
        self.attach_overrides(file, &mut rules);
        let with_digest = |(_, rule)| Rule { digest: rule_digest(&rule, groups), ..rule };
        rules.into_iter().map(with_digest).collect()
    }

    /// Reports `name` unless it is one of the file's groups.
    fn known_group(&mut self, place: crate::Place, name: &str) -> bool {
        let known = self.group_names.contains(name);
        if !known && !self.document.is_full() {
            let hint = did_you_mean(name, self.group_names.iter().map(String::as_str));
            self.document.report(Diagnostic::error(place, format!("unknown group `{name}`"), hint));
        }
        known
    }

    /// Reports a value that is finer than the setting's step.
    fn check_step(&mut self, path: &Path, value: Decimal, spec: Option<SettingSpec>) {
        if let Some(step) = spec.map(|spec| spec.step).filter(|step| value.millionths() % step != 0)
        {
            let message = match step {
                MILLION => format!("this setting takes whole numbers, not {value}"),
                _ => format!(
                    "this setting takes multiples of {}, not {value}",
                    Decimal::from_millionths(step)
                ),
            };
            self.document.error(path, message, "round it");
        }
    }

    /// Reports a `min` above its `max`, both under `path`.
    fn check_order(&mut self, path: &Path, min: Decimal, max: Decimal) {
        if min > max {
            let message = format!("`min` ({min}) is above `max` ({max})");
            self.document.error(&path.at("min"), message, "swap them, or lower `min`");
        }
    }

    /// Reports each of `keys` that the rule has, although it has no use for them.
    fn forbid(&mut self, rule: &Path, keys: &[&str], because: &str) {
        let present = self.document.keys(rule);
        for key in keys.iter().filter(|key| present.iter().any(|present| present == *key)) {
            let message = format!("`{key}` has no meaning {because}");
            self.document.key_error(&rule.at(key), message, "remove it");
        }
    }

    /// Reports a key that the rule needs, unless it is there and was reported as faulty.
    fn require(&mut self, rule: &Path, key: &str, example: &str) {
        if !self.document.mentions(&rule.at(key)) {
            self.document.error(rule, format!("the rule needs `{key}`"), format!("add {example}"));
        }
    }
}
