//! Reading one page's worth from the ledger, with a bound on the work. Nothing leaves here that
//! the page's reader may not see.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use fairsync_engine::Policy;
use fairsync_engine::ledger::{JournalFilter, Pin, RecordedPlan, Result};
use fairsync_engine::source::Loaded;
use fairsync_model::{Amounts, Decimal, JournalEntry, Plan, Standing, Time, Usage};
use fairsync_planner::{query, standings};
use fairsync_policy::{Group, Rule};
use fairsync_reports::site::{Bookmark, Moment, Past, Share, Visit};

use super::changes::{self, Whose};
use super::response::Failure;
use super::sight::{Strangers, branches};
use crate::Context;

/// A plot samples the plans at the ends of this many equal parts of its range.
const PARTS: i64 = 120;
const TIME_FOR_PLOTS: Duration = Duration::from_secs(3);
const TIME_FOR_A_SERVER: Duration = Duration::from_secs(3);
const TIME_FOR_A_SEARCH: Duration = Duration::from_secs(3);

pub struct Reader<'a> {
    context: &'a Context,
    /// The policy in force, whose tree says which groups are below which.
    tree: Option<Arc<Policy>>,
    /// The only groups that may be seen, if there is such a limit.
    visible: Option<HashSet<String>>,
    /// By revision; none if it is not kept, or is not valid to this version.
    policies: BTreeMap<String, Option<Arc<Policy>>>,
}

impl<'a> Reader<'a> {
    /// With `own`, it reads only of those groups and the ones below them.
    pub async fn new(context: &'a Context, own: Option<BTreeSet<String>>) -> Result<Self> {
        let (tree, is_standby) = {
            let board = context.board.borrow();
            (board.policy.clone(), board.standby)
        };
        let policies = tree.iter().map(|policy| (policy.revision.clone(), Some(policy.clone())));
        let mut reader = Self { context, policies: policies.collect(), tree, visible: None };
        if (is_standby || reader.tree.is_none())
            && let Some(last) = context.ledger.plan_at(&context.config.site, None).await?
        {
            reader.tree = reader.policy(&last.plan.revision).await?;
        }
        reader.visible = own.map(|own| branches(reader.tree.as_deref(), own));
        Ok(reader)
    }

    pub fn sees(&self, group: &str) -> bool {
        self.visible.as_ref().is_none_or(|visible| visible.contains(group))
    }

    /// Refuses a group that may not be seen, be there such a group or not. Gives those above it
    /// that may, from the top down.
    pub fn admit(&self, group: &str) -> Result<Vec<String>, Failure> {
        if !self.sees(group) {
            return Err(Failure::Forbidden);
        }
        Ok(self.above(group).into_iter().rev().filter(|above| self.sees(above)).collect())
    }

    fn above(&self, group: &str) -> Vec<String> {
        let groups = self.tree.as_ref().map_or(&[][..], |policy| &policy.groups);
        let position = groups.iter().position(|one| one.name == group);
        let above = position.into_iter().flat_map(|position| Group::ancestors(groups, position));
        above.map(|above| groups[above].name.clone()).collect()
    }

    pub async fn moment(&mut self, pin: Pin) -> Result<Option<Moment>> {
        Ok(self.read(pin, true).await?.map(|moment| self.narrowed(moment, |_| true)))
    }

    /// The visit's group, those below it, and the balances that cover it. Nothing if it has none.
    pub async fn branch(&mut self, visit: &mut Visit, pin: Pin) -> Result<Option<Moment>> {
        let Some((group, whole)) = visit.group.as_ref().zip(self.read(pin, true).await?) else {
            return Ok(None);
        };
        let (below, above) = (branches(self.tree.as_deref(), [group.clone()]), self.above(group));
        let hidden = whole.plan.balances.iter().filter(|one| !self.sees(&one.group));
        let covering = hidden.filter(|one| above.contains(&one.group));
        let is_spent =
            covering.map(|one| one.amounts.as_ref().is_some_and(Amounts::is_spent)).max();
        let is_covering = |name: &str| above.iter().any(|above| above == name);
        let mut moment = self.narrowed(whole, |name| below.contains(name) || is_covering(name));
        moment.plan.settings.retain(|setting| below.contains(&setting.group));
        moment.shares.retain(|share| below.contains(&share.group));
        visit.remarks.extend(is_spent.map(|is_spent| {
            let state = if is_spent { "are spent, which holds it back" } else { "cover it too" };
            format!("The grants of a group above it {state}.")
        }));
        Ok(Some(moment).filter(|moment| is_spent.is_some() || !moment.groups().is_empty()))
    }

    fn narrowed(&self, mut moment: Moment, is_wanted: impl Fn(&str) -> bool) -> Moment {
        let strangers = self.strangers(moment.groups());
        moment.keep_groups(|name| self.sees(name) && is_wanted(name));
        strangers.inspect(|strangers| strangers.leave_moment(&mut moment));
        moment
    }

    /// Among the groups of all policies read so far, and `more`.
    fn strangers(&self, more: HashSet<&str>) -> Option<Strangers> {
        let groups = self.policies.values().flatten().flat_map(|policy| &policy.groups);
        Some(Strangers::new(groups.map(|group| &*group.name).chain(more), self.visible.as_ref()?))
    }

    /// A plan that a group was still in.
    pub async fn last_seen(&self, group: &str, past: &Past) -> Result<Option<Pin>> {
        if let Some(last) = past.moments.iter().rfind(|moment| moment.groups().contains(group)) {
            return Ok(Some(Pin::Exactly(last.plan.at, last.id)));
        }
        let filter =
            JournalFilter { group: Some(group.to_owned()), limit: Some(1), ..Default::default() };
        let search = self.context.ledger.journal(&self.context.config.site, &filter);
        let found = tokio::time::timeout(TIME_FOR_A_SEARCH, search).await.ok().transpose()?;
        Ok(found.and_then(|mut entries| entries.pop()).map(|entry| Pin::FirstOf(entry.time)))
    }

    /// The past of the groups that are plotted, and the visit's latest changes.
    pub async fn past(&mut self, visit: &Visit, is_plotted: impl Fn(&str) -> bool) -> Result<Past> {
        let range = visit.range;
        let (began, length) = (Instant::now(), (range.to - range.from).num_seconds());
        // From coarse to fine, so that the whole range is there when the time runs out.
        let mut parts = Vec::from_iter(0..=PARTS);
        parts.sort_by_key(|&part| (part != PARTS, Reverse(part.trailing_zeros())));
        let (mut moments, mut is_cut_short) = (Vec::<Moment>::new(), false);
        let mut known = Vec::<std::ops::RangeInclusive<Time>>::new();
        for part in parts {
            let time = range.from + TimeDelta::seconds(length * part / PARTS);
            if known.iter().any(|span| span.contains(&time)) {
                continue;
            }
            if began.elapsed() > TIME_FOR_PLOTS {
                is_cut_short = true;
                break;
            }
            let found = self.read(Pin::At(time), false).await?;
            known.push(found.as_ref().map_or(Time::MIN_UTC, |found| found.plan.at)..=time);
            let is_new = |found: &Moment| moments.iter().all(|other| other.id != found.id);
            if let Some(mut moment) = found.filter(is_new) {
                moment.keep_groups(|name| self.sees(name) && is_plotted(name));
                moments.push(only_numbers(moment));
            }
        }
        moments.sort_by_key(|moment| moment.plan.at);
        let (changes, older) = self.changes(visit, changes::FEW).await?;
        Ok(Past { range, moments, is_cut_short, changes, has_more_changes: older.is_some() })
    }

    /// Those of the visit's group and the ones below it, or else of all.
    pub async fn changes(
        &mut self,
        visit: &Visit,
        most: usize,
    ) -> Result<(Vec<JournalEntry>, Option<Bookmark>)> {
        let below = visit.group.clone().map(|group| branches(self.tree.as_deref(), [group]));
        let groups = below.as_ref().or(self.visible.as_ref());
        let is_wanted = |name: &str| groups.is_some_and(|groups| groups.contains(name));
        let whose = match groups.map(|groups| (groups.len(), groups.iter().next())) {
            None => Whose::All,
            Some((1, Some(only))) => Whose::One(only),
            Some(_) => Whose::Those(&is_wanted),
        };
        let (mut entries, older) = changes::read(self.context, visit, whose, most).await?;
        entries.retain(|entry| self.sees(&entry.group));
        if self.visible.is_some() {
            for entry in &entries {
                self.policy(&entry.revision).await?;
            }
        }
        if let Some(strangers) = self.strangers(HashSet::new()) {
            entries.iter_mut().for_each(|entry| strangers.leave_entry(entry));
        }
        Ok((entries, older))
    }

    async fn read(&mut self, pin: Pin, may_ask_servers: bool) -> Result<Option<Moment>> {
        let recorded = self.context.ledger.pinned_plan(&self.context.config.site, pin).await?;
        let Some(RecordedPlan { id, mut plan, .. }) = recorded else { return Ok(None) };
        plan.part_by_target();
        let shares = match self.policy(&plan.revision).await? {
            Some(policy) => self.shares(&policy, &plan, may_ask_servers).await,
            None => Vec::new(),
        };
        Ok(Some(Moment { id, plan, shares }))
    }

    pub async fn policy(&mut self, id: &str) -> Result<Option<Arc<Policy>>> {
        if !self.policies.contains_key(id) {
            let site = &self.context.config.site;
            let revision = self.context.ledger.revision(site, id).await?;
            let accepted = revision.and_then(|files| Loaded::from(files).accept(Some(site)).ok());
            self.policies.insert(id.to_owned(), accepted.map(|accepted| accepted.policy.into()));
        }
        Ok(self.policies[id].clone())
    }

    /// A plan records only the usage that it acts on, so what its groups consumed may have to be read.
    async fn shares(&self, policy: &Policy, plan: &Plan, may_ask_servers: bool) -> Vec<Share> {
        let mut shares = Vec::new();
        for rule in policy.rules.iter().filter(|rule| has_shares_to_show(policy, rule)) {
            let title = policy.title(rule);
            let Some(planned) = plan.rule(&title) else { continue };
            let at = planned.contributed.as_ref().map_or(plan.at, |usage| usage.to);
            let (mut usage, mut watched) = (Usage { at, tables: BTreeMap::new() }, None);
            if let Some(metering) = &rule.watched {
                let query = query(policy, metering, at);
                watched = Some((query.from, query.to));
                for source in &metering.sources {
                    let table = match self.context.config.peers.of(&source.name) {
                        None => self.context.ledger.usage(&query).await.ok(),
                        Some(server) if may_ask_servers => {
                            let asking =
                                tokio::time::timeout(TIME_FOR_A_SERVER, server.usage(&query));
                            asking.await.ok().and_then(Result::ok)
                        }
                        Some(_) => None,
                    };
                    let table = table.map(Arc::new).ok_or_else(|| "it was not read".to_owned());
                    usage.tables.insert((source.name.clone(), query.clone()), table);
                }
            }
            let all = standings(policy, rule, planned, &usage);
            if all.iter().all(|one| one.contributed_share.or(one.consumed_share).is_none()) {
                continue;
            }
            // A parent's amount includes those of the groups below it.
            let top = all.iter().zip(&rule.members).filter(|(_, member)| member.parent.is_none());
            let top: Vec<&Standing> = top.map(|(standing, _)| standing).collect();
            let totals = [total(&top, |one| one.contributed), total(&top, |one| one.consumed)];
            shares.extend(rule.members.iter().zip(all).map(|(member, standing)| Share {
                rule: title.clone(),
                group: member.group.clone(),
                standing,
                totals,
                watched,
            }));
        }
        shares
    }
}

fn has_shares_to_show(policy: &Policy, rule: &Rule) -> bool {
    // A budget or a grant is no part of a whole, and one group alone has all of everything.
    let says_what_is_due = rule.takes_tree_shares
        || rule.declared_shares().is_some()
        || rule.kind.contributed().is_some();
    let delivers_tree = |other: &Rule| other.takes_tree_shares && other.kind.consumed().is_some();
    let is_told_better = rule.takes_tree_shares
        && rule.watched.is_some()
        && policy.rules.iter().any(|other| other.cluster == rule.cluster && delivers_tree(other));
    says_what_is_due && rule.members.len() > 1 && !is_told_better
}

/// Without what no plot needs, since a page holds many.
fn only_numbers(mut moment: Moment) -> Moment {
    let plan = &mut moment.plan;
    (plan.rules, plan.warnings, plan.objects) = Default::default();
    plan.balances.shrink_to_fit();
    for setting in &mut plan.settings {
        setting.explanation = Vec::new();
    }
    moment
}

fn total(all: &[&Standing], amount: fn(&Standing) -> Option<Decimal>) -> Decimal {
    let amounts = all.iter().copied().filter_map(amount).map(Decimal::millionths);
    Decimal::from_millionths(amounts.fold(0, i128::saturating_add))
}
