//! A closed record as two edges: its rate switches on at the start, and off at the stop.
//!
//! Usage up to the time t is `t·Σrate − Σ(rate·time)` over the edges before t. Both sums add up
//! over buckets of time, so a window's usage needs the sums of a few buckets, and no more.

use std::iter::Sum;
use std::ops::AddAssign;

use fairsync_model::Flow;

/// Sums over some edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sums {
    pub starts: i64,
    pub stops: i64,
    pub rate: i128,
    pub moment: i128,
    /// The latest edge's time. Taking a record back need not lower it.
    pub last_edge: i64,
}

/// An edge, and the second under which it is filed.
#[derive(Clone, Copy)]
pub struct Edge {
    pub second: i64,
    pub sums: Sums,
}

/// A stop is filed under the record's last second. "Before t" then means the starts before t and
/// the stops up to and including t, which is just what a half-open window needs.
pub fn edges(flow: Flow, start: i64, stop: i64) -> [Edge; 2] {
    let rate = flow.per_second;
    let on = Sums { starts: 1, stops: 0, rate, moment: rate * i128::from(start), last_edge: start };
    let moment = -rate * i128::from(stop) - flow.at_stop;
    let off = Sums { starts: 0, stops: 1, rate: -rate, moment, last_edge: stop };
    [Edge { second: start, sums: on }, Edge { second: stop - 1, sums: off }]
}

impl Sums {
    /// Usage up to `time`, when these are the sums of all edges before it.
    pub fn integral(&self, time: i64) -> i128 {
        self.rate * i128::from(time) - self.moment
    }

    pub fn is_empty(&self) -> bool {
        *self == Self { last_edge: self.last_edge, ..Self::default() }
    }

    pub fn takes_back(&self) -> bool {
        self.starts < 0 || self.stops < 0
    }

    /// What cancels these sums.
    pub fn negated(self) -> Self {
        Self {
            starts: -self.starts,
            stops: -self.stops,
            rate: -self.rate,
            moment: -self.moment,
            last_edge: 0,
        }
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.starts += other.starts;
        self.stops += other.stops;
        self.rate += other.rate;
        self.moment += other.moment;
        self.last_edge = self.last_edge.max(other.last_edge);
    }
}

impl Sum for Sums {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut total = Self::default();
        all.for_each(|sums| total += sums);
        total
    }
}
