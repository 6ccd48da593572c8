//! Fetching records by conditions on their rows.

use fairsync_model::{Record, Time};
use sqlx::{AnyConnection, Row};

use crate::lines::{LINE, Line, Shapes};
use crate::shown::Table;
use crate::sql::Statement;
use crate::tail::Tail;
use crate::{Ledger, Result};

const PAGE: usize = 2_000;

/// What a [`Reader`] fetches.
pub fn select(condition: &str) -> String {
    format!("SELECT id, {LINE} FROM records WHERE {condition}")
}

#[derive(Default)]
pub struct Reader {
    shapes: Shapes<()>,
}

impl Reader {
    /// The records that a [`select`] finds, each with its row's number.
    pub async fn fetch(
        &mut self,
        connection: &mut AnyConnection,
        select: Statement,
    ) -> Result<Vec<(i64, Record)>> {
        let rows = select.all(connection).await?;
        let texts = rows.iter().map(|row| row.try_get(1)).collect::<Result<Vec<String>, _>>()?;
        let lines = Line::of_each(&texts)?;
        self.shapes.load(connection, &lines).await?;
        let numbered = rows.iter().zip(&lines);
        numbered
            .map(|(row, line)| Ok((row.try_get(0)?, self.shapes.lend(line)?.0.clone())))
            .collect()
    }
}

/// Walks the records that meet a condition in the order of their arrival, a page at a time.
pub struct Walk {
    reader: Reader,
    condition: &'static str,
    values: Vec<i64>,
    after: Option<i64>,
}

impl Walk {
    pub fn new(condition: &'static str, values: &[i64]) -> Self {
        Self { reader: Reader::default(), condition, values: values.to_vec(), after: Some(0) }
    }

    pub async fn next(&mut self, connection: &mut AnyConnection) -> Result<Option<Vec<Record>>> {
        let Some(after) = self.after else { return Ok(None) };
        let (table, condition) = (Table::shown(connection).await?, self.condition);
        let select = format!(
            "SELECT id, {LINE} FROM {table} WHERE id > ? AND {condition} ORDER BY id LIMIT {PAGE}"
        );
        let select = Statement::new(select).bind(after).bind_all(self.values.iter().copied());
        let page = self.reader.fetch(connection, select).await?;
        self.after = page.last().map(|&(id, _)| id).filter(|_| page.len() == PAGE);
        Ok(Some(page.into_iter().map(|(_, record)| record).collect()))
    }
}

impl Ledger {
    /// The number of the newest record, which marks what the ledger knows now.
    pub async fn last_record(&self) -> Result<i64> {
        Ok(Tail::find(&mut *self.connection().await?).await?.last)
    }

    /// Those that have no stop yet.
    pub async fn open_records(&self) -> Result<Vec<Record>> {
        let mut transaction = self.begin_read().await?;
        let (mut walk, mut records) = (Walk::new("stop_us IS NULL", &[]), Vec::new());
        while let Some(page) = walk.next(&mut transaction).await? {
            records.extend(page);
        }
        Ok(records)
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
        let mut walk = Walk::new(condition, &[last_record, end, from.timestamp_micros()]);
        while let Some(page) = walk.next(&mut transaction).await? {
            page.into_iter().for_each(&mut visit);
        }
        Ok(())
    }
}
