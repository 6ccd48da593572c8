//! A site's state and its journal, which change together.

use fairsync_model::{Cause, JournalEntry, Outcome, Owned, State, Suspension, Time};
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

#[derive(Clone, Debug, Default)]
pub struct JournalFilter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub rule: Option<String>,
    pub group: Option<String>,
    pub cluster: Option<String>,
    pub cause: Option<Cause>,
    pub outcome: Option<Outcome>,
    /// The start of a revision's id.
    pub revision: Option<String>,
    /// Only the newest this many.
    pub limit: Option<usize>,
}

impl JournalFilter {
    fn accepts(&self, entry: &JournalEntry) -> bool {
        [(&self.rule, &entry.rule), (&self.group, &entry.group), (&self.cluster, &entry.cluster)]
            .iter()
            .all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == *found))
            && self.cause.is_none_or(|cause| cause == entry.cause)
            && self.outcome.is_none_or(|outcome| outcome == entry.outcome)
            && self.revision.as_ref().is_none_or(|start| entry.revision.starts_with(start))
    }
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

    /// Matching entries, oldest first.
    pub async fn journal(&self, site: &str, filter: &JournalFilter) -> Result<Vec<JournalEntry>> {
        Ok(self.numbered_journal(site, filter).await?.into_iter().map(|(_, entry)| entry).collect())
    }

    /// The numbers of the last entry up to a time, and of the first after it up to `now`. Entries are
    /// numbered as they are written, whatever the clock says.
    pub async fn journal_around(
        &self,
        site: &str,
        time: Time,
        now: Time,
    ) -> Result<[Option<i64>; 2]> {
        let mut connection = self.connection().await?;
        let of = |select: &str| Statement::new(format!("{select} AND site = ?"));
        let last = of("SELECT MAX(id) FROM journal WHERE time <= ?").bind(time.timestamp());
        let first = of("SELECT MIN(id) FROM journal WHERE time > ? AND time <= ?")
            .bind(time.timestamp())
            .bind(now.timestamp());
        Ok([
            last.bind(site.to_owned()).number(&mut connection).await?,
            first.bind(site.to_owned()).number(&mut connection).await?,
        ])
    }

    /// [`Ledger::journal`], with each entry's number.
    pub async fn numbered_journal(
        &self,
        site: &str,
        filter: &JournalFilter,
    ) -> Result<Vec<(i64, JournalEntry)>> {
        let mut connection = self.connection().await?;
        let limit = filter.limit.unwrap_or(usize::MAX);
        let mut before = (filter.until.map_or(i64::MAX, |until| until.timestamp()), i64::MAX);
        let mut entries = Vec::new();
        while entries.len() < limit {
            let select = "SELECT time, id, entry FROM journal WHERE site = ? AND time >= ?
                AND (time, id) < (?, ?) ORDER BY time DESC, id DESC LIMIT 1000";
            let since = filter.since.map_or(0, |since| since.timestamp());
            let select = Statement::new(select)
                .bind(site.to_owned())
                .bind(since)
                .bind(before.0)
                .bind(before.1);
            let rows = select.all(&mut connection).await?;
            let Some(last) = rows.last() else { break };
            before = (last.try_get(0)?, last.try_get(1)?);
            for row in &rows {
                let entry = json(row, 2)?;
                entries.extend(filter.accepts(&entry).then_some((row.try_get(1)?, entry)));
            }
        }
        entries.truncate(limit);
        entries.reverse();
        Ok(entries)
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
