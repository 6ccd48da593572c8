//! Reading groups into the tree, from the files that it is spread over.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use fairsync_model::accounts::field::QOS;
use fairsync_model::{Decimal, GROUP_ID};
use indexmap::IndexMap;

use super::account::AccountChecker;
use super::dates::{dated, lifetime};
use super::grants::grant;
use super::matches::matcher;
use super::tree::Origin;
use super::{Catalog, Files, Tree};
use crate::account_syntax::AccountSpec;
use crate::document::{Path, WordOr};
use crate::group_syntax::GroupSpec;
use crate::{
    AccountTerms, Condition, DEEPEST_TREE, Dated, Diagnostic, Due, Group, Matcher, Place,
    did_you_mean,
};

/// Shared by the many groups that say nothing of an account.
static NO_TERMS: LazyLock<Arc<AccountTerms>> = LazyLock::new(Arc::default);

struct Builder<'a, 'f> {
    tree: Tree,
    files: &'a mut Files<'f>,
    catalog: &'a Catalog,
    /// Nothing in a federation.
    site: Option<&'a str>,
}

impl Tree {
    /// Adds the groups of a federation's or a site's file, and of the files that they name.
    pub fn with_file(self, file: usize, files: &mut Files, catalog: &Catalog) -> Self {
        let Some(content) = files.contents[file].clone() else { return self };
        let known = self.groups.len();
        let mut builder = Builder { tree: self, files, catalog, site: content.site.as_deref() };
        builder.tree.files.insert(file, None);
        let section = Origin { file, path: Path::root().at("groups"), delegated_by: None };
        builder.add_all(&section, &content.groups, None);
        let tree = builder.tree;
        if tree.groups.len() > known {
            tree.check_overlaps(files);
        }
        tree
    }

    pub(super) fn place(&self, position: usize, files: &Files) -> Place {
        let Origin { file, path, .. } = &self.origins[position];
        files.documents[*file].key_place(path)
    }
}

impl Builder<'_, '_> {
    fn add_all(
        &mut self,
        section: &Origin,
        specs: &IndexMap<String, GroupSpec>,
        parent: Option<usize>,
    ) {
        let faulty = GroupSpec::default();
        for name in self.files.documents[section.file].keys(&section.path) {
            let origin = Origin { path: section.path.at(&name), ..section.clone() };
            if self.has_room(&name, &origin, parent) {
                self.add(&name, origin, specs.get(&name).unwrap_or(&faulty), parent);
            } else {
                self.tree.incomplete = true;
            }
        }
    }

    /// Reports a name that is taken, and a level too many.
    fn has_room(&mut self, name: &str, origin: &Origin, parent: Option<usize>) -> bool {
        let groups = &self.tree.groups;
        let above =
            parent.into_iter().flat_map(|at| [at].into_iter().chain(Group::ancestors(groups, at)));
        let (other, message, hint) = match (self.tree.position(name), above.enumerate().last()) {
            (Some(first), _) => {
                let owner = parent.or(groups[first].parent).map_or("PARENT", |at| &groups[at].name);
                let hint = format!(
                    "names are unique in the whole tree; write one dotted, such as `{owner}.{name}`"
                );
                (first, format!("two groups are named `{name}`"), hint)
            }
            (None, Some((below_top, top))) if below_top + 1 >= DEEPEST_TREE => (
                top,
                format!(
                    "with `{name}`, the tree under `{}` is deeper than {DEEPEST_TREE} levels",
                    groups[top].name
                ),
                "move it up, or leave out a level".to_owned(),
            ),
            _ => return true,
        };
        let other = self.tree.place(other, self.files);
        let document = &mut self.files.documents[origin.file];
        let error = Diagnostic::error(document.key_place(&origin.path), message, hint);
        document.report(error.with_other(other));
        false
    }

    fn add(&mut self, name: &str, origin: Origin, spec: &GroupSpec, parent: Option<usize>) {
        let position = self.tree.groups.len();
        let group = self.group(name, &origin, spec, parent);
        self.tree.groups.push(group);
        self.tree.origins.push(origin.clone());
        self.tree.positions.insert(name.to_owned(), position);
        let below = Origin { path: origin.path.at("subgroups"), ..origin.clone() };
        self.add_all(&below, &spec.subgroups, Some(position));
        if let Some(file) = &spec.subgroups_from {
            self.delegate(file, &origin, position);
        }
        if self.tree.groups[position].due.passes_through {
            let groups = &self.tree.groups[position..];
            let children: Vec<_> = groups.iter().filter(|g| g.parent == Some(position)).collect();
            let dates = children.iter().flat_map(|child| child.dates()).collect();
            let sum = |at| children.iter().map(|child| child.share(at).millionths()).sum();
            let share = Dated::following(dates, |at| Decimal::from_millionths(sum(at)));
            self.tree.groups[position].due.share = (!children.is_empty()).then_some(share);
        }
    }

    fn group(
        &mut self,
        name: &str,
        origin: &Origin,
        spec: &GroupSpec,
        parent: Option<usize>,
    ) -> Group {
        let matcher_on = self.matches_on(origin, spec);
        let account = match (&spec.account, origin.delegated_by) {
            (Some(spec), _) => Arc::new(self.account(origin, spec)),
            (None, None) => NO_TERMS.clone(),
            (None, delegated_by) => Arc::new(AccountTerms { delegated_by, ..Default::default() }),
        };
        let (document, at) = (&mut self.files.documents[origin.file], &origin.path);
        let above = parent.map(|parent| &self.tree.groups[parent]);
        let path = above.map_or(name.to_owned(), |above| {
            let own = [&above.path, &above.name]
                .into_iter()
                .find_map(|start| name.strip_prefix(start)?.strip_prefix('.'));
            format!("{}.{}", above.path, own.unwrap_or(name))
        });
        let matcher = match &spec.matches {
            Some(matches) => matcher(document, &at.at("match"), matches),
            None => {
                let names = Condition::AnyOf([name.to_owned(), path.clone()].into());
                Matcher([(GROUP_ID.to_owned(), names)].into())
            }
        };
        let passes_through = matches!(spec.share, Some(WordOr::Word));
        if passes_through {
            document.forbid(at, &["pledge"], "beside `share: parent`");
        }
        let share = match &spec.share {
            Some(WordOr::Other(share)) => Some(dated(document, &at.at("share"), share)),
            Some(WordOr::Word) | None => None,
        };
        let pledge = spec.pledge.as_ref().map(|pledge| dated(document, &at.at("pledge"), pledge));
        let own = lifetime(document, at, spec.from.as_ref(), spec.until.as_ref());
        let lifetime = above.map_or(own, |above| own.within(above.lifetime));
        if lifetime.is_empty() && !own.is_empty() && own.dates().next().is_some() {
            let hint = "a group is in force only while its parent is; mend its dates, or remove it";
            document.warn(at, format!("`{name}` is never in force"), hint);
        }
        let grants = spec.grants.iter().enumerate();
        let grants = grants
            .filter_map(|(index, own)| grant(document, &at.at("grants").at(index), own))
            .collect();
        let due = Due { share, pledge, passes_through };
        Group {
            name: name.to_owned(),
            matcher,
            matcher_on,
            parent,
            path,
            due,
            lifetime,
            account,
            grants,
        }
    }

    fn matches_on(&mut self, origin: &Origin, spec: &GroupSpec) -> BTreeMap<String, Matcher> {
        let mut matcher_on = BTreeMap::new();
        for (cluster, matches) in &spec.match_on {
            let path = origin.path.at("match_on").at(cluster);
            if let Some(local) = self.cluster(origin.file, &path, cluster) {
                matcher_on
                    .insert(local, matcher(&mut self.files.documents[origin.file], &path, matches));
            }
        }
        matcher_on
    }

    fn account(&mut self, origin: &Origin, spec: &AccountSpec) -> AccountTerms {
        let mut elsewhere = Vec::new();
        for (cluster, own) in &spec.account_on {
            let path = origin.path.at("account_on").at(cluster);
            elsewhere
                .extend(self.cluster(origin.file, &path, cluster).map(|local| (local, path, own)));
        }
        let groups = &self.tree.groups;
        let delegated_qos = origin.delegated_by.map(|by| {
            let mut above = [by].into_iter().chain(Group::ancestors(groups, by));
            let list = above.find_map(|at| groups[at].account.fields.get(QOS));
            list.into_iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
        });
        let mut checker =
            AccountChecker { document: &mut self.files.documents[origin.file], delegated_qos };
        let mut terms =
            AccountTerms { delegated_by: origin.delegated_by, ..checker.terms(&origin.path, spec) };
        for (cluster, path, own) in elsewhere {
            terms.fields_on.insert(cluster, checker.fields(&path, &own.association));
        }
        terms
    }

    /// What this file's site calls the cluster that the key at `path` names.
    fn cluster(&mut self, file: usize, path: &Path, cluster: &str) -> Option<String> {
        let document = &mut self.files.documents[file];
        let place = document.key_place(path);
        let (site, local) = match (self.site, cluster.split_once('/')) {
            (None, None) => {
                let hint = format!("write `SITE/{cluster}`");
                document.key_error(path, "a federation has no clusters of its own", hint);
                return None;
            }
            (Some(own), Some((site, short))) if site == own => (site, short),
            (_, Some((site, _))) => (site, cluster),
            (Some(own), None) => (own, cluster),
        };
        // One site's unreadable file must not stop its whole federation.
        if self.site.is_some() || self.catalog.may_tell(site) {
            self.catalog.cluster(document, place, site, cluster);
        }
        // Renaming the cluster over there would make this file invalid.
        if self.site.is_some_and(|own| own != site) {
            self.tree.needs.insert(site.to_owned());
        }
        Some(local.to_owned())
    }

    fn delegate(&mut self, name: &str, origin: &Origin, parent: usize) {
        let place = self.files.documents[origin.file].place(&origin.path.at("subgroups_from"));
        let file = match self.delegated_file(name, &place, parent) {
            Ok(file) => file,
            Err(error) => {
                self.tree.incomplete = true;
                return self.files.documents[origin.file].report(*error);
            }
        };
        self.tree.files.insert(file, Some(place));
        let Some(content) = self.files.contents[file].clone() else {
            self.tree.incomplete = true;
            return;
        };
        for (key, specs) in [("groups", &content.groups), ("subgroups", &content.subgroups)] {
            let section = Origin { file, path: Path::root().at(key), delegated_by: Some(parent) };
            self.add_all(&section, specs, Some(parent));
        }
    }

    fn delegated_file(
        &self,
        name: &str,
        place: &Place,
        parent: usize,
    ) -> Result<usize, Box<Diagnostic>> {
        let error = |message, hint: &str| Diagnostic::error(place.clone(), message, hint);
        let Some(file) = self.files.position(name) else {
            let hint = match name.contains('/') {
                true => "put it beside this file: other directories are not read".to_owned(),
                false => did_you_mean(name, self.files.names.iter().copied()),
            };
            return Err(error(format!("the policy directory has no file `{name}`"), &hint).into());
        };
        let document = &self.files.documents[file];
        let mut above = Group::ancestors(&self.tree.groups, parent).chain([parent]);
        let is_circle = above.any(|group| self.tree.origins[group].file == file);
        let whole =
            ["site", "federation"].into_iter().find(|key| document.mentions(&Path::root().at(key)));
        let (message, hint) = match (self.tree.files.get(&file), whole) {
            _ if is_circle => (
                format!(
                    "the tree is circular: `{name}` is above `{}` already",
                    self.tree.groups[parent].name
                ),
                "a file may delegate only to files below it",
            ),
            (_, Some(key)) => (
                format!("`{name}` is the file of a {key}"),
                "name a file that holds `groups` and nothing else",
            ),
            (Some(_), None) => {
                (format!("`{name}` is named twice"), "give each group a file of its own")
            }
            (None, None) => return Ok(file),
        };
        let first = self.tree.files.get(&file).cloned().flatten();
        let other =
            first.unwrap_or_else(|| document.place(&Path::root().at(whole.unwrap_or_default())));
        Err(error(message, hint).with_other(other).into())
    }
}
