//! JSON that is stored once and referred to by number.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::fast::RandomState;
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, Row};

use crate::sql::{BATCH, Statement};
use crate::{Error, Result};

/// Bytes of text that an interner holds before it starts afresh.
const CACHED_BYTES: usize = 12 << 20;

/// How long numbers are trusted from one transaction to the next.
const REMEMBERED: Duration = Duration::from_secs(5);

/// Finds the numbers of texts. It must not outlive a transaction that is rolled back.
#[derive(Default)]
pub struct Interner {
    ids: HashMap<String, i64, RandomState>,
    bytes: usize,
    /// The highest number, and its text.
    newest: (i64, String),
}

/// The interner of the last commit, which spares a burst of writes the same questions.
#[derive(Default)]
pub struct Recent(Mutex<Option<(Interner, Instant)>>);

impl Recent {
    /// Texts are only ever added. A database that was restored or failed over lacks the newest.
    pub async fn take(&self, connection: &mut AnyConnection) -> Result<Interner> {
        let kept = self.0.lock().ok().and_then(|mut kept| kept.take());
        let Some((kept, _)) = kept.filter(|(_, committed)| committed.elapsed() <= REMEMBERED)
        else {
            return Ok(Interner::default());
        };
        let (id, body) = kept.newest.clone();
        let select = Statement::new("SELECT id FROM texts WHERE id = ? AND body = ?");
        let found = select.bind(id).bind(body).number(connection).await?;
        Ok(found.map(|_| kept).unwrap_or_default())
    }

    pub fn put(&self, committed: Interner) {
        if let Ok(mut kept) = self.0.lock() {
            *kept = Some((committed, Instant::now()));
        }
    }
}

impl Interner {
    /// The number of each text, storing those that are new.
    pub async fn ids(
        &mut self,
        connection: &mut AnyConnection,
        texts: &[String],
    ) -> Result<Vec<i64>> {
        if self.bytes > CACHED_BYTES {
            *self = Self::default();
        }
        let known = |ids: &HashMap<String, i64, RandomState>| {
            texts.iter().map(|text| ids.get(text).copied()).collect::<Option<_>>()
        };
        if let Some(ids) = known(&self.ids) {
            return Ok(ids);
        }
        let unknown: BTreeSet<&String> =
            texts.iter().filter(|text| !self.ids.contains_key(*text)).collect();
        let unknown: Vec<_> =
            unknown.into_iter().map(|text| (Sha256::digest(text)[..16].to_vec(), text)).collect();
        for batch in unknown.chunks(BATCH) {
            let digests = batch.iter().map(|(digest, _)| digest.clone());
            let select =
                Statement::with_list("SELECT id, body FROM texts WHERE digest IN $list", digests);
            self.learn(connection, select).await?;
            let new: Vec<_> =
                batch.iter().filter(|(_, text)| !self.ids.contains_key(*text)).collect();
            if new.is_empty() {
                continue;
            }
            let insert = "INSERT INTO texts (digest, body) VALUES $rows RETURNING id, body";
            let mut insert = Statement::with_rows(insert, new.len(), 2);
            for (digest, text) in new {
                insert = insert.bind(digest.clone()).bind((*text).clone());
            }
            self.learn(connection, insert).await?;
        }
        known(&self.ids).ok_or_else(missing)
    }

    async fn learn(&mut self, connection: &mut AnyConnection, statement: Statement) -> Result<()> {
        for row in statement.all(connection).await? {
            let (id, body): (i64, String) = (row.try_get(0)?, row.try_get(1)?);
            if id > self.newest.0 {
                self.newest = (id, body.clone());
            }
            self.bytes += body.len();
            self.ids.insert(body, id);
        }
        Ok(())
    }
}

/// The texts that have these numbers, in any order.
pub async fn bodies(connection: &mut AnyConnection, ids: &[i64]) -> Result<Vec<(i64, String)>> {
    let mut found = Vec::new();
    for batch in ids.chunks(BATCH) {
        let select = "SELECT id, body FROM texts WHERE id IN $list";
        for row in Statement::with_list(select, batch.iter().copied()).all(connection).await? {
            found.push((row.try_get(0)?, row.try_get(1)?));
        }
    }
    if found.len() == ids.len() { Ok(found) } else { Err(missing()) }
}

fn missing() -> Error {
    Error::Damaged("a text is missing".to_owned())
}
