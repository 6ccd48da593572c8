//! The answer to a group leader's mail: what was granted or due, what is used, and why jobs wait.

mod render;
mod waiting;

use std::collections::BTreeMap;

use fairsync_ledger::Ledger;
use fairsync_model::text::count;
use fairsync_model::{Amounts, Balance, Decimal, Figure, Plan, Snapshot, Span, Time, Usage};
use fairsync_planner::{Attribution, ClusterUsage, by_cluster, tree_dues, unit};
use fairsync_policy::{Group, Metering, Policy, Rule, Window, did_you_mean};
use serde::Serialize;

/// How far back usage is shown for a group without a grant in force.
const RECENT: Span = Span::days(30);

/// Amounts are hours of `unit`.
#[derive(Serialize)]
pub struct Statement {
    site: String,
    group: String,
    at: Time,
    unit: String,
    rule: Option<String>,
    /// The group above whose grants `granted`, `left` and `runs_out` are, if it has none of its own.
    covered_by: Option<String>,
    granted: Option<Decimal>,
    used: Option<Decimal>,
    left: Option<Decimal>,
    runs_out: Option<Time>,
    /// Its own and those above it, from itself up.
    balances: Vec<Balance>,
    /// What the rule does while they are spent.
    when_spent: Option<String>,
    /// Fractions of all usage, where a fairshare rule says.
    due: Option<Decimal>,
    delivered: Option<Decimal>,
    /// The start of `usage` and `users`.
    since: Time,
    usage: Vec<Row>,
    /// At this site. `name` is the user.
    users: Vec<Row>,
    waiting: Vec<String>,
    notes: Vec<String>,
    #[serde(skip)]
    position: usize,
    #[serde(skip)]
    metering: Metering,
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// How far it is below the statement's group. A group's usage includes its subgroups'.
    #[serde(skip)]
    depth: usize,
    cluster: String,
    used: Decimal,
}

fn in_hours(seconds: Decimal) -> Decimal {
    Decimal::from_millionths(seconds.millionths() / 3_600)
}

impl Statement {
    /// With all that a plan knows. `at` is when its usage was taken in.
    pub fn new(
        policy: &Policy,
        plan: &Plan,
        at: Time,
        group: &str,
        rule: Option<&str>,
    ) -> Result<Self, String> {
        let names = || policy.groups.iter().map(|group| group.name.as_str());
        let position = names().position(|name| name == group);
        let position = position
            .ok_or_else(|| format!("unknown group `{group}`; {}", did_you_mean(group, names())))?;
        let upwards = [position].into_iter().chain(Group::ancestors(&policy.groups, position));
        let of_group =
            |at: usize| plan.balances.iter().filter(move |one| one.group == policy.groups[at].name);
        let all: Vec<&Balance> = upwards.flat_map(of_group).collect();
        let rule = chosen(policy, &all, rule)?;
        let balances: Vec<_> = all
            .into_iter()
            .filter(|one| rule.is_some_and(|rule| rule.name == one.rule))
            .cloned()
            .collect();
        let amounts = balances.first().and_then(|one| one.amounts.as_ref());
        let covers = |rule: &&Rule| rule.members.iter().any(|member| member.position == position);
        let counted = rule
            .into_iter()
            .chain(policy.rules.iter().filter(covers))
            .find_map(|rule| rule.kind.consumed());
        let since = amounts.and_then(Amounts::since).unwrap_or(at - RECENT.delta());
        let metering =
            counted.cloned().unwrap_or_else(|| policy.own_usage(Window::Last(RECENT))).since(since);
        let figure = |figure| {
            plan.settings
                .iter()
                .filter(|one| one.group == group)
                .find_map(|one| one.figures.get(&figure).copied())
        };
        let covered_by = balances.first().map(|one| one.group.clone()).filter(|own| own != group);
        Ok(Self {
            site: policy.site.clone(),
            group: group.to_owned(),
            at,
            unit: format!("{}-hours", unit(&metering)),
            rule: rule.map(|rule| rule.name.clone()),
            granted: amounts.map(|own| own.granted),
            used: amounts.filter(|_| covered_by.is_none()).map(|own| own.used),
            left: amounts.map(|own| own.left),
            runs_out: amounts.and_then(|own| own.runs_out),
            covered_by,
            when_spent: rule.and_then(Rule::grants).map(|terms| terms.when_spent.clone()),
            due: figure(Figure::Due).or_else(|| due_by_tree(policy, position, at)),
            delivered: figure(Figure::Delivered),
            since,
            usage: Vec::new(),
            users: Vec::new(),
            waiting: Vec::new(),
            notes: balances
                .iter()
                .filter_map(|one| one.doubt.as_ref().filter(|_| one.amounts.is_some()))
                .take(1)
                .map(|why| format!("More may be used than is shown: {why}."))
                .collect(),
            balances,
            position,
            metering,
        })
    }

    /// What [`Statement::add_usage`] needs the answers to.
    pub fn metering(&self) -> &Metering {
        &self.metering
    }

    /// By subgroup and cluster, at all sites.
    pub fn add_usage(&mut self, policy: &Policy, usage: &Usage) {
        let clusters = match by_cluster(policy, &self.metering, usage) {
            Ok(clusters) => clusters,
            Err(why) => return self.notes.push(format!("Who used what is unknown: {why}.")),
        };
        let way_down = |position: usize| {
            let upwards = [position].into_iter().chain(Group::ancestors(&policy.groups, position));
            let mut way = Vec::from_iter(upwards);
            way.truncate(way.iter().position(|&at| at == self.position)?);
            let used =
                |at: usize| clusters.iter().map(|one| one.groups[at].millionths()).sum::<i128>();
            Some(Vec::from_iter(way.into_iter().rev().map(|at| (std::cmp::Reverse(used(at)), at))))
        };
        // Each group after its parent, and of siblings the one that used most first.
        let mut ways = Vec::from_iter((self.position..policy.groups.len()).map_while(way_down));
        ways.sort();
        for way in ways {
            let position = way.last().map_or(self.position, |&(_, position)| position);
            let (group, depth) = (&policy.groups[position], way.len());
            let row = |cluster: &ClusterUsage| Row {
                name: group.name.clone(),
                depth,
                cluster: cluster.cluster.clone(),
                used: in_hours(cluster.groups[position]),
            };
            self.usage.extend(clusters.iter().map(row).filter(|row| row.used > Decimal::ZERO));
        }
        let silent = clusters.iter().filter(|cluster| cluster.last_seen.is_none());
        self.notes
            .extend(silent.map(|cluster| format!("No record of {} is known.", cluster.cluster)));
        if self.balances.is_empty() || self.covered_by.is_some() {
            let own =
                clusters.iter().map(|cluster| cluster.groups[self.position].millionths()).sum();
            self.used = Some(in_hours(Decimal::from_millionths(own)));
        }
    }

    /// From the records of this site's clusters, which this reads one by one.
    pub async fn add_users(
        &mut self,
        policy: &Policy,
        ledger: &Ledger,
    ) -> Result<(), fairsync_ledger::Error> {
        let attribution = Attribution::new(policy, &self.metering, self.at);
        let mut users = BTreeMap::<(String, &str), i128>::new();
        let visit = ledger.visit((self.since, self.at), i64::MAX, |record| {
            let counted = attribution
                .counts_for(&record, &self.group)
                .then(|| attribution.of(&record))
                .flatten();
            if let Some((_, cluster, amount)) =
                counted.filter(|(_, cluster, _)| !cluster.contains('/'))
            {
                let user = record
                    .meta
                    .get("user_id")
                    .and_then(|names| names.first())
                    .map_or("(unknown)", String::as_str);
                *users.entry((user.to_owned(), cluster)).or_default() += amount.millionths();
            }
        });
        visit.await?;
        let row = |((name, cluster), used): ((String, &str), i128)| Row {
            name,
            depth: 0,
            cluster: cluster.to_owned(),
            used: in_hours(Decimal::from_millionths(used)),
        };
        self.users = users.into_iter().map(row).filter(|row| row.used > Decimal::ZERO).collect();
        self.users.sort_by_key(|row| std::cmp::Reverse(row.used));
        Ok(())
    }

    /// Leaves about `most` rows in each table: the upper levels of the tree, and the largest users.
    pub fn shorten(&mut self, most: usize) {
        let all = self.usage.len() + self.users.len();
        let within = |depth: &usize| self.usage.iter().filter(|row| row.depth <= *depth).count();
        let deepest = (1..32).rfind(|depth| within(depth) <= most).unwrap_or(1);
        self.usage.retain(|row| row.depth <= deepest);
        self.usage.truncate(most);
        self.users.truncate(most);
        let cut = all - self.usage.len() - self.users.len();
        self.notes.extend((cut > 0).then(|| {
            format!("Left out here: {}, which `fairsync statement` prints.", count(cut, "row"))
        }));
    }

    pub fn add_queues(&mut self, policy: &Policy, snapshot: &Snapshot) {
        self.waiting = waiting::sentences(policy, self.position, snapshot);
    }

    /// Whether a balance or the usage could not be worked out.
    pub fn is_incomplete(&self) -> bool {
        self.used.is_none() || self.balances.iter().any(|balance| balance.amounts.is_none())
    }
}

fn due_by_tree(policy: &Policy, position: usize, at: Time) -> Option<Decimal> {
    let has_pledges = policy.groups.iter().any(|group| group.due.pledge.is_some());
    let speaks = policy.rules.iter().any(|rule| rule.takes_tree_shares) && !has_pledges;
    speaks.then(|| tree_dues(&policy.groups, Decimal::ONE, at)[position])
}

/// The grants rule that was asked for, or else the only one that bears on the group.
fn chosen<'a>(
    policy: &'a Policy,
    balances: &[&Balance],
    asked: Option<&str>,
) -> Result<Option<&'a Rule>, String> {
    let mut names: Vec<&str> = balances.iter().map(|one| one.rule.as_str()).collect();
    names.sort();
    names.dedup();
    let known = || policy.rules.iter().filter(|rule| rule.grants().is_some());
    match (asked, &names[..]) {
        (Some(name), _) => known().find(|rule| rule.name == name).map(Some).ok_or_else(|| {
            format!(
                "there is no grants rule `{name}`; {}",
                did_you_mean(name, known().map(|rule| rule.name.as_str()))
            )
        }),
        (None, []) => Ok(None),
        (None, [only]) => Ok(policy.rule(only)),
        (None, several) => Err(format!(
            "the group has grants under several rules; choose with --rule: {}",
            several.join(", ")
        )),
    }
}
