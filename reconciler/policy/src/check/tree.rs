//! The tree of groups while it is checked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::document::Path;
use crate::{Group, Place};

/// Every group that is named, faulty ones too.
#[derive(Clone, Default)]
pub struct Tree {
    pub groups: Vec<Group>,
    /// For each group.
    pub(super) origins: Vec<Origin>,
    /// The files that it is made of, each with the `subgroups_from` that names it, if one does.
    pub files: BTreeMap<usize, Option<Place>>,
    /// Some part could not be read, so a group may exist that is not listed.
    pub incomplete: bool,
    /// Other sites whose clusters a `match_on` of the site's own names.
    pub needs: BTreeSet<String>,
    pub(super) positions: HashMap<String, usize>,
}

/// Where a group is written.
#[derive(Clone)]
pub(super) struct Origin {
    pub file: usize,
    pub path: Path,
    /// The group whose `subgroups_from` names that file.
    pub delegated_by: Option<usize>,
}

impl Tree {
    /// A federation's tree as one site sees it: its own clusters go by their short names.
    pub fn at_site(&self, site: &str) -> Self {
        let prefix = format!("{site}/");
        let mut tree = self.clone();
        for group in &mut tree.groups {
            shorten(&mut group.matcher_on, &prefix);
            if !group.account.fields_on.is_empty() {
                shorten(&mut Arc::make_mut(&mut group.account).fields_on, &prefix);
            }
        }
        tree
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

fn shorten<T>(by_cluster: &mut BTreeMap<String, T>, prefix: &str) {
    let local =
        |(name, own): (String, T)| (name.strip_prefix(prefix).unwrap_or(&name).to_owned(), own);
    *by_cluster = std::mem::take(by_cluster).into_iter().map(local).collect();
}
