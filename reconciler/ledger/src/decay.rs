//! Sums of edges in which the past fades.
//!
//! With the mean life τ, usage up to t is `τ·Σrate − Σ(τ·rate·e^(−age/τ))` over the edges before t.
//! The second sum takes the place of the moment. It holds as of some time, and ages by one factor.
//! Each edge is rounded by itself, and `libm` gives the same bits everywhere, so a record can be
//! taken back without a trace.

use std::f64::consts::LN_2;
use std::ops::Range;

use fairsync_model::{Flow, Span};

use crate::edges::Sums;

/// How usage fades, if it does.
#[derive(Clone, Copy)]
pub struct Decay(Option<Fading>);

#[derive(Clone, Copy)]
struct Fading {
    mean_life: f64,
    /// What one second of use is worth at its end.
    last_second: f64,
}

impl Fading {
    fn left_after(self, seconds: i64) -> f64 {
        libm::exp(-(seconds as f64) / self.mean_life)
    }
}

fn whole(amount: f64) -> i128 {
    amount.round() as i128
}

impl Decay {
    pub fn new(half_life: Option<Span>) -> Self {
        Self(half_life.map(|half_life| {
            let mean_life = half_life.seconds() as f64 / LN_2;
            Fading { mean_life, last_second: -libm::expm1(-1.0 / mean_life) * mean_life }
        }))
    }

    /// What falls at the stop is filed as use over the last second, and must not fade within it.
    pub fn filed(self, flow: Flow) -> Flow {
        let Some(fading) = self.0.filter(|_| flow.at_stop != 0) else { return flow };
        Flow { at_stop: whole(flow.at_stop as f64 / fading.last_second), ..flow }
    }

    /// The plain sums of one second's edges, as of a later `time`.
    pub fn as_of(self, second: i64, sums: Sums, time: i64) -> Sums {
        let Some(fading) = self.0 else { return sums };
        let used = fading.last_second * sums.integral(second + 1) as f64;
        let moment = fading.mean_life * sums.rate as f64 - used;
        Sums { moment: whole(moment * fading.left_after(time - second - 1)), ..sums }
    }

    /// Sums that hold as of some time, this many seconds later.
    pub fn aged(self, sums: Sums, seconds: i64) -> Sums {
        let Some(fading) = self.0.filter(|_| sums.moment != 0) else { return sums };
        Sums { moment: whole(sums.moment as f64 * fading.left_after(seconds)), ..sums }
    }

    /// Usage in a window, from the sums of all edges before each end, as of that end.
    pub fn usage(self, before: Sums, upto: Sums, Range { start, end }: Range<i64>) -> i128 {
        let Some(fading) = self.0 else { return upto.integral(end) - before.integral(start) };
        // Rounding must not make usage of none.
        if upto.starts <= before.stops && upto.stops == before.stops {
            return 0;
        }
        let total = |sums: Sums| fading.mean_life * sums.rate as f64 - sums.moment as f64;
        whole(total(upto) - total(before) * fading.left_after(end - start)).max(0)
    }
}
