//! Sums over buckets of time, stored many to a row.
//!
//! A *page* holds the buckets of one class and level that make up one bucket of the level above.
//! All that is before some time is therefore in one page of each level.

use std::collections::HashMap;

use sqlx::{AnyConnection, Row};

use crate::edges::Sums;
use crate::sql::Statement;
use crate::{Error, Result};

/// A bucket of level `i` spans `2^SHIFTS[i]` seconds: one second, 68 minutes, 36 hours, 49 days.
/// The last is all time. Stored pages depend on these.
const SHIFTS: [u32; 5] = [0, 12, 17, 22, 40];
const TOP: usize = SHIFTS.len() - 2;
/// Pages in one statement. A full one has some 50 kB.
const AT_ONCE: usize = 24;
/// Leaves room to add all the buckets of a query.
const LARGEST_SUM: u128 = 1 << 124;

/// What to add to a class's bucket, which begins at `second`.
#[derive(Clone, Copy)]
pub struct Change {
    pub class: i64,
    pub second: i64,
    pub sums: Sums,
}

/// A page is a `postcard` list of these, whose numbers are small and so take few bytes: seconds
/// since the last bucket, starts, stops, rate, last edge in the bucket, and moment about that edge.
type Cell = (i64, i64, i64, i128, i64, i128);

fn encode(buckets: &[(i64, Sums)]) -> Result<Vec<u8>> {
    let mut last = 0;
    let cell = |&(second, Sums { starts, stops, rate, moment, last_edge }): &(i64, Sums)| {
        if moment.unsigned_abs() > LARGEST_SUM {
            return Err(Error::Database("a sum of usage is too large".into()));
        }
        let step = second - std::mem::replace(&mut last, second);
        Ok((step, starts, stops, rate, last_edge - second, moment - rate * i128::from(last_edge)))
    };
    let cells = buckets.iter().map(cell).collect::<Result<Vec<Cell>>>()?;
    postcard::to_allocvec(&cells).map_err(|error| Error::Database(error.to_string()))
}

fn decode(bytes: &[u8]) -> Result<Vec<(i64, Sums)>> {
    let mut second = 0_i64;
    let bucket = |(step, starts, stops, rate, edge, moment): Cell| {
        second = second.checked_add(step)?;
        let last_edge = second.checked_add(edge)?;
        let moment = rate.checked_mul(last_edge.into())?.checked_add(moment)?;
        Some((second, Sums { starts, stops, rate, moment, last_edge }))
    };
    let cells = postcard::from_bytes::<Vec<Cell>>(bytes).ok();
    let buckets = cells.and_then(|cells| cells.into_iter().map(bucket).collect());
    buckets.ok_or_else(|| Error::Damaged("a page of sums cannot be read".to_owned()))
}

/// Adds changes of the lowest level to all levels.
pub async fn add(
    connection: &mut AnyConnection,
    tally: i64,
    mut changes: Vec<Change>,
) -> Result<()> {
    for level in 0..=TOP {
        let (shift, page_shift) = (SHIFTS[level], SHIFTS[level + 1]);
        let page_of = |change: &Change| (change.second >> page_shift, change.class);
        changes.iter_mut().for_each(|change| change.second = change.second >> shift << shift);
        // Merging before the sort leaves little to sort on all levels but the lowest.
        merge_neighbours(&mut changes);
        changes.sort_unstable_by_key(|change| (page_of(change), change.second));
        merge_neighbours(&mut changes);
        // Once glibc sees a large block freed whole, it holds on to twice as much for every thread.
        changes.shrink_to_fit();
        let pages: Vec<_> = changes
            .chunk_by(|one, other| page_of(one) == page_of(other))
            .map(|changes| (page_of(&changes[0]), changes))
            .collect();
        for pages in pages.chunks(AT_ONCE) {
            rewrite(connection, [tally, level as i64], pages).await?;
        }
    }
    Ok(())
}

fn merge_neighbours(changes: &mut Vec<Change>) {
    changes.dedup_by(|next, kept| {
        let is_same = (next.class, next.second) == (kept.class, kept.second);
        if is_same {
            kept.sums += next.sums;
        }
        is_same
    });
}

async fn rewrite(
    connection: &mut AnyConnection,
    [tally, level]: [i64; 2],
    pages: &[((i64, i64), &[Change])],
) -> Result<()> {
    let select = "SELECT column1, column2, (SELECT cells FROM sum_pages
        WHERE tally = ? AND level = ? AND page = column1 AND class = column2)
        FROM (VALUES $rows) AS wanted";
    let keys = pages.iter().flat_map(|&((page, class), _)| [page, class]);
    let select = Statement::with_rows(select, pages.len(), 2);
    let mut stored = HashMap::<(i64, i64), Option<Vec<u8>>>::new();
    for row in
        [tally, level].into_iter().chain(keys).fold(select, Statement::bind).all(connection).await?
    {
        stored.insert((row.try_get(0)?, row.try_get(1)?), row.try_get(2)?);
    }
    let mut filled = Vec::new();
    for &((page, class), changes) in pages {
        let before = stored.remove(&(page, class)).flatten();
        let buckets = merged(before.as_deref().map_or(Ok(Vec::new()), decode)?, changes);
        let key = [tally, level, page, class];
        if !buckets.is_empty() {
            filled.push((key, encode(&buckets)?));
        } else if before.is_some() {
            let delete =
                "DELETE FROM sum_pages WHERE tally = ? AND level = ? AND page = ? AND class = ?";
            key.into_iter()
                .fold(Statement::new(delete), Statement::bind)
                .execute(connection)
                .await?;
        }
    }
    if filled.is_empty() {
        return Ok(());
    }
    let upsert = "INSERT INTO sum_pages VALUES $rows
        ON CONFLICT (tally, level, page, class) DO UPDATE SET cells = excluded.cells";
    let mut upsert = Statement::with_rows(upsert, filled.len(), 5);
    for (key, cells) in filled {
        upsert = key.into_iter().fold(upsert, Statement::bind).bind(cells);
    }
    upsert.execute(connection).await.map(drop)
}

/// Both are in the order of time. A bucket whose records were all taken back is left out.
fn merged(stored: Vec<(i64, Sums)>, changes: &[Change]) -> Vec<(i64, Sums)> {
    let mut buckets = Vec::with_capacity(stored.len() + changes.len());
    let mut stored = stored.into_iter().peekable();
    for &Change { second, mut sums, .. } in changes {
        buckets.extend(std::iter::from_fn(|| stored.next_if(|bucket| bucket.0 < second)));
        if let Some((_, before)) = stored.next_if(|bucket| bucket.0 == second) {
            sums += before;
        }
        buckets.extend((!sums.is_empty()).then_some((second, sums)));
    }
    buckets.extend(stored);
    buckets
}

/// By class, the sums of all edges before `time`.
pub async fn before(
    connection: &mut AnyConnection,
    tally: i64,
    time: i64,
) -> Result<HashMap<i64, Sums>> {
    let one = "SELECT level, class, cells FROM sum_pages
        WHERE tally = ? AND level = ? AND page >= ? AND page <= ?";
    let mut select = Statement::new([one; TOP + 1].join(" UNION ALL "));
    for level in 0..=TOP {
        let page = time >> SHIFTS[level + 1];
        let first = if level == TOP { i64::MIN } else { page };
        select = select.bind(tally).bind(level as i64).bind(first).bind(page);
    }
    let mut classes = HashMap::<i64, Sums>::new();
    for row in select.all(connection).await? {
        let shift = SHIFTS[row.try_get::<i64, _>(0)? as usize];
        let (class, buckets) = (row.try_get(1)?, decode(&row.try_get::<Vec<u8>, _>(2)?)?);
        let whole = buckets.partition_point(|&(second, _)| second >> shift < time >> shift);
        if whole > 0 {
            let total = classes.entry(class).or_default();
            buckets[..whole].iter().for_each(|&(_, sums)| *total += sums);
        }
    }
    Ok(classes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_a_page_stay_as_they_are_stored() {
        let start = Sums { starts: 1, stops: 0, rate: 100, moment: 6_400, last_edge: 64 };
        let stop = Sums { starts: 0, stops: 1, rate: -100, moment: -7_003, last_edge: 70 };
        let bytes = [2, 128, 1, 2, 0, 200, 1, 0, 0, 10, 0, 2, 199, 1, 2, 5];
        assert_eq!(encode(&[(64, start), (69, stop)]).unwrap(), bytes);
        assert_eq!(decode(&bytes).unwrap(), [(64, start), (69, stop)]);
        assert!(matches!(decode(&bytes[..9]), Err(Error::Damaged(_))));
    }
}
