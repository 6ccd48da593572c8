//! Usage for thousands of windows, from one pass over the records.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use fairsync_model::{
    Class, ClassUsage, Measure, OpenRecord, Record, Time, UsageQuery, UsageTable,
};
use sqlx::AnyConnection;

use crate::decay::Decay;
use crate::edges::Sums;
use crate::sweep::{Selection, sweep};
use crate::tally::{Classes, Definition, KnownClasses};
use crate::usage::{MICROS, class_usage, open_records};
use crate::{Ledger, Result};

/// Gives each window's table in turn, as [`Ledger::usage`] would.
pub struct UsageSeries {
    origin: String,
    windows: std::vec::IntoIter<Range<Time>>,
    edges: Edges,
    /// One comes to follow each end that the windows have at a time.
    cursors: Vec<Cursor>,
    open: Vec<OpenRecord>,
    /// Each with the time of its first beat.
    beats: Vec<(Time, ClassUsage)>,
}

/// The records' edges, summed between the borders of the windows.
struct Edges {
    decay: Decay,
    borders: Vec<i64>,
    classes: Vec<Class>,
    /// For each border, by class and as of then: the edges before it, and not before the last one.
    sums: Vec<Vec<(usize, Sums)>>,
}

#[derive(Default)]
struct Cursor {
    passed: usize,
    /// By class, with the time as of which they hold.
    sums: Vec<(Sums, i64)>,
}

impl Ledger {
    /// The `windows` should move forward. Life before `since` is not seen.
    pub async fn usage_series(
        &self,
        keys: &BTreeSet<String>,
        measure: &Measure,
        windows: Vec<Range<Time>>,
        since: Time,
    ) -> Result<UsageSeries> {
        self.series(Definition::plain(keys, measure), windows, since).await
    }

    /// The same for `query`, with each of `windows` in place of its own.
    pub async fn usage_over_each(
        &self,
        query: &UsageQuery,
        windows: Vec<Range<Time>>,
        since: Time,
    ) -> Result<UsageSeries> {
        self.series(query.into(), windows, since).await
    }

    async fn series(
        &self,
        wanted: Definition,
        windows: Vec<Range<Time>>,
        since: Time,
    ) -> Result<UsageSeries> {
        let first = windows.iter().map(|window| window.start).min().unwrap_or(since);
        let last = windows.iter().map(|window| window.end).max().unwrap_or(since);
        self.check_not_pruned(first).await?;
        let borders: BTreeSet<i64> = windows
            .iter()
            .flat_map(|window| [window.start, window.end])
            .map(|t| t.timestamp())
            .collect();
        let beats = self.life_signs(&wanted.keys, last).await?;
        let mut transaction = self.begin_read().await?;
        Ok(UsageSeries {
            origin: self.name(),
            edges: Edges::read(&mut transaction, &wanted, borders, since.min(first)..last).await?,
            open: open_records(&mut transaction, &wanted, last).await?,
            windows: windows.into_iter(),
            cursors: Vec::new(),
            beats,
        })
    }
}

impl Edges {
    async fn read(
        connection: &mut AnyConnection,
        wanted: &Definition,
        borders: BTreeSet<i64>,
        span: Range<Time>,
    ) -> Result<Self> {
        let (borders, decay) = (Vec::from_iter(borders), wanted.decay());
        let mut cells = HashMap::<(usize, usize), Sums>::new();
        let mut classes = Classes::default();
        let file = |record: &Record, seen: &mut KnownClasses| {
            let filed = wanted.file(record, seen, |class| classes.number(class));
            let Some((class, edges)) = filed else { return Ok(()) };
            for edge in edges {
                let border = borders.partition_point(|&border| border <= edge.second);
                let Some(&time) = borders.get(border) else { continue };
                *cells.entry((border, class)).or_default() +=
                    decay.as_of(edge.second, edge.sums, time);
            }
            Result::<()>::Ok(())
        };
        let (stops, starts_before) =
            (span.start.timestamp_micros()..i64::MAX, span.end.timestamp_micros() + MICROS);
        sweep(connection, Selection { stops, starts_before }, file).await?;
        let mut sums = vec![Vec::new(); borders.len()];
        for ((border, class), cell) in cells {
            sums[border].push((class, cell));
        }
        Ok(Self { decay, borders, classes: classes.in_order(), sums })
    }
}

impl UsageSeries {
    /// By class, the sums of all edges before `time`, which is a border.
    fn before(&mut self, time: Time) -> Vec<Sums> {
        let (Edges { decay, borders, classes, sums }, time) = (&self.edges, time.timestamp());
        let goal = borders.partition_point(|&border| border <= time);
        let behind = self.cursors.iter().enumerate().filter(|(_, cursor)| cursor.passed <= goal);
        let nearest = behind.max_by_key(|(_, cursor)| cursor.passed).map(|(index, _)| index);
        let mut cursor = nearest.map(|index| self.cursors.swap_remove(index)).unwrap_or_default();
        cursor.sums.resize(classes.len(), Default::default());
        for (&border, cells) in borders[cursor.passed..goal].iter().zip(&sums[cursor.passed..]) {
            for &(class, cell) in cells {
                let (sums, as_of) = &mut cursor.sums[class];
                (*sums, *as_of) = (decay.aged(*sums, border - *as_of), border);
                *sums += cell;
            }
        }
        let aged =
            cursor.sums.iter().map(|&(sums, as_of)| decay.aged(sums, time - as_of)).collect();
        self.cursors.push(Cursor { passed: goal, ..cursor });
        aged
    }
}

impl Iterator for UsageSeries {
    type Item = UsageTable;

    fn next(&mut self) -> Option<UsageTable> {
        let Range { start, end } = self.windows.next()?;
        let (before, upto) = (self.before(start), self.before(end));
        let all = self.edges.classes.iter().zip(before.into_iter().zip(upto));
        let closed = all.filter_map(|(class, (before, upto))| {
            class_usage(class, self.edges.decay, before, upto, start..end)
        });
        let beats = self.beats.iter().filter(|(first, _)| *first <= end);
        let beats = beats
            .map(|(_, sign)| ClassUsage { last_seen: sign.last_seen.min(end), ..sign.clone() });
        let open =
            self.open.iter().filter(|record| record.start_time.timestamp() < end.timestamp());
        Some(UsageTable {
            origin: self.origin.clone(),
            closed: ClassUsage::merged(closed.chain(beats).collect()),
            open: open.cloned().collect(),
        })
    }
}
