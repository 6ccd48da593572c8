//! The clock: jobs stop, a plan is made, jobs arrive, and the schedulers start some, in that order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fairsync_model::{Span, Time};

use crate::control::Control;
use crate::scene::{Fate, Home, Scene};
use crate::schedulers::Task;
use crate::sums::Edge;
use crate::workload::Entry;

struct Run<'s, 'a> {
    scene: &'s Scene<'a>,
    control: Control<'a>,
    /// For each job.
    starts: Vec<Option<i64>>,
    /// Each running job's end, its number, and the bits of its charge for a second.
    stops: BinaryHeap<Reverse<(i64, u32, u64)>>,
}

/// When each job started, if it did, and where the planner's side ended. `cycle` sets the values.
pub fn run<'a>(
    scene: &Scene<'a>,
    interval: Span,
    cycle: &mut dyn FnMut(&mut Control<'a>, Time),
) -> (Vec<Option<i64>>, Control<'a>) {
    let arrival = |(job, entry, home): (usize, &Entry, Home)| match scene.fate(entry, home) {
        Fate::Recorded(time) => Some((time, None, job as u32)),
        Fate::Queued(time) => Some((time, entry.submit, job as u32)),
        Fate::TooLarge | Fate::Outside => None,
    };
    let mut arrivals: Vec<_> = scene.jobs().filter_map(arrival).collect();
    // A log is nearly in order, which this sort makes use of.
    arrivals.sort();
    let mut arrivals = arrivals.into_iter().peekable();
    let starts = vec![None; scene.workload.entries.len()];
    let mut run = Run { scene, control: Control::new(scene), starts, stops: BinaryHeap::new() };
    let mut next_plan = scene.span.start;
    loop {
        let next_stop = run.stops.peek().map(|stop| stop.0.0);
        let events = next_stop.into_iter().chain(arrivals.peek().map(|arrival| arrival.0));
        let now = events.fold(next_plan, i64::min);
        if now >= scene.span.end {
            return (run.starts, run.control);
        }
        while let Some(&Reverse((_, job, rate))) = run.stops.peek().filter(|stop| stop.0.0 == now) {
            run.stops.pop();
            run.stop(job, f64::from_bits(rate), now);
        }
        if now == next_plan {
            cycle(&mut run.control, Time::from_timestamp(now, 0).unwrap_or_default());
            next_plan += interval.seconds();
        }
        while let Some((_, submit, job)) = arrivals.next_if(|arrival| arrival.0 == now) {
            run.arrive(job, submit.is_some(), now);
        }
        run.schedule(now);
    }
}

impl<'a> Run<'_, 'a> {
    fn task(&self, job: u32) -> Option<(Task, &'a Entry, Home)> {
        let entry = &self.scene.workload.entries[job as usize];
        let home = self.scene.homes[entry.meta as usize]?;
        let task = Task {
            job,
            meta: entry.meta,
            group: home.group,
            need: self.scene.need(entry),
            submit: entry.submit.unwrap_or_default(),
            limit: self.scene.runtime(entry, home).max(entry.limit.into()),
        };
        Some((task, entry, home))
    }

    fn arrive(&mut self, job: u32, is_queued: bool, now: i64) {
        let Some((task, _, home)) = self.task(job) else { return };
        let Some(model) = &mut self.control.models[home.place] else { return self.start(job, now) };
        model.pool.wait(&task);
        if is_queued {
            model.is_stirred |= task.need.fits(model.pool.free);
            model.scheduler.submit(task);
        } else {
            model.pool.start(task, now);
        }
    }

    fn schedule(&mut self, now: i64) {
        for place in 0..self.control.models.len() {
            let Some(model) = &mut self.control.models[place] else { continue };
            let has_begun = now >= self.scene.span.start;
            if std::mem::take(&mut model.is_stirred) && has_begun && model.pool.free.cores > 0 {
                model.scheduler.schedule(&mut model.pool, now);
            }
            for task in std::mem::take(&mut model.pool.started) {
                self.start(task.job, now);
            }
        }
    }

    fn start(&mut self, job: u32, now: i64) {
        let Some((task, entry, home)) = self.task(job) else { return };
        let rate = self.scene.rates(entry, home, now..now + 1).map(|(_, rate)| rate).sum::<f64>();
        if let Some(model) = &mut self.control.models[home.place] {
            model.scheduler.bill(&task, rate, now);
        }
        self.starts[job as usize] = Some(now);
        self.stops.push(Reverse((now + self.scene.runtime(entry, home), job, rate.to_bits())));
        self.control.sums.edges.push(Edge { time: now, job, starts: true });
    }

    fn stop(&mut self, job: u32, rate: f64, now: i64) {
        let Some((task, entry, home)) = self.task(job) else { return };
        if let Some(model) = &mut self.control.models[home.place] {
            model.pool.stop(&task, now - self.scene.runtime(entry, home));
            model.scheduler.bill(&task, -rate, now);
            model.is_stirred = true;
        }
        self.control.sums.edges.push(Edge { time: now, job, starts: false });
    }
}
