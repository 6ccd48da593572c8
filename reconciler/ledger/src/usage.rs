//! Answering a usage query from stored sums, and from the records that they do not hold.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fairsync_model::{
    CORES, Class, ClassUsage, Decimal, Measure, OpenRecord, Time, UsageQuery, UsageTable,
};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::decay::Decay;
use crate::edges::Sums;
use crate::rows::Walk;
use crate::tally::{self, Definition};
use crate::{Ledger, Result, prefixes};

pub const MICROS: i64 = 1_000_000;

/// The closed records of one class, in several windows that end together.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClassSeries {
    pub class: Class,
    pub last_seen: Time,
    /// For each window: amount-seconds and records.
    pub sums: Vec<(Decimal, u64)>,
}

impl Ledger {
    /// The first query for new keys, a new measure or a new half-life builds its sums, if the
    /// ledger can be written.
    pub async fn usage(&self, query: &UsageQuery) -> Result<UsageTable> {
        let (mut closed, open) = self.usage_from_each(query, &[query.from]).await?;
        Ok(UsageTable { origin: self.name(), closed: closed.pop().unwrap_or_default(), open })
    }

    /// Like [`Ledger::usage`], but it builds no sums: without them it reads all records.
    pub async fn usage_as_kept(&self, query: &UsageQuery) -> Result<UsageTable> {
        self.check_not_pruned(query.from).await?;
        let (mut closed, open) = self.read_usage(query, &[query.from]).await?;
        Ok(UsageTable { origin: self.name(), closed: closed.pop().unwrap_or_default(), open })
    }

    /// The closed records' usage for several windows that end together, and the open records.
    pub async fn usage_since(
        &self,
        keys: &BTreeSet<String>,
        measure: &Measure,
        starts: &[Time],
        to: Time,
    ) -> Result<(Vec<Vec<ClassUsage>>, Vec<OpenRecord>)> {
        let (keys, measure) = (keys.clone(), measure.clone());
        self.usage_from_each(&UsageQuery { keys, measure, from: to, to, half_life: None }, starts)
            .await
    }

    /// The same for `query` with each of `starts` as its `from`. All answers see the same records.
    pub async fn usage_from_each(
        &self,
        query: &UsageQuery,
        starts: &[Time],
    ) -> Result<(Vec<Vec<ClassUsage>>, Vec<OpenRecord>)> {
        self.get_ready(query, starts).await?;
        self.read_usage(query, starts).await
    }

    /// The same class by class, for many windows. Closed records count under what `regroup` makes of
    /// their class.
    pub async fn usage_by_class(
        &self,
        query: &UsageQuery,
        starts: &[Time],
        regroup: &(dyn Fn(Class) -> Class + Sync),
    ) -> Result<(Vec<ClassSeries>, Vec<OpenRecord>)> {
        self.get_ready(query, starts).await?;
        let (wanted, to) = (Definition::from(query), query.to);
        let beats = self.life_signs(&query.keys, to).await?;
        let mut transaction = self.begin_read().await?;
        let ends = Vec::from_iter(starts.iter().chain([&to]).map(Time::timestamp));
        let mut all = BTreeMap::new();
        for (class, sums) in prefixes::read(&mut transaction, &wanted, &ends, regroup).await? {
            let used =
                |(&from, &before)| figures(wanted.decay(), before, sums[starts.len()], from..to);
            if let Some(last_seen) = last_seen(sums[starts.len()], to) {
                all.insert(class, (last_seen, starts.iter().zip(&sums).map(used).collect()));
            }
        }
        for (_, sign) in beats {
            let unused = || (sign.last_seen, vec![(Decimal::ZERO, 0); starts.len()]);
            let (last_seen, _) = all.entry(regroup(sign.class)).or_insert_with(unused);
            *last_seen = sign.last_seen.max(*last_seen);
        }
        let closed = all.into_iter().map(|(class, (last_seen, sums))| ClassSeries {
            class,
            last_seen,
            sums,
        });
        Ok((closed.collect(), open_records(&mut transaction, &wanted, to).await?))
    }

    async fn get_ready(&self, query: &UsageQuery, starts: &[Time]) -> Result<()> {
        self.check_not_pruned(starts.iter().copied().min().unwrap_or(query.to)).await?;
        // A full disk must not keep a reader from its answer.
        if let Err(error) = self.prepare(query).await {
            tracing::warn!("cannot keep sums of usage: {error}");
        }
        Ok(())
    }

    async fn read_usage(
        &self,
        query: &UsageQuery,
        starts: &[Time],
    ) -> Result<(Vec<Vec<ClassUsage>>, Vec<OpenRecord>)> {
        let (wanted, to) = (Definition::from(query), query.to);
        let beats = self.life_signs(&query.keys, to).await?;
        let mut transaction = self.begin_read().await?;
        let ends = Vec::from_iter(starts.iter().chain([&to]).map(Time::timestamp));
        let classes = prefixes::read(&mut transaction, &wanted, &ends, &|class| class).await?;
        let decay = wanted.decay();
        let closed = starts.iter().enumerate().map(|(index, &from)| {
            let used = classes.iter().filter_map(|(class, sums)| {
                class_usage(class, decay, sums[index], sums[starts.len()], from..to)
            });
            ClassUsage::merged(used.chain(beats.iter().map(|(_, sign)| sign.clone())).collect())
        });
        Ok((closed.collect(), open_records(&mut transaction, &wanted, to).await?))
    }

    /// Plain cores, and cores by each score that sums are kept for.
    pub async fn usual_measures(&self) -> Result<Vec<Measure>> {
        let kept = tally::load_all(&mut *self.connection().await?).await?.into_iter();
        let plain = kept.map(|tally| tally.definition).filter(|kept| kept.half_life.is_none());
        let of_cores = |measure: &Measure| matches!(&measure.0[..], [only] if only.component == CORES && !only.cumulative);
        Ok(plain.map(|kept| kept.measure).filter(of_cores).chain([Measure::cores(None)]).collect())
    }
}

/// From the sums of the edges before each end of the window. Nothing if there are none.
pub fn class_usage(
    class: &Class,
    decay: Decay,
    before: Sums,
    upto: Sums,
    window: Range<Time>,
) -> Option<ClassUsage> {
    let last_seen = last_seen(upto, window.end)?;
    let (amount, records) = figures(decay, before, upto, window);
    Some(ClassUsage { class: class.clone(), amount, records, last_seen })
}

/// Nothing for a class whose records come later, or were all replaced.
fn last_seen(upto: Sums, end: Time) -> Option<Time> {
    let second = if upto.starts > upto.stops { end.timestamp() } else { upto.last_edge };
    (upto.starts != 0 || upto.stops != 0).then(|| Time::from_timestamp(second, 0).unwrap_or(end))
}

/// Amount-seconds and records.
fn figures(decay: Decay, before: Sums, upto: Sums, window: Range<Time>) -> (Decimal, u64) {
    let amount = decay.usage(before, upto, window.start.timestamp()..window.end.timestamp());
    (Decimal::from_millionths(amount), (upto.starts - before.stops).max(0).unsigned_abs())
}

pub async fn open_records(
    connection: &mut AnyConnection,
    wanted: &Definition,
    to: Time,
) -> Result<Vec<OpenRecord>> {
    let mut open = Vec::new();
    let mut walk = Walk::new("stop_us IS NULL AND start_us + 0 < ?", &[to.timestamp() * MICROS]);
    while let Some(page) = walk.next(connection).await? {
        open.extend(
            page.into_iter().map(|record| OpenRecord::new(record, &wanted.keys, &wanted.measure)),
        );
    }
    open.sort_by(|a, b| a.record_id.cmp(&b.record_id));
    Ok(open)
}
