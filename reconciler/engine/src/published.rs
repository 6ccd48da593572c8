//! Usage for a published file: sums for many windows, with nothing that names a person.
//!
//! Values of a meta key that is not known to be harmless never leave the site. In their place a
//! class lists which of the policy's conditions on that key it meets, each by a digest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::Datelike;
use fairsync_ledger::{ClassSeries, Ledger};
use fairsync_model::text::some_of;
use fairsync_model::{
    COLLECTOR_TYPE, Class, ClassUsage, GROUP_ID, Measure, OpenRecord, SITE_ID, Span, Time, Usage,
    UsageQuery, UsageTable, parse_time, stamp,
};
use fairsync_planner::queries;
use fairsync_policy::{Condition, ConditionIndex, Policy, digest};
use serde::{Deserialize, Deserializer, Serialize};

use crate::Result;

const HARMLESS_KEYS: [&str; 6] = [COLLECTOR_TYPE, GROUP_ID, SITE_ID, "partition", "qos", "queue"];
const WINDOWS_IN_WORDS: &str = "whole hours up to 48h, whole days up to 100d, 120d, 180d, 365d, \
    those since one of the last 31 midnights or 12 firsts of a month, and those in use";
const NEEDS_RECORDS: &str = "this preview needs the records";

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
    /// Apart from `measures`, so that a reader who knows no decay cannot take them for plain.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decayed: Vec<Decayed>,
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
struct Decayed {
    half_life: Span,
    windows: Vec<Span>,
    series: Series,
}

/// By hidden key, each of the policy's conditions on it with its digest.
type Conditions = BTreeMap<String, BTreeMap<String, Condition>>;
/// By hidden key, what finds the digests of the conditions that a value meets.
type Digests<'a> = Vec<(&'a String, ConditionIndex<'a, &'a String>)>;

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

fn disguise(mut class: Class, digests: &Digests) -> Class {
    for &(key, ref index) in digests {
        let values = class.meta.remove(key).unwrap_or_default();
        let met = BTreeSet::from_iter(values.iter().flat_map(|value| index.accepting(value)));
        let met = Vec::from_iter(met.into_iter().cloned());
        class.meta.extend((!met.is_empty()).then(|| (key.clone(), met)));
    }
    class
}

/// An id may hold its submitter's name.
fn disguise_open(record: &mut OpenRecord, digests: &Digests) {
    (record.record_id, record.class) =
        ("(id not published)".to_owned(), disguise(record.class.clone(), digests));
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

/// In whole seconds, as a ledger reckons.
fn length(query: &UsageQuery) -> i64 {
    query.to.timestamp() - query.from.timestamp()
}

/// The lengths of windows that begin where a period or a dated price is likely to.
fn since_dates(at: Time) -> impl Iterator<Item = i64> {
    let is_likely = move |&days: &u32| days < 31 || (at - Span::days(days).delta()).day() == 1;
    let today = at.timestamp().rem_euclid(86_400);
    (0..366).filter(is_likely).map(move |days| today + Span::days(days).seconds())
}

fn usual_lengths() -> impl Iterator<Item = i64> {
    let days = (3..=100).chain([120, 180, 365]).map(|days| days * 24);
    (1..=48).chain(days).map(|hours| hours * 3_600)
}

/// Those that can be written as a duration, and do not reach back beyond the ledger's `horizon`.
fn windows(lengths: impl Iterator<Item = i64>, at: Time, horizon: Option<Time>) -> Vec<Span> {
    let spans = lengths.filter_map(|seconds| format!("{seconds}s").parse::<Span>().ok());
    let known = spans.filter(|window| horizon.is_none_or(|horizon| at - window.delta() >= horizon));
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
        let mut keys: BTreeSet<String> =
            [COLLECTOR_TYPE, GROUP_ID, SITE_ID].map(str::to_owned).into();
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
        let digests = conditions
            .iter()
            .map(|(key, tried)| (key, ConditionIndex::new(tried.values().zip(tried.keys()))));
        let digests: Digests = digests.collect();
        let (mut plain, mut decayed) = (Vec::new(), BTreeMap::<_, Vec<i64>>::new());
        let mut measures = BTreeSet::from_iter(ledger.usual_measures().await?);
        for (cluster, query) in &needed {
            let measure = query.measure.clone();
            match query.half_life {
                None => {
                    measures.insert(measure);
                    plain.push(length(query));
                }
                Some(_) if peers.of(cluster).is_some() => {}
                Some(half_life) => {
                    decayed.entry((measure, half_life)).or_default().push(length(query))
                }
            }
        }
        let horizon = ledger.horizon().await?;
        let hidden = conditions
            .iter()
            .map(|(key, tried)| (key.clone(), tried.keys().cloned().collect()))
            .collect();
        let mut usage = Self {
            at,
            keys,
            hidden,
            windows: windows(usual_lengths().chain(since_dates(at)).chain(plain), at, horizon),
            measures: Vec::new(),
            decayed: Vec::new(),
            elsewhere: BTreeMap::new(),
        };
        for (cluster, query) in needed {
            let Some(peer) = peers.of(&cluster) else { continue };
            let answers = usage.elsewhere.entry(cluster).or_default();
            // A peer that is away leaves a gap, which a preview then names.
            let Ok(mut table) = peer.usage(&query).await else { continue };
            table
                .closed
                .iter_mut()
                .for_each(|row| row.class = disguise(row.class.clone(), &digests));
            table.open.iter_mut().for_each(|record| disguise_open(record, &digests));
            table.origin = digest([&table.origin]);
            answers.push((query, table));
        }
        for measure in measures {
            let series = usage.series(ledger, (measure, None), &usage.windows, &digests).await?;
            usage.measures.push(series);
        }
        for ((measure, half_life), in_use) in decayed {
            let within = |length: &i64| in_use.iter().any(|used| length < used);
            let windows =
                windows(since_dates(at).filter(within).chain(in_use.clone()), at, horizon);
            let series =
                usage.series(ledger, (measure, Some(half_life)), &windows, &digests).await?;
            usage.decayed.push(Decayed { half_life, windows, series });
        }
        Ok(usage)
    }

    async fn series(
        &self,
        ledger: &Ledger,
        (measure, half_life): (Measure, Option<Span>),
        windows: &[Span],
        digests: &Digests<'_>,
    ) -> Result<Series> {
        let starts: Vec<Time> = windows.iter().map(|window| self.at - window.delta()).collect();
        let query =
            UsageQuery { keys: self.keys.clone(), measure, from: self.at, to: self.at, half_life };
        let regroup = |class| disguise(class, digests);
        let (closed, mut open) = ledger.usage_by_class(&query, &starts, &regroup).await?;
        open.iter_mut().for_each(|record| disguise_open(record, digests));
        Ok(Series { measure: query.measure, closed, open })
    }

    /// The usage that a policy needs, and the policy reworded to match on the digests.
    pub fn answer(&self, policy: &Policy) -> (Policy, Usage) {
        let mut reworded = policy.clone();
        let mut untried = BTreeSet::new();
        // An older file lacks this key. Unless it is matched on, it only lets groups match in any case.
        let mut may_lack = !self.keys.contains(COLLECTOR_TYPE);
        for (key, condition) in reworded.matchers_mut().flat_map(|matcher| &mut matcher.0) {
            may_lack &= key != COLLECTOR_TYPE;
            let Some(tried) = self.hidden.get(key) else { continue };
            let digest = fingerprint(key, condition);
            untried.extend((!tried.contains(&digest)).then(|| key.clone()));
            *condition = Condition::AnyOf([digest].into());
        }
        let tables = queries(policy, self.at).into_iter().map(|(cluster, query)| {
            let mut asked = query.clone();
            asked.keys.retain(|key| !(may_lack && key == COLLECTOR_TYPE));
            let table = self
                .table(&cluster, &asked, &untried)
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
        let (series, windows) = self.series_for(query)?;
        let index = windows.iter().position(|window| window.seconds() == length(query));
        let index = index.ok_or_else(|| {
            let window = Span::from_seconds(length(query).try_into().unwrap_or(u32::MAX));
            match query.half_life {
                None => format!("has no window of {window}, only {WINDOWS_IN_WORDS}"),
                Some(_) => {
                    format!("has no decayed usage since {}; {NEEDS_RECORDS}", stamp(query.from))
                }
            }
        })?;
        let closed = series.closed.iter().map(|row| {
            let &(amount, records) =
                row.sums.get(index).ok_or("is damaged: a series is too short")?;
            Ok(ClassUsage { class: row.class.clone(), amount, records, last_seen: row.last_seen })
        });
        let closed = closed.collect::<Result<_, String>>()?;
        UsageTable { origin: String::new(), closed, open: series.open.clone() }.checked()
    }

    /// With its windows.
    fn series_for(&self, query: &UsageQuery) -> Result<(&Series, &[Span]), String> {
        let plain = self.measures.iter().map(|series| (None, series, &self.windows));
        let decayed =
            self.decayed.iter().map(|one| (Some(one.half_life), &one.series, &one.windows));
        let found = plain.chain(decayed).find(|(half_life, series, _)| {
            (*half_life, &series.measure) == (query.half_life, &query.measure)
        });
        found.map(|(_, series, windows)| (series, &windows[..])).ok_or_else(|| {
            if query.measure.is_priced() {
                return format!(
                    "has no sums for these prices of GPUs or of `charge: max`; {NEEDS_RECORDS}"
                );
            }
            if let Some(half_life) = query.half_life {
                return format!(
                    "has no usage in {} with a half-life of {half_life}; {NEEDS_RECORDS}",
                    query.measure
                );
            }
            let known: Vec<_> =
                self.measures.iter().map(|series| series.measure.to_string()).collect();
            format!(
                "has no usage in {}, only in {}; {NEEDS_RECORDS}",
                query.measure,
                some_of(&known)
            )
        })
    }
}
