//! Rows as records. A row is read as one line of text, since the driver takes longer over its
//! columns than all the rest.

use std::collections::{BTreeSet, HashMap};

use fairsync_model::{Component, Meta, Record, Score, Time};
use sqlx::AnyConnection;

use crate::{Error, Result, per_job, texts};

/// The expression for a row's line. The id's length lets other text follow it.
pub const LINE: &str = "concat(start_us, ' ', stop_us, ' ', shape, ' ', amounts, ' ',
    octet_length(record_id), ' ', record_id)";

/// Bytes of shapes that are kept parsed, which takes about six times as many.
const CACHED_BYTES: usize = 8 << 20;

/// A record's meta, and its components' names and scores. Thousands of records share one.
pub type Shape = (Meta, Vec<(String, Vec<Score>)>);

pub struct Line<'a> {
    start: Time,
    stop: Option<Time>,
    shape: i64,
    amounts: &'a str,
    record_id: &'a str,
}

fn damaged() -> Error {
    Error::Damaged("a record cannot be read".to_owned())
}

impl<'a> Line<'a> {
    /// Takes the first line off `text`.
    pub fn take(text: &mut &'a str) -> Result<Self> {
        Self::try_take(text).ok_or_else(damaged)
    }

    /// The line of each of `texts`.
    pub(crate) fn of_each(texts: &'a [String]) -> Result<Vec<Self>> {
        texts.iter().map(|text| Self::take(&mut &**text)).collect()
    }

    fn try_take(text: &mut &'a str) -> Option<Self> {
        let time = |micros: &str| Time::from_timestamp_micros(micros.parse().ok()?);
        let mut words = text.splitn(6, ' ');
        let start = time(words.next()?)?;
        let stop = match words.next()? {
            "" => None,
            micros => Some(time(micros)?),
        };
        let (shape, amounts) = (words.next()?.parse().ok()?, words.next()?);
        let length = words.next()?.parse().ok()?;
        let record_id;
        (record_id, *text) = words.next()?.split_at_checked(length)?;
        Some(Self { start, stop, shape, amounts, record_id })
    }
}

/// For each shape met: a record of that shape, the meta keys whose values are in its rows, and a `T`
/// for what follows from the shape alone.
#[derive(Default)]
pub struct Shapes<T> {
    known: HashMap<i64, (Record, Vec<&'static str>, T)>,
    bytes: usize,
}

impl<T: Default> Shapes<T> {
    /// Afterwards it knows the shapes of `lines`, and perhaps no others.
    pub async fn load(&mut self, connection: &mut AnyConnection, lines: &[Line<'_>]) -> Result<()> {
        if self.bytes > CACHED_BYTES {
            *self = Self::default();
        }
        let ids = lines.iter().map(|line| line.shape);
        let new: BTreeSet<i64> = ids.filter(|id| !self.known.contains_key(id)).collect();
        let bodies = texts::bodies(connection, &Vec::from_iter(new)).await?;
        bodies.iter().try_for_each(|(id, body)| self.add(*id, body))
    }

    pub fn knows(&self, lines: &[Line<'_>]) -> bool {
        lines.iter().all(|line| self.known.contains_key(&line.shape))
    }

    fn add(&mut self, id: i64, body: &str) -> Result<()> {
        let (meta, components): Shape = serde_json::from_str(body)?;
        let component = |(name, scores)| Component { name, amount: 0, scores };
        let record = Record {
            record_id: String::new(),
            meta,
            components: components.into_iter().map(component).collect(),
            start_time: Time::UNIX_EPOCH,
            stop_time: None,
        };
        self.bytes += body.len();
        let keys = per_job::keys_in_rows(&record.meta);
        self.known.insert(id, (record, keys, T::default()));
        Ok(())
    }

    pub fn lend(&mut self, line: &Line<'_>) -> Result<(&Record, &mut T)> {
        let (record, keys, kept) = self.known.get_mut(&line.shape).ok_or_else(damaged)?;
        let mut amounts = line.amounts.split(',');
        for component in &mut record.components {
            let amount = amounts.next().and_then(|amount| amount.parse().ok());
            component.amount = amount.ok_or_else(damaged)?;
        }
        per_job::fill(&mut record.meta, keys, amounts);
        line.record_id.clone_into(&mut record.record_id);
        (record.start_time, record.stop_time) = (line.start, line.stop);
        Ok((record, kept))
    }
}
