//! Records as rows.

use std::fmt::Write;

use fairsync_model::Record;
use sqlx::AnyConnection;

use crate::sql::{BATCH, Statement, is_sqlite};
use crate::texts::Interner;
use crate::{Error, Result, per_job};

/// What is stored here is read as a [`crate::lines::Shape`].
pub async fn shape_ids(
    connection: &mut AnyConnection,
    interner: &mut Interner,
    records: &[&Record],
) -> Result<Vec<i64>> {
    let shape = |record: &&Record| {
        let components: Vec<_> = record.components.iter().map(|c| (&c.name, &c.scores)).collect();
        serde_json::to_string(&(per_job::Shared(&record.meta), components))
    };
    interner.ids(connection, &records.iter().map(shape).collect::<Result<Vec<_>, _>>()?).await
}

/// What becomes of a row that has the id of a new record.
#[derive(Clone, Copy)]
pub enum Existing {
    Fail,
    Overwrite,
}

pub async fn rows(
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
        return Statement::new(insert(rows)).bind_all(arrays).execute(connection).await.map(drop);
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

/// A record's amounts, and then its [`per_job`] values.
struct Amounts<'a>(&'a Record);

impl std::fmt::Display for Amounts<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, component) in self.0.components.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, component.amount)?;
        }
        for (index, value) in (self.0.components.len()..).zip(per_job::values(&self.0.meta)) {
            write!(f, "{}{value}", if index == 0 { "" } else { "," })?;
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
