//! Sums over buckets of time, stored many to a row.
//!
//! A *page* holds the buckets of one level that make up one bucket of the level above, so all that
//! is before some time is in one page of each level. Its classes are dealt into *shards*. A shard of
//! seconds can be large, so it is kept in *pieces* that add up, of which only the last is rewritten.
//!
//! Under decay, a bucket of a second stays plain, and any other holds as of its end.

use std::collections::{BTreeMap, HashMap};

use sqlx::{AnyConnection, Row};

use crate::Result;
use crate::cells::{Bucket, decode, encode, pack, unpack};
use crate::decay::Decay;
use crate::edges::Sums;
use crate::sql::Statement;

/// A bucket of level `i` spans `2^SHIFTS[i]` seconds: one second, 68 minutes, 36 hours, 49 days.
/// The last is all time. Stored pages depend on these.
const SHIFTS: [u32; 5] = [0, 12, 17, 22, 40];
const TOP: usize = SHIFTS.len() - 2;
/// Shards of a page, by level. More make more rows to read and write, and fewer make a larger row to
/// rewrite for one record. Stored pages depend on these.
const SHARDS: [i64; TOP + 1] = [8, 128, 128, 128];
/// Rows in one statement. A piece seldom has more than 100 kB.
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

/// The tally, the level, the page's number, and the shard.
type Key = [i64; 4];
const PAGE: &str = "tally = ? AND level = ? AND page = ? AND shard = ?";

/// The last piece of a shard. Its cells are given unless it is full.
struct LastPiece {
    number: i64,
    cells: Option<Vec<u8>>,
}

/// Adds changes, each of one edge, to all levels.
pub async fn add(
    connection: &mut AnyConnection,
    (tally, decay): (i64, Decay),
    mut edges: Vec<Change>,
) -> Result<()> {
    let place = |level: usize, change: &Change| {
        (change.second >> SHIFTS[level + 1], change.class % SHARDS[level])
    };
    let order = |level, change: &Change| (place(level, change), change.class, change.second);
    edges.sort_unstable_by_key(|edge| order(0, edge));
    for level in (0..=TOP).rev() {
        let mut changes = match level {
            0 => std::mem::take(&mut edges),
            _ => rolled_up(&edges, SHIFTS[level], decay),
        };
        changes.sort_unstable_by_key(|change| order(level, change));
        merge_neighbours(&mut changes);
        let key = |(page, shard)| [tally, level as i64, page, shard];
        let shards: Vec<_> = changes
            .chunk_by(|one, other| place(level, one) == place(level, other))
            .map(|changes| (key(place(level, &changes[0])), changes))
            .collect();
        for shards in shards.chunks(AT_ONCE) {
            write(connection, shards).await?;
        }
        // Once glibc sees a large block freed whole, it holds on to twice as much for every thread.
        changes.clear();
        changes.shrink_to(1);
    }
    Ok(())
}

/// Edges in buckets of `2^shift` seconds. Summing neighbours leaves little to sort.
fn rolled_up(edges: &[Change], shift: u32, decay: Decay) -> Vec<Change> {
    let bucket = |edge: &Change| (edge.class, edge.second >> shift << shift);
    let total = |edges: &[Change]| {
        let (class, second) = bucket(&edges[0]);
        let at_end = |edge: &Change| decay.as_of(edge.second, edge.sums, second + (1 << shift));
        Change { class, second, sums: edges.iter().map(at_end).sum() }
    };
    edges.chunk_by(|one, other| bucket(one) == bucket(other)).map(total).collect()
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
            Some(LastPiece { number: 0, cells: Some(cells) }) => (0, vec![cells]),
            // What is taken back must meet what it cancels, or pruning would free nothing.
            Some(_) if takes_back => (0, remove(connection, key).await?),
            Some(LastPiece { number, cells: Some(cells) }) => (number, vec![cells]),
            Some(LastPiece { number, cells: None }) => (number + 1, Vec::new()),
        };
        let classes = combined(&stored, changes)?;
        if classes.is_empty() {
            let delete =
                Statement::new(format!("DELETE FROM sum_pages WHERE {PAGE} AND piece = ?"));
            delete.bind_all(key).bind(number).execute(connection).await?;
        } else {
            pieces.push((key, number, pack(&classes)?));
        }
    }
    if pieces.is_empty() {
        return Ok(());
    }
    let upsert = "INSERT INTO sum_pages (tally, level, page, shard, piece, cells) VALUES $rows
        ON CONFLICT (tally, level, page, shard, piece) DO UPDATE SET cells = excluded.cells";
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
        AND shard = column4 ORDER BY piece DESC LIMIT 1";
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

/// Gives all the shard's pieces.
async fn remove(connection: &mut AnyConnection, key: Key) -> Result<Vec<Vec<u8>>> {
    let delete = Statement::new(format!("DELETE FROM sum_pages WHERE {PAGE} RETURNING cells"));
    let rows = delete.bind_all(key).all(connection).await?;
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

/// By class, the encoded buckets of `pieces` and `changes` together.
fn combined(pieces: &[Vec<u8>], changes: &[Change]) -> Result<BTreeMap<i64, Vec<u8>>> {
    let mut parts = BTreeMap::<i64, (Vec<&[u8]>, &[Change])>::new();
    for piece in pieces {
        for (class, cells) in unpack(piece)? {
            parts.entry(class).or_default().0.push(cells);
        }
    }
    for changes in changes.chunk_by(|one, other| one.class == other.class) {
        parts.entry(changes[0].class).or_default().1 = changes;
    }
    let mut classes = BTreeMap::new();
    for (class, (stored, changes)) in parts {
        if let ([untouched], []) = (&*stored, changes) {
            classes.insert(class, untouched.to_vec());
            continue;
        }
        let mut buckets = Vec::from_iter(changes.iter().map(|change| (change.second, change.sums)));
        for cells in stored {
            buckets.extend(decode(cells)?);
        }
        let buckets = merged(buckets);
        if !buckets.is_empty() {
            classes.insert(class, encode(&buckets)?);
        }
    }
    Ok(classes)
}

/// In the order of time. A bucket whose records were all taken back is left out.
fn merged(mut buckets: Vec<Bucket>) -> Vec<Bucket> {
    buckets.sort_by_key(|&(second, _)| second);
    let total = |same: &[Bucket]| (same[0].0, same.iter().map(|bucket| bucket.1).sum::<Sums>());
    let totals = buckets.chunk_by(|one, other| one.0 == other.0).map(total);
    totals.filter(|(_, sums)| !sums.is_empty()).collect()
}

/// A page to read. At the top level it stands for all of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Page {
    level: usize,
    number: Option<i64>,
}

impl Page {
    /// Those that hold all that is before any of `times`, each with the times that need it.
    pub fn around(times: &[i64]) -> BTreeMap<Self, Vec<usize>> {
        let mut pages = BTreeMap::<_, Vec<_>>::new();
        for (index, time) in times.iter().enumerate() {
            for level in 0..=TOP {
                let number = (level < TOP).then_some(time >> SHIFTS[level + 1]);
                pages.entry(Self { level, number }).or_default().push(index);
            }
        }
        pages
    }

    pub async fn rows(self, connection: &mut AnyConnection, tally: i64) -> Result<Vec<Vec<u8>>> {
        let select = "SELECT cells FROM sum_pages
            WHERE tally = ? AND level = ? AND page >= ? AND page <= ?";
        let (first, last) = self.number.map_or((i64::MIN, i64::MAX), |number| (number, number));
        let select = Statement::new(select).bind_all([tally, self.level as i64, first, last]);
        let rows = select.all(connection).await?;
        Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
    }

    /// The sums of those of its `buckets` that have ended by `time`, as of then.
    pub fn before(self, buckets: &[Bucket], time: i64, decay: Decay) -> Sums {
        let shift = SHIFTS[self.level];
        let as_of_time = |&(second, sums): &Bucket| match shift {
            0 => decay.as_of(second, sums, time),
            _ => decay.aged(sums, time - second - (1 << shift)),
        };
        let whole = buckets.partition_point(|&(second, _)| second >> shift < time >> shift);
        buckets[..whole].iter().map(as_of_time).sum()
    }
}
