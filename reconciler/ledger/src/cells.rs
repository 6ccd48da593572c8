//! The bytes in which buckets of sums are stored: in `postcard`, a unit of rate and a list of cells.
//! A row holds a list of classes, each with such bytes.

use std::collections::BTreeMap;

use num_integer::Integer;
use serde::{Deserialize, Serialize};

use crate::edges::Sums;
use crate::{Error, Result};

/// Leaves room to add all the buckets of a query.
const LARGEST_SUM: u128 = 1 << 124;

/// The second at which it begins, and the sums of its edges.
pub type Bucket = (i64, Sums);

/// The seconds since the last bucket, the rate in units, and the rest. Small numbers take one byte.
type Cell = (i64, i128, Edges);

/// Most buckets of a second hold one plain edge.
#[derive(Serialize, Deserialize)]
enum Edges {
    Start,
    Stop,
    /// Starts, stops, the last edge's time within the bucket, and the moment about that edge.
    Other(i64, i64, i64, i128),
}

fn is_in_range((_, sums): &Bucket) -> bool {
    sums.rate.unsigned_abs().max(sums.moment.unsigned_abs()) <= LARGEST_SUM
}

pub fn encode(buckets: &[Bucket]) -> Result<Vec<u8>> {
    if !buckets.iter().all(is_in_range) {
        return Err(Error::Database("a sum of usage is too large".into()));
    }
    let (unit, mut last) = (common_unit(buckets), 0);
    let cell = |&(second, Sums { starts, stops, rate, moment, last_edge }): &Bucket| {
        let edges = match (starts, stops, last_edge - second, moment - rate * i128::from(last_edge))
        {
            (1, 0, 0, 0) => Edges::Start,
            (0, 1, 1, 0) => Edges::Stop,
            (starts, stops, edge, moment) => Edges::Other(starts, stops, edge, moment),
        };
        (second - std::mem::replace(&mut last, second), rate / unit, edges)
    };
    let cells: Vec<Cell> = buckets.iter().map(cell).collect();
    postcard::to_allocvec(&(unit, cells)).map_err(|error| Error::Database(error.to_string()))
}

/// Rates are in millionths, and usually multiples of one score.
fn common_unit(buckets: &[Bucket]) -> i128 {
    let rates = buckets.iter().map(|(_, sums)| sums.rate).filter(|&rate| rate != 0);
    let narrow = |unit: i128, rate| if rate % unit == 0 { unit } else { unit.gcd(&rate) };
    rates.reduce(narrow).map_or(1, i128::abs)
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Bucket>> {
    let (unit, cells): (i128, Vec<Cell>) = postcard::from_bytes(bytes).map_err(|_| damaged())?;
    let mut second = 0_i64;
    let bucket = |(step, units, edges): Cell| {
        let (starts, stops, edge, moment) = match edges {
            Edges::Start => (1, 0, 0, 0),
            Edges::Stop => (0, 1, 1, 0),
            Edges::Other(starts, stops, edge, moment) => (starts, stops, edge, moment),
        };
        second = second.checked_add(step)?;
        let (rate, last_edge) = (units.checked_mul(unit)?, second.checked_add(edge)?);
        let moment = rate.checked_mul(last_edge.into())?.checked_add(moment)?;
        Some((second, Sums { starts, stops, rate, moment, last_edge })).filter(is_in_range)
    };
    cells.into_iter().map(bucket).collect::<Option<_>>().ok_or_else(damaged)
}

fn damaged() -> Error {
    Error::Damaged("a page of sums cannot be read".to_owned())
}

/// A row's classes, each with its encoded buckets.
pub fn unpack(row: &[u8]) -> Result<Vec<(i64, &[u8])>> {
    postcard::from_bytes(row).map_err(|_| damaged())
}

pub fn pack(classes: &BTreeMap<i64, Vec<u8>>) -> Result<Vec<u8>> {
    postcard::to_allocvec(classes).map_err(|error| Error::Database(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_a_page_stay_as_they_are_stored() {
        let start = Sums { starts: 1, stops: 0, rate: 150, moment: 9_600, last_edge: 64 };
        let stop = Sums { starts: 0, stops: 1, rate: -100, moment: -7_000, last_edge: 70 };
        let with_a_rest = Sums { moment: -7_103, last_edge: 71, ..stop };
        let buckets = [(64, start), (69, stop), (70, with_a_rest)];
        let bytes = [100, 3, 128, 1, 6, 0, 10, 3, 1, 2, 3, 2, 0, 2, 2, 5];
        assert_eq!(encode(&buckets).unwrap(), bytes);
        assert_eq!(decode(&bytes).unwrap(), buckets);
        assert!(matches!(decode(&bytes[..9]), Err(Error::Damaged(_))));
        let row = pack(&[(3, vec![7, 200]), (19, vec![9])].into()).unwrap();
        assert_eq!(row, [2, 6, 2, 7, 200, 38, 1, 9]);
        assert_eq!(unpack(&row).unwrap(), [(3, &[7, 200][..]), (19, &[9])]);
    }
}
