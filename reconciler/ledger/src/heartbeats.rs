//! When each collector was last heard of.

use std::collections::BTreeSet;

use fairsync_model::text::excerpt;
use fairsync_model::{Class, ClassUsage, Decimal, Heartbeat, SITE_ID, Time};
use sqlx::Row;

use crate::sql::Statement;
use crate::{Ledger, Result, Writer};

impl Ledger {
    /// Each collector's latest heartbeat, with the time of its first.
    pub async fn heartbeats(&self) -> Result<Vec<(Time, Heartbeat)>> {
        let select = Statement::new(
            "SELECT site_id, collector, first_time, last_time FROM heartbeats ORDER BY 1, 2",
        );
        let rows = select.all(&mut *self.connection().await?).await?;
        let beat = |row: &sqlx::any::AnyRow| {
            let time = |column: usize| {
                row.try_get(column)
                    .map(|seconds| Time::from_timestamp(seconds, 0).unwrap_or_default())
            };
            Ok((
                time(2)?,
                Heartbeat { site_id: row.try_get(0)?, collector: row.try_get(1)?, time: time(3)? },
            ))
        };
        rows.iter().map(beat).collect()
    }

    /// A collector that finds no job still shows that its cluster is being watched. Each sign
    /// comes with the time of its first beat.
    pub(crate) async fn life_signs(
        &self,
        keys: &BTreeSet<String>,
        to: Time,
    ) -> Result<Vec<(Time, ClassUsage)>> {
        let begun = self.heartbeats().await?.into_iter().filter(|(first, _)| *first <= to);
        let sign = |beat: Heartbeat| ClassUsage {
            class: Class::new(&[(SITE_ID.to_owned(), vec![beat.site_id])].into(), keys, None),
            amount: Decimal::ZERO,
            records: 0,
            last_seen: beat.time.min(to),
        };
        Ok(begun.map(|(first, beat)| (first, sign(beat))).collect())
    }
}

impl Writer {
    /// A clock that runs ahead must not vouch for the future.
    pub(crate) async fn beat(&mut self, beat: &Heartbeat, received: Time) -> Result<()> {
        let upsert = "INSERT INTO heartbeats VALUES (?, ?, ?, ?) ON CONFLICT (site_id, collector)
            DO UPDATE SET last_time = excluded.last_time WHERE excluded.last_time > heartbeats.last_time";
        let (upsert, time) = (Statement::new(upsert), beat.time.min(received).timestamp());
        let upsert = upsert.bind(excerpt(&beat.site_id, 256)).bind(excerpt(&beat.collector, 256));
        upsert.bind(time).bind(time).execute(&mut self.transaction).await.map(drop)
    }
}
