//! Brings a database to this release's format, in one transaction.

use sqlx::{AnyConnection, Row};

use crate::sql::Statement;
use crate::{Error, Ledger, Result};

pub async fn run(ledger: &Ledger) -> Result<()> {
    let scripts = ledger.backend.dialect().migrations;
    let mut connection = ledger.pool.acquire().await?;
    match version(ledger, &mut connection).await? {
        found if found == scripts.len() => return Ok(()),
        0 if ledger.is_writable() => {
            sqlx::raw_sql(ledger.backend.dialect().prepare_new).execute(&mut *connection).await?;
        }
        _ => {}
    }
    drop(connection);
    if !ledger.is_writable() {
        return Err(Error::ReadOnly(ledger.name()));
    }
    let mut transaction = ledger.pool.begin_with(ledger.backend.dialect().begin_write).await?;
    // Asked again, because another process may have been faster.
    let found = version(ledger, &mut transaction).await?;
    let create = "CREATE TABLE IF NOT EXISTS fairsync_format (version BIGINT NOT NULL)";
    sqlx::raw_sql(create).execute(&mut *transaction).await?;
    for (script, version) in scripts.iter().zip(1_i64..).skip(found) {
        sqlx::raw_sql(*script).execute(&mut *transaction).await?;
        let mark = Statement::new("INSERT INTO fairsync_format VALUES (?)").bind(version);
        mark.execute(&mut transaction).await?;
    }
    Ok(transaction.commit().await?)
}

async fn version(ledger: &Ledger, connection: &mut AnyConnection) -> Result<usize> {
    let tables = Statement::new(ledger.backend.dialect().list_tables).all(connection).await?;
    if tables.is_empty() {
        return Ok(0);
    }
    if !tables
        .iter()
        .any(|row| row.try_get::<String, _>(0).is_ok_and(|name| name == "fairsync_format"))
    {
        return Err(Error::Foreign);
    }
    known_version(ledger, connection).await
}

/// The format of a database that is a ledger, unless it is too new.
pub async fn known_version(ledger: &Ledger, connection: &mut AnyConnection) -> Result<usize> {
    let found =
        Statement::new("SELECT MAX(version) FROM fairsync_format").number(connection).await?;
    let known = ledger.backend.dialect().migrations.len() as i64;
    match found.unwrap_or(0) {
        found if found > known => Err(Error::Newer { found, known }),
        found => Ok(found.max(0) as usize),
    }
}
