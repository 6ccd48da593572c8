//! The keys of a sharing rule.

use std::collections::{BTreeSet, HashMap};

use fairsync_model::hostlist::{self, MOST_NODES};
use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, OnRemove};

use super::Checker;
use crate::document::{Number, Path, Resource};
use crate::syntax::{DynamicSpec, KindSpec, OwnerSpec, RuleSpec, SiteFile};
use crate::{Member, Nodes, Owner, Rate};

const DEFAULT_RATE: Decimal = Decimal::from_millionths(200_000);

impl Checker<'_> {
    /// The terms of those of `groups` that own nodes, in their order.
    pub(super) fn sharing(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        groups: &[Member],
    ) -> Option<Vec<Owner>> {
        self.require(path, "owners", "`owners: {GROUP: {nodes: \"node[001-100]\"}}`");
        if rule.on_remove == Some(OnRemove::Restore) {
            let message = "nodes keep their last groups, so there is nothing to restore";
            let hint = "remove it; to end sharing, first merge `rate: 0`";
            self.document.error(&path.at("on_remove"), message, hint);
        }
        for member in groups.iter().filter(|member| member.object.contains('.')) {
            let message = format!("`{}` is a subgroup, and cannot share nodes", member.object);
            let hint = "name its top-level group, or leave it out of the rule's `groups`";
            self.document.error(&path.at("objects").at(&member.group), message, hint);
        }
        let usual = self.rate(path, rule.rate, rule.dynamic.as_ref());
        let mut listed = HashMap::new();
        let mut owners = Vec::new();
        for member in groups {
            let Some(spec) = rule.owners.get(&member.group) else { continue };
            let path = path.at("owners").at(&member.group);
            let nodes = self.nodes(&path.at("nodes"), spec, &member.group, &mut listed);
            let own = self.rate(&path, spec.rate, spec.dynamic.as_ref());
            let rate = own.or(usual).unwrap_or(Rate::Fixed(DEFAULT_RATE));
            let guests = self.guests(&path.at("guests"), spec, member, groups);
            owners.push(nodes.map(|nodes| Owner { nodes, rate, guests }));
        }
        owners.into_iter().collect()
    }

    fn rate(
        &mut self,
        path: &Path,
        fixed: Option<Number>,
        dynamic: Option<&DynamicSpec>,
    ) -> Option<Rate> {
        let Some(dynamic) = dynamic else { return fixed.map(|rate| Rate::Fixed(rate.0)) };
        self.forbid(path, &["rate"], "beside `dynamic`, which works the rate out");
        let min = dynamic.min.map_or(Decimal::ZERO, |min| min.0);
        let max = dynamic.max.map_or(Decimal::ONE, |max| max.0);
        self.check_order(&path.at("dynamic"), min, max);
        Some(Rate::Dynamic { min, max })
    }

    /// `listed` holds the owner of each name so far.
    fn nodes<'g>(
        &mut self,
        path: &Path,
        spec: &OwnerSpec,
        group: &'g str,
        listed: &mut HashMap<String, &'g str>,
    ) -> Option<Nodes> {
        let mut nodes = Nodes::default();
        for (index, list) in spec.nodes.as_ref()?.0.iter().enumerate() {
            let room = MOST_NODES.saturating_sub(listed.len());
            let counts = hostlist::items(&list.0).flat_map(hostlist::count);
            self.document.spend(&path.at(index), Resource::NodeNames, counts.sum())?;
            if let Err(problem) = add_nodes(&mut nodes, &list.0, room) {
                let hint =
                    "write names, ranges such as \"bws[001-120]\", or patterns such as \"jn*\"";
                self.document.error(&path.at(index), problem, hint);
                return None;
            }
        }
        let taken = |name: &String| Some((name.clone(), listed.insert(name.clone(), group)?));
        let clashes: Vec<_> = nodes.names.iter().filter_map(taken).collect();
        if let Some((_, other)) = clashes.first() {
            let names = hostlist::compress(clashes.iter().map(|(name, _)| name));
            let message = format!("`{other}` and `{group}` both own {}", excerpt(&names, 100));
            self.document.error(path, message, "a node has one owner; take it out of one list");
        }
        Some(nodes)
    }

    fn guests(
        &mut self,
        path: &Path,
        spec: &OwnerSpec,
        owner: &Member,
        groups: &[Member],
    ) -> BTreeSet<String> {
        for (index, name) in spec.guests.iter().flatten().enumerate() {
            let path = path.at(index);
            let is_known = self.known_group(self.document.place(&path), name);
            if is_known && groups.iter().all(|member| member.group != name.0) {
                let hint = "add it to the rule's `groups`, or remove this entry";
                self.document.error(&path, format!("the rule does not cover `{}`", name.0), hint);
            }
        }
        let is_welcome = |member: &&Member| {
            member.group != owner.group
                && spec.guests.as_ref().is_none_or(|all| all.iter().any(|n| n.0 == member.group))
        };
        groups.iter().filter(is_welcome).map(|member| member.object.clone()).collect()
    }

    /// Only one rule can see to it that a node has one owner.
    pub(super) fn report_rival_sharing_rules(&mut self, file: &SiteFile) {
        let path = |index: usize| Path::root().at("rules").at(index).at("obs");
        let mut seen = HashMap::new();
        for (index, rule) in file.rules.iter().enumerate() {
            let (Some(KindSpec::Sharing), Some(obs)) = (rule.kind, &rule.obs) else { continue };
            let cluster = self.local_name(obs);
            if let Some(first) = seen.insert(cluster, index) {
                let message = format!("two rules share the nodes of `{cluster}`");
                let hint = "put all of its owners into one rule";
                self.document.clash(&path(index), &path(first), message, hint);
            }
        }
    }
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
