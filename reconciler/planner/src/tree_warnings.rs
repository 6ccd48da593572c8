//! Ways in which a cluster's own tree of accounts or groups defeats a plan.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::HtcondorSetting::{DynamicQuota, Quota};
use fairsync_model::KubernetesSetting::Weight;
use fairsync_model::SlurmSetting::Fairshare;
use fairsync_model::text::some_of;
use fairsync_model::{
    Action, ClusterKind, Decimal, GROUP_ID, PARENT, PlannedSetting, Setting, Value,
};
use fairsync_policy::{Form, Group, GroupIndex, Policy, Rule};

use crate::Inputs;

/// HTCondor's name for the root of its tree.
const NO_GROUP: &str = "<none>";
/// A snapshot may come from a file, and hold a circle.
const DEEPEST: usize = 64;

/// The objects of one setting on one cluster, as the plan leaves them.
#[derive(Default)]
struct Tree<'a> {
    parents: BTreeMap<&'a str, &'a str>,
    values: BTreeMap<&'a str, &'a Value>,
    managed: BTreeSet<&'a str>,
}

pub fn about_trees(inputs: Inputs, settings: &[PlannedSetting]) -> Vec<String> {
    let mut rules = BTreeMap::<_, Vec<&Rule>>::new();
    for rule in inputs.policy.rules.iter().filter(|rule| !rule.is_terse) {
        rules.entry((&rule.cluster, &rule.setting)).or_default().push(rule);
    }
    let mut warnings = Vec::new();
    for ((cluster, name), rules) in rules {
        let tree = Tree::new(inputs, rules[0], settings);
        if tree.parents.is_empty() {
            continue;
        }
        let setting = rules[0].cluster_kind.setting(name);
        for rule in rules {
            let is_among_siblings = matches!(
                setting,
                Some(
                    Setting::Slurm(Fairshare)
                        | Setting::Htcondor(DynamicQuota)
                        | Setting::Kubernetes(Weight)
                )
            );
            let strangers = is_among_siblings.then(|| tree.strangers(inputs.policy, rule));
            let found = strangers.into_iter().flatten().chain(tree.bypassed(inputs.policy, rule));
            warnings.extend(found.map(|text| format!("rule {}: {text}", rule.name)));
        }
        let check = match setting {
            Some(Setting::Slurm(Fairshare)) => Tree::unmanaged_majority,
            Some(Setting::Htcondor(Quota)) => Tree::above_parent,
            Some(Setting::Htcondor(DynamicQuota)) => Tree::above_one,
            _ => continue,
        };
        let found =
            tree.siblings().into_iter().filter_map(|(parent, all)| check(&tree, parent, &all));
        warnings.extend(found.map(|text| format!("{name} on {cluster}: {text}")));
    }
    warnings
}

type Siblings<'a> = [(&'a str, Decimal)];

fn sum(siblings: &Siblings) -> Decimal {
    let numbers = siblings.iter().map(|(_, number)| number.millionths());
    Decimal::from_millionths(numbers.fold(0, i128::saturating_add))
}

fn place(parent: &str) -> String {
    if parent == NO_GROUP { "at the top".to_owned() } else { format!("under {parent}") }
}

impl<'a> Tree<'a> {
    fn new(inputs: Inputs<'a>, rule: &Rule, settings: &'a [PlannedSetting]) -> Self {
        let mut tree = Self::default();
        if let Some(reading) = inputs.cluster(rule).and_then(|c| c.settings.get(&rule.setting)) {
            tree.parents.extend(reading.parents.iter().map(|(own, above)| (&**own, &**above)));
            tree.values.extend(reading.values.iter().map(|(name, value)| (&**name, value)));
        }
        // A write lists a group, so its name says where it will be.
        let is_dotted = rule.cluster_kind == ClusterKind::Htcondor
            && rule.cluster_kind.setting(&rule.setting) != Some(Setting::SHARED_GROUPS);
        for one in
            settings.iter().filter(|s| s.cluster == rule.cluster && s.setting == rule.setting)
        {
            let object = one.object.as_str();
            tree.values.extend(one.desired.as_ref().map(|value| (object, value)));
            tree.managed.extend((one.action != Action::Release).then_some(object));
            if is_dotted {
                tree.parents.insert(object, object.rsplit_once('.').map_or(NO_GROUP, |(up, _)| up));
            }
        }
        tree
    }

    fn above(&self, object: &str) -> impl Iterator<Item = &'a str> {
        let parent = |object: &str| self.parents.get(object).copied();
        std::iter::successors(parent(object), move |above| parent(above)).take(DEEPEST)
    }

    /// The one whose part it competes for. An account with `Fairshare=parent` has no part.
    fn parent(&self, object: &str) -> Option<&'a str> {
        let passes =
            |name| matches!(self.values.get(name), Some(Value::Word(word)) if word == PARENT);
        self.above(object).find(|above| !passes(*above))
    }

    /// By parent, the objects that have a number, where the plan has a say in them or their parent.
    fn siblings(&self) -> BTreeMap<&'a str, Vec<(&'a str, Decimal)>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (&object, value) in &self.values {
            if let Some((parent, number)) = self.parent(object).zip(value.number()) {
                all.entry(parent).or_default().push((object, number));
            }
        }
        all.retain(|parent, below| self.managed.contains(parent) || self.manages_any(below));
        all
    }

    fn manages_any(&self, siblings: &Siblings) -> bool {
        siblings.iter().any(|(object, _)| self.managed.contains(object))
    }

    /// Objects that the rule takes for siblings, and the cluster does not.
    fn strangers(&self, policy: &Policy, rule: &Rule) -> Vec<String> {
        let is_as_given = rule.form == Form::AsGiven;
        if is_as_given && !rule.takes_tree_shares {
            return Vec::new();
        }
        let mut compared = BTreeMap::<_, BTreeMap<&str, &str>>::new();
        for family in rule.families() {
            for member in family.members.iter().map(|&index| &rule.members[index]) {
                // A share that is set as it is was never weighed against those of another branch.
                let branch = policy.groups[member.position].parent.filter(|_| is_as_given);
                if let Some(parent) = self.parent(&member.object) {
                    let one_each = compared.entry((family.parent, branch)).or_default();
                    one_each.entry(parent).or_insert(&member.object);
                }
            }
        }
        let warning = |one_each: BTreeMap<&str, &str>| {
            let named = one_each.iter().map(|(parent, own)| format!("{own} {}", place(parent)));
            format!(
                "it compares groups that have different parents on {} ({}), and {} counts only among siblings; declare that tree with `subgroups`, and cover the parents too",
                rule.cluster,
                some_of(&Vec::from_iter(named)),
                rule.setting
            )
        };
        compared.into_values().filter(|one_each| one_each.len() > 1).map(warning).collect()
    }

    /// Parents for which the jobs of their children do not count.
    fn bypassed(&self, policy: &Policy, rule: &Rule) -> Option<String> {
        let mut sources = rule.kind.meterings().flat_map(|metering| &metering.sources);
        let own = sources.find(|source| source.name == rule.cluster);
        let source = own.or_else(|| rule.kind.consumed()?.sources.first())?;
        let index = GroupIndex::on(&policy.groups, source);
        let counts_for = |object: &str, group: usize| {
            let found = index.find(&[(GROUP_ID.to_owned(), vec![object.to_owned()])].into());
            found.is_some_and(|at| {
                at == group || Group::ancestors(&policy.groups, at).any(|above| above == group)
            })
        };
        // Where a group goes by other keys than its object's name, its records cannot be foreseen.
        let named =
            rule.members.iter().filter(|member| counts_for(&member.object, member.position));
        let groups: BTreeMap<_, _> =
            named.map(|member| (&*member.object, member.position)).collect();
        let mut lost = BTreeMap::new();
        for &child in self.parents.keys() {
            for parent in self.above(child) {
                if groups.get(parent).is_some_and(|&group| !counts_for(child, group)) {
                    lost.entry(parent).or_insert(child);
                }
            }
        }
        let named =
            Vec::from_iter(lost.iter().map(|(parent, own)| format!("{own} under {parent}")));
        (!named.is_empty()).then(|| {
            format!(
                "usage of children on {} does not count for their parents ({}), which will seem to use too little; list the children under `subgroups`",
                rule.cluster,
                some_of(&named)
            )
        })
    }

    fn unmanaged_majority(&self, parent: &str, siblings: &Siblings) -> Option<String> {
        let all = sum(siblings);
        let (name, most) = siblings.iter().max_by_key(|(_, share)| share)?;
        let is_most = most.millionths() > all.millionths() / 2;
        (is_most && !self.managed.contains(name) && self.manages_any(siblings)).then(|| {
            format!("the unmanaged {name} holds {most} of the {all} shares under {parent}, so ours divide only the rest; add it to the policy, or raise ours")
        })
    }

    fn above_parent(&self, parent: &str, siblings: &Siblings) -> Option<String> {
        let (all, quota) = (sum(siblings), self.values.get(parent)?.number()?);
        (all > quota).then(|| {
            format!("the subgroups of {parent} have {all} together, above its own {quota}, so they cannot all get theirs; split a `total` over a tree of `subgroups`")
        })
    }

    fn above_one(&self, parent: &str, siblings: &Siblings) -> Option<String> {
        let all = sum(siblings);
        (all > Decimal::ONE && self.manages_any(siblings)).then(|| {
            format!("the fractions {} add up to {all}, so HTCondor will scale them down; keep them within 1", place(parent))
        })
    }
}
