//! A fast pass over closed records, in the order of their arrival and in constant memory.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};

use fairsync_model::{Component, Record, Time};
use sqlx::{AnyConnection, Row};

use crate::rows::Shape;
use crate::sql::{BATCH, Statement};
use crate::{Error, Ledger, Result};

/// Row numbers in one statement.
const PAGE: i64 = 4_000;
/// Bytes of shapes that are kept parsed, which takes about six times as many.
const CACHED_BYTES: usize = 4 << 20;

/// Which closed records to pass over. Times are microseconds.
pub struct Reach {
    pub stops: Range<i64>,
    pub starts_before: i64,
}

impl Reach {
    pub const ALL: Self = Self { stops: i64::MIN..i64::MAX, starts_before: i64::MAX };
}

struct Line<'a> {
    start: i64,
    stop: i64,
    shape: i64,
    amounts: &'a str,
    record_id: &'a str,
}

impl Ledger {
    /// Lends `visit` each record that stopped in `[from, to)`. Beside it comes a place to keep what
    /// follows from its meta and scores alone, which records that have the same ones may share.
    pub async fn each_stopped<T: Default, E: From<Error>>(
        &self,
        (from, to): (Time, Time),
        visit: impl FnMut(&Record, &mut T) -> Result<(), E>,
    ) -> Result<(), E> {
        let stops = from.timestamp_micros()..to.timestamp_micros();
        let mut transaction = self.begin_read().await?;
        sweep(&mut transaction, Reach { stops, starts_before: i64::MAX }, visit).await
    }
}

pub async fn sweep<T: Default, E: From<Error>>(
    connection: &mut AnyConnection,
    reach: Reach,
    visit: impl FnMut(&Record, &mut T) -> Result<(), E>,
) -> Result<(), E> {
    let Some((first, last)) = bounds(connection, &reach).await? else { return Ok(()) };
    sweep_rows(connection, first..=last, &reach, visit).await
}

pub async fn sweep_rows<T: Default, E: From<Error>>(
    connection: &mut AnyConnection,
    rows: RangeInclusive<i64>,
    reach: &Reach,
    mut visit: impl FnMut(&Record, &mut T) -> Result<(), E>,
) -> Result<(), E> {
    let (mut known, mut bytes) = (HashMap::<i64, (Record, T)>::new(), 0);
    let (mut first, last) = rows.into_inner();
    while first <= last {
        let text = page(connection, first..(first + PAGE).min(last + 1), reach).await?;
        let lines = parse(&text).ok_or_else(damaged)?;
        if bytes > CACHED_BYTES {
            (known, bytes) = (HashMap::new(), 0);
        }
        let new: BTreeSet<i64> =
            lines.iter().map(|line| line.shape).filter(|id| !known.contains_key(id)).collect();
        for ids in Vec::from_iter(new).chunks(BATCH) {
            for (id, size, record) in blanks(connection, ids).await? {
                bytes += size;
                known.insert(id, (record, T::default()));
            }
        }
        for line in lines {
            let (record, kept) = known.get_mut(&line.shape).ok_or_else(damaged)?;
            line.fill(record).ok_or_else(damaged)?;
            visit(record, kept)?;
        }
        let next = Statement::new("SELECT MIN(id) FROM records WHERE id >= ?").bind(first + PAGE);
        first = next.number(connection).await?.unwrap_or(i64::MAX);
    }
    Ok(())
}

fn damaged() -> Error {
    Error::Damaged("a record cannot be read".to_owned())
}

/// The first and the last row that can be of interest.
async fn bounds(connection: &mut AnyConnection, reach: &Reach) -> Result<Option<(i64, i64)>> {
    // Adding 0 makes the database go by the index on stops.
    let select = "SELECT MIN(id + 0), MAX(id + 0) FROM records WHERE stop_us >= ? AND stop_us < ?";
    let row = Statement::new(select)
        .bind(reach.stops.start)
        .bind(reach.stops.end)
        .first(connection)
        .await?;
    let Some(row) = row else { return Ok(None) };
    Ok(row.try_get::<Option<i64>, _>(0)?.zip(row.try_get(1)?))
}

/// The rows as one text, since the driver takes longer over a row than all the rest.
async fn page(connection: &mut AnyConnection, ids: Range<i64>, reach: &Reach) -> Result<String> {
    let select = "SELECT string_agg(concat(start_us, ' ', stop_us, ' ', shape, ' ', amounts, ' ',
                                           octet_length(record_id), ' ', record_id), '')
                  FROM records WHERE id >= ? AND id < ?
                  AND stop_us + 0 >= ? AND stop_us + 0 < ? AND start_us + 0 < ?";
    let values = [ids.start, ids.end, reach.stops.start, reach.stops.end, reach.starts_before];
    let row =
        values.into_iter().fold(Statement::new(select), Statement::bind).first(connection).await?;
    Ok(row
        .map(|row| row.try_get::<Option<String>, _>(0))
        .transpose()?
        .flatten()
        .unwrap_or_default())
}

fn parse(mut text: &str) -> Option<Vec<Line<'_>>> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let mut words = text.splitn(6, ' ');
        let mut number = || words.next()?.parse::<i64>().ok();
        let (start, stop, shape) = (number()?, number()?, number()?);
        let (amounts, length) = (words.next()?, words.next()?.parse().ok()?);
        let record_id;
        (record_id, text) = words.next()?.split_at_checked(length)?;
        lines.push(Line { start, stop, shape, amounts, record_id });
    }
    Some(lines)
}

/// For each shape: its number, its size, and a record that lacks all else.
async fn blanks(connection: &mut AnyConnection, ids: &[i64]) -> Result<Vec<(i64, usize, Record)>> {
    let select =
        Statement::with_list("SELECT id, body FROM texts WHERE id IN $list", ids.iter().copied());
    let blank = |row: &sqlx::any::AnyRow| {
        let body: String = row.try_get(1)?;
        let (meta, components): Shape = serde_json::from_str(&body)?;
        let components =
            components.into_iter().map(|(name, scores)| Component { name, amount: 0, scores });
        let record = Record {
            record_id: String::new(),
            meta,
            components: components.collect(),
            start_time: Time::UNIX_EPOCH,
            stop_time: None,
        };
        Ok((row.try_get(0)?, body.len(), record))
    };
    select.all(connection).await?.iter().map(blank).collect()
}

impl Line<'_> {
    fn fill(&self, record: &mut Record) -> Option<()> {
        let mut amounts = self.amounts.split(',');
        for component in &mut record.components {
            component.amount = amounts.next()?.parse().ok()?;
        }
        self.record_id.clone_into(&mut record.record_id);
        record.start_time = Time::from_timestamp_micros(self.start)?;
        record.stop_time = Some(Time::from_timestamp_micros(self.stop)?);
        Some(())
    }
}
