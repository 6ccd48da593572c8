//! From records to sums. Memory grows with the users and groups, and not with the records.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use fairsync_model::text::{count, excerpt, grouped};
use fairsync_model::{CORES, Decimal, GROUP_ID, Record, SITE_ID};
use fairsync_planner::Attribution;
use fairsync_policy::{Group, GroupIndex, Metering, Policy, Source};

use super::figures::Sum::*;
use super::figures::Totals;
use super::{Period, Report, Row};

const MOST_SLICES: i64 = 400;
const MOST_EXAMPLES: usize = 5;

pub struct Tally<'a> {
    policy: &'a Policy,
    /// If some cluster has prices.
    charge: Option<Attribution<'a>>,
    currency: Option<String>,
    period: Period,
    /// One for each cluster, and a last for records of none.
    groups: Vec<GroupIndex<'a>>,
    /// By the positions of cluster and group, and by user.
    cells: BTreeMap<(usize, Option<usize>, Option<String>), Totals>,
    slice_seconds: i64,
    slices: Vec<(Period, Totals)>,
    /// For each oddity, how many records have it, and some examples.
    odd: BTreeMap<&'static str, (u64, BTreeSet<String>)>,
}

/// What a record says of its job. Amounts are below 2⁷³ and seconds below 2³⁸, so products fit.
struct Job {
    cores: Option<u128>,
    /// In milliseconds, with the seconds of the whole run.
    cpu: Option<(u128, u128)>,
    memory: Option<u128>,
    peak: Option<u128>,
    gpus: Option<u128>,
}

impl Job {
    fn of(record: &Record) -> Self {
        let amount = |name: &str| {
            let component = record.components.iter().find(|component| component.name == name)?;
            u128::try_from(component.amount).ok()
        };
        let cpu = amount("TotalCPUms").or_else(|| Some(amount("TotalCPU")? * 1_000));
        let run = record.stop_time.map(|stop| stop.timestamp() - record.start_time.timestamp());
        let run = run.and_then(|run| u128::try_from(run).ok()).filter(|&run| run > 0);
        let (cores, memory) = (amount(CORES), amount("Memory"));
        Self {
            cores,
            cpu: cpu.zip(run).filter(|_| cores > Some(0)),
            memory,
            peak: amount("MaxMemory").filter(|_| memory > Some(0)),
            gpus: amount("GPUs"),
        }
    }

    fn add_to(&self, totals: &mut Totals, seconds: i64) {
        let (seconds, cores) = (u128::from(seconds.unsigned_abs()), self.cores.unwrap_or(0));
        let (held, memory) = (cores * seconds, self.memory.unwrap_or(0));
        totals.add([
            (Records, 1),
            (WithCores, self.cores.is_some().into()),
            (CoreSeconds, held),
            (WithMemory, self.memory.is_some().into()),
            (MibSeconds, memory * seconds),
            (WithGpus, self.gpus.is_some().into()),
            (GpuSeconds, self.gpus.unwrap_or(0) * seconds),
        ]);
        if let Some((used, run)) = self.cpu {
            let needed = used.div_ceil(run * 1_000).max(1);
            totals.add([
                (WithCpu, 1),
                (CpuCovered, held),
                (CpuMilliseconds, used * seconds / run),
                (SpareCoreSeconds, cores.saturating_sub(needed) * seconds),
            ]);
        }
        if let Some(peak) = self.peak {
            totals.add([
                (WithPeak, 1),
                (PeakCovered, held),
                (MibSecondsWithPeak, memory * seconds),
                (PeakMibSeconds, peak * seconds),
                (SpareMibSeconds, memory.saturating_sub((peak * 6).div_ceil(5)) * seconds),
            ]);
        }
    }

    /// A tenth more is within what rounding and a late stop signal explain.
    fn overruns(&self) -> bool {
        self.cpu
            .zip(self.cores)
            .is_some_and(|((used, run), cores)| used > cores * (run + 1) * 1_100)
    }
}

impl<'a> Tally<'a> {
    pub fn new(policy: &'a Policy, charge: Option<&'a Metering>, period: Period) -> Self {
        let indexes =
            policy.clusters.iter().map(|cluster| GroupIndex::on(&policy.groups, &cluster.source));
        let slice_seconds = match period.seconds() {
            seconds if seconds <= 2 * 86_400 => 3_600,
            seconds => (seconds / (MOST_SLICES * 86_400) + 1) * 86_400,
        };
        let slices = (0..period.seconds()).step_by(slice_seconds as usize).map(|offset| {
            let from = period.from + TimeDelta::seconds(offset);
            let to = period.to.min(from + TimeDelta::seconds(slice_seconds));
            (Period { from, to }, Totals::default())
        });
        Self {
            policy,
            period,
            groups: indexes.chain([GroupIndex::new(&policy.groups, "")]).collect(),
            charge: charge.map(|metering| Attribution::new(policy, metering, period.to)),
            currency: charge.and_then(|metering| metering.currency.clone()),
            cells: BTreeMap::new(),
            slice_seconds,
            slices: slices.collect(),
            odd: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, record: &Record) {
        let clusters = &self.policy.clusters;
        let found =
            clusters.iter().position(|cluster| cluster.source.matcher.matches(&record.meta));
        // From here on, times are seconds since the period began.
        let (origin, length) = (self.period.from.timestamp(), self.period.seconds());
        let began = record.start_time.timestamp() - origin;
        let max_open = found
            .map_or(Source::DEFAULT_MAX_OPEN, |index| clusters[index].source.max_open)
            .seconds();
        let ended = record.stop_time.map_or(began + max_open, |stop| stop.timestamp() - origin);
        let (start, stop) = (began.max(0), ended.min(length));
        if record.stop_time.is_none() && ended < length {
            self.note(
                "Open for longer than max_open, and counted only that long",
                &record.record_id,
            );
        }
        if start >= stop && !(0..length).contains(&began) {
            return;
        }
        let first = |key: &str| record.meta.get(key)?.first();
        let cluster = found.unwrap_or(clusters.len());
        let group = self.groups[cluster].find(&record.meta);
        for (matched, oddity, key) in [
            (found, "In no cluster of the policy", SITE_ID),
            (group, "In no group of the policy", GROUP_ID),
        ] {
            if matched.is_none() {
                self.note(
                    oddity,
                    &first(key).map_or(format!("no {key}"), |id| format!("{key} {id}")),
                );
            }
        }
        let job = Job::of(record);
        if job.overruns() {
            self.note(
                "More CPU time than the cores could give (is TotalCPU in seconds?)",
                &record.record_id,
            );
        }
        let user = first("user_id").or_else(|| first("user")).cloned();
        let cell = self.cells.entry((cluster, group, user)).or_default();
        job.add_to(cell, stop - start);
        if let Some(charge) = self.charge.as_ref().and_then(|charge| charge.amount(record)) {
            cell.add([(WithCharge, 1), (Charge, charge.millionths().unsigned_abs())]);
        }
        for index in start / self.slice_seconds..=(stop - 1) / self.slice_seconds {
            let from = index * self.slice_seconds;
            let seconds = stop.min(from + self.slice_seconds) - start.max(from);
            job.add_to(&mut self.slices[index as usize].1, seconds);
        }
    }

    /// Keeps the examples that sort first, so that the order of records does not matter.
    fn note(&mut self, oddity: &'static str, example: &str) {
        let (records, examples) = self.odd.entry(oddity).or_default();
        *records += 1;
        examples.insert(excerpt(example, 60));
        if examples.len() > MOST_EXAMPLES {
            examples.pop_last();
        }
    }

    pub fn finish(self) -> Report {
        let Policy { site, groups, clusters, .. } = self.policy;
        let mut total = Totals::default();
        let mut rows: [BTreeMap<Option<String>, Totals>; 3] = Default::default();
        for ((cluster, group, user), mut totals) in self.cells {
            let cluster = clusters.get(cluster);
            if let Some(energy) = cluster.and_then(|cluster| cluster.energy) {
                totals.apply(&energy);
            }
            total.merge(&totals);
            for above in group.into_iter().flat_map(|own| Group::ancestors(groups, own)) {
                rows[0].entry(Some(groups[above].name.clone())).or_default().merge(&totals);
            }
            let group = group.map(|index| groups[index].name.clone());
            let names = [group, user, cluster.map(|cluster| cluster.source.name.clone())];
            for (rows, name) in rows.iter_mut().zip(names) {
                rows.entry(name).or_default().merge(&totals);
            }
        }
        let mut rows = rows.map(|rows| {
            let mut rows: Vec<_> = rows
                .into_iter()
                .map(|(name, totals)| Row { name, above: Vec::new(), totals })
                .collect();
            rows.sort_by(|a, b| b.totals.get(CoreSeconds).cmp(a.totals.get(CoreSeconds)));
            rows
        });
        nest(&mut rows[0], groups);
        let odd = self.odd.into_iter().map(|(oddity, (records, examples))| {
            format!(
                "{oddity}: {}, such as {}.",
                count(records, "record"),
                Vec::from_iter(examples).join(", ")
            )
        });
        let energy = clusters.iter().filter_map(|one| Some((one.source.name.clone(), one.energy?)));
        Report {
            site: site.clone(),
            period: self.period,
            notes: odd.chain(missing(&total)).collect(),
            total,
            rows,
            slices: self.slices,
            energy: energy.collect(),
            currency: self.currency,
        }
    }
}

fn nest(rows: &mut Vec<Row>, groups: &[Group]) {
    let positions: BTreeMap<_, _> = groups.iter().map(|group| &group.name).zip(0..).collect();
    for row in rows.iter_mut() {
        let own = row.name.as_ref().and_then(|name| positions.get(name));
        let above = own.into_iter().flat_map(|&own| Group::ancestors(groups, own));
        row.above = above.map(|above| groups[above].name.clone()).collect();
    }
    *rows = Row::in_tree_order(std::mem::take(rows));
}

fn missing(total: &Totals) -> Vec<String> {
    if total.get(Records).bits() == 0 {
        return vec!["No record lies in the period.".to_owned()];
    }
    let figures = [
        (WithCores, "Cores are unknown", ""),
        (WithCpu, "CPU time is unknown", ""),
        (WithMemory, "Requested memory is unknown", ""),
        (WithPeak, "Memory efficiency is unknown", ": it needs the request and the peak"),
        (WithGpus, "GPUs are not named", ": they had none, or their source does not say"),
        (WithEnergy, "Energy is unknown", ": it needs cores, and `energy` on the cluster"),
        (WithCarbon, "CO₂ is unknown", ": it needs energy, and `grams_co2_per_kwh`"),
    ];
    let all = count(total.get(Records), "record");
    let note = |(with, what, why)| {
        let lacking = total.lacking(Some(with)).filter(|&lacking| lacking > Decimal::ZERO)?;
        Some(format!("{what} for {} of {all}{why}.", grouped(lacking)))
    };
    figures.into_iter().filter_map(note).collect()
}
