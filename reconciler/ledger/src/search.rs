//! Listing records, in constant memory.

use fairsync_model::{Field, Operator, Record, Search};
use futures_util::TryStreamExt;
use sqlx::Row;
use tokio::sync::mpsc::Sender;

use crate::lines::{LINE, Line, Shapes};
use crate::shown::Table;
use crate::sql::Statement;
use crate::{Ledger, Result};

const BATCH: u64 = 500;

fn column(field: Field) -> &'static str {
    match field {
        Field::StartTime => "start_us",
        Field::StopTime => "stop_us",
        Field::Runtime => "(stop_us - start_us) / 1000000",
        Field::RecordId => "record_id",
    }
}

/// Each row's line, followed by the text of its shape.
fn select(search: &Search, table: Table) -> Statement {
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
        "SELECT concat({LINE}, (SELECT body FROM texts WHERE texts.id = shape)) FROM {table}
         WHERE 1 = 1{conditions} ORDER BY {order} {direction}, records.id LIMIT {}",
        limit.unwrap_or(u64::MAX).min(i64::MAX.unsigned_abs())
    ));
    let times = search.bounds.iter().map(|bound| bound.2).chain(earliest);
    select.bind_all(times).bind_all(search.record_id.clone())
}

impl Ledger {
    /// Sends what `search` finds, in batches, until it is all sent or nobody listens.
    pub async fn search(&self, search: &Search, found: Sender<Vec<Record>>) -> Result<()> {
        let add = |batch: &mut Vec<_>, record: &Record| {
            batch.push(record.clone());
            Ok(())
        };
        self.send_batches(search, found, add).await
    }

    /// The same as JSON, a record to a line, which spares copying them.
    pub async fn search_lines(&self, search: &Search, found: Sender<Vec<u8>>) -> Result<()> {
        self.send_batches(search, found, |batch, record| Ok(record.write_line(batch)?)).await
    }

    async fn send_batches<T>(
        &self,
        search: &Search,
        found: Sender<Vec<T>>,
        add: impl Fn(&mut Vec<T>, &Record) -> Result<()>,
    ) -> Result<()> {
        // PostgreSQL takes no NUL in text, and no stored id has one.
        if search.record_id.as_ref().is_some_and(|id| id.contains('\0')) {
            return Ok(());
        }
        let mut transaction = self.begin_read().await?;
        let table = Table::shown(&mut transaction).await?;
        let mut rows = select(search, table).stream(&mut transaction)?;
        let mut shapes = Shapes::<()>::default();
        let (mut batch, mut count, most) = (Vec::new(), 0, search.limit.unwrap_or(u64::MAX));
        while let Some(row) = rows.try_next().await?.filter(|_| count < most) {
            let text: String = row.try_get(0)?;
            let mut rest = text.as_str();
            let line = Line::take(&mut rest)?;
            shapes.learn(&line, rest)?;
            let (record, ()) = shapes.lend(&line)?;
            if !search.accepts_content(record) {
                continue;
            }
            add(&mut batch, record)?;
            count += 1;
            if count % BATCH == 0 && found.send(std::mem::take(&mut batch)).await.is_err() {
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
