//! `sharing`: the owners of a pool's nodes share some of them.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use fairsync_model::hostlist::{self, MOST_NODES};
use fairsync_model::text::excerpt;
use fairsync_model::{Allotment, Decimal, OnRemove, Setting, Span, glob_matches};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, MemberNote, Mistake, Terms};
use crate::check::{Checker, Draft};
use crate::digest::{DigestText, digested};
use crate::document::{Duration, Name, Named, Number, OneOrMany, Path, Resource, Text};
use crate::{Form, Member, Metering};

const DEFAULT_RATE: Decimal = Decimal::from_millionths(200_000);
const DEFAULT_SHARE_AFTER: Span = Span::from_seconds(600);

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    /// For sharing: the groups that own nodes.
    #[schemars(with = "Named<OwnerSpec>", extend("minProperties" = 1))]
    owners: IndexMap<String, OwnerSpec>,
    /// For sharing: the part of its cores that an owner shares. Default: 0.2.
    #[schemars(extend("maximum" = 1))]
    rate: Option<Number>,
    /// For sharing: an owner shares what its own jobs do not need, within these bounds.
    dynamic: Option<DynamicSpec>,
    /// For sharing: how long cores must have been spare before more are shared. Default: 10m.
    share_after: Option<Duration>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["nodes"]))]
pub struct OwnerSpec {
    /// Host lists such as "bws[001-120]", or patterns such as "jn*".
    pub nodes: Option<OneOrMany<Text>>,
    /// The part of its cores that it shares. Default: as the rule says.
    #[schemars(extend("maximum" = 1))]
    pub rate: Option<Number>,
    /// It shares what its own jobs do not need, within these bounds.
    pub dynamic: Option<DynamicSpec>,
    /// Who may run on its shared nodes. Default: the rule's other groups.
    #[schemars(extend("uniqueItems" = true))]
    pub guests: Option<Vec<Name>>,
    /// Jobs with no group, such as monitoring probes, may run on all of its nodes. Default: false.
    pub admit_ungrouped: Option<bool>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct DynamicSpec {
    /// The rate of a busy owner. Default: 0.
    #[schemars(extend("maximum" = 1))]
    pub min: Option<Number>,
    /// The rate of an idle owner. Default: 1.
    #[schemars(extend("maximum" = 1))]
    pub max: Option<Number>,
}

/// The terms on which one group shares its nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub nodes: Nodes,
    pub rate: Rate,
    /// The guests' names in the pool.
    pub guests: BTreeSet<String>,
}

/// The part of its cores that an owner shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    Fixed(Decimal),
    /// What the owner's own jobs do not need, within these bounds.
    Dynamic {
        min: Decimal,
        max: Decimal,
    },
}

/// Names and patterns in lower case. Each may be a node's full name, or its first label.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nodes {
    pub names: BTreeSet<String>,
    pub patterns: Vec<String>,
}

/// How closely an owner names a node. The closest one owns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Pattern,
    ShortName,
    FullName,
}

impl Nodes {
    pub fn claim(&self, node: &str) -> Option<Claim> {
        let short = hostlist::short_name(node);
        let fits = |pattern: &String| glob_matches(pattern, node) || glob_matches(pattern, short);
        if self.names.contains(node) {
            Some(Claim::FullName)
        } else if self.names.contains(short) {
            Some(Claim::ShortName)
        } else {
            self.patterns.iter().any(fits).then_some(Claim::Pattern)
        }
    }
}

impl fmt::Display for Nodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = (!self.names.is_empty()).then(|| hostlist::compress(&self.names));
        f.write_str(&names.into_iter().chain(self.patterns.clone()).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(rate) => rate.fmt(f),
            Self::Dynamic { min, max } => write!(f, "{min} to {max} by demand"),
        }
    }
}

impl KindKeys for Keys {
    type Checked = Vec<Owner>;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Vec<Owner>> {
        let (path, groups) = (rule.path, &rule.members);
        checker.check_group_keys(&path.at("owners"), groups);
        checker.require(path, "owners", "`owners: {GROUP: {nodes: \"node[001-100]\"}}`");
        if rule.on_remove == Some(OnRemove::Restore) {
            let message = "nodes keep their last groups, so there is nothing to restore";
            let hint = "remove it; to end sharing, first merge `rate: 0`";
            checker.document.error(&path.at("on_remove"), message, hint);
        }
        for member in groups.iter().filter(|member| member.object.contains('.')) {
            let message = format!("`{}` is a subgroup, and cannot share nodes", member.object);
            let hint = "name its top-level group, or leave it out of the rule's `groups`";
            checker.document.error(&path.at("objects").at(&member.group), message, hint);
        }
        let usual = rate(checker, path, self.rate, self.dynamic.as_ref());
        let mut listed = HashMap::new();
        let mut owners = Vec::new();
        for member in groups {
            let Some(spec) = self.owners.get(&member.group) else { continue };
            let path = path.at("owners").at(&member.group);
            let nodes = nodes(checker, &path.at("nodes"), spec, &member.group, &mut listed);
            let own = rate(checker, &path, spec.rate, spec.dynamic.as_ref());
            let rate = own.or(usual).unwrap_or(Rate::Fixed(DEFAULT_RATE));
            let guests = guests(checker, &path.at("guests"), spec, member, groups);
            owners.push(nodes.map(|nodes| Owner { nodes, rate, guests }));
        }
        rule.members.retain(|member| self.owners.contains_key(&member.group));
        rule.guards.decrease_after = match &self.share_after {
            None => Some(DEFAULT_SHARE_AFTER),
            Some(wait) if wait.is_zero() => None,
            Some(wait) => Duration::read(Some(wait), checker.document, &path.at("share_after")),
        };
        owners.into_iter().collect()
    }

    fn copies_of_groups(&self) -> usize {
        1 + self.owners.values().filter(|owner| owner.guests.is_none()).count()
    }

    fn reserves(setting: Setting) -> bool {
        setting == Setting::SHARED_GROUPS
    }

    fn misfit(&self, _: Setting, name: &str, _: Option<bool>) -> Option<Mistake> {
        let hint = "write `set: node.shared_groups`, on an htcondor cluster";
        Some((format!("a sharing rule cannot set `{name}`"), hint))
    }

    /// Only one rule can see to it that a node has one owner.
    fn rivalry(&self, cluster: &str) -> Option<Mistake> {
        let hint = "put all of its owners into one rule";
        Some((format!("two rules share the nodes of `{cluster}`"), hint))
    }
}

fn rate(
    checker: &mut Checker,
    path: &Path,
    fixed: Option<Number>,
    dynamic: Option<&DynamicSpec>,
) -> Option<Rate> {
    let Some(dynamic) = dynamic else { return fixed.map(|rate| Rate::Fixed(rate.0)) };
    checker.document.forbid(path, &["rate"], "beside `dynamic`, which works the rate out");
    let min = dynamic.min.map_or(Decimal::ZERO, |min| min.0);
    let max = dynamic.max.map_or(Decimal::ONE, |max| max.0);
    checker.check_order(&path.at("dynamic"), min, max);
    Some(Rate::Dynamic { min, max })
}

/// `listed` holds the owner of each name so far.
fn nodes<'g>(
    checker: &mut Checker,
    path: &Path,
    spec: &OwnerSpec,
    group: &'g str,
    listed: &mut HashMap<String, &'g str>,
) -> Option<Nodes> {
    let mut nodes = Nodes::default();
    for (index, list) in spec.nodes.as_ref()?.0.iter().enumerate() {
        let room = MOST_NODES.saturating_sub(listed.len());
        let counts = hostlist::items(&list.0).flat_map(hostlist::count);
        checker.document.spend(&path.at(index), Resource::NodeNames, counts.sum())?;
        if let Err(problem) = add_nodes(&mut nodes, &list.0, room) {
            let hint = "write names, ranges such as \"bws[001-120]\", or patterns such as \"jn*\"";
            checker.document.error(&path.at(index), problem, hint);
            return None;
        }
    }
    let taken = |name: &String| Some((name.clone(), listed.insert(name.clone(), group)?));
    let clashes: Vec<_> = nodes.names.iter().filter_map(taken).collect();
    if let Some((_, other)) = clashes.first() {
        let names = hostlist::compress(clashes.iter().map(|(name, _)| name));
        let message = format!("`{other}` and `{group}` both own {}", excerpt(&names, 100));
        checker.document.error(path, message, "a node has one owner; take it out of one list");
    }
    Some(nodes)
}

fn guests(
    checker: &mut Checker,
    path: &Path,
    spec: &OwnerSpec,
    owner: &Member,
    groups: &[Member],
) -> BTreeSet<String> {
    for (index, name) in spec.guests.iter().flatten().enumerate() {
        let path = path.at(index);
        let is_known = checker.known_group(checker.document.place(&path), name);
        if is_known && groups.iter().all(|member| member.group != name.0) {
            let hint = "add it to the rule's `groups`, or remove this entry";
            checker.document.error(&path, format!("the rule does not cover `{}`", name.0), hint);
        }
    }
    let is_welcome = |member: &&Member| {
        member.group != owner.group
            && spec.guests.as_ref().is_none_or(|all| all.iter().any(|n| n.0 == member.group))
    };
    let ungrouped = (spec.admit_ungrouped == Some(true)).then(|| Allotment::NO_GROUP.to_owned());
    groups.iter().filter(is_welcome).map(|member| member.object.clone()).chain(ungrouped).collect()
}

fn add_nodes(nodes: &mut Nodes, list: &str, room: usize) -> Result<(), String> {
    if hostlist::items(list).next().is_none() {
        return Err("the list names no node".to_owned());
    }
    for item in hostlist::items(&list.to_ascii_lowercase()) {
        if !item.contains('*') {
            nodes.names.extend(hostlist::expand(item)?);
        } else if hostlist::check_name(&item.replace('*', "x")).is_ok() {
            nodes.patterns.push(item.to_owned());
        } else {
            return Err(format!("`{}` is not a host name with `*` in it", excerpt(item, 60)));
        }
        if nodes.names.len() > room {
            return Err(format!("the rule names more than {MOST_NODES} nodes"));
        }
    }
    Ok(())
}

impl<'a> Terms<'a> for &'a Vec<Owner> {
    fn digest(&self, text: &mut DigestText) {
        text.tuple("Sharing", &[self]);
    }

    fn follows_cluster(&self) -> bool {
        true
    }

    fn describe_member(&self, index: usize, _: Form, note: MemberNote) {
        let owner = &self[index];
        let guests: Vec<&str> = owner.guests.iter().map(String::as_str).collect();
        note("nodes", &owner.nodes);
        note("rate", &owner.rate);
        note("guests", &format_args!("[{}]", guests.join(", ")));
    }

    fn writes_numbers(&self) -> bool {
        false
    }

    fn wait_key(&self) -> &'static str {
        "share_after"
    }
}

pub fn meterings_mut(_: &mut [Owner]) -> Vec<&mut Metering> {
    Vec::new()
}

digested! {
    <Owner> |Owner { nodes, rate, guests }, text| {
        text.record("Owner", &[("nodes", nodes), ("rate", rate), ("guests", guests)]);
    };
    <Nodes> |Nodes { names, patterns }, text| {
        text.record("Nodes", &[("names", names), ("patterns", patterns)]);
    };
    <Rate> |rate, text| match rate {
        Rate::Fixed(rate) => text.tuple("Fixed", &[rate]),
        Rate::Dynamic { min, max } => text.record("Dynamic", &[("min", min), ("max", max)]),
    };
}
