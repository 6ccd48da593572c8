//! Listing records, in constant memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use fairsync_model::{Field, Record, Search, Time};
use futures_util::TryStreamExt;
use sqlx::Row;
use sqlx::any::AnyRow;
use tokio::sync::mpsc::Sender;

use crate::rows::{self, Shape};
use crate::sql::Statement;
use crate::{Error, Ledger, Result};

const BATCH: usize = 500;
/// The columns of [`rows::SELECT`], and then the shape's text.
const SELECT: &str = "SELECT records.id, record_id, start_us, stop_us, shape, amounts,
    (SELECT body FROM texts WHERE texts.id = shape) FROM records";
/// Bytes of shapes that are kept parsed, which takes about six times as many.
const REUSED_BYTES: usize = 4 << 20;

fn column(field: Field) -> &'static str {
    match field {
        Field::StartTime => "start_us",
        Field::StopTime => "stop_us",
        Field::Runtime => "(stop_us - start_us) / 1000000",
        Field::RecordId => "record_id",
    }
}

impl Ledger {
    /// Sends what `search` finds, in batches, until it is all sent or nobody listens.
    pub async fn search(&self, search: &Search, found: Sender<Vec<Record>>) -> Result<()> {
        // PostgreSQL takes no NUL in text, and no stored id has one.
        if search.record_id.as_ref().is_some_and(|id| id.contains('\0')) {
            return Ok(());
        }
        let bounds = search
            .bounds
            .iter()
            .map(|&(field, operator, _)| format!(" AND {} {} ?", column(field), operator.symbol()));
        let conditions: String = bounds
            .chain(search.record_id.iter().map(|_| " AND record_id = ?".to_owned()))
            .collect();
        let (field, descends) = search.order.unwrap_or((Field::StopTime, false));
        let (order, direction) =
            (column(field), if descends { "DESC NULLS FIRST" } else { "ASC NULLS LAST" });
        let limit = search.limit.filter(|_| search.meta.is_empty() && search.amounts.is_empty());
        let select = Statement::new(format!(
            "{SELECT} WHERE 1 = 1{conditions} ORDER BY {order} {direction}, records.id LIMIT {}",
            limit.unwrap_or(u64::MAX).min(i64::MAX.unsigned_abs())
        ));
        let select = search.bounds.iter().map(|bound| bound.2).fold(select, Statement::bind);
        let mut connection = self.connection().await?;
        let mut rows = search
            .record_id
            .iter()
            .cloned()
            .fold(select, Statement::bind)
            .stream(&mut connection)?;
        let (mut batch, mut left) = (Vec::new(), search.limit.unwrap_or(u64::MAX));
        while let Some(row) = rows.try_next().await?.filter(|_| left > 0) {
            let shape: Shape = serde_json::from_str(&row.try_get::<String, _>(6)?)?;
            let record = rows::record(&row, shape)?;
            if search.accepts_content(&record) {
                batch.push(record);
                left -= 1;
            }
            if batch.len() == BATCH && found.send(std::mem::take(&mut batch)).await.is_err() {
                return Ok(());
            }
        }
        if !batch.is_empty() {
            // A listener that has left needs no more.
            let _ = found.send(batch).await;
        }
        Ok(())
    }

    /// Lends `visit` each record that stopped in `[from, to)`, in the order of their stops.
    pub async fn each_stopped<E: From<Error>>(
        &self,
        (from, to): (Time, Time),
        mut visit: impl FnMut(&Record) -> Result<(), E>,
    ) -> Result<(), E> {
        let select =
            format!("{SELECT} WHERE stop_us >= ? AND stop_us < ? ORDER BY stop_us, records.id");
        let select =
            Statement::new(select).bind(from.timestamp_micros()).bind(to.timestamp_micros());
        let mut connection = self.connection().await?;
        let mut rows = select.stream(&mut connection)?;
        let mut reused = Reused::default();
        while let Some(row) = rows.try_next().await.map_err(Error::from)? {
            visit(reused.record(&row)?)?;
        }
        Ok(())
    }
}

/// One record for each shape, which every row of that shape overwrites.
#[derive(Default)]
struct Reused {
    records: HashMap<i64, Record>,
    bytes: usize,
}

impl Reused {
    fn record(&mut self, row: &AnyRow) -> Result<&Record> {
        if self.bytes > REUSED_BYTES {
            *self = Self::default();
        }
        match self.records.entry(row.try_get(4)?) {
            Entry::Occupied(known) => {
                let record = known.into_mut();
                rows::overwrite(record, row)?;
                Ok(record)
            }
            Entry::Vacant(new) => {
                let shape: String = row.try_get(6)?;
                self.bytes += shape.len();
                Ok(new.insert(rows::record(row, serde_json::from_str(&shape)?)?))
            }
        }
    }
}
