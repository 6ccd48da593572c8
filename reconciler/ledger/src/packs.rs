//! Older entries of the journal, compressed together.
//!
//! A pack has a line `[ID,ENTRY]` for each entry of some groups over some cycles. Its *summary* has
//! each field that its entries can be searched by, but for the group, which its *shard* stands for.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::JournalEntry;
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, Row};

use crate::sql::{BATCH, Statement};
use crate::{Error, GAP, Ledger, Result, gzip};

/// Entries that are packed in one transaction.
pub const TOGETHER: usize = 8_192;
/// A ledger with a long journal of loose entries takes several cycles to catch up.
const MOST_ROUNDS: usize = 8;
/// The loose entries that may move. SQLite would give the number of the last one out again.
pub const MOVABLE: &str = "site = ? AND pending = 0 AND id < (SELECT MAX(id) FROM journal)";

/// Stored packs depend on this.
pub fn shard(group: &str) -> i64 {
    i64::from(Sha256::digest(group)[0] % 16)
}

/// A field as it stands in an entry's JSON.
pub fn field(name: &str, value: impl Serialize) -> String {
    format!("\"{name}\":{}", serde_json::json!(value))
}

pub async fn lines_of(connection: &mut AnyConnection, first_id: i64) -> Result<String> {
    let select = Statement::new("SELECT entries FROM journal_packs WHERE first_id = ?");
    let row = select.bind(first_id).first(connection).await?;
    let row = row.ok_or_else(|| Error::Damaged("a part of the journal is missing".to_owned()))?;
    gzip::unpacked(row.try_get(0)?)
}

impl Ledger {
    /// Packs the site's oldest entries, if there are enough.
    pub async fn pack_journal(&self, site: &str) -> Result<()> {
        let oldest = format!("FROM journal WHERE {MOVABLE} ORDER BY time, id");
        for _ in 0..MOST_ROUNDS {
            let enough = Statement::new(format!("SELECT id {oldest} LIMIT 1 OFFSET {TOGETHER}"));
            if enough.bind(site.to_owned()).number(&mut *self.connection().await?).await?.is_none()
            {
                break;
            }
            let mut transaction = self.begin_write().await?;
            let select = Statement::new(format!("SELECT id, entry {oldest} LIMIT {TOGETHER}"));
            let (mut shards, mut ids) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
            for row in select.bind(site.to_owned()).all(&mut transaction).await? {
                let (id, text): (i64, String) = (row.try_get(0)?, row.try_get(1)?);
                let entry: JournalEntry = serde_json::from_str(&text)?;
                shards.entry(shard(&entry.group)).or_default().push((id, entry, text));
                ids.push(id);
            }
            for (shard, entries) in shards {
                insertion(site, shard, entries)?.execute(&mut transaction).await?;
            }
            for ids in ids.chunks(BATCH) {
                let delete = "DELETE FROM journal WHERE id IN $list";
                Statement::with_list(delete, ids.iter().copied()).execute(&mut transaction).await?;
            }
            transaction.commit().await?;
            tokio::time::sleep(GAP).await;
        }
        Ok(())
    }
}

fn insertion(
    site: &str,
    shard: i64,
    mut all: Vec<(i64, JournalEntry, String)>,
) -> Result<Statement> {
    // One setting's entries are most alike.
    all.sort_by_cached_key(|(id, entry, _)| (entry.key(), *id));
    let (mut lines, mut summary) = (String::new(), BTreeSet::new());
    let (mut ids, mut times) = ([i64::MAX, i64::MIN], [i64::MAX, i64::MIN]);
    for (id, entry, text) in &all {
        lines += &format!("[{id},{text}]\n");
        summary.extend([
            field("rule", &entry.rule),
            field("cluster", &entry.cluster),
            field("revision", &entry.revision),
            field("cause", entry.cause),
            field("outcome", entry.outcome),
        ]);
        for ([first, last], value) in [(&mut ids, *id), (&mut times, entry.time.timestamp())] {
            (*first, *last) = (value.min(*first), value.max(*last));
        }
    }
    let packed = gzip::packed(lines.as_bytes())?;
    let insert = Statement::new("INSERT INTO journal_packs VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    let insert = insert.bind_all(ids).bind(site.to_owned()).bind_all(times).bind(shard);
    Ok(insert.bind(String::from_iter(summary)).bind(packed))
}
