//! Checking that a ledger is whole, and copying a SQLite one while it is in use.

use std::collections::BTreeSet;
use std::path::Path;

use futures_util::TryStreamExt;
use sqlx::Row;

use crate::backend::Backend;
use crate::sql::Statement;
use crate::{Access, Error, Ledger, Result};

impl Ledger {
    /// Checks that no table is missing, and on SQLite reads every page and compares every index.
    pub async fn check_whole(&self) -> Result<()> {
        if matches!(self.backend, Backend::Sqlite(_)) {
            let faults = self.texts(Statement::new("PRAGMA integrity_check(1)")).await?;
            if let Some(fault) = faults.iter().find(|fault| *fault != "ok") {
                return Err(Error::Damaged(fault.lines().last().unwrap_or_default().to_owned()));
            }
        }
        let (model, tables) = (Self::scratch().await?, self.tables().await?);
        // Which tables an older format should have is not known.
        let expected = match self.format().await? == model.format().await? {
            true => model.tables().await?,
            false => BTreeSet::new(),
        };
        model.close().await;
        let missing = expected.difference(&tables).next();
        missing.map_or(Ok(()), |table| Err(Error::Damaged(format!("no such table: {table}"))))
    }

    /// Writes one moment of the SQLite ledger at `location` into a new `file`, and checks that.
    /// Writers go on meanwhile. The ledger keeps its format, so this is safe before an upgrade.
    pub async fn back_up(location: &str, file: &Path) -> Result<()> {
        let name = file.to_str().ok_or(Error::Database("the path is not UTF-8".to_owned()))?;
        let ledger = Self::unchecked(Backend::locate(location, Access::Existing)?).await?;
        let copied = ledger.texts(Statement::new("VACUUM INTO ?").bind(name.to_owned())).await;
        ledger.close().await;
        copied?;
        let copy = Self::unchecked(Backend::locate(name, Access::Existing)?).await?;
        // The copy has lost its journal mode, without which readers would hold up writers.
        let checked = match copy.texts(Statement::new(copy.backend.dialect().prepare_new)).await {
            Ok(_) => copy.check_whole().await,
            Err(error) => Err(error),
        };
        copy.close().await;
        checked?;
        let synced = std::fs::File::open(file).and_then(|file| file.sync_all());
        synced.map_err(Error::io(format!("cannot write {name}")))
    }

    async fn format(&self) -> Result<BTreeSet<String>> {
        self.texts(Statement::new("SELECT CAST(MAX(version) AS TEXT) FROM fairsync_format")).await
    }

    async fn tables(&self) -> Result<BTreeSet<String>> {
        self.texts(Statement::new(self.backend.dialect().list_tables)).await
    }

    /// The first column. As a stream, it has no time limit, which a large ledger would outlast.
    async fn texts(&self, statement: Statement) -> Result<BTreeSet<String>> {
        let mut connection = self.pool.acquire().await?;
        let rows: Vec<_> = statement.stream(&mut connection)?.try_collect().await?;
        Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
    }
}
