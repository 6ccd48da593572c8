//! JSON that is stored once and referred to by number.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, Row};

use crate::sql::{BATCH, Statement};
use crate::{Error, Result};

/// Bytes of text that one cache holds before it starts afresh.
const CACHED_BYTES: usize = 2 << 20;

/// Finds the numbers of texts. It must not outlive its transaction, which may be rolled back.
#[derive(Default)]
pub struct Interner {
    ids: HashMap<String, i64>,
    bytes: usize,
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
        let unknown: BTreeSet<&String> =
            texts.iter().filter(|text| !self.ids.contains_key(*text)).collect();
        let unknown: Vec<_> =
            unknown.into_iter().map(|text| (Sha256::digest(text)[..16].to_vec(), text)).collect();
        for batch in unknown.chunks(BATCH) {
            let insert =
                "INSERT INTO texts (digest, body) VALUES $rows ON CONFLICT (digest) DO NOTHING";
            let mut insert = Statement::with_rows(insert, batch.len(), 2);
            for (digest, text) in batch {
                insert = insert.bind(digest.clone()).bind((*text).clone());
            }
            insert.execute(connection).await?;
            let digests = batch.iter().map(|(digest, _)| digest.clone());
            let select =
                Statement::with_list("SELECT id, body FROM texts WHERE digest IN $list", digests);
            for row in select.all(connection).await? {
                let body: String = row.try_get(1)?;
                self.bytes += body.len();
                self.ids.insert(body, row.try_get(0)?);
            }
        }
        let id = |text| {
            self.ids.get(text).copied().ok_or_else(|| Error::Damaged("a text is missing".into()))
        };
        texts.iter().map(id).collect()
    }
}

/// Finds and parses texts by their numbers.
pub struct Resolver<T> {
    values: HashMap<i64, Arc<T>>,
    bytes: usize,
}

impl<T> Default for Resolver<T> {
    fn default() -> Self {
        Self { values: HashMap::new(), bytes: 0 }
    }
}

impl<T: DeserializeOwned> Resolver<T> {
    pub async fn values(
        &mut self,
        connection: &mut AnyConnection,
        ids: &[i64],
    ) -> Result<Vec<Arc<T>>> {
        if self.bytes > CACHED_BYTES / 4 {
            *self = Self::default();
        }
        let unknown: BTreeSet<i64> =
            ids.iter().copied().filter(|id| !self.values.contains_key(id)).collect();
        for batch in Vec::from_iter(unknown).chunks(BATCH) {
            let select = "SELECT id, body FROM texts WHERE id IN $list";
            for row in Statement::with_list(select, batch.iter().copied()).all(connection).await? {
                let body: String = row.try_get(1)?;
                self.bytes += body.len();
                self.values.insert(row.try_get(0)?, Arc::new(serde_json::from_str(&body)?));
            }
        }
        let value = |id| {
            self.values
                .get(id)
                .cloned()
                .ok_or_else(|| Error::Damaged(format!("text {id} is missing")))
        };
        ids.iter().map(value).collect()
    }
}
