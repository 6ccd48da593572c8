//! What the planner asks a ledger, and what the ledger answers.
//!
//! A ledger knows no groups or clusters. It sums records by [`Class`], and the planner matches
//! classes to the policy, so a policy can be mended without touching a record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::price::dearest;
use crate::{CORES, Component, Decimal, MILLION, Meta, Price, Record, Span, TIME_LIMIT, Time};

/// The largest rate, in millionths, that keeps sums over any window within 128 bits.
const LARGEST_RATE: i128 = 1_000_000_000_000_000 * MILLION;

/// One component of a record, optionally multiplied by one of its scores.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Factor {
    pub component: String,
    pub score: Option<String>,
    /// The amount is a total for the whole run, such as CPU time, not something held throughout.
    pub cumulative: bool,
    /// With prices, the factor is the largest of a record's costs, and `component` only names it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prices: Vec<Price>,
}

impl Factor {
    /// A component that is held throughout a run.
    pub fn held(component: &str, score: Option<&str>) -> Self {
        let (component, score) = (component.to_owned(), score.map(str::to_owned));
        Self { component, score, cumulative: false, prices: Vec::new() }
    }
}

/// The factors whose product is integrated over time. At most eight.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Measure(pub Vec<Factor>);

/// Why a record cannot be measured in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    /// Bit `i` is set when factor `i` lacks its score. Such a record is summed as if each missing
    /// score were 1, so that a default can be applied later.
    Scores(u8),
    /// The factor with this index lacks its component.
    Component(u8),
    /// The measure is cumulative and the record still open.
    Unfinished,
    TooLarge,
}

/// How fast a record adds to a measure, in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    pub per_second: i128,
    /// What is left when a cumulative amount is spread over whole seconds. It counts at the stop.
    pub at_stop: i128,
    pub lack: Option<Lack>,
}

impl Measure {
    pub fn cores(score: Option<&str>) -> Self {
        Self(vec![Factor::held(CORES, score)])
    }

    /// The largest of a record's costs at these prices, with all GPUs as one.
    pub fn dearest(prices: Vec<Price>) -> Self {
        // No record has this component, so a ledger that knows no prices measures nothing.
        Self(vec![Factor { prices, ..Factor::held("(charge)", None) }])
    }

    pub fn is_priced(&self) -> bool {
        self.0.iter().any(|factor| !factor.prices.is_empty())
    }

    pub fn is_cumulative(&self) -> bool {
        self.0.iter().any(|factor| factor.cumulative)
    }

    /// The flow of a record with these components that ran for `runtime` seconds, or still runs.
    pub fn flow(&self, components: &[Component], runtime: Option<i64>) -> Flow {
        let unmeasured = |lack| Flow { per_second: 0, at_stop: 0, lack: Some(lack) };
        let (product, lack) = match self.product(components) {
            Ok(found) => found,
            Err(lack) => return unmeasured(lack),
        };
        match (self.is_cumulative(), runtime.map(i128::from)) {
            (false, _) => Flow { per_second: product, at_stop: 0, lack },
            (true, None) => unmeasured(Lack::Unfinished),
            (true, Some(0)) => Flow { per_second: 0, at_stop: product, lack },
            (true, Some(seconds)) => {
                Flow { per_second: product / seconds, at_stop: product % seconds, lack }
            }
        }
    }

    fn product(&self, components: &[Component]) -> Result<(i128, Option<Lack>), Lack> {
        let mut product = Some(MILLION);
        let mut scores = Vec::new();
        let mut missing = 0;
        for (index, factor) in (0_u8..8).zip(&self.0) {
            if !factor.prices.is_empty() {
                let cost = dearest(&factor.prices, components);
                product = (product.zip(cost.rate))
                    .and_then(|(product, rate)| Some(product.checked_mul(rate)? / MILLION));
                missing |= u8::from(cost.lacks_score) << index;
                continue;
            }
            let component = components
                .iter()
                .find(|component| component.name == factor.component)
                .ok_or(Lack::Component(index))?;
            product = product.and_then(|product| product.checked_mul(component.amount.into()));
            if let Some(name) = &factor.score {
                match component.scores.iter().find(|score| &score.name == name) {
                    Some(score) => scores.push(score.value),
                    None => missing |= 1 << index,
                }
            }
        }
        // Amounts come first, so that one score never needs rounding.
        for score in scores {
            product = product
                .zip(Decimal::from_f64(score))
                .and_then(|(product, score)| product.checked_mul(score.millionths()))
                .and_then(|scaled| scaled.checked_add(MILLION / 2))
                .map(|scaled| scaled / MILLION);
        }
        let product =
            product.filter(|product| (0..=LARGEST_RATE).contains(product)).ok_or(Lack::TooLarge)?;
        Ok((product, (missing != 0).then_some(Lack::Scores(missing))))
    }
}

impl std::fmt::Display for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let words = self.0.iter().flat_map(|factor| {
            let total = if factor.cumulative { " (cumulative)" } else { "" };
            [format!("{}{total}", factor.component)].into_iter().chain(factor.score.clone())
        });
        f.write_str(&words.collect::<Vec<_>>().join(" × "))
    }
}

/// Records that a policy cannot tell apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Class {
    /// Sorted values of the keys asked for.
    pub meta: Meta,
    pub lack: Option<Lack>,
}

impl Class {
    pub fn new(meta: &Meta, keys: &BTreeSet<String>, lack: Option<Lack>) -> Self {
        let sorted = |key: &String| {
            let mut values = meta.get(key).filter(|values| !values.is_empty())?.clone();
            values.sort();
            values.dedup();
            Some((key.clone(), values))
        };
        Self { meta: keys.iter().filter_map(sorted).collect(), lack }
    }
}

/// The integral of `measure` over `[from, to)`, for each combination of the meta `keys`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UsageQuery {
    pub keys: BTreeSet<String>,
    pub measure: Measure,
    pub from: Time,
    pub to: Time,
    /// With one, what ran a time t before `to` weighs 2^(−t / half_life).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub half_life: Option<Span>,
}

impl UsageQuery {
    /// What `per_second` adds up to from the second `start` until `stop`, with decay if there is
    /// any. Time after `to` counts in full.
    pub fn accrued(&self, per_second: i128, start: i64, stop: i64) -> i128 {
        let to = self.to.timestamp();
        let in_full = |seconds: i64| per_second.saturating_mul(seconds.max(0).into());
        let Some(half_life) = self.half_life else { return in_full(stop - start) };
        let mean_life = half_life.seconds() as f64 / std::f64::consts::LN_2;
        let length = (stop.min(to) - start).max(0) as f64;
        let seconds = -libm::expm1(-length / mean_life) * mean_life * self.weight(stop.min(to));
        let past = (per_second as f64 * seconds).round() as i128;
        past.saturating_add(in_full(stop - start.max(to)))
    }

    /// What an amount that fell at the second `at` still counts.
    fn remaining(&self, amount: i128, at: i64) -> i128 {
        self.half_life.map_or(amount, |_| (amount as f64 * self.weight(at)).round() as i128)
    }

    fn weight(&self, at: i64) -> f64 {
        let age = (self.to.timestamp() - at) as f64;
        self.half_life.map_or(1.0, |half_life| libm::exp2(-age / half_life.seconds() as f64))
    }

    /// What one record adds, in millionths, if it is in the window at all. An open record is
    /// taken to run for `open_for` seconds.
    pub fn share_of(&self, record: &Record, open_for: i64) -> Option<(Class, i128)> {
        let (from, to) = (self.from.timestamp(), self.to.timestamp());
        let start = record.start_time.timestamp();
        let runtime = record.stop_time.map(|stop| stop.timestamp() - start);
        let stop = start + runtime.unwrap_or(open_for);
        if start > to || stop <= from || (start == to && stop > to) {
            return None;
        }
        let flow = self.measure.flow(&record.components, runtime);
        let at_stop = if stop <= to { self.remaining(flow.at_stop, stop) } else { 0 };
        let amount = self.accrued(flow.per_second, start.max(from), stop.min(to)) + at_stop;
        Some((Class::new(&record.meta, &self.keys, flow.lack), amount))
    }
}

/// The closed records of one class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClassUsage {
    pub class: Class,
    /// Amount-seconds within the window.
    pub amount: Decimal,
    /// Records that overlap the window.
    pub records: u64,
    /// When one last ran, up to the window's end. It may be long before the window.
    pub last_seen: Time,
}

impl ClassUsage {
    /// One row for each class, in order, so that tables can be subtracted class by class.
    pub fn merged(mut rows: Vec<Self>) -> Vec<Self> {
        rows.sort_by(|one, other| one.class.cmp(&other.class));
        rows.dedup_by(|next, kept| {
            let is_same = next.class == kept.class;
            if is_same {
                let amount = kept.amount.millionths().saturating_add(next.amount.millionths());
                kept.amount = Decimal::from_millionths(amount);
                kept.records = kept.records.saturating_add(next.records);
                kept.last_seen = kept.last_seen.max(next.last_seen);
            }
            is_same
        });
        rows
    }
}

/// An open record, unclipped: how long it may count is up to its cluster's policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenRecord {
    pub record_id: String,
    pub class: Class,
    pub per_second: Decimal,
    pub start_time: Time,
    /// When it reaches its time limit, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_by: Option<Time>,
}

impl OpenRecord {
    pub fn new(record: Record, keys: &BTreeSet<String>, measure: &Measure) -> Self {
        let flow = measure.flow(&record.components, None);
        let (class, per_second) =
            (Class::new(&record.meta, keys, flow.lack), Decimal::from_millionths(flow.per_second));
        let limit = record.meta.get(TIME_LIMIT).and_then(|values| values.first()?.parse().ok());
        let ends_by = limit.map(|seconds| record.start_time + Span::from_seconds(seconds).delta());
        Self {
            record_id: record.record_id,
            class,
            per_second,
            start_time: record.start_time,
            ends_by,
        }
    }
}

/// A ledger's answer to a [`UsageQuery`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageTable {
    /// Which ledger answered. Only tables of one origin can hold the same record.
    pub origin: String,
    pub closed: Vec<ClassUsage>,
    pub open: Vec<OpenRecord>,
}

impl UsageTable {
    /// For a table from elsewhere: refuses figures that no ledger gives, and that no sum could hold.
    pub fn checked(self) -> Result<Self, String> {
        const MOST_RECORDS: u64 = 1 << 40;
        let is_sound =
            |row: &ClassUsage| row.amount >= Decimal::ZERO && row.records <= MOST_RECORDS;
        let has_rate =
            |open: &OpenRecord| (0..=LARGEST_RATE).contains(&open.per_second.millionths());
        if self.closed.iter().all(is_sound) && self.open.iter().all(has_rate) {
            return Ok(Self { closed: ClassUsage::merged(self.closed), ..self });
        }
        Err("is damaged: its usage is negative, or impossibly large".to_owned())
    }
}

/// All the usage behind a plan, taken in at one time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Where every window ends.
    pub at: Time,
    /// By cluster and query: the answer, or why there is none.
    pub tables: BTreeMap<(String, UsageQuery), Result<Arc<UsageTable>, String>>,
}
