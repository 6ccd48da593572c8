//! The real planner, run over recorded history with a state of its own.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fairsync_ledger::{Ledger, UsageSeries};
use fairsync_model::text::grouped;
use fairsync_model::{
    Backtest, Plan, Replay, ReplayedGroup, ReplayedRule, RuleUsage, Span, State, Time, Unreplayed,
    Usage, UsageQuery, UsageTable, Value,
};
use fairsync_planner::{Inputs, advance, plan, queries_of, standings};
use fairsync_policy::{Member, Metering, Policy, Rule};

use crate::remote::Peers;
use crate::{Error, Result};

const MOST_STEPS: i64 = 100_000;
/// Steps times settings, for one policy. Each takes about 160 bytes.
const MOST_POINTS: usize = 5_000_000;

const NOTES: [&str; 2] = [
    "A replay keeps the recorded jobs as they were. Under other values, other jobs would have run, so it shows what the policy would have set, and not what the groups would then have got.",
    "It starts with no values and no suspensions. Every write succeeds, late records count from the start, and so does each override, up to its end.",
];

const NO_VALUES: &str =
    "it only acts on spent grants; `fairsync statement --at` gives a past balance";
const NO_HISTORY: &str =
    "it follows the cluster's size, nodes, queues or capacity, of which there is no history";

pub struct History<'a> {
    pub ledger: &'a Ledger,
    pub peers: &'a Peers,
    pub from: Time,
    /// The last step is at this time or before.
    pub to: Time,
    pub step: Span,
}

/// A ledger's URL, empty for our own, and a query to it.
type Question = (String, UsageQuery);

/// What stays the same from step to step. One pass over the records answers all such questions.
fn timeless((origin, query): &Question) -> Question {
    (origin.clone(), UsageQuery { from: Time::UNIX_EPOCH, to: Time::UNIX_EPOCH, ..query.clone() })
}

impl History<'_> {
    pub async fn backtest(&self, head: &Policy, base: Option<&Policy>) -> Result<Backtest> {
        let steps = (self.to - self.from).num_seconds() / self.step.seconds() + 1;
        if self.to <= self.from || steps > MOST_STEPS {
            let most = grouped(MOST_STEPS);
            return Err(Error::Other(format!(
                "--to must be after --from, by at most {most} steps"
            )));
        }
        let times: Vec<Time> =
            (0..steps as i32).map(|n| self.from + self.step.delta() * n).collect();
        let rules = || base.into_iter().chain([head]).flat_map(|policy| &policy.rules);
        let stale = rules().map(|rule| rule.guards.stale_after.unwrap_or(Span::SECOND));
        let asked =
            base.into_iter().chain([head]).flat_map(|policy| self.questions(policy, self.from));
        let starts = asked.map(|((_, query), _)| query.from);
        let since =
            starts.chain(stale.map(|span| self.from - span.delta())).fold(self.from, Time::min);
        let copies = self.copy_peers(rules().collect(), since).await?;
        let changes = base.map(|base| fairsync_policy::changes(base, head)).unwrap_or_default();
        let base = match base {
            Some(base) => Some(self.replay(base, &times, since, &copies).await?),
            None => None,
        };
        let head_replay = self.replay(head, &times, since, &copies).await?;
        let mut notes = Vec::from(NOTES.map(str::to_owned));
        if self.step > Span::HOUR && rules().any(|rule| rule.guards.max_step.is_some()) {
            notes.push(format!(
                "max_step lets a value move once an hour, but here only once in {}, so values arrive later than they would.",
                self.step
            ));
        }
        Ok(Backtest {
            site: head.site.clone(),
            step: self.step,
            times,
            notes,
            changes,
            head: head_replay,
            base,
        })
    }

    /// By URL, a copy of each other ledger that `rules` read.
    async fn copy_peers(&self, rules: Vec<&Rule>, since: Time) -> Result<BTreeMap<String, Ledger>> {
        let mut copies = BTreeMap::new();
        let replayed = rules.into_iter().filter(|rule| !rule.follows_cluster());
        let sources: Vec<_> = replayed.flat_map(meterings).flat_map(|m| &m.sources).collect();
        for source in sources {
            if let Some(peer) = self.peers.of(&source.name)
                && !copies.contains_key(&peer.url)
            {
                let copy = peer.copy_since(since).await.map_err(Error::Other)?;
                copies.insert(peer.url.clone(), copy);
            }
        }
        Ok(copies)
    }

    async fn replay(
        &self,
        policy: &Policy,
        times: &[Time],
        since: Time,
        copies: &BTreeMap<String, Ledger>,
    ) -> Result<Replay> {
        let (live, rules): (Vec<_>, Vec<_>) = policy
            .rules
            .iter()
            .cloned()
            .partition(|rule| rule.follows_cluster() || rule.grants().is_some());
        let plain =
            rules.into_iter().map(|rule| Rule { accept_surplus: None, is_terse: true, ..rule });
        let policy = Policy { rules: plain.collect(), apel: None, ..policy.clone() };
        if times.len() * policy.rules.iter().map(|rule| rule.members.len()).sum::<usize>()
            > MOST_POINTS
        {
            let most = grouped(MOST_POINTS);
            return Err(Error::Other(format!(
                "that is more than {most} values; take a longer --step"
            )));
        }
        let mut feeds = self.feeds(&policy, times, since, copies).await?;
        let mut rules: Vec<_> = policy.rules.iter().map(|rule| blank(&policy, rule)).collect();
        let mut state = State::default();
        for &at in times {
            let mut usage = Usage { at, tables: BTreeMap::new() };
            for (question, clusters) in self.questions(&policy, at) {
                let table = feeds.get_mut(&timeless(&question)).and_then(Iterator::next);
                let (origin, query) = question;
                let table = Arc::new(UsageTable { origin, ..table.unwrap_or_default() });
                let answer = |cluster| ((cluster, query.clone()), Ok(table.clone()));
                usage.tables.extend(clusters.into_iter().map(answer));
            }
            let inputs = Inputs {
                policy: &policy,
                usage: &usage,
                snapshot: None,
                state: &state,
                at,
                ignore_guards: false,
            };
            let plan = plan(inputs);
            note(&policy, &plan, &usage, &mut rules);
            (state, _) = advance(state, None, plan);
        }
        let unreplayed = |rule: Rule| {
            let reason = if rule.grants().is_some() { NO_VALUES } else { NO_HISTORY };
            Unreplayed { rule: rule.name, reason: reason.to_owned() }
        };
        Ok(Replay {
            revision: policy.revision,
            rules,
            not_replayed: live.into_iter().map(unreplayed).collect(),
        })
    }

    /// What a step asks, and for which clusters.
    fn questions(&self, policy: &Policy, at: Time) -> BTreeMap<Question, Vec<String>> {
        let mut questions = BTreeMap::<_, Vec<_>>::new();
        let all = policy.rules.iter().flat_map(meterings);
        for (cluster, query) in all.flat_map(|metering| queries_of(policy, metering, at)) {
            let origin = self.peers.of(&cluster).map(|peer| peer.url.clone()).unwrap_or_default();
            questions.entry((origin, query)).or_default().push(cluster);
        }
        questions
    }

    /// By [`timeless`] question, the answers in the order in which the steps ask.
    async fn feeds(
        &self,
        policy: &Policy,
        times: &[Time],
        since: Time,
        copies: &BTreeMap<String, Ledger>,
    ) -> Result<BTreeMap<Question, UsageSeries>> {
        let mut windows = BTreeMap::<_, Vec<Range<Time>>>::new();
        for question in times.iter().flat_map(|&at| self.questions(policy, at).into_keys()) {
            windows.entry(timeless(&question)).or_default().push(question.1.from..question.1.to);
        }
        let mut feeds = BTreeMap::new();
        for ((origin, query), windows) in windows {
            let ledger = copies.get(&origin).unwrap_or(self.ledger);
            let series = ledger.usage_over_each(&query, windows, since).await?;
            feeds.insert((origin, query), series);
        }
        Ok(feeds)
    }
}

fn meterings(rule: &Rule) -> impl Iterator<Item = &Metering> {
    rule.kind.meterings().chain(&rule.watched)
}

fn blank(policy: &Policy, rule: &Rule) -> ReplayedRule {
    let group = |member: &Member| ReplayedGroup {
        group: member.group.clone(),
        parent: member.parent.map(|parent| rule.members[parent].group.clone()),
        ..ReplayedGroup::default()
    };
    ReplayedRule {
        rule: policy.title(rule),
        kind: rule.kind.name().to_owned(),
        cluster: rule.cluster.clone(),
        setting: rule.setting.clone(),
        units: [None, rule.watched.as_ref().map(|_| ("core-hours".to_owned(), 3_600))],
        held_steps: 0,
        first_hold: None,
        groups: rule.members.iter().map(group).collect(),
    }
}

/// The plan has the policy's rules, and then their members, in order.
fn note(policy: &Policy, plan: &Plan, usage: &Usage, rules: &mut [ReplayedRule]) {
    let mut settings = plan.settings.iter();
    for ((rule, planned), replayed) in policy.rules.iter().zip(&plan.rules).zip(rules) {
        if let Some(why) = &planned.held {
            replayed.held_steps += 1;
            replayed.first_hold.get_or_insert_with(|| why.clone());
        }
        for (unit, usage) in
            replayed.units.iter_mut().zip([&planned.contributed, &planned.consumed])
        {
            if unit.is_none() {
                *unit = usage.as_ref().map(RuleUsage::shown_unit);
            }
        }
        let standings = standings(policy, rule, planned, usage);
        for ((group, standing), setting) in
            replayed.groups.iter_mut().zip(standings).zip(&mut settings)
        {
            group.changes +=
                usize::from(setting.write().is_some() && setting.last_applied.is_some());
            group.values.push(setting.desired.as_ref().and_then(Value::number));
            group.standings.push(standing);
        }
    }
}
