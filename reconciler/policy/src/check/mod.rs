//! What a schema cannot check: that names resolve, and that the parts fit together.

mod apel;
mod budget;
mod clashes;
mod clusters;
mod energy;
mod form;
mod groups;
mod kind;
mod overrides;
mod rule;
mod sharing;
mod size;
mod softmax;

use std::collections::BTreeSet;

use fairsync_model::{Decimal, MILLION, SettingSpec};

pub use clusters::Catalog;

use crate::document::{Document, Path};
use crate::syntax::SiteFile;
use crate::{Diagnostic, Group, Policy, Rule, did_you_mean};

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
    checker.check_plain_name(&root.at("site"), "site", site);
    let lacks_rules = !checker.document.mentions(&root.at("rules"));
    if lacks_rules && !file.groups.is_empty() && !file.clusters.is_empty() {
        let hint = "it can only lend usage to other sites; if that is meant, write `rules: []`";
        checker.document.warn(&root.at("site"), "the site has groups, and no `rules`", hint);
    }
    if lacks_rules && file.clusters.is_empty() {
        let hint = "add them; to release all of the site's settings on purpose, write `rules: []`";
        checker.document.error(&root.at("site"), "the site has no rules and no clusters", hint);
    }
    let groups = checker.groups(file);
    let none = SiteFile::default();
    // Rules that are too many to hold are too many to check, as are their overrides.
    let ruled = checker.afford_rules(file).map_or(&none, |()| file);
    checker.report_repeated_rules(ruled);
    let mut rules: Vec<(usize, Rule)> = (ruled.rules.iter().enumerate())
        .filter_map(|(index, spec)| Some((index, checker.rule(&root.at("rules").at(index), spec)?)))
        .collect();
    checker.report_shared_settings(ruled);
    checker.report_rival_sharing_rules(ruled);
    checker.attach_overrides(ruled, &mut rules);
    let mut rules: Vec<Rule> = rules.into_iter().map(|(_, rule)| rule).collect();
    rules.iter_mut().for_each(|rule| rule.digest = rule_digest(rule, &groups));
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

/// Overrides are left out: they are a cause of their own.
fn rule_digest(rule: &Rule, groups: &[Group]) -> String {
    let members: Vec<_> = rule.members.iter().map(|m| (&m.group, m.limits)).collect();
    let matching = rule.kind.meterings().next().map(|_| groups);
    crate::digest([format!("{:?}", (&rule.kind, rule.form, members, matching))])
}

impl Checker<'_> {
    fn check_plain_name(&mut self, path: &Path, what: &str, name: &str) {
        if name.contains('/') {
            let hint = "remove it: `site/cluster` names another site's cluster";
            self.document.error(path, format!("the {what} name `{name}` holds a `/`"), hint);
        }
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
}
