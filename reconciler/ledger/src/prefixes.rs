//! The sums of all edges before each of some times, from stored pages and from records.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use fairsync_model::{Class, Record};
use sqlx::AnyConnection;

use crate::edges::Sums;
use crate::pages::Page;
use crate::shown::{Stage, Table};
use crate::sweep::{Selection, sweep_rows};
use crate::tail::Tail;
use crate::tally::{self, Classes, Definition, KnownClasses};
use crate::{Result, cells, texts};

/// Says under which class another is to be counted.
pub type Regroup<'a> = &'a (dyn Fn(Class) -> Class + Sync);

struct Prefixes<'a> {
    wanted: &'a Definition,
    ends: &'a [i64],
    regroup: Regroup<'a>,
    classes: Classes,
    /// By class, and then by end.
    sums: Vec<Vec<Sums>>,
}

/// In the order of the classes, each with its sums by end.
pub async fn read(
    connection: &mut AnyConnection,
    wanted: &Definition,
    ends: &[i64],
    regroup: Regroup<'_>,
) -> Result<Vec<(Class, Vec<Sums>)>> {
    let mut all = Prefixes { wanted, ends, regroup, classes: Classes::default(), sums: Vec::new() };
    let (tail, shown) = (Tail::find(connection).await?, Table::shown(connection).await?);
    match tally::find(connection, wanted).await? {
        None => all.scan(connection, shown, 1..=tail.last).await?,
        Some(tally) => {
            all.scan(connection, shown, 1..=tally.lacks_upto).await?;
            all.scan(connection, shown, tail.after + 1..=tail.last).await?;
            if tail.stage == Stage::Summing {
                all.scan(connection, Table::Replaced, tally.lacks_upto + 1..=tail.after).await?;
            }
            all.add_stored(connection, tally.id).await?;
        }
    }
    let mut classes = Vec::from_iter(all.classes.in_order().into_iter().zip(all.sums));
    classes.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(classes)
}

impl Prefixes<'_> {
    fn number(&mut self, class: Class) -> usize {
        let number = self.classes.number((self.regroup)(class));
        if number == self.sums.len() {
            self.sums.push(vec![Sums::default(); self.ends.len()]);
        }
        number
    }

    /// Adds records, or takes off those that have been replaced.
    async fn scan(
        &mut self,
        connection: &mut AnyConnection,
        table: Table,
        rows: RangeInclusive<i64>,
    ) -> Result<()> {
        let (wanted, decay) = (self.wanted, self.wanted.decay());
        let signed =
            |sums: Sums| if matches!(table, Table::Replaced) { sums.negated() } else { sums };
        let file = |record: &Record, seen: &mut KnownClasses| {
            let Some((class, edges)) = wanted.file(record, seen, |class| self.number(class)) else {
                return Ok(());
            };
            for (sums, &end) in self.sums[class].iter_mut().zip(self.ends) {
                for edge in edges.iter().filter(|edge| edge.second < end) {
                    *sums += signed(decay.as_of(edge.second, edge.sums, end));
                }
            }
            Ok(())
        };
        sweep_rows(connection, table, rows, &Selection::ALL, file).await
    }

    /// Each page is read once, however many of the ends it bears on.
    async fn add_stored(&mut self, connection: &mut AnyConnection, tally: i64) -> Result<()> {
        let (mut numbers, decay) = (HashMap::new(), self.wanted.decay());
        for (page, ends) in Page::around(self.ends) {
            let rows = page.rows(connection, tally).await?;
            let mut stored = Vec::new();
            for row in &rows {
                stored.extend(cells::unpack(row)?);
            }
            let mut new = Vec::from_iter(stored.iter().map(|&(id, _)| id));
            new.retain(|id| !numbers.contains_key(id));
            new.sort_unstable();
            new.dedup();
            for (id, body) in texts::bodies(connection, &new).await? {
                let mut class: Class = serde_json::from_str(&body)?;
                class.meta.retain(|key, _| self.wanted.keys.contains(key));
                numbers.insert(id, self.number(class));
            }
            for (id, cells) in stored {
                let (buckets, sums) = (cells::decode(cells)?, &mut self.sums[numbers[&id]]);
                for &end in &ends {
                    sums[end] += page.before(&buckets, self.ends[end], decay);
                }
            }
        }
        Ok(())
    }
}
