//! A fast pass over closed records, in the order of their arrival and in constant memory.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use fairsync_model::{Record, Time};
use sqlx::{AnyConnection, Row};

use crate::lines::{LINE, Line, Shapes};
use crate::shown::Table;
use crate::sql::Statement;
use crate::{Error, Ledger, Result, per_job};

/// Row numbers in one statement.
const PAGE: i64 = 4_000;

/// Which closed records to pass over. Times are microseconds.
pub struct Selection {
    pub stops: Range<i64>,
    pub starts_before: i64,
}

impl Selection {
    pub const ALL: Self = Self { stops: i64::MIN..i64::MAX, starts_before: i64::MAX };
}

impl Ledger {
    /// Lends `visit` each record that stopped in `[from, to)`. Beside it comes a place to keep what
    /// follows from its meta and scores alone, which records that have the same ones may share. They
    /// may differ in submit time, time limit, task id and end.
    pub async fn each_stopped<T: Default, E: From<Error>>(
        &self,
        (from, to): (Time, Time),
        mut visit: impl FnMut(&Record, &mut T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut key = String::new();
        let visit = |record: &Record, places: &mut HashMap<String, T>| {
            per_job::write_repeating(&record.meta, &mut key);
            match places.get_mut(&key) {
                Some(place) => visit(record, place),
                None => visit(record, places.entry(key.clone()).or_default()),
            }
        };
        let stops = from.timestamp_micros()..to.timestamp_micros();
        let mut transaction = self.begin_read().await?;
        sweep(&mut transaction, Selection { stops, starts_before: i64::MAX }, visit).await
    }
}

pub async fn sweep<T: Default, E: From<Error>>(
    connection: &mut AnyConnection,
    selection: Selection,
    visit: impl FnMut(&Record, &mut T) -> Result<(), E>,
) -> Result<(), E> {
    let table = Table::shown(connection).await?;
    let Some((first, last)) = bounds(connection, table, &selection).await? else { return Ok(()) };
    sweep_rows(connection, table, first..=last, &selection, visit).await
}

pub async fn sweep_rows<T: Default, E: From<Error>>(
    connection: &mut AnyConnection,
    table: Table,
    rows: RangeInclusive<i64>,
    selection: &Selection,
    mut visit: impl FnMut(&Record, &mut T) -> Result<(), E>,
) -> Result<(), E> {
    let mut shapes = Shapes::<T>::default();
    let (mut first, last) = rows.into_inner();
    while first <= last {
        let text = page(connection, table, first..(first + PAGE).min(last + 1), selection).await?;
        let (mut rest, mut lines) = (text.as_str(), Vec::new());
        while !rest.is_empty() {
            lines.push(Line::take(&mut rest)?);
        }
        shapes.load(connection, &lines).await?;
        for line in &lines {
            let (record, kept) = shapes.lend(line)?;
            visit(record, kept)?;
        }
        first += PAGE;
        if first <= last {
            first = table.first_from(connection, first).await?.unwrap_or(i64::MAX);
        }
    }
    Ok(())
}

/// The first and the last row that can be of interest.
async fn bounds(
    connection: &mut AnyConnection,
    table: Table,
    selection: &Selection,
) -> Result<Option<(i64, i64)>> {
    // Adding 0 makes the database go by the index on stops.
    let select =
        format!("SELECT MIN(id + 0), MAX(id + 0) FROM {table} WHERE stop_us >= ? AND stop_us < ?");
    let row = Statement::new(select)
        .bind(selection.stops.start)
        .bind(selection.stops.end)
        .first(connection)
        .await?;
    let Some(row) = row else { return Ok(None) };
    Ok(row.try_get::<Option<i64>, _>(0)?.zip(row.try_get(1)?))
}

/// The rows' lines as one text, which spares the driver even more.
async fn page(
    connection: &mut AnyConnection,
    table: Table,
    ids: Range<i64>,
    selection: &Selection,
) -> Result<String> {
    let select = Statement::new(format!(
        "SELECT COALESCE(string_agg({LINE}, ''), '') FROM {table} WHERE id >= ? AND id < ?
         AND stop_us + 0 >= ? AND stop_us + 0 < ? AND start_us + 0 < ?"
    ));
    let values =
        [ids.start, ids.end, selection.stops.start, selection.stops.end, selection.starts_before];
    let row = select.bind_all(values).first(connection).await?;
    Ok(row.map(|row| row.try_get(0)).transpose()?.unwrap_or_default())
}
