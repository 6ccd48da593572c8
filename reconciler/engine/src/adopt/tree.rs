//! A cluster's accounts or groups, as a policy's tree.

use std::collections::BTreeMap;

use fairsync_model::text::some_of;
use fairsync_model::{Decimal, SlurmSetting, Value};
use fairsync_policy::DEEPEST_TREE;
use fairsync_yaml::scalar;

use super::text::section;

/// By object.
pub type Values = BTreeMap<String, Value>;

#[derive(Default)]
pub struct Tree {
    /// The groups below each. Those at the top are below `None`.
    children: BTreeMap<Option<String>, Vec<String>>,
    /// Each group, before those below it.
    pub names: Vec<String>,
    pub shares: Values,
    pledges: Values,
    /// By group, its further keys. Empty unless an accounts rule takes them over.
    pub accounts: BTreeMap<String, String>,
}

impl Tree {
    /// Without the root, which competes with nothing.
    pub fn new(parents: &BTreeMap<String, String>, notes: &mut Vec<String>) -> Self {
        let (mut tree, mut too_deep) = (Self::default(), Vec::new());
        for (name, parent) in parents {
            let above = std::iter::successors(Some(parent), |above| parents.get(*above));
            if above.take(DEEPEST_TREE + 1).count() > DEEPEST_TREE {
                too_deep.push(name);
                continue;
            }
            let parent = parents.contains_key(parent).then(|| parent.clone());
            tree.children.entry(parent).or_default().push(name.clone());
        }
        if !too_deep.is_empty() {
            let names = some_of(&too_deep);
            notes.push(format!(
                "a tree has at most {DEEPEST_TREE} levels, which leaves out {names}"
            ));
        }
        tree.names = tree.below(None);
        tree
    }

    pub fn flat(names: Vec<String>) -> Self {
        Self { children: [(None, names.clone())].into(), names, ..Self::default() }
    }

    /// Whether an accounts rule writes the setting, and not a fixed one.
    pub fn manages(&self, setting: &str) -> bool {
        !self.accounts.is_empty() && setting == SlurmSetting::Fairshare.name()
    }

    fn children(&self, parent: Option<&String>) -> &[String] {
        self.children.get(&parent.cloned()).map_or(&[], Vec::as_slice)
    }

    fn below(&self, parent: Option<&String>) -> Vec<String> {
        let branch = |name: &String| [vec![name.clone()], self.below(Some(name))].concat();
        self.children(parent).iter().flat_map(branch).collect()
    }

    /// Dynamic quotas divide what static ones leave, as shares do after pledges.
    pub fn share_by_quotas(&mut self, fixed: &Values, dynamic: &Values) {
        for siblings in self.children.values() {
            let has_fractions =
                siblings.iter().any(|name| dynamic.contains_key(name) && !fixed.contains_key(name));
            for name in siblings {
                let (list, value) = match (fixed.get(name), dynamic.get(name)) {
                    (Some(cores), _) if has_fractions => (&mut self.pledges, cores.clone()),
                    (Some(part), _) | (None, Some(part)) => (&mut self.shares, part.clone()),
                    (None, None) => (&mut self.shares, Value::whole(0)),
                };
                list.insert(name.clone(), value);
            }
        }
    }

    /// The total that the shares split into just these values, if there is one.
    pub fn total(&self, values: &Values, are_fractions: bool) -> Option<Decimal> {
        let number = |name: &String| values.get(name)?.number();
        let sum = |names: &[String]| {
            let sum: Option<i128> = names.iter().map(|name| Some(number(name)?.millionths())).sum();
            sum.filter(|&sum| sum > 0).map(Decimal::from_millionths)
        };
        let adds_up = |(parent, below): (&Option<String>, &Vec<String>)| match (parent, sum(below))
        {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(_), Some(sum)) if are_fractions => sum == Decimal::ONE,
            (Some(parent), sum) => sum == number(parent),
        };
        sum(self.children(None))
            .filter(|_| *values == self.shares && self.children.iter().all(adds_up))
    }

    /// The entries of `groups`, or of a parent's `subgroups`.
    pub fn yaml(&self, parent: Option<&String>) -> String {
        let group = |name: &String| {
            let own = [("share", &self.shares), ("pledge", &self.pledges)].into_iter();
            let own = own.filter_map(|(key, all)| Some(format!("{key}: {}\n", all.get(name)?)));
            let body = own.collect::<String>()
                + self.accounts.get(name).map_or("", String::as_str)
                + &section("subgroups", &self.yaml(Some(name)));
            if body.is_empty() { format!("{}: {{}}\n", scalar(name)) } else { section(name, &body) }
        };
        self.children(parent).iter().map(group).collect()
    }
}
