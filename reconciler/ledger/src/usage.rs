//! Answering a usage query from stored sums, and from the records that they do not hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fairsync_model::{
    CORES, Class, ClassUsage, Decimal, Measure, OpenRecord, Record, Time, UsageQuery, UsageTable,
};
use sqlx::AnyConnection;

use crate::edges::Sums;
use crate::rows::Walk;
use crate::sql::Statement;
use crate::sweep::{Selection, sweep_rows};
use crate::tail::Tail;
use crate::tally::{self, Classes, Definition, KnownClasses, Tally};
use crate::writer::today;
use crate::{Ledger, Result, pages, texts};

/// By class, the sums of all edges before some time.
type Prefix = BTreeMap<Class, Sums>;

pub const MICROS: i64 = 1_000_000;

impl Ledger {
    /// The first query for new keys or a new measure builds its sums, if the ledger can be written.
    pub async fn usage(&self, query: &UsageQuery) -> Result<UsageTable> {
        let (mut closed, open) =
            self.usage_since(&query.keys, &query.measure, &[query.from], query.to).await?;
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
        self.check_not_pruned(starts.iter().copied().min().unwrap_or(to)).await?;
        let beats: Vec<_> =
            self.life_signs(keys, to).await?.into_iter().map(|(_, sign)| sign).collect();
        let wanted = Definition { keys: keys.clone(), measure: measure.clone() };
        let mut transaction = self.begin_read().await?;
        let mut tally = find(&mut transaction, &wanted).await?;
        if self.is_writable() && tally.as_ref().is_none_or(|tally| tally.used_day + 7 < today()) {
            drop(transaction);
            // A full disk or a long import must not keep a reader from its answer.
            if let Err(error) = self.keep(&wanted, tally).await {
                tracing::warn!("cannot keep sums of usage: {error}");
            }
            transaction = self.begin_read().await?;
            tally = find(&mut transaction, &wanted).await?;
        }
        let ends: Vec<i64> = starts.iter().chain([&to]).map(Time::timestamp).collect();
        let tail = Tail::find(&mut transaction).await?;
        let unsummed = if tally.is_some() { tail } else { tail.widened_to_all() };
        let mut prefixes = scan(&mut transaction, &wanted, unsummed, &ends).await?;
        if let Some(tally) = tally {
            add_stored(&mut transaction, &tally, keys, prefixes.iter_mut().zip(ends)).await?;
        }
        let upto = prefixes.pop().unwrap_or_default();
        let closed = prefixes
            .iter()
            .zip(starts)
            .map(|(before, &from)| [between(before, &upto, from, to), beats.clone()].concat());
        Ok((closed.collect(), open_records(&mut transaction, &wanted, to).await?))
    }

    /// Plain cores, and cores by each score that sums are kept for.
    pub async fn usual_measures(&self) -> Result<Vec<Measure>> {
        let kept = tally::load_all(&mut *self.connection().await?)
            .await?
            .into_iter()
            .map(|tally| tally.definition.measure);
        let of_cores = |measure: &Measure| matches!(&measure.0[..], [only] if only.component == CORES && !only.cumulative);
        Ok(kept.filter(of_cores).chain([Measure::cores(None)]).collect())
    }

    async fn keep(&self, wanted: &Definition, existing: Option<Tally>) -> Result<()> {
        if let Some(tally) = existing {
            let touch = Statement::new("UPDATE tallies SET used_day = ? WHERE id = ?");
            return self.write(touch.bind(today()).bind(tally.id)).await;
        }
        tracing::debug!(?wanted, "building sums of usage");
        let mut writer = self.writer().await?;
        writer.keep_sums(&wanted.keys, &wanted.measure).await?;
        writer.commit().await
    }
}

async fn find(connection: &mut AnyConnection, wanted: &Definition) -> Result<Option<Tally>> {
    let serving =
        tally::load_all(connection).await?.into_iter().filter(|t| t.definition.serves(wanted));
    Ok(serving.min_by_key(|tally| tally.definition.keys.len()))
}

async fn scan(
    connection: &mut AnyConnection,
    wanted: &Definition,
    tail: Tail,
    ends: &[i64],
) -> Result<Vec<Prefix>> {
    let mut classes = Classes::default();
    let mut by_end = vec![BTreeMap::<usize, Sums>::new(); ends.len()];
    let file = |record: &Record, seen: &mut KnownClasses| {
        let Some((class, edges)) = classes.file(wanted, record, seen) else { return Ok(()) };
        for (sums, &end) in by_end.iter_mut().zip(ends) {
            for edge in edges.iter().filter(|edge| edge.second < end) {
                *sums.entry(class).or_default() += edge.sums;
            }
        }
        Result::<()>::Ok(())
    };
    sweep_rows(connection, tail.after + 1..=tail.last, &Selection::ALL, file).await?;
    let classes = classes.in_order();
    let named = |(class, sums): (usize, Sums)| (classes[class].clone(), sums);
    Ok(by_end.into_iter().map(|sums| sums.into_iter().map(named).collect()).collect())
}

/// Adds to each prefix what `tally` holds before its end, in classes by `keys`.
async fn add_stored(
    connection: &mut AnyConnection,
    tally: &Tally,
    keys: &BTreeSet<String>,
    prefixes: impl Iterator<Item = (&mut Prefix, i64)>,
) -> Result<()> {
    let mut classes = HashMap::new();
    for (prefix, end) in prefixes {
        let stored = pages::before(connection, tally.id, end).await?;
        let new: Vec<_> = stored.keys().copied().filter(|id| !classes.contains_key(id)).collect();
        for (id, body) in texts::bodies(connection, &new).await? {
            let finer: Class = serde_json::from_str(&body)?;
            classes.insert(id, Class::new(&finer.meta, keys, finer.lack));
        }
        for (id, sums) in stored {
            *prefix.entry(classes[&id].clone()).or_default() += sums;
        }
    }
    Ok(())
}

fn between(before: &Prefix, upto: &Prefix, start: Time, end: Time) -> Vec<ClassUsage> {
    let usage = upto.iter().filter_map(|(class, upto)| {
        class_usage(class, before.get(class).copied().unwrap_or_default(), *upto, start..end)
    });
    usage.collect()
}

/// From the sums of the edges before each end of the window. Nothing if there are none.
pub fn class_usage(
    class: &Class,
    before: Sums,
    upto: Sums,
    window: std::ops::Range<Time>,
) -> Option<ClassUsage> {
    let (from, to) = (window.start.timestamp(), window.end.timestamp());
    let last_seen = if upto.starts > upto.stops { to } else { upto.last_edge };
    // A class whose records were all replaced leaves sums of nothing.
    (upto.starts != 0 || upto.stops != 0).then(|| ClassUsage {
        class: class.clone(),
        amount: Decimal::from_millionths(upto.integral(to) - before.integral(from)),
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
