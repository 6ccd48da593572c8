//! Records as rows, and rows as records.

use std::fmt::Write;

use fairsync_model::{Component, Meta, Record, Score, Time};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::sql::{BATCH, Statement, is_sqlite};
use crate::texts::{Interner, Resolver};
use crate::{Error, Ledger, Result};

pub const SELECT: &str = "SELECT id, record_id, start_us, stop_us, shape, amounts FROM records";
const PAGE: usize = 2_000;

/// A record's meta, and its components' names and scores. Thousands of records share one.
pub type Shape = (Meta, Vec<(String, Vec<Score>)>);

pub async fn shape_ids(
    connection: &mut AnyConnection,
    interner: &mut Interner,
    records: &[&Record],
) -> Result<Vec<i64>> {
    let shape = |record: &&Record| {
        let components: Vec<_> = record.components.iter().map(|c| (&c.name, &c.scores)).collect();
        serde_json::to_string(&(&record.meta, components))
    };
    interner.ids(connection, &records.iter().map(shape).collect::<Result<Vec<_>, _>>()?).await
}

/// What becomes of a row that has the id of a new record.
#[derive(Clone, Copy)]
pub enum Existing {
    Fail,
    Overwrite,
}

pub async fn insert(
    connection: &mut AnyConnection,
    records: &[&Record],
    shapes: &[i64],
    existing: Existing,
) -> Result<()> {
    let on_conflict = match existing {
        Existing::Fail => "",
        Existing::Overwrite => {
            "ON CONFLICT (record_id) DO UPDATE SET start_us = excluded.start_us,
            stop_us = excluded.stop_us, shape = excluded.shape, amounts = excluded.amounts"
        }
    };
    let insert = |rows| {
        format!(
            "INSERT INTO records (record_id, start_us, stop_us, shape, amounts) {rows} {on_conflict}"
        )
    };
    if !is_sqlite(connection) {
        let rows = "SELECT unnest(CAST(? AS TEXT[])), unnest(CAST(? AS BIGINT[])),
            unnest(CAST(? AS BIGINT[])), unnest(CAST(? AS BIGINT[])), unnest(CAST(? AS TEXT[]))";
        let arrays = arrays(records, shapes).map_err(|error| Error::Database(error.to_string()))?;
        let insert = arrays.into_iter().fold(Statement::new(insert(rows)), Statement::bind);
        return insert.execute(connection).await.map(drop);
    }
    for (records, shapes) in records.chunks(BATCH).zip(shapes.chunks(BATCH)) {
        let mut insert = Statement::with_rows(&insert("VALUES $rows"), records.len(), 5);
        for (record, &shape) in records.iter().zip(shapes) {
            insert = insert
                .bind(record.record_id.clone())
                .bind(record.start_time.timestamp_micros())
                .bind(record.stop_time.map(|stop| stop.timestamp_micros()))
                .bind(shape)
                .bind(Amounts(record).to_string());
        }
        insert.execute(connection).await?;
    }
    Ok(())
}

struct Amounts<'a>(&'a Record);

impl std::fmt::Display for Amounts<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, component) in self.0.components.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, component.amount)?;
        }
        Ok(())
    }
}

/// The columns as PostgreSQL's arrays, which it takes far faster than as many parameters.
fn arrays(records: &[&Record], shapes: &[i64]) -> Result<[String; 5], std::fmt::Error> {
    let mut columns = [(); 5].map(|()| String::new());
    let [ids, starts, stops, shape_ids, amounts] = &mut columns;
    for (record, shape) in records.iter().zip(shapes) {
        ids.push('"');
        for character in record.record_id.chars() {
            ids.extend(matches!(character, '"' | '\\').then_some('\\'));
            ids.push(character);
        }
        ids.push_str("\",");
        write!(starts, "{},", record.start_time.timestamp_micros())?;
        match record.stop_time {
            Some(stop) => write!(stops, "{},", stop.timestamp_micros())?,
            None => stops.push_str("NULL,"),
        }
        write!(shape_ids, "{shape},")?;
        write!(amounts, "\"{}\",", Amounts(record))?;
    }
    Ok(columns.map(|items| format!("{{{}}}", items.strip_suffix(',').unwrap_or_default())))
}

#[derive(Default)]
pub struct Reader {
    shapes: Resolver<Shape>,
}

impl Reader {
    /// The records that a statement starting with [`SELECT`] finds, each with its row's number.
    pub async fn fetch(
        &mut self,
        connection: &mut AnyConnection,
        select: Statement,
    ) -> Result<Vec<(i64, Record)>> {
        let rows = select.all(connection).await?;
        let ids = rows.iter().map(|row| row.try_get(4)).collect::<Result<Vec<i64>, _>>()?;
        let shapes = self.shapes.values(connection, &ids).await?;
        rows.iter()
            .zip(shapes)
            .map(|(row, shape)| Ok((row.try_get(0)?, record(row, Shape::clone(&shape))?)))
            .collect()
    }
}

/// The record in a row that starts with the columns of [`SELECT`].
pub fn record(row: &AnyRow, (meta, components): Shape) -> Result<Record> {
    let components =
        components.into_iter().map(|(name, scores)| Component { name, amount: 0, scores });
    let mut record = Record {
        record_id: String::new(),
        meta,
        components: components.collect(),
        start_time: Time::UNIX_EPOCH,
        stop_time: None,
    };
    overwrite(&mut record, row).map(|()| record)
}

/// Gives a record of this row's shape all the rest.
fn overwrite(record: &mut Record, row: &AnyRow) -> Result<()> {
    let damaged = |what: &str| Error::Damaged(what.to_owned());
    let time = |micros| {
        Time::from_timestamp_micros(micros).ok_or_else(|| damaged("a time is out of range"))
    };
    let amounts: String = row.try_get(5)?;
    let mut amounts = amounts.split(',');
    for component in &mut record.components {
        let amount = amounts.next().and_then(|amount| amount.parse().ok());
        component.amount = amount.ok_or_else(|| damaged("an amount is not a number"))?;
    }
    record.record_id = row.try_get(1)?;
    record.start_time = time(row.try_get(2)?)?;
    record.stop_time = row.try_get::<Option<i64>, _>(3)?.map(time).transpose()?;
    Ok(())
}

/// Walks the records that meet a condition in the order of their arrival, a page at a time.
pub struct Pages {
    reader: Reader,
    condition: &'static str,
    values: Vec<i64>,
    after: Option<i64>,
}

impl Pages {
    pub fn new(condition: &'static str, values: &[i64]) -> Self {
        Self { reader: Reader::default(), condition, values: values.to_vec(), after: Some(0) }
    }

    pub async fn next(&mut self, connection: &mut AnyConnection) -> Result<Option<Vec<Record>>> {
        let Some(after) = self.after else { return Ok(None) };
        let select =
            format!("{SELECT} WHERE id > ? AND {} ORDER BY id LIMIT {PAGE}", self.condition);
        let select =
            self.values.iter().copied().fold(Statement::new(select).bind(after), Statement::bind);
        let page = self.reader.fetch(connection, select).await?;
        self.after = page.last().map(|&(id, _)| id).filter(|_| page.len() == PAGE);
        Ok(Some(page.into_iter().map(|(_, record)| record).collect()))
    }
}

impl Ledger {
    /// The number of the newest record, which marks what the ledger knows now.
    pub async fn last_record(&self) -> Result<i64> {
        let mut connection = self.connection().await?;
        Ok(Statement::new("SELECT MAX(id) FROM records")
            .number(&mut connection)
            .await?
            .unwrap_or(0))
    }

    /// Shows `visit` every record that touches `[from, to]`, up to the mark `last_record`.
    pub async fn visit(
        &self,
        (from, to): (Time, Time),
        last_record: i64,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        let mut transaction = self.begin_read().await?;
        // Adding 0 keeps the walk in the order of ids, which an index on the times would not.
        let condition = "id <= ? AND start_us + 0 < ? AND (stop_us IS NULL OR stop_us + 0 >= ?)";
        let end = to.timestamp_micros() + 1_000_000;
        let mut pages = Pages::new(condition, &[last_record, end, from.timestamp_micros()]);
        while let Some(page) = pages.next(&mut transaction).await? {
            page.into_iter().for_each(&mut visit);
        }
        Ok(())
    }
}
