//! Past plans and the policy revisions behind them, kept to explain any value later.

use fairsync_model::{Plan, Revision, Time};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;

use crate::sql::Statement;
use crate::{Error, Ledger, Result};

pub struct RecordedPlan {
    pub plan: Plan,
    /// The ledger's newest record when the plan's usage was taken in.
    pub last_record: i64,
}

impl Ledger {
    pub async fn keep_revision(&self, site: &str, revision: &Revision) -> Result<()> {
        let insert =
            Statement::new("INSERT INTO revisions VALUES (?, ?, ?) ON CONFLICT DO NOTHING");
        self.write(insert.bind(site.to_owned()).bind(revision.id.clone()).bind(pack(revision)?))
            .await
    }

    pub async fn revision(&self, site: &str, id: &str) -> Result<Option<Revision>> {
        let select = Statement::new("SELECT body FROM revisions WHERE site = ? AND id = ?");
        let select = select.bind(site.to_owned()).bind(id.to_owned());
        let row = select.first(&mut *self.connection().await?).await?;
        row.map(|row| unpack(row.try_get(0)?)).transpose()
    }

    pub async fn keep_plan(&self, plan: &Plan, last_record: i64) -> Result<()> {
        let insert =
            Statement::new("INSERT INTO plans (site, time, last_record, body) VALUES (?, ?, ?, ?)");
        let insert = insert.bind(plan.site.clone()).bind(plan.at.timestamp()).bind(last_record);
        self.write(insert.bind(pack(plan)?)).await
    }

    /// The plan that was in force at `time`; with no time, the last one stored.
    pub async fn plan_at(&self, site: &str, time: Option<Time>) -> Result<Option<RecordedPlan>> {
        let order = if time.is_some() { "time DESC, id DESC" } else { "id DESC" };
        let select = format!(
            "SELECT body, last_record FROM plans WHERE id =
             (SELECT id FROM plans WHERE site = ? AND time <= ? ORDER BY {order} LIMIT 1)"
        );
        let select = Statement::new(select)
            .bind(site.to_owned())
            .bind(time.map_or(i64::MAX, |time| time.timestamp()));
        let row = select.first(&mut *self.connection().await?).await?;
        row.map(|row| {
            Ok(RecordedPlan { plan: unpack(row.try_get(0)?)?, last_record: row.try_get(1)? })
        })
        .transpose()
    }

    async fn write(&self, statement: Statement) -> Result<()> {
        let mut transaction = self.begin_write().await?;
        statement.execute(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }
}

fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    std::io::Write::write_all(&mut packer, &serde_json::to_vec(value)?)
        .and_then(|()| packer.finish())
        .map_err(Error::io("cannot compress"))
}

fn unpack<T: DeserializeOwned>(bytes: Vec<u8>) -> Result<T> {
    let text = std::io::read_to_string(GzDecoder::new(&bytes[..]));
    Ok(serde_json::from_str(&text.map_err(|error| Error::Damaged(error.to_string()))?)?)
}
