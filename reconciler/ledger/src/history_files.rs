//! Moving a site's old journal and plans to files, and back.
//!
//! The ledger lists the files that it has made, and takes back no others, so nothing returns twice.

use std::path::Path;

use fairsync_model::Time;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::{AnyConnection, Row};

use crate::journal::{get, put};
use crate::packs::{MOVABLE, TOGETHER};
use crate::retention::{digest, write_archive};
use crate::sql::{BATCH, Statement};
use crate::{GAP, Ledger, Result, gzip};

/// A site's document, with a [`Listed`] for each file.
const LIST: &str = "history archived";
const FILE_KIND: &str = "history";
const PACKS_A_FILE: usize = 16;
const PLANS_A_FILE: usize = 24;

#[derive(Serialize, Deserialize)]
struct Listed {
    digest: String,
    /// The time of its last entry of the journal.
    journal_until: Option<Time>,
}

/// One line of a file.
#[derive(Serialize, Deserialize)]
struct Line {
    site: String,
    id: i64,
    time: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_record: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<Box<RawValue>>,
}

/// What goes into one file, and the rows that it stands in.
struct Old {
    lines: Vec<Line>,
    /// A statement that deletes a list of them.
    delete: &'static str,
    rows: Vec<i64>,
}

/// An archive of a journal or of plans.
pub struct HistoryFile {
    digest: String,
    lines: Vec<Line>,
}

impl HistoryFile {
    /// Whether retention would give one this name.
    pub fn is_named(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_prefix(FILE_KIND).and_then(|name| name.strip_suffix(".jsonl.gz"));
        let digest = stem.and_then(|stem| stem.rsplit_once('-')).map(|(_, digest)| digest);
        digest.is_some_and(|digest| digest.len() == 12 && hex::decode(digest).is_ok())
    }

    pub fn read(path: &Path) -> std::io::Result<Self> {
        let text = gzip::read(path)?;
        let lines = text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        Ok(Self { digest: digest(text.as_bytes()), lines })
    }
}

impl Ledger {
    /// Up to this time, the site's journal is not all in the ledger.
    pub async fn journal_horizon(&self, site: &str) -> Result<Option<Time>> {
        let list: Vec<Listed> = self.document(site, LIST).await?.unwrap_or_default();
        Ok(list.iter().filter_map(|file| file.journal_until).max())
    }

    /// Moves the site's entries and plans from before `cutoff` into files in `archive`, but for the
    /// plan that was in force then. Gives how many.
    pub async fn prune_history(&self, site: &str, cutoff: Time, archive: &Path) -> Result<usize> {
        let mut moved = 0;
        loop {
            let found = oldest(&mut *self.begin_read().await?, site, cutoff).await?;
            let Some(old) = found else { return Ok(moved) };
            let mut text = Vec::new();
            for line in &old.lines {
                serde_json::to_writer(&mut text, line).map(|()| text.push(b'\n'))?;
            }
            let last = old.lines.iter().map(|line| line.time).max();
            write_archive(archive, FILE_KIND, last.unwrap_or(cutoff), &text)?;
            let (mut transaction, mut deleted) = (self.begin_write().await?, 0);
            for rows in old.rows.chunks(BATCH) {
                let delete = Statement::with_list(old.delete, rows.iter().copied());
                deleted += delete.execute(&mut transaction).await? as usize;
            }
            // Else they were packed meanwhile, and are found again there.
            if deleted == old.rows.len() {
                let mut list: Vec<Listed> =
                    get(&mut transaction, site, LIST).await?.unwrap_or_default();
                let journal_until = last.filter(|_| old.lines[0].entry.is_some());
                list.push(Listed { digest: digest(&text), journal_until });
                put(&mut transaction, site, LIST, &list).await?;
                transaction.commit().await?;
                moved += old.lines.len();
                tokio::time::sleep(GAP).await;
            }
        }
    }

    /// Gives how many entries and plans came back: none if they are back already, or of another ledger.
    pub async fn restore_history(&self, file: HistoryFile) -> Result<usize> {
        let Some(site) = file.lines.first().map(|line| line.site.clone()) else { return Ok(0) };
        let mut transaction = self.begin_write().await?;
        let mut list: Vec<Listed> = get(&mut transaction, &site, LIST).await?.unwrap_or_default();
        if list.extract_if(.., |listed| listed.digest == file.digest).count() == 0 {
            return Ok(0);
        }
        for Line { site, id, time, entry, last_record, plan } in &file.lines {
            let row =
                |insert| Statement::new(insert).bind(*id).bind(site.clone()).bind(time.timestamp());
            if let Some(entry) = entry {
                let insert = row("INSERT INTO journal VALUES (?, ?, ?, 0, ?, NULL)");
                insert.bind(entry.get().to_owned()).execute(&mut transaction).await?;
            } else if let Some((last_record, plan)) = last_record.zip(plan.as_ref()) {
                let body = gzip::packed(plan.get().as_bytes())?;
                let insert = row("INSERT INTO plans VALUES (?, ?, ?, ?, ?)");
                insert.bind(last_record).bind(body).execute(&mut transaction).await?;
            }
        }
        put(&mut transaction, &site, LIST, &list).await?;
        transaction.commit().await?;
        Ok(file.lines.len())
    }
}

async fn oldest(connection: &mut AnyConnection, site: &str, cutoff: Time) -> Result<Option<Old>> {
    let before =
        |select: String| Statement::new(select).bind(site.to_owned()).bind(cutoff.timestamp());
    let entry = |id, entry: Box<RawValue>| {
        let time = serde_json::from_str::<fairsync_model::JournalEntry>(entry.get())?.time;
        let (site, entry) = (site.to_owned(), Some(entry));
        Result::<_>::Ok(Line { site, id, time, entry, last_record: None, plan: None })
    };
    let (mut lines, mut rows) = (Vec::new(), Vec::new());
    let select = format!(
        "SELECT first_id, entries FROM journal_packs WHERE site = ? AND last_time < ?
        ORDER BY last_time LIMIT {PACKS_A_FILE}"
    );
    for row in before(select).all(connection).await? {
        rows.push(row.try_get(0)?);
        for line in gzip::unpacked(row.try_get(1)?)?.lines() {
            let (id, text) = serde_json::from_str(line)?;
            lines.push(entry(id, text)?);
        }
    }
    if !rows.is_empty() {
        lines.sort_by_key(|line| line.id);
        return Ok(Some(Old {
            lines,
            delete: "DELETE FROM journal_packs WHERE first_id IN $list",
            rows,
        }));
    }
    let select = format!(
        "SELECT id, entry FROM journal WHERE {MOVABLE} AND time < ? ORDER BY time, id LIMIT {TOGETHER}"
    );
    for row in before(select).all(connection).await? {
        rows.push(row.try_get(0)?);
        lines.push(entry(row.try_get(0)?, RawValue::from_string(row.try_get(1)?)?)?);
    }
    if !rows.is_empty() {
        return Ok(Some(Old { lines, delete: "DELETE FROM journal WHERE id IN $list", rows }));
    }
    let select = format!(
        "SELECT id, time, last_record, body FROM plans
        WHERE time < (SELECT MAX(time) FROM plans WHERE site = ? AND time <= ?) AND site = ?
        AND id < (SELECT MAX(id) FROM plans WHERE site = ?) ORDER BY time, id LIMIT {PLANS_A_FILE}"
    );
    for row in before(select).bind_all([site, site].map(str::to_owned)).all(connection).await? {
        let plan = gzip::unpacked(row.try_get(3)?)?;
        let (id, time) =
            (row.try_get(0)?, Time::from_timestamp(row.try_get(1)?, 0).unwrap_or(cutoff));
        let (last_record, plan) = (Some(row.try_get(2)?), Some(RawValue::from_string(plan)?));
        rows.push(id);
        lines.push(Line { site: site.to_owned(), id, time, entry: None, last_record, plan });
    }
    Ok((!rows.is_empty()).then_some(Old {
        lines,
        delete: "DELETE FROM plans WHERE id IN $list",
        rows,
    }))
}
