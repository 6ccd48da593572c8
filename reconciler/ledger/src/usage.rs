//! Answering a usage query from stored sums, and from the records that they do not hold.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};

use fairsync_model::{
    CORES, Class, ClassUsage, Decimal, Measure, OpenRecord, Record, Time, UsageQuery, UsageTable,
};
use sqlx::AnyConnection;

use crate::decay::Decay;
use crate::edges::Sums;
use crate::rows::Walk;
use crate::sweep::{Selection, sweep_rows};
use crate::tail::Tail;
use crate::tally::{self, Classes, Definition, KnownClasses};
use crate::{Ledger, Result, pages, texts};

pub const MICROS: i64 = 1_000_000;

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
        self.check_not_pruned(starts.iter().copied().min().unwrap_or(query.to)).await?;
        // A full disk or a long import must not keep a reader from its answer.
        if let Err(error) = self.prepare(query).await {
            tracing::warn!("cannot keep sums of usage: {error}");
        }
        self.read_usage(query, starts).await
    }

    async fn read_usage(
        &self,
        query: &UsageQuery,
        starts: &[Time],
    ) -> Result<(Vec<Vec<ClassUsage>>, Vec<OpenRecord>)> {
        let (wanted, to) = (Definition::from(query), query.to);
        let beats = self.life_signs(&query.keys, to).await?;
        let mut transaction = self.begin_read().await?;
        let ends = starts.iter().chain([&to]).map(Time::timestamp).collect();
        let Prefixes { classes, sums, .. } =
            Prefixes::read(&mut transaction, &wanted, ends).await?;
        let mut classes = Vec::from_iter(classes.in_order().into_iter().zip(sums));
        classes.sort_unstable_by(|one, other| one.0.cmp(&other.0));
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

/// The sums of all edges before each of some times.
struct Prefixes<'a> {
    wanted: &'a Definition,
    ends: Vec<i64>,
    classes: Classes,
    /// By class, and then by end.
    sums: Vec<Vec<Sums>>,
}

impl<'a> Prefixes<'a> {
    async fn read(
        connection: &mut AnyConnection,
        wanted: &'a Definition,
        ends: Vec<i64>,
    ) -> Result<Self> {
        let mut all = Self { wanted, ends, classes: Classes::default(), sums: Vec::new() };
        let tail = Tail::find(connection).await?;
        let Some(tally) = tally::find(connection, wanted).await? else {
            return all.scan(connection, 1..=tail.last).await.map(|()| all);
        };
        all.scan(connection, 1..=tally.lacks_upto).await?;
        all.scan(connection, tail.after + 1..=tail.last).await?;
        all.add_stored(connection, tally.id).await.map(|()| all)
    }

    fn add(&mut self, class: usize, end: usize, sums: Sums) {
        self.sums
            .resize_with(self.sums.len().max(class + 1), || vec![Sums::default(); self.ends.len()]);
        self.sums[class][end] += sums;
    }

    async fn scan(
        &mut self,
        connection: &mut AnyConnection,
        rows: RangeInclusive<i64>,
    ) -> Result<()> {
        let (decay, ends) = (self.wanted.decay(), self.ends.clone());
        let file = |record: &Record, seen: &mut KnownClasses| {
            let Some((class, edges)) = self.classes.file(self.wanted, record, seen) else {
                return Ok(());
            };
            for (index, &end) in ends.iter().enumerate() {
                for edge in edges.iter().filter(|edge| edge.second < end) {
                    self.add(class, index, decay.as_of(edge.second, edge.sums, end));
                }
            }
            Ok(())
        };
        sweep_rows(connection, rows, &Selection::ALL, file).await
    }

    async fn add_stored(&mut self, connection: &mut AnyConnection, tally: i64) -> Result<()> {
        let mut numbers = HashMap::new();
        for (index, end) in self.ends.clone().into_iter().enumerate() {
            let stored = pages::before(connection, (tally, self.wanted.decay()), end).await?;
            let new: Vec<_> =
                stored.keys().copied().filter(|id| !numbers.contains_key(id)).collect();
            for (id, body) in texts::bodies(connection, &new).await? {
                let mut class: Class = serde_json::from_str(&body)?;
                class.meta.retain(|key, _| self.wanted.keys.contains(key));
                numbers.insert(id, self.classes.number(class));
            }
            for (id, sums) in stored {
                self.add(numbers[&id], index, sums);
            }
        }
        Ok(())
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
    let (from, to) = (window.start.timestamp(), window.end.timestamp());
    let last_seen = if upto.starts > upto.stops { to } else { upto.last_edge };
    // A class whose records were all replaced leaves sums of nothing.
    (upto.starts != 0 || upto.stops != 0).then(|| ClassUsage {
        class: class.clone(),
        amount: Decimal::from_millionths(decay.usage(before, upto, from..to)),
        records: (upto.starts - before.stops).max(0).unsigned_abs(),
        last_seen: Time::from_timestamp(last_seen, 0).unwrap_or(window.end),
    })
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
