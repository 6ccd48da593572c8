//! Which records to list, and in what order.

use std::cmp::Ordering;

use crate::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Operator {
    Gt,
    Gte,
    Lt,
    Lte,
    Equals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    StartTime,
    StopTime,
    Runtime,
    RecordId,
}

/// All conditions must hold. Open records meet none on the stop time or the runtime.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    pub record_id: Option<String>,
    /// Times in microseconds, and the runtime in seconds.
    pub bounds: Vec<(Field, Operator, i64)>,
    /// A key, a value, and whether the key's values must contain it or must not.
    pub meta: Vec<(String, String, bool)>,
    pub amounts: Vec<(String, Operator, i64)>,
    /// A field, and whether it descends. Default: by stop time, with open records last.
    pub order: Option<(Field, bool)>,
    pub limit: Option<u64>,
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Gt => ">",
            Self::Gte => ">=",
            Self::Lt => "<",
            Self::Lte => "<=",
            Self::Equals => "=",
        }
    }

    fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Gt => order.is_gt(),
            Self::Gte => order.is_ge(),
            Self::Lt => order.is_lt(),
            Self::Lte => order.is_le(),
            Self::Equals => order.is_eq(),
        }
    }
}

impl Search {
    /// The conditions on meta and components, which the database leaves to us.
    pub fn accepts_content(&self, record: &Record) -> bool {
        let has = |(key, value, wanted): &(String, String, bool)| {
            record.meta.get(key).is_some_and(|values| values.contains(value) == *wanted)
        };
        let holds = |(name, operator, bound): &(String, Operator, i64)| {
            record.components.iter().any(|component| {
                &component.name == name && operator.accepts(component.amount.cmp(bound))
            })
        };
        self.meta.iter().all(has) && self.amounts.iter().all(holds)
    }
}
