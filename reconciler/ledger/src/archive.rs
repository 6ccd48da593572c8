//! Past plans and the policy revisions behind them, kept to explain any value later.

use fairsync_model::{Plan, Revision, Time};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;

use crate::sql::Statement;
use crate::{Ledger, Result, gzip};

/// Which recorded plan is meant. Several may share a second.
#[derive(Clone, Copy)]
pub enum Pin {
    /// The last one stored.
    Latest,
    /// The one in force at this time.
    At(Time),
    /// The same, but of those that share its second, the first.
    FirstOf(Time),
    /// The one with this time and id.
    Exactly(Time, i64),
}

pub struct RecordedPlan {
    pub id: i64,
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
        self.pinned_plan(site, time.map_or(Pin::Latest, Pin::At)).await
    }

    pub async fn pinned_plan(&self, site: &str, pin: Pin) -> Result<Option<RecordedPlan>> {
        let (time, choice) = match pin {
            Pin::Latest => (None, "<= ? ORDER BY id DESC".to_owned()),
            Pin::At(time) => (Some(time), "<= ? ORDER BY time DESC, id DESC".to_owned()),
            Pin::FirstOf(time) => (Some(time), "<= ? ORDER BY time DESC, id".to_owned()),
            Pin::Exactly(time, id) => (Some(time), format!("= ? AND id = {id}")),
        };
        let select = format!(
            "SELECT body, last_record, id FROM plans WHERE id =
             (SELECT id FROM plans WHERE site = ? AND time {choice} LIMIT 1)"
        );
        let select = Statement::new(select)
            .bind(site.to_owned())
            .bind(time.map_or(i64::MAX, |time| time.timestamp()));
        let row = select.first(&mut *self.connection().await?).await?;
        row.map(|row| {
            let plan = unpack(row.try_get(0)?)?;
            Ok(RecordedPlan { id: row.try_get(2)?, plan, last_record: row.try_get(1)? })
        })
        .transpose()
    }
}

fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    gzip::packed(&serde_json::to_vec(value)?)
}

fn unpack<T: DeserializeOwned>(bytes: Vec<u8>) -> Result<T> {
    Ok(serde_json::from_str(&gzip::unpacked(&bytes)?)?)
}
