//! One site's file, from top to bottom.

use std::collections::BTreeSet;

use super::checker::NO_SLASH;
use super::written::WrittenRule;
use super::{Catalog, Checker, Tree};
use crate::digest::DigestText;
use crate::document::{Document, Path};
use crate::syntax::SiteFile;
use crate::{Policy, Rule};

/// The site's policy, which is complete only if no error was reported, and the sites it needs.
/// It takes the tree's groups.
pub fn site(
    document: &mut Document,
    file: &SiteFile,
    tree: &mut Tree,
    unit: Option<&str>,
    catalog: &Catalog,
    revision: &str,
) -> (Policy, BTreeSet<String>) {
    let root = Path::root();
    let site = file.site.as_deref().unwrap_or_default();
    let needs = tree.needs.clone();
    let mut checker = Checker { document, site, catalog, tree, unit, needs };
    let lacks_rules = !checker.document.mentions(&root.at("rules"));
    checker.outline(file, lacks_rules);
    // Rules that are too many to hold are too many to check, as are their overrides.
    let written = checker.written_rules(file);
    let affordable = checker.afford_rules(&written);
    let rules = affordable.map(|()| checker.rules(file, &written)).unwrap_or_default();
    let targets = file.clusters.iter().filter_map(|(name, spec)| Some((name.clone(), spec.kind?)));
    let clusters = checker.own_clusters(file);
    let apel = file.apel.as_ref().and_then(|spec| checker.apel(spec));
    let needs = checker.needs;
    let policy = Policy {
        site: site.to_owned(),
        revision: revision.to_owned(),
        groups: std::mem::take(&mut tree.groups),
        clusters,
        targets: targets.collect(),
        apel,
        lacks_rules,
        unit: unit.map(str::to_owned),
        rules,
    };
    (policy, needs)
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
    fn rules(&mut self, file: &SiteFile, written: &[WrittenRule]) -> Vec<Rule> {
        self.report_repeated_rules(file);
        let mut rules: Vec<(usize, Rule)> =
            (written.iter()).filter_map(|rule| Some((rule.index, self.rule(rule)?))).collect();
        self.report_shared_settings(file, written);
        self.report_rival_rules(written);
        self.report_stray_grants(file);
        self.cede_shares(&mut rules);
        self.attach_overrides(file, &mut rules);
        let groups = &self.tree.groups;
        let matches = DigestText::of(groups);
        rules.into_iter().map(|(_, rule)| rule.with_digest(groups, &matches)).collect()
    }
}
