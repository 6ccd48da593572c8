//! An accounting record, in AUDITOR's shape.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de};
use unicode_segmentation::UnicodeSegmentation;

use crate::Time;
use crate::text::excerpt;
use crate::time::is_in_range;

/// The meta key that a group matches by default.
pub const GROUP_ID: &str = "group_id";
/// The meta key that a cluster matches by default.
pub const SITE_ID: &str = "site_id";
/// The meta key by which prices differ.
pub const PARTITION: &str = "partition";
/// The meta key by which a charge is multiplied.
pub const QOS: &str = "qos";
/// The meta key that says which kind of system a record is from, as AUDITOR's collectors have it.
pub const COLLECTOR_TYPE: &str = "collector_type";
/// The [`COLLECTOR_TYPE`] of HTCondor's jobs, whose groups are matched as its negotiator does.
pub const HTCONDOR: &str = "htcondor";
/// The component that a rule measures by default.
pub const CORES: &str = "Cores";
/// The meta key of the time at which a job was submitted, as [`crate::stamp`] writes it.
pub const SUBMIT_TIME: &str = "submit_time";
/// The meta key of a job's time limit, in whole seconds. A job without a limit lacks it.
pub const TIME_LIMIT: &str = "time_limit";
/// The meta key of a Slurm job's end, where suspension makes its record stop earlier.
pub const ENDED_AT: &str = "ended_at";
/// The meta key of Slurm's other name for a part of an array or a heterogeneous job: `6_1`, `12+1`.
pub const TASK_ID: &str = "task_id";

const LONGEST_NAME: usize = 256;
const MOST_NAMES: usize = 1_000;

pub type Meta = BTreeMap<String, Vec<String>>;

/// Resources held from `start_time` to `stop_time`. Without a stop time the record is *open*.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub record_id: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub meta: Meta,
    pub components: Vec<Component>,
    #[serde(deserialize_with = "time")]
    pub start_time: Time,
    #[serde(default, deserialize_with = "time_or_null")]
    pub stop_time: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub name: String,
    pub amount: i64,
    #[serde(default)]
    pub scores: Vec<Score>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub name: String,
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRecord {
    #[error("{what} `{name}` must be 1 to {LONGEST_NAME} characters, not blank and without NUL")]
    Name { what: &'static str, name: String },
    #[error("it holds more than {MOST_NAMES} meta keys, values, components and scores")]
    TooLarge,
    #[error("component `{0}` has a negative amount")]
    Amount(String),
    #[error("score `{0}` is not a number of 0 or more")]
    Score(String),
    #[error("its times are not within the years 1970 to 9999")]
    TimeOutOfRange,
    #[error("it stops before it starts")]
    StopsBeforeStart,
}

impl Component {
    pub fn unscored(name: &str, amount: i64) -> Self {
        Self { name: name.to_owned(), amount, scores: Vec::new() }
    }
}

impl Record {
    /// Appends the record as AUDITOR gives it out, with its `runtime`, on a line of its own.
    pub fn write_line(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        #[derive(Serialize)]
        struct Given<'a> {
            record_id: &'a str,
            meta: Option<&'a Meta>,
            components: &'a [Component],
            start_time: Time,
            stop_time: Option<Time>,
            runtime: Option<i64>,
        }
        let Self { record_id, meta, components, start_time, stop_time } = self;
        let (meta, runtime) = (
            Some(meta).filter(|meta| !meta.is_empty()),
            stop_time.map(|stop| (stop - start_time).num_seconds()),
        );
        let given = Given {
            record_id,
            meta,
            components,
            start_time: *start_time,
            stop_time: *stop_time,
            runtime,
        };
        serde_json::to_writer(&mut *out, &given).map(|()| out.push(b'\n'))
    }

    pub fn validate(&self) -> Result<(), InvalidRecord> {
        check_name("the record id", &self.record_id)?;
        let mut names = self.meta.len() + self.components.len();
        for (key, values) in &self.meta {
            check_name("the meta key", key)?;
            values.iter().try_for_each(|value| check_name("the meta value", value))?;
            names += values.len();
        }
        for component in &self.components {
            check_name("the component name", &component.name)?;
            if component.amount < 0 {
                return Err(InvalidRecord::Amount(excerpt(&component.name, 40)));
            }
            for score in &component.scores {
                check_name("the score name", &score.name)?;
                if !score.value.is_finite() || score.value < 0.0 {
                    return Err(InvalidRecord::Score(excerpt(&score.name, 40)));
                }
            }
            names += component.scores.len();
        }
        if names > MOST_NAMES {
            Err(InvalidRecord::TooLarge)
        } else if !is_in_range(self.start_time) || !self.stop_time.is_none_or(is_in_range) {
            Err(InvalidRecord::TimeOutOfRange)
        } else if self.stop_time.is_some_and(|stop| stop < self.start_time) {
            Err(InvalidRecord::StopsBeforeStart)
        } else {
            Ok(())
        }
    }
}

/// Free text as a meta key or value: without NUL, and cut to the longest. Nothing if that is blank.
pub fn fit_name(text: String) -> Option<String> {
    if check_name("", &text).is_ok() {
        return Some(text);
    }
    let cut: String = text.chars().filter(|&c| c != '\0').take(LONGEST_NAME).collect();
    check_name("", &cut).is_ok().then_some(cut)
}

/// An import checks a dozen for each record, nearly all of which are short and plain.
#[inline]
fn check_name(what: &'static str, name: &str) -> Result<(), InvalidRecord> {
    let bytes = name.as_bytes();
    let is_short = bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.len() <= LONGEST_NAME;
    if is_short && bytes.iter().all(|&byte| byte != 0) {
        Ok(())
    } else {
        check_odd_name(what, name)
    }
}

#[cold]
fn check_odd_name(what: &'static str, name: &str) -> Result<(), InvalidRecord> {
    let too_long = name.len() > LONGEST_NAME
        && (name.len() > 16 * LONGEST_NAME || name.graphemes(true).count() > LONGEST_NAME);
    if too_long || name.chars().all(char::is_whitespace) || name.bytes().any(|byte| byte == 0) {
        return Err(InvalidRecord::Name { what, name: excerpt(name, 40) });
    }
    Ok(())
}

/// Reads what [`Time`] reads, and the usual spelling several times as fast.
struct QuickTime(Time);

impl<'de> Deserialize<'de> for QuickTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl de::Visitor<'_> for Text {
            type Value = QuickTime;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an RFC 3339 formatted date and time string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<QuickTime, E> {
                let strict = chrono::DateTime::parse_from_rfc3339(text).map(|time| time.to_utc());
                strict.or_else(|_| text.parse()).map(QuickTime).map_err(E::custom)
            }
        }
        deserializer.deserialize_str(Text)
    }
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
    QuickTime::deserialize(deserializer).map(|time| time.0)
}

fn time_or_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    Ok(Option::<QuickTime>::deserialize(deserializer)?.map(|time| time.0))
}

fn null_as_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Meta, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
