//! The ledger of a simulation: answers to the planner's queries, from sums that only move forward.
//!
//! A *cursor* holds each class's usage from the beginning up to one time. A window is the
//! difference of two, and each moves on from where it stood at the last plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::f64::consts::LN_2;
use std::sync::Arc;

use fairsync_model::{
    Class, ClassUsage, Decimal, Lack, Measure, OpenRecord, Span, Time, Usage, UsageQuery,
    UsageTable,
};
use fairsync_policy::Matcher;
use indexmap::IndexSet;

use crate::Workload;

/// A job's start or stop.
#[derive(Clone, Copy)]
pub struct Edge {
    pub time: i64,
    pub job: u32,
    pub starts: bool,
}

pub struct Sums<'a> {
    workload: &'a Workload,
    /// By cluster.
    matchers: HashMap<&'a str, &'a Matcher>,
    /// In the order of time.
    pub edges: Vec<Edge>,
    series: BTreeMap<Subject, Series>,
}

/// A cluster, and all of a query but its window.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Subject {
    cluster: String,
    keys: BTreeSet<String>,
    measure: Measure,
    half_life: Option<Span>,
}

#[derive(Default)]
struct Series {
    classes: IndexSet<Class>,
    /// By meta and lack. Nothing for the jobs of another cluster.
    positions: HashMap<(u32, Option<Lack>), Option<usize>>,
    cursors: BTreeMap<i64, Cursor>,
    /// One for each query of the last plan.
    sheets: Vec<Sheet>,
}

/// An answer that is written over for the next plan, since its classes take long to copy.
#[derive(Default)]
struct Sheet {
    table: Arc<UsageTable>,
    /// The class of each of its open records.
    running: Vec<usize>,
}

#[derive(Clone, Default)]
struct Cursor {
    edges_read: usize,
    tallies: Vec<Tally>,
    /// Under a cumulative measure, the class, rate and start of each job that runs.
    unfinished: BTreeMap<u32, (usize, i128, i64)>,
}

/// One class at a cursor. Amounts are in millionths.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// The time of its last edge.
    since: i64,
    /// Up to then.
    amount: f64,
    rate: i128,
    /// Over the running jobs, each one's rate times the end of its time limit.
    rate_by_end: i128,
    started: u64,
    stopped: u64,
}

impl Tally {
    fn amount_at(&self, time: i64, half_life: Option<Span>) -> f64 {
        let (seconds, rate) = ((time - self.since) as f64, self.rate as f64);
        let Some(half_life) = half_life else { return self.amount + rate * seconds };
        let mean_life = half_life.seconds() as f64 / LN_2;
        let lost = -libm::expm1(-seconds / mean_life);
        self.amount * (1.0 - lost) + rate * mean_life * lost
    }
}

impl<'a> Sums<'a> {
    pub fn new(workload: &'a Workload, matchers: HashMap<&'a str, &'a Matcher>) -> Self {
        Self { workload, matchers, edges: Vec::new(), series: BTreeMap::new() }
    }

    /// All of `queries` end at `at`, and no job has started at that time yet.
    pub fn usage(&mut self, queries: BTreeSet<(String, UsageQuery)>, at: Time) -> Usage {
        let mut asked = BTreeMap::<_, Vec<_>>::new();
        for (cluster, query) in queries {
            let UsageQuery { keys, measure, half_life, .. } = query.clone();
            asked.entry(Subject { cluster, keys, measure, half_life }).or_default().push(query);
        }
        let mut before = std::mem::take(&mut self.series);
        let mut tables = BTreeMap::new();
        for (subject, queries) in asked {
            let mut series = before.remove(&subject).unwrap_or_default();
            let times = queries.iter().flat_map(|query| [query.from, query.to]);
            self.move_on(&subject, &mut series, times.map(|time| time.timestamp()).collect());
            let mut sheets = std::mem::take(&mut series.sheets);
            sheets.resize_with(queries.len(), Sheet::default);
            for (query, sheet) in queries.into_iter().zip(&mut sheets) {
                series.answer(&query, sheet);
                tables.insert((subject.cluster.clone(), query), Ok(sheet.table.clone()));
            }
            series.sheets = sheets;
            self.series.insert(subject, series);
        }
        Usage { at, tables }
    }

    /// Leaves the series with a cursor at each of `times`.
    fn move_on(&self, subject: &Subject, series: &mut Series, times: BTreeSet<i64>) {
        for &time in &times {
            let nearest = series.cursors.range(..=time).next_back();
            let mut cursor = nearest.map(|(_, cursor)| cursor.clone()).unwrap_or_default();
            for edge in self.edges[cursor.edges_read..].iter().take_while(|e| e.time <= time) {
                cursor.edges_read += 1;
                self.read(subject, series, &mut cursor, edge);
            }
            series.cursors.insert(time, cursor);
        }
        series.cursors.retain(|time, _| times.contains(time));
    }

    fn read(&self, subject: &Subject, series: &mut Series, cursor: &mut Cursor, edge: &Edge) {
        let entry = &self.workload.entries[edge.job as usize];
        let runtime = entry.runtime.map(i64::from);
        let flow = subject.measure.flow(self.workload.components(entry), runtime);
        let class = series.positions.entry((entry.meta, flow.lack)).or_insert_with(|| {
            let meta = self.workload.meta(entry);
            let is_here = self.matchers.get(&*subject.cluster)?.matches(meta);
            is_here
                .then(|| series.classes.insert_full(Class::new(meta, &subject.keys, flow.lack)).0)
        });
        let Some(class) = *class else { return };
        if cursor.tallies.len() <= class {
            cursor.tallies.resize(class + 1, Tally::default());
        }
        let tally = &mut cursor.tallies[class];
        (tally.amount, tally.since) = (tally.amount_at(edge.time, subject.half_life), edge.time);
        let limit = i128::from(entry.limit.max(entry.runtime.unwrap_or(0)));
        if edge.starts {
            tally.rate += flow.per_second;
            tally.rate_by_end += flow.per_second * (i128::from(edge.time) + limit);
            tally.started += 1;
            if subject.measure.is_cumulative() {
                cursor.unfinished.insert(edge.job, (class, flow.per_second, edge.time));
            }
        } else {
            tally.rate -= flow.per_second;
            tally.amount += flow.at_stop as f64;
            tally.stopped += 1;
            tally.rate_by_end -=
                flow.per_second * (i128::from(edge.time - runtime.unwrap_or(0)) + limit);
            cursor.unfinished.remove(&edge.job);
        }
    }
}

impl Series {
    /// The running jobs of a class are one open record that is a second old, and the rest of what
    /// they have used counts as closed. A plan finds the same amounts and rates as in a ledger,
    /// and takes no longer for many jobs than for few.
    fn answer(&self, query: &UsageQuery, sheet: &mut Sheet) {
        let (from, to) = (query.from.timestamp(), query.to.timestamp());
        let (first, last) = (&self.cursors[&from], &self.cursors[&to]);
        let half_lives = |half_life: Span| (to - from) as f64 / half_life.seconds() as f64;
        let kept = query.half_life.map_or(1.0, |half_life| libm::exp2(-half_lives(half_life)));
        let mut unfinished = vec![0; last.tallies.len()];
        for &(class, rate, start) in last.unfinished.values() {
            unfinished[class] += query.accrued(rate, start.max(from), to);
        }
        let UsageTable { closed, open, .. } = Arc::make_mut(&mut sheet.table);
        let mut old_rows = std::mem::take(closed).into_iter().map(|row| row.class);
        let old_open = std::mem::take(open).into_iter().map(|open| open.class);
        let mut old_open = std::mem::take(&mut sheet.running).into_iter().zip(old_open).peekable();
        for (index, (class, now)) in self.classes.iter().zip(&last.tallies).enumerate() {
            let then = first.tallies.get(index).copied().unwrap_or_default();
            let is_running = now.started > now.stopped;
            let rate = if query.measure.is_cumulative() { 0 } else { now.rate };
            let all = now.amount_at(to, query.half_life);
            let amount = (all - then.amount_at(from, query.half_life) * kept).round() as i128;
            let amount = amount - unfinished[index] - query.accrued(rate, to - 1, to);
            let is_idle = now.started == then.stopped;
            closed.push(ClassUsage {
                class: old_rows.next().unwrap_or_else(|| class.clone()),
                amount: Decimal::from_millionths(if is_idle { 0 } else { amount.max(0) }),
                records: now.started - then.stopped - u64::from(is_running),
                last_seen: Time::from_timestamp(now.since, 0).unwrap_or(query.to),
            });
            let old = old_open.next_if(|(old, _)| *old == index);
            sheet.running.extend(is_running.then_some(index));
            open.extend(is_running.then(|| {
                OpenRecord {
                    record_id: String::new(),
                    class: old.map_or_else(|| class.clone(), |(_, class)| class),
                    per_second: Decimal::from_millionths(rate),
                    start_time: query.to - Span::SECOND.delta(),
                    ends_by: (now.rate_by_end.checked_div(rate))
                        .and_then(|end| Time::from_timestamp(end.try_into().ok()?, 0)),
                }
            }));
        }
    }
}

#[cfg(test)]
mod tests {
    use fairsync_model::{Component, Factor, GROUP_ID, Record, SITE_ID};

    use super::*;

    /// The reference is `UsageQuery::share_of`, which the ledger's own tests use.
    #[test]
    fn any_window_is_the_sum_of_its_records() {
        let mut random = fastrand::Rng::with_seed(1);
        let time = |seconds| Time::from_timestamp(1_000_000 + seconds, 0).unwrap();
        let record = |_| {
            let start = random.i64(0..9_000);
            let (site, group) = (random.char('x'..='y'), random.char('a'..='c'));
            let meta = [(SITE_ID, site), (GROUP_ID, group)];
            Record {
                record_id: String::new(),
                meta: meta.map(|(key, value)| (key.to_owned(), vec![value.to_string()])).into(),
                components: vec![Component::unscored("Cores", random.i64(1..9))],
                start_time: time(start),
                stop_time: Some(time(start + random.i64(1..900))),
            }
        };
        let records: Vec<_> = (0..300).map(record).collect();
        let mut workload = Workload::new([]);
        let mut edges = Vec::new();
        for (job, record) in (0..).zip(&records) {
            workload.record(record);
            edges.push(Edge { time: record.start_time.timestamp(), job, starts: true });
            edges.push(Edge { time: record.stop_time.unwrap().timestamp(), job, starts: false });
        }
        edges.sort_by_key(|edge| (edge.time, edge.starts));
        let matcher = Matcher::equals(SITE_ID, "x");
        let mut sums = Sums::new(&workload, [("x", &matcher)].into());
        let total = Measure(vec![Factor { cumulative: true, ..Factor::held("Cores", None) }]);
        for at in (1_000..12_000).step_by(250) {
            let to = time(at);
            let past = edges.partition_point(|e| (e.time, e.starts) < (to.timestamp(), true));
            sums.edges = edges[..past].to_vec();
            let mut queries = BTreeSet::new();
            for from in [at - 1, at - 700, at - 4_000, 500, (at - 1) / 3_000 * 3_000].map(time) {
                for half_life in [None, Some(300), Some(5_000)].map(|s| s.map(Span::from_seconds)) {
                    for measure in [Measure::cores(None), total.clone()] {
                        let keys = [GROUP_ID.to_owned()].into();
                        queries.insert((
                            "x".into(),
                            UsageQuery { keys, measure, from, to, half_life },
                        ));
                    }
                }
            }
            for ((_, query), table) in sums.usage(queries, to).tables {
                let mut misses = BTreeMap::<_, i128>::new();
                for record in records.iter().filter(|record| matcher.matches(&record.meta)) {
                    let stop_time = record.stop_time.filter(|&stop| stop <= to);
                    let known = Record { stop_time, ..record.clone() };
                    let (class, amount) = query.share_of(&known, 1_000).unzip();
                    *misses.entry(class.map(|class| class.meta)).or_default() +=
                        amount.unwrap_or(0);
                }
                let table = table.unwrap();
                let closed = table.closed.iter().map(|row| (&row.class, row.amount.millionths()));
                let open = table.open.iter().map(|open| {
                    let (start, rate) = (open.start_time.timestamp(), open.per_second.millionths());
                    (&open.class, query.accrued(rate, start, to.timestamp()))
                });
                for (class, amount) in closed.chain(open) {
                    *misses.entry(Some(class.meta.clone())).or_default() -= amount;
                }
                assert!(misses.values().all(|miss| miss.abs() < 100), "{query:?}: {misses:?}");
            }
        }
    }
}
