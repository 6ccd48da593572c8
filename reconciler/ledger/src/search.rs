//! Listing records, in constant memory.

use fairsync_model::{Field, Operator, Record, Search};
use futures_util::TryStreamExt;
use sqlx::Row;
use tokio::sync::mpsc::Sender;

use crate::rows::{self, Shape};
use crate::sql::Statement;
use crate::{Ledger, Result};

const BATCH: usize = 500;
/// The columns of [`rows::SELECT`], and then the shape's text.
const SELECT: &str = "SELECT records.id, record_id, start_us, stop_us, shape, amounts,
    (SELECT body FROM texts WHERE texts.id = shape) FROM records";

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
        // Starts have no index, but no record stops before it starts.
        let is_earliest_start = |&&(field, operator, _): &&(Field, Operator, i64)| {
            field == Field::StartTime && !matches!(operator, Operator::Lt | Operator::Lte)
        };
        let earliest = search.bounds.iter().filter(is_earliest_start).map(|bound| bound.2).max();
        let conditions: String = bounds
            .chain(earliest.map(|_| " AND (stop_us >= ? OR stop_us IS NULL)".to_owned()))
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
        let select =
            search.bounds.iter().map(|bound| bound.2).chain(earliest).fold(select, Statement::bind);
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
}
