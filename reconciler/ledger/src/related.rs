//! Finding the stored records that may be of the same jobs as new ones.

use std::collections::HashSet;

use fairsync_model::{Record, Span, TASK_ID};
use sqlx::AnyConnection;

use crate::Result;
use crate::rows::{self, Reader};
use crate::runs::Run;
use crate::sql::{BATCH, Statement};

/// Of a job's runs: the last to start before a given one, and those that start up to its end. A
/// recurring job has too many to read them all.
const NEIGHBOURS: &str = "id IN (SELECT near.id FROM (VALUES $rows) AS run CROSS JOIN records near
    WHERE near.record_id <= run.column3 AND near.record_id >= COALESCE((SELECT MAX(record_id)
    FROM records WHERE record_id > run.column1 AND record_id < run.column2), run.column2))";
/// How long after the last of a batch's tasks a record of one of them is still looked for.
const LONGEST_REST: Span = Span::days(14);

#[derive(Default)]
pub struct Related {
    /// Whether any record has a task's name beside its job's number, once that has been asked.
    has_tasks: Option<bool>,
}

impl Related {
    /// Each with its row's number. Some may come twice.
    pub async fn find(
        &mut self,
        connection: &mut AnyConnection,
        reader: &mut Reader,
        batch: &[Record],
    ) -> Result<Vec<(i64, Record)>> {
        let (mut ids, mut ranges, mut found) = (Vec::new(), Vec::new(), Vec::new());
        for record in batch {
            match Run::of(record) {
                Some(run) => ranges.extend(run.prefixes().map(|job| range(job, run))),
                None => ids.push(record.record_id.clone()),
            }
        }
        if !ids.is_empty() {
            let select = Statement::with_list(&rows::select("record_id IN $list"), ids.into_iter());
            found.extend(reader.fetch(connection, select).await?);
        }
        for ranges in ranges.chunks(BATCH) {
            let select = Statement::with_rows(&rows::select(NEIGHBOURS), ranges.len(), 3);
            found.extend(reader.fetch(connection, select.bind_all(ranges.concat())).await?);
        }
        let known: HashSet<&str> = found.iter().map(|(_, record)| &*record.record_id).collect();
        let unknown = batch.iter().filter(|record| !known.contains(&*record.record_id));
        let tasks: Vec<Run> =
            unknown.filter_map(Run::of).filter(|run| run.lacks_number()).collect();
        if !tasks.is_empty() && self.has_tasks(connection).await? {
            found.extend(reader.fetch(connection, at_same_times(&tasks)).await?);
        }
        if batch.iter().any(|record| record.meta.contains_key(TASK_ID)) {
            self.has_tasks = Some(true);
        }
        Ok(found)
    }

    async fn has_tasks(&mut self, connection: &mut AnyConnection) -> Result<bool> {
        if self.has_tasks.is_none() {
            let select = Statement::new("SELECT id FROM texts WHERE body LIKE ? LIMIT 1");
            let select = select.bind(format!("%\"{TASK_ID}\":[]%"));
            self.has_tasks = Some(select.number(connection).await?.is_some());
        }
        Ok(self.has_tasks == Some(true))
    }
}

/// The values of [`NEIGHBOURS`]. Epoch seconds have ten digits, so ids sort by their starts.
fn range(job: String, run: Run) -> [String; 3] {
    let end = run.end().map_or(9_999_999_999, |end| end.timestamp() + 1);
    let (own, last) = (format!("{job}{}", run.start().timestamp()), format!("{job}{end}"));
    [job, own.clone(), last.max(own)]
}

/// No index leads from a task's name to its job's number, but its record shares a time with it.
fn at_same_times(tasks: &[Run]) -> Statement {
    let starts = || tasks.iter().map(|run| run.start().timestamp_micros());
    let ends = || tasks.iter().map(|run| run.end().unwrap_or(run.start()).timestamp_micros());
    let last = ends().max().unwrap_or_default() + LONGEST_REST.seconds() * 1_000_000;
    let select = rows::select(
        "(stop_us IS NULL OR stop_us BETWEEN ? AND ?) AND (start_us IN $rows OR stop_us + 0 IN $rows)",
    );
    let select = Statement::with_rows(&select, 1, tasks.len());
    select.bind(starts().min().unwrap_or_default()).bind(last).bind_all(starts()).bind_all(ends())
}
