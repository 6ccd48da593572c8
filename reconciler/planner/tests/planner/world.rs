//! A site in memory: a policy, usage, one cluster, and a clock.

use std::sync::Arc;

use fairsync_model::*;
use fairsync_planner::{Inputs, advance, plan, queries};
use fairsync_policy::{Policy, PolicySet};

pub const GROUPS: [&str; 3] = ["a", "b", "c"];

pub struct World {
    pub policy: Policy,
    /// Core-seconds by cluster and group.
    pub usage: Vec<(&'static str, &'static str, i64)>,
    pub last_seen: Time,
    /// When usage was taken in, if not now.
    pub usage_at: Option<Time>,
    pub cluster: ClusterSnapshot,
    pub state: State,
    pub at: Time,
}

/// `rule` holds the keys of the one rule, `r`, and `rest` any further top-level keys.
pub fn policy(rule: &str, rest: &str) -> Policy {
    policy_on(ClusterKind::Slurm, rule, rest)
}

pub fn policy_on(kind: ClusterKind, rule: &str, rest: &str) -> Policy {
    let rules =
        if rule.is_empty() { String::new() } else { format!("{{name: r, obs: obs, {rule}}}") };
    let text = format!(
        "version: 1\nsite: s\ngroups: {{a: {{}}, b: {{}}, c: {{}}}}\n\
         clusters: {{ubs: {{}}, double: {{weight: 2}}, obs: {{kind: {kind}}}}}\nrules: [{rules}]\n{rest}"
    );
    parse(&text)
}

pub fn parse(text: &str) -> Policy {
    let revision = Revision {
        id: "1".into(),
        author: None,
        subject: None,
        files: [("s.yaml".into(), text.into())].into(),
    };
    PolicySet::new(&revision, Vec::new()).site(None).unwrap().clone()
}

impl World {
    /// Every setting of every group starts at `initial`.
    pub fn new(rule: &str, initial: [i64; 3]) -> Self {
        Self::on(ClusterKind::Slurm, rule, initial)
    }

    pub fn on(kind: ClusterKind, rule: &str, initial: [i64; 3]) -> Self {
        let values = GROUPS
            .iter()
            .zip(initial)
            .map(|(group, value)| (group.to_string(), Value::whole(value)));
        let reading = Reading { values: values.collect(), ..Reading::default() };
        let settings = kind.settings().iter().map(|(name, _)| (name.to_string(), reading.clone()));
        let cluster =
            ClusterSnapshot { settings: settings.collect(), ..ClusterSnapshot::default() };
        let at = parse_time("2026-01-15").unwrap();
        Self {
            policy: policy_on(kind, rule, ""),
            usage: Vec::new(),
            last_seen: at,
            usage_at: None,
            cluster,
            state: State::default(),
            at,
        }
    }

    pub fn used(&mut self, cluster: &'static str, amounts: [i64; 3]) -> &mut Self {
        self.usage.retain(|&(other, ..)| other != cluster);
        self.usage.extend(
            GROUPS.into_iter().zip(amounts).map(|(group, amount)| (cluster, group, amount)),
        );
        self
    }

    pub fn wait(&mut self, minutes: u32) -> &mut Self {
        self.at += Span::from_seconds(minutes * 60).delta();
        self
    }

    pub fn values(&mut self, setting: &str) -> &mut std::collections::BTreeMap<String, Value> {
        &mut self.cluster.settings.get_mut(setting).unwrap().values
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot { taken_at: self.at, clusters: [("obs".into(), self.cluster.clone())].into() }
    }

    pub fn plan(&self) -> Plan {
        let row = |&(cluster, group, amount): &(&str, &str, i64)| ClassUsage {
            class: Class {
                meta: [
                    (SITE_ID.into(), vec![cluster.into()]),
                    (GROUP_ID.into(), vec![group.into()]),
                ]
                .into(),
                lack: None,
            },
            amount: Decimal::whole(amount),
            records: 1,
            last_seen: self.last_seen,
        };
        let table = Arc::new(UsageTable {
            closed: self.usage.iter().map(row).collect(),
            ..UsageTable::default()
        });
        let at = self.usage_at.unwrap_or(self.at);
        let tables = queries(&self.policy, at).into_iter().map(|query| (query, Ok(table.clone())));
        let usage = Usage { at, tables: tables.collect() };
        let snapshot = self.snapshot();
        let (policy, state) = (&self.policy, &self.state);
        plan(Inputs {
            policy,
            usage: &usage,
            snapshot: Some(&snapshot),
            state,
            at: self.at,
            ignore_guards: false,
        })
    }

    /// Applies a plan, checks that the next one is empty, and gives the first.
    pub fn apply(&mut self) -> Plan {
        let plan = self.plan();
        let (state, snapshot) = advance(self.state.clone(), Some(self.snapshot()), plan.clone());
        (self.state, self.cluster) = (state, snapshot.unwrap().clusters.remove("obs").unwrap());
        let next = self.plan();
        assert!(!next.summary().has_changes(), "{:#?}", next.settings);
        plan
    }

    pub fn converge(&mut self) -> Vec<i64> {
        desired(&self.apply())
    }
}

pub fn desired(plan: &Plan) -> Vec<i64> {
    plan.settings
        .iter()
        .map(|setting| setting.desired.as_ref().unwrap().to_string().parse().unwrap())
        .collect()
}

pub fn actions(plan: &Plan) -> Vec<Action> {
    plan.settings.iter().map(|setting| setting.action).collect()
}

pub const CONTRIBUTION: &str = "kind: contribution, ubs: ubs, window: 14d";
pub const FACTOR: &str = "partition.priority_job_factor";
pub const FAIRSHARE: &str = "account.fairshare";

/// A contribution rule from 0 to 1000.
pub fn ranged(more: &str) -> String {
    format!("{CONTRIBUTION}, set: {FACTOR}, p_min: 0, p_max: 1000, {more}")
}

/// A contribution rule that splits 1000.
pub fn split(more: &str) -> String {
    format!("{CONTRIBUTION}, set: {FAIRSHARE}, total: 1000, {more}")
}
