//! Answering a usage query from bucket sums, or by a scan where there are none.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{
    CORES, Class, ClassUsage, Decimal, Heartbeat, Measure, OpenRecord, SITE_ID, Time, UsageQuery,
    UsageTable,
};
use sqlx::{AnyConnection, Row};

use crate::edges::{LEVELS, Sums};
use crate::rows::{self, Pages, Reader};
use crate::sql::Statement;
use crate::tally::{self, Definition, LIMB, Tally};
use crate::texts::Resolver;
use crate::writer::today;
use crate::{Error, Ledger, Result};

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
        if let Some(horizon) =
            self.horizon().await?.filter(|horizon| starts.iter().any(|start| start < horizon))
        {
            return Err(Error::Pruned(horizon));
        }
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
        let mut prefixes = Vec::new();
        match tally {
            Some(tally) => {
                for &end in &ends {
                    prefixes.push(prefix(&mut transaction, tally.id, &wanted, end).await?);
                }
            }
            None => prefixes = scan(&mut transaction, &wanted, &ends).await?,
        }
        let upto = prefixes.pop().unwrap_or_default();
        let closed = prefixes
            .iter()
            .zip(starts)
            .map(|(before, &from)| [between(before, &upto, from, to), beats.clone()].concat());
        Ok((closed.collect(), open_records(&mut transaction, &wanted, to).await?))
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
            let mut transaction = self.begin_write().await?;
            touch.bind(today()).bind(tally.id).execute(&mut transaction).await?;
            return Ok(transaction.commit().await?);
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

/// Whole buckets come from the sums; the last two minutes at most from the records.
async fn prefix(
    connection: &mut AnyConnection,
    tally: i64,
    wanted: &Definition,
    time: i64,
) -> Result<Prefix> {
    let mut prefix = whole_buckets(connection, tally, wanted, time).await?;
    let first = time >> LEVELS[0] << LEVELS[0];
    let mut reader = Reader::default();
    for (side, condition, offset) in [
        (0, "start_us >= ? AND start_us < ? AND stop_us + 0 IS NOT NULL", 0),
        (1, "stop_us >= ? AND stop_us < ?", 1),
    ] {
        let select = Statement::new(format!("{} WHERE {condition}", rows::SELECT));
        let select = select.bind((first + offset) * MICROS).bind((time + offset) * MICROS);
        for (_, record) in reader.fetch(connection, select).await? {
            if let Some((class, edges)) = wanted.file(&record) {
                *prefix.entry(class).or_default() += edges[side].sums;
            }
        }
    }
    Ok(prefix)
}

async fn whole_buckets(
    connection: &mut AnyConnection,
    tally: i64,
    wanted: &Definition,
    time: i64,
) -> Result<Prefix> {
    // Halves of `lo` are summed apart, so that the database's integers cannot overflow.
    const HALF: i128 = 1 << 31;
    let sum = |term: &str| format!("CAST(SUM({term}) AS BIGINT)");
    let wide = |name| {
        [format!("{name}_hi"), format!("{name}_lo / {HALF}"), format!("{name}_lo % {HALF}")]
            .map(|t| sum(&t))
            .join(", ")
    };
    let level = "SELECT * FROM sums WHERE tally = ? AND level = ? AND bucket >= ? AND bucket < ?";
    let mut select = Statement::new(format!(
        "SELECT class, {}, {}, MAX(last_edge), {}, {} FROM ({}) AS picked GROUP BY class",
        sum("starts"),
        sum("stops"),
        wide("rate"),
        wide("moment"),
        [level; LEVELS.len()].join(" UNION ALL "),
    ));
    for (level, shift) in LEVELS.iter().enumerate() {
        // Each level covers what is left of the bucket above it.
        let first =
            LEVELS.get(level + 1).map_or(i64::MIN, |above| time >> above << (above - shift));
        select = select.bind(tally).bind(level as i64).bind(first).bind(time >> shift);
    }
    let rows = select.all(connection).await?;
    let ids = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<i64>, _>>()?;
    let classes = Resolver::<Class>::default().values(connection, &ids).await?;
    let mut prefix = Prefix::new();
    for (row, class) in rows.iter().zip(classes) {
        let number = |column: usize| row.try_get::<i64, _>(column);
        let wide = |first: usize| -> Result<i128> {
            let [hi, upper, lower] =
                [number(first)?, number(first + 1)?, number(first + 2)?].map(i128::from);
            Ok(hi * LIMB + upper * HALF + lower)
        };
        let (starts, stops, last_edge) = (number(1)?, number(2)?, number(3)?);
        *prefix.entry(Class::new(&class.meta, &wanted.keys, class.lack)).or_default() +=
            Sums { starts, stops, last_edge, rate: wide(4)?, moment: wide(7)? };
    }
    Ok(prefix)
}

async fn scan(
    connection: &mut AnyConnection,
    wanted: &Definition,
    ends: &[i64],
) -> Result<Vec<Prefix>> {
    let mut by_class = BTreeMap::<Class, Vec<Sums>>::new();
    let mut pages = Pages::new("stop_us + 0 IS NOT NULL", &[]);
    while let Some(page) = pages.next(connection).await? {
        for (class, edges) in page.iter().filter_map(|record| wanted.file(record)) {
            let sums = by_class.entry(class).or_insert_with(|| vec![Sums::default(); ends.len()]);
            for (sums, &end) in sums.iter_mut().zip(ends) {
                edges.iter().filter(|edge| edge.second < end).for_each(|edge| *sums += edge.sums);
            }
        }
    }
    let prefix = |index| {
        by_class.iter().map(|(class, sums): (_, &Vec<Sums>)| (class.clone(), sums[index])).collect()
    };
    Ok((0..ends.len()).map(prefix).collect())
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
    let mut pages = Pages::new("stop_us IS NULL AND start_us + 0 < ?", &[to.timestamp() * MICROS]);
    while let Some(page) = pages.next(connection).await? {
        open.extend(
            page.into_iter().map(|record| OpenRecord::new(record, &wanted.keys, &wanted.measure)),
        );
    }
    open.sort_by(|a, b| a.record_id.cmp(&b.record_id));
    Ok(open)
}
