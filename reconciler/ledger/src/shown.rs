//! Which records a reader sees, while an import writes in many transactions.
//!
//! An import only adds rows, all behind the last one that the sums hold. A stored record that it
//! changes moves to the table `replaced`, and gets a new row. So one number decides whether a reader
//! sees none of the import or all of it.

use sqlx::{AnyConnection, Row};

use crate::sql::Statement;
use crate::{Error, Result};

pub const COLUMNS: &str = "id, record_id, start_us, stop_us, shape, amounts";

/// What `summed.import` holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    NoImport = 0,
    /// Nobody sees it yet.
    Hidden = 1,
    /// It counts, but the sums may still hold rows of `replaced`.
    Summing = 2,
}

impl Stage {
    pub fn from_stored(number: i64) -> Result<Self> {
        let known = [Self::NoImport, Self::Hidden, Self::Summing];
        let stage = known.into_iter().find(|&stage| stage as i64 == number);
        stage.ok_or_else(|| Error::Damaged(format!("no import has the stage {number}")))
    }

    pub async fn store(self, connection: &mut AnyConnection) -> Result<()> {
        let update = Statement::new("UPDATE summed SET import = ?, version = version + 1");
        update.bind(self as i64).execute(connection).await.map(drop)
    }
}

/// What a statement reads records from.
#[derive(Clone, Copy)]
pub enum Table {
    Records,
    /// As they were before an import, whose rows come after this one.
    Before(i64),
    Replaced,
}

impl Table {
    /// The records that count, for as long as the transaction lasts.
    pub async fn shown(connection: &mut AnyConnection) -> Result<Self> {
        let select = Statement::new("SELECT last_record FROM summed WHERE import = ?");
        let row = select.bind(Stage::Hidden as i64).first(connection).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?.map_or(Self::Records, Self::Before))
    }

    /// The number of the first row from `row` on. Pruning and failed inserts leave gaps.
    pub async fn first_from(self, connection: &mut AnyConnection, row: i64) -> Result<Option<i64>> {
        let select = format!("SELECT id FROM {self} WHERE id >= ? ORDER BY id LIMIT 1");
        Statement::new(select).bind(row).number(connection).await
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Records => f.write_str("records"),
            Self::Replaced => f.write_str("replaced"),
            // Adding 0 leaves the choice of an index to the reader's own conditions.
            Self::Before(last) => write!(
                f,
                "(SELECT {COLUMNS} FROM records WHERE id + 0 <= {last}
                UNION ALL SELECT {COLUMNS} FROM replaced) AS records"
            ),
        }
    }
}
