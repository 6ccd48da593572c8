//! Reading one page's worth from the ledger, with a bound on the work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use fairsync_engine::Policy;
use fairsync_engine::ledger::{Pin, RecordedPlan, Result};
use fairsync_engine::source::Loaded;
use fairsync_model::{Decimal, Plan, Standing, Usage};
use fairsync_planner::{query, standings};
use fairsync_reports::site::{Moment, Past, Range, Share};

use super::response::Failure;
use crate::Context;

/// A plot samples the plans at the ends of this many equal parts of its range.
const PARTS: i64 = 120;
const TIME_FOR_PLOTS: Duration = Duration::from_secs(5);
const TIME_FOR_A_SERVER: Duration = Duration::from_secs(3);
const MOST_CHANGES: usize = 30;
/// The journal has no index by group, so a group's changes are looked for among this many.
const MOST_SEARCHED: usize = 5_000;

pub struct Reader<'a> {
    context: &'a Context,
    /// By revision; none if it is not kept, or is not valid to this version.
    policies: BTreeMap<String, Option<Arc<Policy>>>,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context) -> Self {
        let in_force = context.board.borrow().policy.clone();
        let policies = in_force.map(|policy| (policy.revision.clone(), Some(policy)));
        Self { context, policies: policies.into_iter().collect() }
    }

    pub async fn moment(&mut self, pin: Pin) -> Result<Option<Moment>> {
        self.read(pin, true).await
    }

    pub async fn moment_of(&mut self, group: &str, pin: Pin) -> Result<Moment, Failure> {
        let missing = || Failure::NotFound("no plan was recorded by that time".to_owned());
        let mut moment = self.moment(pin).await?.ok_or_else(missing)?;
        moment.keep_groups(|name| name == group);
        if moment.plan.settings.is_empty() {
            let at = fairsync_model::stamp(moment.plan.at);
            return Err(Failure::NotFound(format!("no rule covers `{group}` in the plan of {at}")));
        }
        Ok(moment)
    }

    /// The past of the `plotted` groups, and the changes of `group` or of all.
    pub async fn past(
        &mut self,
        range: Range,
        plotted: &BTreeSet<&str>,
        group: Option<&str>,
    ) -> Result<Past> {
        let (began, length) = (Instant::now(), (range.to - range.from).num_seconds());
        let (mut moments, mut is_cut_short) = (Vec::<Moment>::new(), false);
        for part in (0..=PARTS).rev() {
            let time = range.from + TimeDelta::seconds(length * part / PARTS);
            if moments.last().is_some_and(|later| later.plan.at <= time) {
                continue;
            }
            if began.elapsed() > TIME_FOR_PLOTS {
                is_cut_short = true;
                break;
            }
            let Some(mut moment) = self.read(Pin::At(time), false).await? else { break };
            moment.keep_groups(|name| plotted.contains(name));
            moments.push(moment);
        }
        moments.reverse();

        let searched = if group.is_some() { MOST_SEARCHED } else { MOST_CHANGES + 1 };
        let (ledger, site) = (&self.context.ledger, &self.context.config.site);
        let mut changes = ledger.last_changes(site, range.from, range.to, searched).await?;
        let may_have_more = changes.len() == searched;
        changes.retain(|entry| group.is_none_or(|group| entry.group == group));
        let has_more_changes = may_have_more || changes.len() > MOST_CHANGES;
        changes.truncate(MOST_CHANGES);
        Ok(Past { range, moments, is_cut_short, changes, has_more_changes })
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

    async fn policy(&mut self, id: &str) -> Result<Option<Arc<Policy>>> {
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
        // One group alone always has all of everything.
        for rule in policy.rules.iter().filter(|rule| rule.members.len() > 1) {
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

fn total(all: &[&Standing], amount: fn(&Standing) -> Option<Decimal>) -> Decimal {
    let amounts = all.iter().copied().filter_map(amount).map(Decimal::millionths);
    Decimal::from_millionths(amounts.fold(0, i128::saturating_add))
}
