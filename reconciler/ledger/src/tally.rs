//! The sums of one measure by some meta keys, and the changes to them that are not written yet.

use std::collections::{BTreeSet, HashMap};

use fairsync_model::{Class, Lack, Measure, Record, Span, UsageQuery};
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::decay::Decay;
use crate::edges::{Edge, Sums, edges};
use crate::pages::{self, Change};
use crate::sql::{Statement, json};
use crate::texts::Interner;
use crate::{Result, per_job};

/// What a tally sums, and by which meta keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub keys: BTreeSet<String>,
    pub measure: Measure,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub half_life: Option<Span>,
}

impl From<&UsageQuery> for Definition {
    fn from(query: &UsageQuery) -> Self {
        Self { half_life: query.half_life, ..Self::plain(&query.keys, &query.measure) }
    }
}

impl Definition {
    pub fn plain(keys: &BTreeSet<String>, measure: &Measure) -> Self {
        Self { keys: keys.clone(), measure: measure.clone(), half_life: None }
    }

    /// Sums by more keys can be merged into sums by fewer.
    pub fn serves(&self, other: &Self) -> bool {
        (&self.measure, self.half_life) == (&other.measure, other.half_life)
            && self.keys.is_superset(&other.keys)
    }

    pub fn decay(&self) -> Decay {
        Decay::new(self.half_life)
    }

    /// The `number` of a record's class, and its edges, if it is closed.
    pub fn file(
        &self,
        record: &Record,
        seen: &mut KnownClasses,
        number: impl FnOnce(Class) -> usize,
    ) -> Option<(usize, [Edge; 2])> {
        let (start, stop) = (record.start_time.timestamp(), record.stop_time?.timestamp());
        let flow = self.measure.flow(&record.components, Some(stop - start));
        let found = seen.iter().find(|(lack, _)| *lack == flow.lack).map(|&(_, class)| class);
        let class = found.unwrap_or_else(|| {
            let number = number(Class::new(&record.meta, &self.keys, flow.lack));
            // Records of one shape differ in these, should a policy match on one.
            if !per_job::KEYS.iter().any(|key| self.keys.contains(*key)) {
                seen.push((flow.lack, number));
            }
            number
        });
        Some((class, edges(self.decay().filed(flow), start, stop)))
    }
}

/// Numbers classes from 0, as they are met.
#[derive(Default)]
pub struct Classes(HashMap<Class, usize>);

/// The classes that records of one shape have had, by what they lacked.
pub type KnownClasses = Vec<(Option<Lack>, usize)>;

impl Classes {
    pub fn number(&mut self, class: Class) -> usize {
        let next = self.0.len();
        *self.0.entry(class).or_insert(next)
    }

    pub fn in_order(self) -> Vec<Class> {
        let mut classes = Vec::from_iter(self.0);
        classes.sort_by_key(|&(_, number)| number);
        classes.into_iter().map(|(class, _)| class).collect()
    }
}

pub struct Tally {
    pub id: i64,
    pub used_day: i64,
    /// While it is being built, it holds no record up to this row.
    pub lacks_upto: i64,
    pub definition: Definition,
    classes: Classes,
    /// Their classes are the numbers of `classes`.
    changes: Vec<Change>,
}

pub async fn load_all(connection: &mut AnyConnection) -> Result<Vec<Tally>> {
    let select = "SELECT tallies.id, used_day, lacks_upto, body
        FROM tallies JOIN texts ON texts.id = tallies.id ORDER BY 1";
    let rows = Statement::new(select).all(connection).await?;
    let tally = |row: &AnyRow| {
        Ok(Tally::new(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?, json(row, 3)?))
    };
    rows.iter().map(tally).collect()
}

/// The tally that answers `wanted` with the least work.
pub async fn find(connection: &mut AnyConnection, wanted: &Definition) -> Result<Option<Tally>> {
    let serving = load_all(connection).await?.into_iter().filter(|t| t.definition.serves(wanted));
    Ok(serving.min_by_key(|tally| (tally.lacks_upto, tally.definition.keys.len())))
}

pub async fn flush_all(
    connection: &mut AnyConnection,
    tallies: &mut [Tally],
    interner: &mut Interner,
) -> Result<()> {
    for tally in tallies {
        tally.flush(connection, interner).await?;
    }
    Ok(())
}

impl Tally {
    pub fn new(id: i64, used_day: i64, lacks_upto: i64, definition: Definition) -> Self {
        Self {
            id,
            used_day,
            lacks_upto,
            definition,
            classes: Classes::default(),
            changes: Vec::new(),
        }
    }

    /// Growing by steps would leave as much again in the allocator's hands.
    pub fn reserve(&mut self, records: usize) {
        self.changes.reserve_exact(2 * records);
    }

    /// What `seen` holds is good until the next flush.
    pub fn add(&mut self, record: &Record, seen: &mut KnownClasses) {
        self.change(record, seen, |sums| sums);
    }

    /// For a stored record that goes, or gives way to another in its row.
    pub fn replace(&mut self, (row, before): &(i64, Record), now: Option<&Record>) {
        if *row > self.lacks_upto {
            self.change(before, &mut KnownClasses::new(), Sums::negated);
            now.into_iter().for_each(|now| self.add(now, &mut KnownClasses::new()));
        }
    }

    fn change(&mut self, record: &Record, seen: &mut KnownClasses, sign: fn(Sums) -> Sums) {
        let number = |class| self.classes.number(class);
        if let Some((class, edges)) = self.definition.file(record, seen, number) {
            let change =
                |Edge { second, sums }| Change { class: class as i64, second, sums: sign(sums) };
            self.changes.extend(edges.map(change));
        }
    }

    /// A measure of the memory that unwritten changes take.
    pub fn backlog(&self) -> usize {
        self.changes.len() + 8 * self.classes.0.len()
    }

    pub async fn flush(
        &mut self,
        connection: &mut AnyConnection,
        interner: &mut Interner,
    ) -> Result<()> {
        let classes = std::mem::take(&mut self.classes).in_order();
        let texts = classes.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        let ids = interner.ids(connection, &texts).await?;
        let mut changes = std::mem::take(&mut self.changes);
        changes.iter_mut().for_each(|change| change.class = ids[change.class as usize]);
        pages::add(connection, (self.id, self.definition.decay()), changes).await
    }
}
