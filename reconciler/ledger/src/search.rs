//! Listing records, in constant memory.

use fairsync_model::{Field, Operator, Record, Search};
use futures_util::{StreamExt, TryStreamExt};
use sqlx::Row;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::lines::{LINE, Line, Shapes};
use crate::shown::Table;
use crate::sql::Statement;
use crate::{Ledger, Result};

const BATCH: usize = 500;

fn column(field: Field) -> &'static str {
    match field {
        Field::StartTime => "start_us",
        Field::StopTime => "stop_us",
        Field::Runtime => "(stop_us - start_us) / 1000000",
        Field::RecordId => "record_id",
    }
}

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
        "SELECT {LINE} FROM {table} WHERE 1 = 1{conditions}
         ORDER BY {order} {direction}, records.id LIMIT {}",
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
        let (sender, rows) = channel(1);
        let sending = self.send_records(search, rows, found, add);
        tokio::try_join!(self.send_rows(search, sender), sending).map(drop)
    }

    /// Apart from the rest, so that a short search frees its connection while it waits for another.
    async fn send_rows(&self, search: &Search, lines: Sender<Vec<String>>) -> Result<()> {
        let mut transaction = self.begin_read().await?;
        let table = Table::shown(&mut transaction).await?;
        let rows = select(search, table).stream(&mut transaction)?;
        let mut batches = rows.map(|row| row?.try_get::<String, _>(0)).try_chunks(BATCH);
        while let Some(batch) = batches.try_next().await.map_err(|failure| failure.1)?
            && lines.send(batch).await.is_ok()
        {}
        Ok(())
    }

    async fn send_records<T>(
        &self,
        search: &Search,
        mut rows: Receiver<Vec<String>>,
        found: Sender<Vec<T>>,
        add: impl Fn(&mut Vec<T>, &Record) -> Result<()>,
    ) -> Result<()> {
        let (mut shapes, mut left) = (Shapes::<()>::default(), search.limit.unwrap_or(u64::MAX));
        while left > 0
            && let Some(texts) = rows.recv().await
        {
            let lines = Line::of_each(&texts)?;
            if !shapes.knows(&lines) {
                shapes.load(&mut *self.connection().await?, &lines).await?;
            }
            let mut batch = Vec::new();
            for line in &lines {
                let (record, ()) = shapes.lend(line)?;
                if left > 0 && search.accepts_content(record) {
                    add(&mut batch, record)?;
                    left -= 1;
                }
            }
            if !batch.is_empty() && found.send(batch).await.is_err() {
                break;
            }
        }
        Ok(())
    }
}
