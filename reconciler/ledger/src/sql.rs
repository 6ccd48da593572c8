//! Statements with bound values. No value is ever part of a statement's text.

use futures_util::stream::BoxStream;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, AnyConnection, Arguments, AssertSqlSafe, Encode, Row, Type};

use crate::{Error, Result};

/// Rows in one statement: enough to hide the round trip, and far below any limit on parameters.
pub const BATCH: usize = 500;

pub struct Statement {
    text: String,
    arguments: AnyArguments,
    failure: Option<String>,
    /// Whether a connection keeps it prepared, which on SQLite also keeps its last values.
    is_kept: bool,
}

impl Statement {
    /// `text` has a `?` for each value.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), arguments: AnyArguments::default(), failure: None, is_kept: true }
    }

    /// `text` with `$rows` replaced by `rows` tuples of `columns` values.
    pub fn with_rows(text: &str, rows: usize, columns: usize) -> Self {
        let tuple = format!("({})", vec!["?"; columns].join(","));
        let is_kept = rows == BATCH;
        Self { is_kept, ..Self::new(text.replace("$rows", &vec![tuple; rows].join(","))) }
    }

    /// `text` with `$list` replaced by one tuple of `values`.
    pub fn with_list<T: for<'q> Encode<'q, Any> + Type<Any>>(
        text: &str,
        values: impl ExactSizeIterator<Item = T>,
    ) -> Self {
        Self::with_rows(&text.replace("$list", "$rows"), 1, values.len()).bind_all(values)
    }

    pub fn bind_all<T: for<'q> Encode<'q, Any> + Type<Any>>(
        self,
        values: impl IntoIterator<Item = T>,
    ) -> Self {
        values.into_iter().fold(self, Self::bind)
    }

    pub fn bind<T: for<'q> Encode<'q, Any> + Type<Any>>(mut self, value: T) -> Self {
        self.failure =
            self.failure.or(self.arguments.add(value).err().map(|error| error.to_string()));
        self
    }

    fn query(
        self,
        connection: &AnyConnection,
    ) -> Result<sqlx::query::Query<'static, Any, AnyArguments>> {
        // SQLite knows `$1` too, but looks each one up by name, which is slow in a long statement.
        let text = if is_sqlite(connection) { self.text } else { numbered(&self.text) };
        match self.failure {
            Some(failure) => Err(Error::Database(failure)),
            None => {
                Ok(sqlx::query_with(AssertSqlSafe(text), self.arguments).persistent(self.is_kept))
            }
        }
    }

    pub async fn execute(self, connection: &mut AnyConnection) -> Result<u64> {
        Ok(in_time(self.query(connection)?.execute(connection)).await?.rows_affected())
    }

    pub async fn all(self, connection: &mut AnyConnection) -> Result<Vec<AnyRow>> {
        in_time(self.query(connection)?.fetch_all(connection)).await
    }

    pub fn stream(
        self,
        connection: &mut AnyConnection,
    ) -> Result<BoxStream<'_, sqlx::Result<AnyRow>>> {
        Ok(self.query(connection)?.fetch(connection))
    }

    pub async fn first(self, connection: &mut AnyConnection) -> Result<Option<AnyRow>> {
        Ok(self.all(connection).await?.into_iter().next())
    }

    /// The first column of the first row, unless it is null or there is none.
    pub async fn number(self, connection: &mut AnyConnection) -> Result<Option<i64>> {
        Ok(self.first(connection).await?.map(|row| row.try_get(0)).transpose()?.flatten())
    }
}

/// The value that a column holds as JSON.
pub fn json<T: DeserializeOwned>(row: &AnyRow, column: usize) -> Result<T> {
    Ok(serde_json::from_str(&row.try_get::<String, _>(column)?)?)
}

pub fn is_sqlite(connection: &AnyConnection) -> bool {
    connection.backend_name() == "SQLite"
}

fn numbered(text: &str) -> String {
    let mut parts = text.split('?');
    let first = parts.next().unwrap_or_default().to_owned();
    parts
        .zip(1..)
        .fold(first, |text, (part, number): (_, u32)| text + "$" + &number.to_string() + part)
}

/// A server that has frozen would keep us waiting for ever.
async fn in_time<T>(statement: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(std::time::Duration::from_secs(120), statement).await;
    Ok(outcome
        .map_err(|_| Error::Database("the database did not answer within 120 s".to_owned()))??)
}
