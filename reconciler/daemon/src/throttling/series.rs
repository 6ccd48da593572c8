//! A query's value as a step function of time, fetched in large blocks, and its exact averages.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use fairsync_engine::config::Throttle;
use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, MILLION, Time};

use super::block::{BLOCK, Block};
use super::fault::Fault;
use crate::fetch::get_json;

/// A factor's integral in millionths times seconds, over so many seconds.
pub struct Average {
    integral: i128,
    seconds: i128,
}

impl Average {
    /// Rounded once, to millionths.
    pub fn times(&self, score: f64) -> Option<f64> {
        let product = Decimal::from_f64(score)?.millionths().checked_mul(self.integral)?;
        let divisor = self.seconds * MILLION;
        Some(Decimal::from_millionths(product.checked_add(divisor / 2)? / divisor).to_f64())
    }
}

/// Steps lie on multiples of their length since 1970, so an average never depends on who else ran.
pub struct Series<'a> {
    throttle: &'a Throttle,
    /// No run ends after this.
    until: Time,
    blocks: HashMap<i64, Block>,
}

impl<'a> Series<'a> {
    pub fn new(throttle: &'a Throttle, until: Time) -> Self {
        Self { throttle, until, blocks: HashMap::new() }
    }

    /// The outer error is Prometheus's, and the inner one is of this run alone.
    pub async fn average(
        &mut self,
        start: Time,
        stop: Time,
    ) -> Result<Result<Average, (Fault, Option<Time>)>, String> {
        let (step, start) = (self.throttle.step.seconds(), start.timestamp());
        // A run of no length gets the value of its moment.
        let (stop, length) = (stop.timestamp().max(start + 1), BLOCK * step);
        let mut integral = 0;
        // Backwards, so that a start in the distant past costs no more requests than there is data.
        for number in (start / length..=(stop - 1) / length).rev() {
            let origin = number * length;
            let block = match self.blocks.entry(number) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(free) => free.insert(fetch(self.throttle, origin, self.until).await?),
            };
            match block.integral((start - origin).max(0), (stop - origin).min(length), step) {
                Ok(part) => integral += i128::from(part),
                Err((fault, at)) => return Ok(Err((fault, Time::from_timestamp(origin + at, 0)))),
            }
        }
        Ok(Ok(Average { integral, seconds: (stop - start).into() }))
    }
}

async fn fetch(throttle: &Throttle, origin: i64, until: Time) -> Result<Block, String> {
    let (server, step) = (&throttle.prometheus, throttle.step.seconds());
    let end = (origin + (BLOCK - 1) * step).min(until.timestamp() / step * step);
    let [from, to, every] = [origin, end, step].map(|number| number.to_string());
    let query = [("query", &*throttle.query), ("start", &from), ("end", &to), ("step", &every)];
    let (status, answer) = get_json(server, "/api/v1/query_range", &query).await?;
    Block::read(&answer, origin, step, throttle.max_factor)
        .map_err(|why| format!("{} answered {status}: {}", server.name(), excerpt(why, 300)))
}
