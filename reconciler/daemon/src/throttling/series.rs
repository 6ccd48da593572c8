//! A query's value as a step function of time, fetched in large blocks, and its exact averages.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use fairsync_engine::config::Throttle;
use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, MILLION, Time};

use crate::collect::get_json;

/// Steps in one request. Prometheus refuses more than 11,000.
const BLOCK: i64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Gap,
    Absurd,
    SeveralSeries,
    NoScore,
    TooLarge,
}

impl Fault {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Gap => "the series has a gap",
            Self::Absurd => "the query's value is not from 0 to max_factor",
            Self::SeveralSeries => "the query gives several series",
            Self::NoScore => "the raw score is missing",
            Self::TooLarge => "the record or its score is too large",
        }
    }
}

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

struct Block {
    /// For each step, the sum of the values before it, in millionths; and last, that of all.
    sums: Vec<i64>,
    /// By step, in order.
    faults: Vec<(usize, Fault)>,
}

impl Block {
    fn new(values: Vec<Result<i64, Fault>>) -> Self {
        let (mut block, mut sum) = (Self { sums: vec![0], faults: Vec::new() }, 0);
        for (index, value) in values.into_iter().enumerate() {
            match value {
                Ok(value) => sum += value,
                Err(fault) => block.faults.push((index, fault)),
            }
            block.sums.push(sum);
        }
        block
    }

    /// Over the seconds `from..to` of the block; or the second of the last fault among them.
    fn integral(&self, from: i64, to: i64, step: i64) -> Result<i64, (Fault, i64)> {
        let (first, last) = ((from / step) as usize, ((to - 1) / step) as usize);
        let earlier = &self.faults[..self.faults.partition_point(|&(index, _)| index <= last)];
        if let Some(&(index, fault)) = earlier.last().filter(|&&(index, _)| index >= first) {
            return Err((fault, index as i64 * step));
        }
        let value = |index: usize| self.sums[index + 1] - self.sums[index];
        let whole = (self.sums[last + 1] - self.sums[first]) * step;
        Ok(whole - value(first) * (from % step) - value(last) * ((last as i64 + 1) * step - to))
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
    let failed = |why: &str| format!("{} answered {status}: {}", server.name(), excerpt(why, 300));
    let Some(all) = answer["data"]["result"].as_array().filter(|_| answer["status"] == "success")
    else {
        return Err(failed(answer["error"].as_str().unwrap_or("no series")));
    };
    // That is how a server says that it could read only part of its data.
    if let Some(warning) = answer["warnings"][0].as_str() {
        return Err(failed(warning));
    }
    let mut values = vec![Err(Fault::Gap); BLOCK as usize];
    for point in all.iter().flat_map(|series| series["values"].as_array().into_iter().flatten()) {
        let index = point[0].as_f64().map(|time| (time - origin as f64) / step as f64);
        let index = index.filter(|index| *index >= 0.0 && index.fract() == 0.0);
        let slot = index.and_then(|index| values.get_mut(index as usize));
        let slot = slot.ok_or_else(|| failed("a time that was not asked for"))?;
        let value = point[1].as_str().and_then(|text| Decimal::from_f64(text.parse().ok()?));
        let value = value.filter(|value| (Decimal::ZERO..=throttle.max_factor).contains(value));
        *slot = match slot {
            Err(Fault::Gap) => value.map(|value| value.millionths() as i64).ok_or(Fault::Absurd),
            _ => Err(Fault::SeveralSeries),
        };
    }
    Ok(Block::new(values))
}
