//! Sums over buckets of time, stored many to a row.
//!
//! A *page* holds the buckets of one class and level that make up one bucket of the level above.
//! All that is before some time is therefore in one page of each level. A page of seconds can be
//! large, so it is kept in *pieces* that add up, of which only the last is ever rewritten.

use std::collections::HashMap;

use sqlx::{AnyConnection, Row};

use crate::Result;
use crate::cells::{Bucket, decode, encode};
use crate::edges::Sums;
use crate::sql::Statement;

/// A bucket of level `i` spans `2^SHIFTS[i]` seconds: one second, 68 minutes, 36 hours, 49 days.
/// The last is all time. Stored pages depend on these.
const SHIFTS: [u32; 5] = [0, 12, 17, 22, 40];
const TOP: usize = SHIFTS.len() - 2;
/// Pages in one statement. A piece has at most some 50 kB.
const AT_ONCE: usize = 24;
/// Bytes from which a piece is left alone. A rewrite leaves the old version as waste, and a new
/// piece costs some 100 bytes.
const FULL_PIECE: i64 = 192;

/// What to add to a class's bucket, which begins at `second`.
#[derive(Clone, Copy)]
pub struct Change {
    pub class: i64,
    pub second: i64,
    pub sums: Sums,
}

/// The tally, the level, the page's number, and the class.
type Key = [i64; 4];
const PAGE: &str = "tally = ? AND level = ? AND page = ? AND class = ?";

/// The last piece of a page. Its cells are given unless it is full.
struct LastPiece {
    number: i64,
    cells: Option<Vec<u8>>,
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
        let key = |(page, class)| [tally, level as i64, page, class];
        let pages: Vec<_> = changes
            .chunk_by(|one, other| page_of(one) == page_of(other))
            .map(|changes| (key(page_of(&changes[0])), changes))
            .collect();
        for pages in pages.chunks(AT_ONCE) {
            write(connection, pages).await?;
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

async fn write(connection: &mut AnyConnection, pages: &[(Key, &[Change])]) -> Result<()> {
    let mut last_pieces = last_pieces(connection, pages).await?;
    let mut pieces = Vec::new();
    for &(key, changes) in pages {
        let last = last_pieces.remove(&key);
        let takes_back = changes.iter().any(|change| change.sums.takes_back());
        let (number, stored) = match last {
            None => (0, Vec::new()),
            Some(LastPiece { number: 0, cells: Some(cells) }) => (0, decode(&cells)?),
            // What is taken back must meet what it cancels, or pruning would free nothing.
            Some(_) if takes_back => (0, remove(connection, key).await?),
            Some(LastPiece { number, cells: Some(cells) }) => (number, decode(&cells)?),
            Some(LastPiece { number, cells: None }) => (number + 1, Vec::new()),
        };
        let buckets = merged(stored, changes);
        if buckets.is_empty() {
            let delete =
                Statement::new(format!("DELETE FROM sum_pages WHERE {PAGE} AND piece = ?"));
            delete.bind_all(key).bind(number).execute(connection).await?;
        } else {
            pieces.push((key, number, encode(&buckets)?));
        }
    }
    if pieces.is_empty() {
        return Ok(());
    }
    let upsert = "INSERT INTO sum_pages (tally, level, page, class, piece, cells) VALUES $rows
        ON CONFLICT (tally, level, page, class, piece) DO UPDATE SET cells = excluded.cells";
    let mut upsert = Statement::with_rows(upsert, pieces.len(), 6);
    for (key, number, cells) in pieces {
        upsert = upsert.bind_all(key).bind(number).bind(cells);
    }
    upsert.execute(connection).await.map(drop)
}

async fn last_pieces(
    connection: &mut AnyConnection,
    pages: &[(Key, &[Change])],
) -> Result<HashMap<Key, LastPiece>> {
    // As subqueries, these go by the index even while the database has no statistics.
    let last = "FROM sum_pages WHERE tally = column1 AND level = column2 AND page = column3
        AND class = column4 ORDER BY piece DESC LIMIT 1";
    let select = format!(
        "SELECT column1, column2, column3, column4, (SELECT piece {last}),
        (SELECT CASE WHEN level > 0 OR length(cells) < {FULL_PIECE} THEN cells END {last})
        FROM (VALUES $rows) AS wanted"
    );
    let select = Statement::with_rows(&select, pages.len(), 4);
    let mut found = HashMap::new();
    for row in select.bind_all(pages.iter().flat_map(|page| page.0)).all(connection).await? {
        if let Some(number) = row.try_get(4)? {
            let key = [row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, row.try_get(3)?];
            found.insert(key, LastPiece { number, cells: row.try_get(5)? });
        }
    }
    Ok(found)
}

/// Gives the buckets of all the page's pieces.
async fn remove(connection: &mut AnyConnection, key: Key) -> Result<Vec<Bucket>> {
    let delete = Statement::new(format!("DELETE FROM sum_pages WHERE {PAGE} RETURNING cells"));
    let mut buckets = Vec::new();
    for row in delete.bind_all(key).all(connection).await? {
        buckets.extend(decode(&row.try_get::<Vec<u8>, _>(0)?)?);
    }
    Ok(buckets)
}

/// In the order of time. A bucket whose records were all taken back is left out.
fn merged(mut buckets: Vec<Bucket>, changes: &[Change]) -> Vec<Bucket> {
    buckets.extend(changes.iter().map(|change| (change.second, change.sums)));
    buckets.sort_by_key(|&(second, _)| second);
    let total = |same: &[Bucket]| (same[0].0, same.iter().map(|bucket| bucket.1).sum::<Sums>());
    let totals = buckets.chunk_by(|one, other| one.0 == other.0).map(total);
    totals.filter(|(_, sums)| !sums.is_empty()).collect()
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
        select = select.bind_all([tally, level as i64, first, page]);
    }
    let mut classes = HashMap::<i64, Sums>::new();
    for row in select.all(connection).await? {
        let shift = SHIFTS[row.try_get::<i64, _>(0)? as usize];
        let (class, buckets) = (row.try_get(1)?, decode(&row.try_get::<Vec<u8>, _>(2)?)?);
        let whole = buckets.partition_point(|&(second, _)| second >> shift < time >> shift);
        if whole > 0 {
            *classes.entry(class).or_default() +=
                buckets[..whole].iter().map(|bucket| bucket.1).sum();
        }
    }
    Ok(classes)
}
