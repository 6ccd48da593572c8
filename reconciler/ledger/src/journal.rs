//! A site's state and its journal, which change together.

use fairsync_model::{JournalEntry, Outcome, Owned, State, Suspension};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{Any, AnyConnection, Row, Transaction};

use crate::sql::{Statement, json};
use crate::{Ledger, Result};

const STATE: &str = "state";

/// A write that was announced, and whose outcome is not known.
#[derive(Clone, Debug)]
pub struct Pending {
    pub id: i64,
    pub entry: JournalEntry,
    /// The setting's state if the write arrived; none for a release.
    pub intent: Option<Owned>,
}

/// One transaction on a site's state and journal.
pub struct StateChange {
    transaction: Transaction<'static, Any>,
    site: String,
    pub state: State,
}

impl StateChange {
    /// Adds an entry. With a pending one, `intent` is kept until it is settled.
    pub async fn append(&mut self, entry: JournalEntry, intent: Option<Owned>) -> Result<Pending> {
        let insert = "INSERT INTO journal (site, time, pending, entry, intent) VALUES (?, ?, ?, ?, ?) RETURNING id";
        let id = Statement::new(insert)
            .bind(self.site.clone())
            .bind(entry.time.timestamp())
            .bind(i64::from(entry.outcome == Outcome::Pending))
            .bind(serde_json::to_string(&entry)?)
            .bind(intent.as_ref().map(serde_json::to_string).transpose()?)
            .number(&mut self.transaction)
            .await?;
        Ok(Pending { id: id.unwrap_or_default(), entry, intent })
    }

    /// Replaces a pending entry with its final form.
    pub async fn settle(&mut self, id: i64, entry: &JournalEntry) -> Result<()> {
        let update =
            Statement::new("UPDATE journal SET pending = 0, intent = NULL, entry = ? WHERE id = ?");
        update
            .bind(serde_json::to_string(entry)?)
            .bind(id)
            .execute(&mut self.transaction)
            .await
            .map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        put(&mut self.transaction, &self.site, STATE, &self.state).await?;
        Ok(self.transaction.commit().await?)
    }
}

impl Ledger {
    pub async fn state(&self, site: &str) -> Result<State> {
        Ok(self.document(site, STATE).await?.unwrap_or_default())
    }

    /// Reads no more of the state than these.
    pub async fn suspensions(&self, site: &str) -> Result<Vec<Suspension>> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct Part {
            suspensions: Vec<Suspension>,
        }
        Ok(self.document::<Part>(site, STATE).await?.unwrap_or_default().suspensions)
    }

    pub async fn change_state(&self, site: &str) -> Result<StateChange> {
        let mut transaction = self.begin_write().await?;
        let state = get(&mut transaction, site, STATE).await?.unwrap_or_default();
        Ok(StateChange { transaction, site: site.to_owned(), state })
    }

    /// The sites of which something is remembered.
    pub async fn sites(&self) -> Result<Vec<String>> {
        let select =
            Statement::new("SELECT DISTINCT site FROM documents WHERE site <> '' ORDER BY site");
        let rows = select.all(&mut *self.connection().await?).await?;
        Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
    }

    pub async fn document<T: DeserializeOwned>(&self, site: &str, name: &str) -> Result<Option<T>> {
        get(&mut *self.connection().await?, site, name).await
    }

    pub async fn put_document(
        &self,
        site: &str,
        name: &str,
        value: &(impl Serialize + Sync),
    ) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        put(&mut transaction, site, name, value).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn pending(&self, site: &str) -> Result<Vec<Pending>> {
        let select =
            Statement::new("SELECT id, entry, intent FROM journal WHERE site = ? AND pending = 1");
        let mut pending = Vec::new();
        for row in select.bind(site.to_owned()).all(&mut *self.connection().await?).await? {
            let intent: Option<String> = row.try_get(2)?;
            pending.push(Pending {
                id: row.try_get(0)?,
                entry: json(&row, 1)?,
                intent: intent.as_deref().map(serde_json::from_str).transpose()?,
            });
        }
        pending.sort_by_key(|pending| pending.id);
        Ok(pending)
    }
}

pub(crate) async fn get<T: DeserializeOwned>(
    connection: &mut AnyConnection,
    site: &str,
    name: &str,
) -> Result<Option<T>> {
    let select = Statement::new("SELECT body FROM documents WHERE site = ? AND name = ?");
    let row = select.bind(site.to_owned()).bind(name.to_owned()).first(connection).await?;
    row.map(|row| json(&row, 0)).transpose()
}

pub(crate) async fn put(
    connection: &mut AnyConnection,
    site: &str,
    name: &str,
    value: &(impl Serialize + Sync),
) -> Result<()> {
    let upsert = "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT (site, name)
        DO UPDATE SET body = excluded.body WHERE documents.body <> excluded.body";
    let upsert = Statement::new(upsert).bind(site.to_owned()).bind(name.to_owned());
    upsert.bind(serde_json::to_string(value)?).execute(connection).await.map(drop)
}
