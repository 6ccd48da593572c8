//! One answer of Prometheus, as a step function with its integrals.

use fairsync_model::Decimal;
use serde_json::Value;

use super::fault::Fault;

/// Steps in one request. Prometheus refuses more than 11,000.
pub const BLOCK: i64 = 10_000;

pub struct Block {
    /// For each step, the sum of the values before it, in millionths; and last, that of all.
    sums: Vec<i64>,
    /// By step, in order.
    faults: Vec<(usize, Fault)>,
}

impl Block {
    /// From the answer to a range query whose first step is at `origin`.
    pub fn read(answer: &Value, origin: i64, step: i64, max_factor: Decimal) -> Result<Self, &str> {
        let Some(all) =
            answer["data"]["result"].as_array().filter(|_| answer["status"] == "success")
        else {
            return Err(answer["error"].as_str().unwrap_or("no series"));
        };
        // That is how a server says that it could read only part of its data.
        if let Some(warning) = answer["warnings"][0].as_str() {
            return Err(warning);
        }
        let mut values = vec![Err(Fault::Gap); BLOCK as usize];
        for point in all.iter().flat_map(|series| series["values"].as_array().into_iter().flatten())
        {
            let index = point[0].as_f64().map(|time| (time - origin as f64) / step as f64);
            let index = index.filter(|index| *index >= 0.0 && index.fract() == 0.0);
            let slot = index.and_then(|index| values.get_mut(index as usize));
            let slot = slot.ok_or("a time that was not asked for")?;
            let value = point[1].as_str().and_then(|text| Decimal::from_f64(text.parse().ok()?));
            let value = value.filter(|value| (Decimal::ZERO..=max_factor).contains(value));
            *slot = match slot {
                Err(Fault::Gap) => {
                    value.map(|value| value.millionths() as i64).ok_or(Fault::Absurd)
                }
                _ => Err(Fault::SeveralSeries),
            };
        }
        Ok(Self::new(values))
    }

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
    pub fn integral(&self, from: i64, to: i64, step: i64) -> Result<i64, (Fault, i64)> {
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
