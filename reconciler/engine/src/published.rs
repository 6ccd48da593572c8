//! Usage for a published file: sums for many windows, with nothing that names a person.
//!
//! Values of a meta key that is not known to be harmless never leave the site. In their place a
//! class lists which of the policy's conditions on that key it meets, each by a digest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fairsync_ledger::Ledger;
use fairsync_model::text::some_of;
use fairsync_model::{
    Class, ClassUsage, Decimal, GROUP_ID, Measure, OpenRecord, SITE_ID, Span, Time, Usage,
    UsageQuery, UsageTable, parse_time,
};
use fairsync_planner::queries;
use fairsync_policy::{Condition, Policy, digest};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Result;

const HARMLESS_KEYS: [&str; 5] = [GROUP_ID, SITE_ID, "partition", "qos", "queue"];
const WINDOWS_IN_WORDS: &str =
    "whole hours up to 48h, whole days up to 100d, 120d, 180d, 365d, and those in use";

#[derive(Debug, Serialize, Deserialize)]
pub struct PublishedUsage {
    /// Where every window ends.
    #[serde(deserialize_with = "time_in_range")]
    pub at: Time,
    /// The meta keys that classes have, in the clear or not.
    keys: BTreeSet<String>,
    /// By hidden key, the digests of the conditions that were tried.
    hidden: BTreeMap<String, BTreeSet<String>>,
    windows: Vec<Span>,
    measures: Vec<Series>,
    /// By cluster whose records are in another ledger: only the answers in use.
    #[serde(default)]
    elsewhere: BTreeMap<String, Vec<(UsageQuery, UsageTable)>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Series {
    measure: Measure,
    closed: Vec<ClassSeries>,
    open: Vec<OpenRecord>,
}

#[derive(Debug, Serialize, Deserialize)]
struct ClassSeries {
    class: Class,
    last_seen: Time,
    /// For each window: amount-seconds and records.
    sums: Vec<(Decimal, u64)>,
}

/// By hidden key, each of the policy's conditions on it with its digest.
type Conditions = BTreeMap<String, BTreeMap<String, Condition>>;

fn time_in_range<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    parse_time(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

fn fingerprint(key: &str, condition: &Condition) -> String {
    match condition {
        Condition::AnyOf(values) => {
            digest(["values", key].into_iter().chain(values.iter().map(String::as_str)))
        }
        Condition::Pattern(pattern) => digest(["pattern", key, pattern.as_str()]),
    }
}

fn disguise(mut class: Class, conditions: &Conditions) -> Class {
    for (key, conditions) in conditions {
        let values = class.meta.remove(key).unwrap_or_default();
        let met = conditions
            .iter()
            .filter(|(_, condition)| values.iter().any(|value| condition.accepts(value)));
        let met: Vec<String> = met.map(|(digest, _)| digest.clone()).collect();
        class.meta.extend((!met.is_empty()).then(|| (key.clone(), met)));
    }
    class
}

/// An id may hold its submitter's name.
fn disguise_open(record: &mut OpenRecord, conditions: &Conditions) {
    (record.record_id, record.class) =
        ("(id not published)".to_owned(), disguise(record.class.clone(), conditions));
}

fn conditions_on(policy: &Policy, is_hidden: impl Fn(&String) -> bool) -> Conditions {
    let mut conditions = Conditions::new();
    for matcher in policy.clone().matchers_mut() {
        for (key, condition) in matcher.0.iter().filter(|(key, _)| is_hidden(key)) {
            conditions
                .entry(key.clone())
                .or_default()
                .insert(fingerprint(key, condition), condition.clone());
        }
    }
    conditions
}

/// The usual ones and those in use, unless they reach back beyond the ledger's `horizon`.
fn windows(policy: &Policy, at: Time, horizon: Option<Time>) -> Vec<Span> {
    let usual = (1..=48)
        .map(|hours| Span::from_seconds(hours * 3_600))
        .chain((3..=100).chain([120, 180, 365]).map(Span::days));
    let in_use = policy
        .rules
        .iter()
        .flat_map(|rule| rule.kind.meterings())
        .filter_map(|metering| (at - metering.window.start(at)).num_seconds().try_into().ok())
        .map(Span::from_seconds);
    let known = usual
        .chain(in_use)
        .filter(|window| horizon.is_none_or(|horizon| at - window.delta() >= horizon));
    Vec::from_iter(known.collect::<BTreeSet<_>>())
}

impl PublishedUsage {
    /// `open_keys` are further meta keys whose values may be published.
    pub async fn take(
        ledger: &Ledger,
        peers: &crate::remote::Peers,
        policy: &Policy,
        open_keys: &[String],
        at: Time,
    ) -> Result<Self> {
        let needed = queries(policy, at);
        let mut keys: BTreeSet<String> = [GROUP_ID, SITE_ID].map(str::to_owned).into();
        keys.extend(
            needed
                .iter()
                .flat_map(|(_, query)| query.keys.clone())
                .chain(open_keys.iter().cloned()),
        );
        let is_hidden = |key: &String| {
            keys.contains(key) && !HARMLESS_KEYS.contains(&key.as_str()) && !open_keys.contains(key)
        };
        let conditions = conditions_on(policy, is_hidden);
        let windows = windows(policy, at, ledger.horizon().await?);
        let mut measures: BTreeSet<Measure> =
            needed.iter().map(|(_, query)| query.measure.clone()).collect();
        measures.extend(ledger.usual_measures().await?);
        let hidden = conditions
            .iter()
            .map(|(key, tried)| (key.clone(), tried.keys().cloned().collect()))
            .collect();
        let mut usage =
            Self { at, keys, hidden, windows, measures: Vec::new(), elsewhere: BTreeMap::new() };
        for (cluster, query) in needed {
            let Some(peer) = peers.of(&cluster) else { continue };
            let answers = usage.elsewhere.entry(cluster).or_default();
            // A peer that is away leaves a gap, which a preview then names.
            let Ok(mut table) = peer.usage(&query).await else { continue };
            table
                .closed
                .iter_mut()
                .for_each(|row| row.class = disguise(row.class.clone(), &conditions));
            table.open.iter_mut().for_each(|record| disguise_open(record, &conditions));
            table.origin = digest([&table.origin]);
            answers.push((query, table));
        }
        for measure in measures {
            let series = usage.series(ledger, measure, &conditions).await?;
            usage.measures.push(series);
        }
        Ok(usage)
    }

    async fn series(
        &self,
        ledger: &Ledger,
        measure: Measure,
        conditions: &Conditions,
    ) -> Result<Series> {
        let starts: Vec<Time> =
            self.windows.iter().map(|window| self.at - window.delta()).collect();
        let (by_window, mut open) =
            ledger.usage_since(&self.keys, &measure, &starts, self.at).await?;
        let mut closed = BTreeMap::<Class, ClassSeries>::new();
        for (index, row) in by_window
            .into_iter()
            .enumerate()
            .flat_map(|(index, rows)| rows.into_iter().map(move |row| (index, row)))
        {
            let class = disguise(row.class, conditions);
            let empty = || ClassSeries {
                class: class.clone(),
                last_seen: row.last_seen,
                sums: vec![(Decimal::ZERO, 0); starts.len()],
            };
            let series = closed.entry(class.clone()).or_insert_with(empty);
            let (amount, records) = &mut series.sums[index];
            *amount = Decimal::from_millionths(amount.millionths() + row.amount.millionths());
            *records += row.records;
            series.last_seen = series.last_seen.max(row.last_seen);
        }
        open.iter_mut().for_each(|record| disguise_open(record, conditions));
        Ok(Series { measure, closed: closed.into_values().collect(), open })
    }

    /// The usage that a policy needs, and the policy reworded to match on the digests.
    pub fn answer(&self, policy: &Policy) -> (Policy, Usage) {
        let mut reworded = policy.clone();
        let mut untried = BTreeSet::new();
        for (key, condition) in reworded.matchers_mut().flat_map(|matcher| &mut matcher.0) {
            let Some(tried) = self.hidden.get(key) else { continue };
            let digest = fingerprint(key, condition);
            untried.extend((!tried.contains(&digest)).then(|| key.clone()));
            *condition = Condition::AnyOf([digest].into());
        }
        let tables = queries(policy, self.at).into_iter().map(|(cluster, query)| {
            let table = self
                .table(&cluster, &query, &untried)
                .map(Arc::new)
                .map_err(|lack| format!("the published file {lack}"));
            ((cluster, query), table)
        });
        (reworded, Usage { at: self.at, tables: tables.collect() })
    }

    fn table(
        &self,
        cluster: &str,
        query: &UsageQuery,
        untried: &BTreeSet<String>,
    ) -> Result<UsageTable, String> {
        if let Some(key) = query.keys.difference(&self.keys).next() {
            return Err(format!(
                "has no usage by {key}; if its values name nobody, the site can add it to `publish.keys`"
            ));
        }
        if let Some(key) = query.keys.intersection(untried).next() {
            return Err(format!(
                "hides the values of {key}, so a changed match on it can be tried only at the site"
            ));
        }
        if let Some(answers) = self.elsewhere.get(cluster) {
            let answer =
                answers.iter().find(|(asked, _)| asked == query).map(|(_, table)| table.clone());
            return answer.ok_or_else(|| format!("has, of {cluster}, only what the policy in force read from that cluster's own ledger"))?.checked();
        }
        let series = self.measures.iter().find(|series| series.measure == query.measure);
        let series = series.ok_or_else(|| {
            let known: Vec<_> =
                self.measures.iter().map(|series| series.measure.to_string()).collect();
            format!("has no usage in {}, only in {}", query.measure, some_of(&known))
        })?;
        let index = self.windows.iter().position(|window| self.at - window.delta() == query.from);
        let index = index.ok_or_else(|| {
            let seconds = (query.to - query.from).num_seconds().try_into().unwrap_or(u32::MAX);
            format!("has no window of {}, only {WINDOWS_IN_WORDS}", Span::from_seconds(seconds))
        })?;
        let closed = series.closed.iter().map(|row| {
            let &(amount, records) =
                row.sums.get(index).ok_or("is damaged: a series is too short")?;
            Ok(ClassUsage { class: row.class.clone(), amount, records, last_seen: row.last_seen })
        });
        let closed = closed.collect::<Result<_, String>>()?;
        UsageTable { origin: String::new(), closed, open: series.open.clone() }.checked()
    }
}
