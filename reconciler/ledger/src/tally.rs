//! Keeping the bucket sums of one measure in step with the records.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fairsync_model::{Class, Measure, Record};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row};

use crate::Result;
use crate::edges::{Edge, LEVELS, Sums, edges};
use crate::sql::{BATCH, Statement};
use crate::texts::Interner;

/// A wide number is stored as `hi * LIMB + lo`. Two `lo`s can be added without overflow.
pub const LIMB: i128 = 1 << 62;

/// What a tally sums, and by which meta keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub keys: BTreeSet<String>,
    pub measure: Measure,
}

impl Definition {
    /// Sums by more keys can be merged into sums by fewer.
    pub fn serves(&self, other: &Self) -> bool {
        self.measure == other.measure && self.keys.is_superset(&other.keys)
    }

    /// The class and edges of a record, if it is closed.
    pub fn file(&self, record: &Record) -> Option<(Class, [Edge; 2])> {
        let (start, stop) = (record.start_time.timestamp(), record.stop_time?.timestamp());
        let flow = self.measure.flow(&record.components, Some(stop - start));
        Some((Class::new(&record.meta, &self.keys, flow.lack), edges(flow, start, stop)))
    }
}

pub struct Tally {
    pub id: i64,
    pub used_day: i64,
    pub definition: Definition,
    classes: HashMap<Class, usize>,
    /// Changes that are not written yet, by lowest-level bucket and index into `classes`.
    changes: BTreeMap<(i64, usize), Sums>,
}

pub async fn load_all(connection: &mut AnyConnection) -> Result<Vec<Tally>> {
    let select = "SELECT tallies.id, used_day, body FROM tallies JOIN texts ON texts.id = tallies.id ORDER BY 1";
    let rows = Statement::new(select).all(connection).await?;
    let tally = |row: &sqlx::any::AnyRow| {
        let definition = serde_json::from_str(&row.try_get::<String, _>(2)?)?;
        Ok(Tally::new(row.try_get(0)?, row.try_get(1)?, definition))
    };
    rows.iter().map(tally).collect()
}

impl Tally {
    pub fn new(id: i64, used_day: i64, definition: Definition) -> Self {
        Self { id, used_day, definition, classes: HashMap::new(), changes: BTreeMap::new() }
    }

    pub fn add(&mut self, record: &Record) {
        self.change(record, |sums| sums);
    }

    pub fn take_back(&mut self, record: &Record) {
        self.change(record, Sums::negated);
    }

    fn change(&mut self, record: &Record, sign: fn(Sums) -> Sums) {
        let Some((class, edges)) = self.definition.file(record) else { return };
        let next = self.classes.len();
        let class = *self.classes.entry(class).or_insert(next);
        for edge in edges {
            *self.changes.entry((edge.second >> LEVELS[0], class)).or_default() += sign(edge.sums);
        }
    }

    /// A measure of the memory that unwritten changes take.
    pub fn backlog(&self) -> usize {
        self.changes.len() + 8 * self.classes.len()
    }

    pub async fn flush(
        &mut self,
        connection: &mut AnyConnection,
        interner: &mut Interner,
    ) -> Result<()> {
        let mut texts = vec![String::new(); self.classes.len()];
        for (class, index) in self.classes.drain() {
            texts[index] = serde_json::to_string(&class)?;
        }
        let class_ids = interner.ids(connection, &texts).await?;
        let mut changes = std::mem::take(&mut self.changes);
        let mut rows = Vec::with_capacity(BATCH);
        for (level, shift) in LEVELS.iter().enumerate() {
            let mut above = BTreeMap::<_, Sums>::new();
            for ((bucket, class), sums) in changes {
                if let Some(next) = LEVELS.get(level + 1) {
                    *above.entry((bucket >> (next - shift), class)).or_default() += sums;
                }
                rows.push(([self.id, level as i64, bucket, class_ids[class]], sums));
                if rows.len() == BATCH {
                    add_sums(connection, &mut rows).await?;
                }
            }
            changes = above;
        }
        add_sums(connection, &mut rows).await
    }
}

async fn add_sums(connection: &mut AnyConnection, rows: &mut Vec<([i64; 4], Sums)>) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let wide = |name| {
        let lo = format!("(sums.{name}_lo + excluded.{name}_lo)");
        format!(
            "{name}_hi = sums.{name}_hi + excluded.{name}_hi + {lo} / {LIMB}, {name}_lo = {lo} % {LIMB}"
        )
    };
    let upsert = format!(
        "INSERT INTO sums VALUES $rows ON CONFLICT (tally, level, bucket, class) DO UPDATE SET
         starts = sums.starts + excluded.starts, stops = sums.stops + excluded.stops, {}, {},
         last_edge = CASE WHEN excluded.last_edge > sums.last_edge THEN excluded.last_edge ELSE sums.last_edge END",
        wide("rate"),
        wide("moment"),
    );
    let limbs = |number: i128| {
        let hi = i64::try_from(number / LIMB)
            .map_err(|_| crate::Error::Database("a sum of usage is too large".into()));
        hi.map(|hi| [hi, (number % LIMB) as i64])
    };
    let mut upsert = Statement::with_rows(&upsert, rows.len(), 11);
    for (key, sums) in rows.drain(..) {
        let values = [[sums.starts, sums.stops], limbs(sums.rate)?, limbs(sums.moment)?];
        let values = key.into_iter().chain(values.into_iter().flatten()).chain([sums.last_edge]);
        upsert = values.fold(upsert, Statement::bind);
    }
    upsert.execute(connection).await.map(drop)
}
