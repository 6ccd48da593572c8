//! Dropping old records, once they are safe in an archive.

use std::path::Path;

use fairsync_base::whole_file::{self, Access};
use fairsync_model::Time;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::AnyConnection;

use crate::journal::{get, put};
use crate::shown::Table;
use crate::sql::Statement;
use crate::{Error, GAP, Ledger, PATIENCE, Result, gzip, rows};

/// Records in one archive file, and in one transaction.
const PER_FILE: usize = 20_000;
/// A document of the ledger as a whole, which no site's name can be.
const HORIZON: (&str, &str) = ("", "pruned before");
/// Likewise.
const ARCHIVED: (&str, &str) = ("", "archived");

/// One archive file, by which to tell that its records are back.
#[derive(Serialize, Deserialize)]
struct Batch {
    /// The horizon without it.
    horizon_before: Option<Time>,
    stops: [Time; 2],
    ids: [String; 2],
    records: i64,
}

impl Batch {
    async fn is_back(&self, connection: &mut AnyConnection) -> Result<bool> {
        let count = |condition: &str| {
            let select = format!(
                "SELECT COUNT(*) FROM records WHERE stop_us >= ? AND stop_us <= ?{condition}"
            );
            self.stops
                .iter()
                .fold(Statement::new(select), |select, stop| select.bind(stop.timestamp_micros()))
        };
        // Late records could make up the number alone.
        for id in &self.ids {
            if count(" AND record_id = ?").bind(id.clone()).number(connection).await? == Some(0) {
                return Ok(false);
            }
        }
        Ok(count("").number(connection).await? >= Some(self.records))
    }
}

impl Ledger {
    /// The latest stop of any record, up to `now`.
    pub async fn last_stop(&self, now: Time) -> Result<Option<Time>> {
        let mut transaction = self.begin_read().await?;
        let table = Table::shown(&mut transaction).await?;
        let select =
            format!("SELECT stop_us FROM {table} WHERE stop_us <= ? ORDER BY stop_us DESC LIMIT 1");
        let stop = Statement::new(select).bind(now.timestamp_micros()).number(&mut transaction);
        Ok(stop.await?.and_then(Time::from_timestamp_micros))
    }

    /// Moves the horizon back past the newest archives whose records have been imported again.
    pub async fn recall_archives(&self) -> Result<()> {
        if self.horizon().await?.is_none() {
            return Ok(());
        }
        let mut transaction = self.begin_storing(PATIENCE).await?;
        let mut batches: Vec<Batch> =
            get(&mut transaction, ARCHIVED.0, ARCHIVED.1).await?.unwrap_or_default();
        while let Some(last) = batches.last()
            && last.is_back(&mut transaction).await?
        {
            match last.horizon_before {
                Some(horizon) => put(&mut transaction, HORIZON.0, HORIZON.1, &horizon).await?,
                None => {
                    let delete =
                        Statement::new("DELETE FROM documents WHERE site = ? AND name = ?");
                    delete
                        .bind(HORIZON.0.to_owned())
                        .bind(HORIZON.1.to_owned())
                        .execute(&mut transaction)
                        .await?;
                }
            }
            batches.pop();
        }
        put(&mut transaction, ARCHIVED.0, ARCHIVED.1, &batches).await?;
        Ok(transaction.commit().await?)
    }

    /// Usage before this time is no longer known.
    pub async fn horizon(&self) -> Result<Option<Time>> {
        get(&mut *self.connection().await?, HORIZON.0, HORIZON.1).await
    }

    pub(crate) async fn check_not_pruned(&self, since: Time) -> Result<()> {
        match self.horizon().await? {
            Some(horizon) if since < horizon => Err(Error::Pruned(horizon)),
            _ => Ok(()),
        }
    }

    /// Moves records that stopped before `cutoff` into files in `archive`. Gives how many.
    pub async fn prune(&self, cutoff: Time, archive: &Path) -> Result<usize> {
        let mut moved = 0;
        loop {
            let mut writer = self.writer().await?;
            let select =
                rows::select(&format!("stop_us < ? ORDER BY stop_us, id LIMIT {PER_FILE}"));
            let old = writer.fetch(Statement::new(select).bind(cutoff.timestamp_micros())).await?;
            let Some(last) = old.last().and_then(|(_, record)| record.stop_time) else {
                return Ok(moved);
            };
            let mut lines = Vec::new();
            old.iter().try_for_each(|(_, record)| record.write_line(&mut lines))?;
            write_archive(archive, "records", last, &lines)?;
            writer.remove(&old).await?;
            let (site, name) = HORIZON;
            let before: Option<Time> = get(&mut writer.transaction, site, name).await?;
            put(&mut writer.transaction, site, name, &before.unwrap_or(last).max(last)).await?;
            let mut batches: Vec<Batch> =
                get(&mut writer.transaction, ARCHIVED.0, ARCHIVED.1).await?.unwrap_or_default();
            let ends = [&old[0].1, &old[old.len() - 1].1];
            batches.push(Batch {
                horizon_before: before,
                stops: ends.map(|record| record.stop_time.unwrap_or(last)),
                ids: ends.map(|record| record.record_id.clone()),
                records: old.len() as i64,
            });
            put(&mut writer.transaction, ARCHIVED.0, ARCHIVED.1, &batches).await?;
            writer.commit().await?;
            moved += old.len();
            tokio::time::sleep(GAP).await;
        }
    }
}

pub fn digest(lines: &[u8]) -> String {
    hex::encode(&Sha256::digest(lines)[..6])
}

/// The file is named by its content, so a repeat after a crash makes no second one.
pub fn write_archive(directory: &Path, kind: &str, last: Time, lines: &[u8]) -> Result<()> {
    let path = directory.join(format!("{kind}-{}-{}.jsonl.gz", last.date_naive(), digest(lines)));
    let packed = gzip::packed(lines)?;
    let write = || {
        whole_file::write(&path, Access::Owner, &packed)?;
        match gzip::read(&path)?.as_bytes() == lines {
            true => Ok(()),
            false => Err(std::io::Error::other("the file does not read back as it was written")),
        }
    };
    let directory = directory.display();
    write().map_err(Error::io(format!(
        "nothing was dropped, because {directory} cannot take the archive"
    )))
}
