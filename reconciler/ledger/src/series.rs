//! Usage for thousands of windows, from one pass over the records.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use fairsync_model::{Class, ClassUsage, Measure, OpenRecord, Record, Time, UsageTable};
use sqlx::AnyConnection;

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
    /// The sums before the present window, and up to its end.
    cursors: [Cursor; 2],
    open: Vec<OpenRecord>,
    /// Each with the time of its first beat.
    beats: Vec<(Time, ClassUsage)>,
}

/// The records' edges, summed between the borders of the windows.
struct Edges {
    borders: Vec<i64>,
    classes: Vec<Class>,
    /// For each border, by class: the edges before it, and not before the last one.
    sums: Vec<Vec<(usize, Sums)>>,
}

#[derive(Default)]
struct Cursor {
    passed: usize,
    sums: Vec<Sums>,
}

impl Ledger {
    /// Neither end of the `windows` may ever go back. Life before `since` is not seen.
    pub async fn usage_series(
        &self,
        keys: &BTreeSet<String>,
        measure: &Measure,
        windows: Vec<Range<Time>>,
        since: Time,
    ) -> Result<UsageSeries> {
        let (first, last) =
            (windows.first().map_or(since, |w| w.start), windows.last().map_or(since, |w| w.end));
        self.check_not_pruned(first).await?;
        let wanted = Definition { keys: keys.clone(), measure: measure.clone() };
        let borders: BTreeSet<i64> = windows
            .iter()
            .flat_map(|window| [window.start, window.end])
            .map(|t| t.timestamp())
            .collect();
        let beats = self.life_signs(keys, last).await?;
        let mut transaction = self.begin_read().await?;
        Ok(UsageSeries {
            origin: self.name(),
            edges: Edges::read(&mut transaction, &wanted, borders, since.min(first)..last).await?,
            open: open_records(&mut transaction, &wanted, last).await?,
            windows: windows.into_iter(),
            cursors: Default::default(),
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
        let borders = Vec::from_iter(borders);
        let mut cells = HashMap::<(usize, usize), Sums>::new();
        let mut classes = Classes::default();
        let file = |record: &Record, seen: &mut KnownClasses| {
            let Some((class, edges)) = classes.file(wanted, record, seen) else { return Ok(()) };
            for edge in edges {
                let border = borders.partition_point(|&border| border <= edge.second);
                *cells.entry((border, class)).or_default() += edge.sums;
            }
            Result::<()>::Ok(())
        };
        let (stops, starts_before) =
            (span.start.timestamp_micros()..i64::MAX, span.end.timestamp_micros() + MICROS);
        sweep(connection, Selection { stops, starts_before }, file).await?;
        let mut sums = vec![Vec::new(); borders.len()];
        for ((border, class), cell) in
            cells.into_iter().filter(|((border, _), _)| *border < borders.len())
        {
            sums[border].push((class, cell));
        }
        Ok(Self { borders, classes: classes.in_order(), sums })
    }
}

impl Cursor {
    fn advance(&mut self, edges: &Edges, time: Time) {
        self.sums.resize(edges.classes.len(), Sums::default());
        while edges.borders.get(self.passed).is_some_and(|&border| border <= time.timestamp()) {
            edges.sums[self.passed].iter().for_each(|&(class, sums)| self.sums[class] += sums);
            self.passed += 1;
        }
    }
}

impl Iterator for UsageSeries {
    type Item = UsageTable;

    fn next(&mut self) -> Option<UsageTable> {
        let Range { start, end } = self.windows.next()?;
        let [before, upto] = &mut self.cursors;
        before.advance(&self.edges, start);
        upto.advance(&self.edges, end);
        let all = self.edges.classes.iter().zip(before.sums.iter().zip(&upto.sums));
        let closed = all
            .filter_map(|(class, (before, upto))| class_usage(class, *before, *upto, start..end));
        let beats = self.beats.iter().filter(|(first, _)| *first <= end);
        let beats = beats
            .map(|(_, sign)| ClassUsage { last_seen: sign.last_seen.min(end), ..sign.clone() });
        let open =
            self.open.iter().filter(|record| record.start_time.timestamp() < end.timestamp());
        Some(UsageTable {
            origin: self.origin.clone(),
            closed: closed.chain(beats).collect(),
            open: open.cloned().collect(),
        })
    }
}
