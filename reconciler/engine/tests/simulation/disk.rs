//! The ledger's file, behind the back of the code that uses it.

use fairsync_engine::ledger::Ledger;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

pub struct Disk {
    connection: AnyConnection,
    has_triggers: bool,
}

impl Disk {
    pub async fn of(ledger: &Ledger) -> Self {
        let connection = AnyConnection::connect(&format!("sqlite://{}", ledger.name())).await;
        let mut disk = Self { connection: connection.unwrap(), has_triggers: false };
        disk.run("PRAGMA synchronous = OFF".to_owned()).await;
        disk
    }

    async fn run(&mut self, statements: String) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.connection).await.unwrap();
    }

    /// A transaction that would write more rows than there is room for fails. Nothing is no limit.
    pub async fn leave_room(&mut self, rows: Option<u32>) {
        if !std::mem::replace(&mut self.has_triggers, true) {
            let list =
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
            let tables: Vec<String> =
                sqlx::query_scalar(list).fetch_all(&mut self.connection).await.unwrap();
            let mut statements =
                "CREATE TABLE room (free INTEGER); INSERT INTO room VALUES (NULL);".to_owned();
            for (table, verb) in
                tables.iter().flat_map(|table| [(table, "INSERT"), (table, "UPDATE")])
            {
                statements += &format!(
                    "CREATE TRIGGER full_{verb}_{table} AFTER {verb} ON {table} BEGIN
                     SELECT RAISE(ABORT, 'the disk is full') FROM room WHERE free = 0;
                     UPDATE room SET free = free - 1; END;"
                );
            }
            self.run(statements).await;
        }
        let rows = rows.map_or("NULL".to_owned(), |rows| rows.to_string());
        self.run(format!("UPDATE room SET free = {rows}")).await;
    }

    pub async fn hide_records(&mut self, hides: bool) {
        let (from, to) = if hides { ("records", "hidden") } else { ("hidden", "records") };
        self.run(format!("ALTER TABLE {from} RENAME TO {to}")).await;
    }

    /// Each one slows every import.
    pub async fn sets_of_sums(&mut self) -> i64 {
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM tallies");
        count.fetch_one(&mut self.connection).await.unwrap()
    }
}
