//! The files of a policy directory, and what each is for.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use indexmap::IndexMap;

use crate::Diagnostic;
use crate::document::{Document, Path};
use crate::group_syntax::GroupSpec;
use crate::syntax::SiteFile;

/// Three lists in one order, so that any file's content can be read while another is reported on.
pub struct Files<'a> {
    pub names: Vec<&'a str>,
    /// Nothing where the file cannot be read.
    pub contents: Vec<Option<Rc<SiteFile>>>,
    pub documents: Vec<Document>,
    /// Some file cannot be read, so what seems to be missing may be in it.
    pub incomplete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Site,
    Federation,
    /// Named by a `subgroups_from`.
    Delegated,
}

impl Files<'_> {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| *known == name.strip_prefix("./").unwrap_or(name))
    }

    /// Each file's role, if it can be read. Reports the keys that it lacks or may not have.
    pub fn roles(&mut self) -> Vec<Option<Role>> {
        let mut named = BTreeSet::new();
        for content in self.contents.iter().flatten() {
            delegations(&content.groups, &mut named);
            delegations(&content.subgroups, &mut named);
        }
        let delegated: BTreeSet<_> = named.iter().filter_map(|name| self.position(name)).collect();
        let is_any_lost = self.incomplete || named.iter().any(|name| self.position(name).is_none());
        let role =
            |(position, (document, content)): (usize, (&mut Document, &Option<Rc<SiteFile>>))| {
                content.as_ref()?;
                let has = |key: &str| document.mentions(&Path::root().at(key));
                // The file that names it may be the one that cannot be read, or misspell it.
                let may_be_named = is_any_lost && !has("clusters") && !has("rules");
                let role = match (has("site"), has("federation")) {
                    (false, true) => Role::Federation,
                    (false, false) if delegated.contains(&position) || may_be_named => {
                        Role::Delegated
                    }
                    _ => Role::Site,
                };
                check_keys(document, role);
                Some(role)
            };
        self.documents.iter_mut().zip(&self.contents).enumerate().map(role).collect()
    }

    /// By name, the file of each site or federation. A name that two files have is reported.
    pub fn defining(
        &mut self,
        key: &str,
        name: impl Fn(&SiteFile) -> Option<&str>,
    ) -> BTreeMap<String, Vec<usize>> {
        let path = Path::root().at(key);
        let mut files = BTreeMap::<_, Vec<usize>>::new();
        for (position, content) in self.contents.iter().enumerate() {
            let Some(name) = content.as_deref().and_then(&name) else { continue };
            let known = files.entry(name.to_owned()).or_default();
            if let Some(other) = known.last().map(|&other| self.documents[other].place(&path)) {
                let document = &mut self.documents[position];
                let message = format!("the {key} `{name}` is defined twice");
                let hint = format!("a {key} has one file: merge the two, or rename one {key}");
                document.report(
                    Diagnostic::error(document.place(&path), message, hint).with_other(other),
                );
            }
            known.push(position);
        }
        files
    }

    /// Frees the groups of a site that has been checked. No other site can use its file.
    pub fn forget_groups(&mut self, site: usize) {
        self.documents[site].forget("groups");
        if let Some(content) = self.contents[site].as_mut().and_then(Rc::get_mut) {
            content.groups = IndexMap::new();
        }
    }
}

fn delegations<'a>(groups: &'a IndexMap<String, GroupSpec>, named: &mut BTreeSet<&'a str>) {
    for group in groups.values() {
        named.extend(group.subgroups_from.as_deref());
        delegations(&group.subgroups, named);
    }
}

fn check_keys(document: &mut Document, role: Role) {
    let root = Path::root();
    let mut require = |key: &str, about: &str| {
        if !document.mentions(&root.at(key)) {
            document.key_error(
                &root,
                format!("`{key}` is missing"),
                format!("add `{key}`. {about}"),
            );
        }
    };
    if role != Role::Delegated {
        require("version", "The version of the policy language: 1.");
    }
    match role {
        Role::Site => {
            let about = "The site's name. A file of groups alone needs `federation`, or a `subgroups_from` that names it.";
            require("site", about);
            document.forbid(&root, &["federation"], "beside `site`; a site joins one with `use`");
            document.forbid(
                &root,
                &["subgroups"],
                "at the top of a site's file, which has `groups`",
            );
        }
        Role::Federation => {
            require("groups", "The groups that its sites share.");
            let of_sites = ["use", "subgroups", "clusters", "rules", "overrides", "apel"];
            document.forbid(
                &root,
                &of_sites,
                "in a federation's file, which holds groups and a unit",
            );
        }
        Role::Delegated => {
            if document.mentions(&root.at("subgroups")) {
                document.forbid(&root, &["groups"], "beside `subgroups`");
            } else if !document.mentions(&root.at("groups")) {
                let hint = "add them; to have no subgroups on purpose, write `groups: {}`";
                document.key_error(&root, "`groups` is missing", hint);
            }
            let of_others = ["use", "unit", "clusters", "rules", "overrides", "apel"];
            document.forbid(
                &root,
                &of_others,
                "in a delegated file, which only divides its group's part",
            );
        }
    }
}
