//! A site with any groups and clusters, whose usage is a plain scan of its records.

use std::collections::BTreeMap;
use std::sync::Arc;

use fairsync_model::*;
use fairsync_planner::{Inputs, advance, plan, standing_queries};
use fairsync_policy::Policy;

use crate::world::parse;

pub struct Campus {
    pub policy: Policy,
    pub records: Vec<Record>,
    /// Without one, plans are offline.
    pub snapshot: Option<Snapshot>,
    pub state: State,
    pub at: Time,
}

pub fn day(text: &str) -> Time {
    parse_time(text).unwrap()
}

impl Campus {
    /// `text` is a policy without its first two lines.
    pub fn new(text: &str) -> Self {
        let policy = parse(&format!("version: 1\nsite: s\n{text}"));
        Self {
            policy,
            records: Vec::new(),
            snapshot: None,
            state: State::default(),
            at: day("2027-01-15"),
        }
    }

    pub fn edit(&mut self, text: &str) -> &mut Self {
        self.policy = Self::new(text).policy;
        self
    }

    /// A job of `hours`, begun `age` hours ago. `meta` is its group, its cluster, and any `key=value`.
    pub fn ran(&mut self, meta: &str, (age, hours): (i64, i64), held: &[(&str, i64)]) -> &mut Self {
        let pairs = meta.split(' ').enumerate().map(|(index, word)| {
            let (key, value) =
                word.split_once('=').unwrap_or(([GROUP_ID, SITE_ID][index.min(1)], word));
            (key.to_owned(), vec![value.to_owned()])
        });
        let component = |&(name, amount): &(&str, i64)| Component {
            name: name.into(),
            amount,
            scores: Vec::new(),
        };
        let start_time = self.at - Span::HOUR.delta() * age as i32;
        self.records.push(Record {
            record_id: self.records.len().to_string(),
            meta: pairs.collect(),
            components: held.iter().map(component).collect(),
            start_time,
            stop_time: Some(start_time + Span::HOUR.delta() * hours as i32)
                .filter(|&stop| stop <= self.at),
        });
        self
    }

    fn scan(&self, query: &UsageQuery) -> UsageTable {
        let mut table = UsageTable::default();
        let mut classes = BTreeMap::<Class, (i128, u64)>::new();
        for record in &self.records {
            if record.stop_time.is_none() {
                table.open.push(OpenRecord::new(record.clone(), &query.keys, &query.measure));
            } else if let Some((class, amount)) = query.share_of(record, 0) {
                let sum = classes.entry(class).or_default();
                *sum = (sum.0 + amount, sum.1 + 1);
            }
        }
        table.closed.extend(classes.into_iter().map(|(class, (amount, records))| ClassUsage {
            class,
            amount: Decimal::from_millionths(amount),
            records,
            last_seen: self.at,
        }));
        table
    }

    pub fn usage(&self) -> Usage {
        let answer =
            |asked: (String, UsageQuery)| (asked.clone(), Ok(Arc::new(self.scan(&asked.1))));
        Usage {
            at: self.at,
            tables: standing_queries(&self.policy, self.at).into_iter().map(answer).collect(),
        }
    }

    pub fn plan(&self) -> Plan {
        let Self { policy, state, at, .. } = self;
        let (usage, snapshot) = (&self.usage(), self.snapshot.as_ref());
        plan(Inputs { policy, usage, snapshot, state, at: *at, ignore_guards: false })
    }

    pub fn apply(&mut self) -> Plan {
        let plan = self.plan();
        (self.state, self.snapshot) =
            advance(self.state.clone(), self.snapshot.take(), plan.clone());
        plan
    }

    /// Each object and its value.
    pub fn values(&self) -> String {
        values(&self.plan())
    }

    /// The hours that the first rule counts for a group.
    pub fn hours(&self, group: &str) -> f64 {
        self.plan().rules[0].usages().last().unwrap().1.groups[group].to_f64() / 3_600.0
    }
}

pub fn values(plan: &Plan) -> String {
    let value = |s: &PlannedSetting| s.desired.as_ref().map_or("?".to_owned(), Value::to_string);
    plan.settings.iter().map(|s| format!("{}={}", s.object, value(s))).collect::<Vec<_>>().join(" ")
}
