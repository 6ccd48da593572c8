//! Dropping old records, once they are safe in an archive.

use std::io::{Read, Write};
use std::path::Path;

use fairsync_base::whole_file::{self, Access};
use fairsync_model::{Record, Time};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use sha2::{Digest, Sha256};

use crate::journal::{get, put};
use crate::sql::Statement;
use crate::{Error, Ledger, Result, rows};

/// Records in one archive file, and in one transaction.
const PER_FILE: usize = 20_000;
/// A document of the ledger as a whole, which no site's name can be.
const HORIZON: (&str, &str) = ("", "pruned before");

impl Ledger {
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
            let failed = Error::io(format!(
                "nothing was dropped, because {} cannot take the archive",
                archive.display()
            ));
            write_archive(archive, last, old.iter().map(|(_, record)| record)).map_err(failed)?;
            writer.remove(&old).await?;
            let (site, name) = HORIZON;
            let before: Option<Time> = get(&mut writer.transaction, site, name).await?;
            put(&mut writer.transaction, site, name, &before.unwrap_or(last).max(last)).await?;
            writer.commit().await?;
            moved += old.len();
        }
    }
}

/// The file is named by its content, so a repeat after a crash makes no second one.
fn write_archive<'a>(
    directory: &Path,
    last: Time,
    records: impl Iterator<Item = &'a Record>,
) -> std::io::Result<()> {
    let mut lines = Vec::new();
    for record in records {
        record.write_line(&mut lines)?;
    }
    let digest = hex::encode(&Sha256::digest(&lines)[..6]);
    let path = directory.join(format!("records-{}-{digest}.jsonl.gz", last.date_naive()));
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&lines)?;
    whole_file::write(&path, Access::Owner, &packer.finish()?)?;
    let mut read_back = Vec::new();
    GzDecoder::new(std::fs::File::open(&path)?).read_to_end(&mut read_back)?;
    if read_back == lines {
        Ok(())
    } else {
        Err(std::io::Error::other("the file does not read back as it was written"))
    }
}
