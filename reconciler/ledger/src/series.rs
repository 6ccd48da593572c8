//! Usage for thousands of windows, from one pass over the records.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use fairsync_model::{Class, ClassUsage, Component, Lack, Measure, OpenRecord, Time, UsageTable};
use sqlx::{AnyConnection, Row};

use crate::edges::{Sums, edges};
use crate::rows::Shape;
use crate::sql::Statement;
use crate::tally::Definition;
use crate::texts::Resolver;
use crate::usage::{MICROS, class_usage, open_records};
use crate::{Error, Ledger, Result};

/// Row numbers in one statement.
const PAGE: i64 = 20_000;
const MOST_SHAPES: usize = 50_000;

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

/// One shape, ready to take a record's amounts.
struct Mould {
    components: Vec<Component>,
    class: Class,
    /// The number of its class, for each way in which it has lacked something.
    numbers: Vec<(Option<Lack>, usize)>,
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
        if let Some(horizon) = self.horizon().await?.filter(|&horizon| first < horizon) {
            return Err(Error::Pruned(horizon));
        }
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
        let sums = vec![Vec::new(); borders.len()];
        let mut all = Self { borders: borders.into_iter().collect(), classes: Vec::new(), sums };
        let (mut moulds, mut numbers) =
            (HashMap::<i64, Mould>::new(), HashMap::<Class, usize>::new());
        let mut after = 0;
        let next = |after| Statement::new("SELECT MIN(id) FROM records WHERE id > ?").bind(after);
        while let Some(first) = next(after).number(connection).await? {
            after = first + PAGE - 1;
            let text = page(connection, first..after, &span).await?;
            let damaged = || Error::Damaged("a record's numbers cannot be read".to_owned());
            let rows = text
                .split_terminator(';')
                .map(parse)
                .collect::<Option<Vec<_>>>()
                .ok_or_else(damaged)?;
            if moulds.len() > MOST_SHAPES {
                moulds.clear();
            }
            let new: BTreeSet<i64> =
                rows.iter().map(|row| row.2).filter(|id| !moulds.contains_key(id)).collect();
            let new = Vec::from_iter(new);
            let shapes = Resolver::<Shape>::default().values(connection, &new).await?;
            moulds.extend(
                new.into_iter().zip(shapes).map(|(id, shape)| (id, Mould::new(&shape, wanted))),
            );
            for (start, stop, shape, amounts) in rows {
                let mould = moulds.get_mut(&shape).ok_or_else(damaged)?;
                for (component, amount) in mould.components.iter_mut().zip(amounts.split(',')) {
                    component.amount = amount.parse().map_err(|_| damaged())?;
                }
                let flow = wanted.measure.flow(&mould.components, Some(stop - start));
                let class = mould.number(flow.lack, &mut numbers);
                edges(flow, start, stop)
                    .into_iter()
                    .for_each(|edge| all.add(edge.second, class, edge.sums));
            }
        }
        let mut classes = Vec::from_iter(numbers);
        classes.sort_by_key(|&(_, number)| number);
        all.classes = classes.into_iter().map(|(class, _)| class).collect();
        Ok(all)
    }

    fn add(&mut self, second: i64, class: usize, sums: Sums) {
        let border = self.borders.partition_point(|&border| border <= second);
        let Some(by_class) = self.sums.get_mut(border) else { return };
        match by_class.binary_search_by_key(&class, |&(class, _)| class) {
            Ok(index) => by_class[index].1 += sums,
            Err(index) => by_class.insert(index, (class, sums)),
        }
    }
}

/// The closed records as one text, since the driver takes longer over a row than all the rest.
async fn page(
    connection: &mut AnyConnection,
    ids: Range<i64>,
    span: &Range<Time>,
) -> Result<String> {
    let select =
        "SELECT string_agg(start_us || ' ' || stop_us || ' ' || shape || ' ' || amounts, ';')
                  FROM records WHERE id >= ? AND id <= ? AND stop_us + 0 >= ? AND start_us + 0 < ?";
    let values =
        [ids.start, ids.end, span.start.timestamp_micros(), span.end.timestamp_micros() + MICROS];
    let row =
        values.into_iter().fold(Statement::new(select), Statement::bind).first(connection).await?;
    Ok(row
        .map(|row| row.try_get::<Option<String>, _>(0))
        .transpose()?
        .flatten()
        .unwrap_or_default())
}

/// Start and stop in seconds, the shape, and the amounts.
fn parse(row: &str) -> Option<(i64, i64, i64, &str)> {
    let mut words = row.splitn(4, ' ');
    let mut number = || words.next()?.parse::<i64>().ok();
    let (start, stop, shape) = (number()?, number()?, number()?);
    Some((start.div_euclid(MICROS), stop.div_euclid(MICROS), shape, words.next()?))
}

impl Mould {
    fn new((meta, components): &Shape, wanted: &Definition) -> Self {
        let empty = |(name, scores): &(String, Vec<_>)| Component {
            name: name.clone(),
            amount: 0,
            scores: scores.clone(),
        };
        let class = Class::new(meta, &wanted.keys, None);
        Self { components: components.iter().map(empty).collect(), class, numbers: Vec::new() }
    }

    fn number(&mut self, lack: Option<Lack>, all: &mut HashMap<Class, usize>) -> usize {
        if let Some(&(_, number)) = self.numbers.iter().find(|(known, _)| *known == lack) {
            return number;
        }
        let next = all.len();
        let number = *all.entry(Class { lack, ..self.class.clone() }).or_insert(next);
        self.numbers.push((lack, number));
        number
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
