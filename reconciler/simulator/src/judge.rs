//! From when each job started to what each group got.

use std::ops::Range;

use fairsync_policy::Group;

use crate::scene::{Fate, Scene};
use crate::{ClusterOutcome, GroupOutcome, Outcome, dues};

/// Into how many equal parts the span is cut, for plots.
const PARTS: usize = 48;

#[derive(Clone)]
struct Tally {
    /// By part of the span.
    charge: Vec<f64>,
    charge_by_place: Vec<f64>,
    core_seconds: f64,
    waits: Vec<i64>,
    /// The waits so far of the jobs that have not started.
    open_waits: Vec<i64>,
    too_large: usize,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        let ours = self.charge.iter_mut().chain(&mut self.charge_by_place);
        ours.zip(other.charge.iter().chain(&other.charge_by_place)).for_each(|(a, b)| *a += b);
        self.core_seconds += other.core_seconds;
        self.waits.extend(&other.waits);
        self.open_waits.extend(&other.open_waits);
        self.too_large += other.too_large;
    }
}

/// `start_of` gives a job's start by its position in the workload.
pub fn judge(scene: &Scene, span: Range<i64>, start_of: impl Fn(usize) -> Option<i64>) -> Outcome {
    let (groups, places) = (&scene.policy.groups, &scene.places);
    let empty = Tally {
        charge: vec![0.0; PARTS],
        charge_by_place: vec![0.0; places.len()],
        core_seconds: 0.0,
        waits: Vec::new(),
        open_waits: Vec::new(),
        too_large: 0,
    };
    let mut tallies = vec![empty; groups.len() + 1];
    let weights = Vec::from_iter(places.iter().map(|place| place.source.weight.to_f64()));
    let mut held = vec![vec![0.0; PARTS]; places.len()];
    for (job, entry, home) in scene.jobs().filter(|(.., home)| places[home.place].delivers) {
        let (place, tally, fate) =
            (&places[home.place], &mut tallies[home.group], scene.fate(entry, home));
        tally.too_large += usize::from(fate == Fate::TooLarge);
        let start = start_of(job).filter(|&start| start < span.end && fate != Fate::TooLarge);
        if let (Fate::Queued(_), Some(submit)) = (fate, entry.submit.filter(|s| span.contains(s))) {
            tally.waits.push(start.unwrap_or(span.end) - submit);
            tally.open_waits.extend(start.is_none().then_some(span.end - submit));
        }
        let Some(start) = start else { continue };
        let run = start.max(span.start)..(start + scene.runtime(entry, home)).min(span.end);
        for (part, rate) in scene.rates(entry, home, run) {
            let (rate, cores) = (rate * weights[home.place], scene.need(entry).cores as f64);
            let seconds = (part.end - part.start) as f64;
            tally.charge_by_place[home.place] += rate * seconds;
            tally.core_seconds += place.cluster.map_or(0.0, |_| cores * seconds);
            for (index, seconds) in cut(&span, &part) {
                tally.charge[index] += rate * seconds;
                held[home.place][index] += cores * seconds;
            }
        }
    }
    let unassigned: f64 = tallies[groups.len()].charge_by_place.iter().sum();
    for (position, group) in groups.iter().enumerate().rev() {
        let (own, parent) = (tallies[position].clone(), group.parent.unwrap_or(groups.len()));
        tallies[parent].add(&own);
    }
    let whole = tallies.swap_remove(groups.len());
    let (length, charge) = ((span.end - span.start) as f64, whole.charge_by_place.iter().sum());
    let cores: i64 = places.iter().filter_map(|place| Some(place.cluster?.capacity.cores)).sum();
    let dues = dues::of_tree(groups, charge / length, &span);
    let group = |((group, mut tally), due): ((&Group, Tally), f64)| {
        let hours = places.iter().zip(&tally.charge_by_place).filter(|(place, _)| place.delivers);
        let parts = tally.charge.iter().zip(&whole.charge);
        let outcome = GroupOutcome {
            parent: group.parent.map(|parent| groups[parent].name.clone()),
            due: fraction(due, 1.0),
            delivered: fraction(tally.charge_by_place.iter().sum(), charge),
            delivered_over_time: parts.map(|(&own, &all)| fraction(own, all)).collect(),
            charge_hours: hours.map(|(p, sum)| (p.source.name.clone(), sum / 3_600.0)).collect(),
            utilization: fraction(tally.core_seconds, cores as f64 * length),
            jobs: tally.waits.len(),
            waiting: tally.open_waits.len(),
            too_large: tally.too_large,
            wait_median_seconds: percentile(&mut tally.waits, 50),
            wait_p95_seconds: percentile(&mut tally.waits, 95),
            waits_exact_below_seconds: tally.open_waits.iter().copied().min(),
        };
        (group.name.clone(), outcome)
    };
    let clusters = places.iter().zip(held).filter_map(|(place, held)| {
        let capacity = place.cluster?.capacity;
        let all = capacity.cores as f64 * length;
        let outcome = ClusterOutcome {
            capacity,
            utilization: fraction(held.iter().sum(), all),
            utilization_over_time: held.iter().map(|h| fraction(h * PARTS as f64, all)).collect(),
        };
        Some((place.source.name.clone(), outcome))
    });
    Outcome {
        jobs: whole.waits.len(),
        groups: groups.iter().zip(tallies).zip(dues).map(group).collect(),
        unassigned: fraction(unassigned, charge),
        clusters: clusters.collect(),
        notes: Vec::new(),
    }
}

/// The parts of `span` that `run` reaches into, each with the seconds that it has there.
fn cut(span: &Range<i64>, run: &Range<i64>) -> impl Iterator<Item = (usize, f64)> {
    let width = (span.end - span.start) as f64 / PARTS as f64;
    let (start, end) = ((run.start - span.start) as f64, (run.end - span.start) as f64);
    let parts = (start / width) as usize..((end / width) as usize + 1).min(PARTS);
    parts.map(move |at| (at, end.min((at + 1) as f64 * width) - start.max(at as f64 * width)))
}

/// To six places.
pub fn fraction(part: f64, whole: f64) -> Option<f64> {
    (whole > 1e-6).then(|| (part.max(0.0) / whole * 1e6).round() / 1e6)
}

/// By nearest rank, so it is a wait that some job had.
fn percentile(waits: &mut [i64], percent: usize) -> Option<i64> {
    let rank = (waits.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(*waits.select_nth_unstable(rank).1)
}
