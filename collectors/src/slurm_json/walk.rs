//! Walking through JSON of any size, keeping only chosen values.

use std::fmt;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

pub enum Treatment {
    Ignore,
    /// Look at what an object or array holds.
    Enter,
    Keep,
}

/// Paths are like `/jobs/*/time`. An `Err` ends the walk, and the walker knows why.
pub trait Walker {
    fn treat(&mut self, path: &str) -> Treatment;
    fn keep(&mut self, path: &str, value: Value);
    /// After an object that was entered.
    fn leave(&mut self, path: &str) -> Result<(), ()>;
}

pub struct Walk<'a, W> {
    pub path: &'a mut String,
    pub walker: &'a mut W,
}

impl<W> Walk<'_, W> {
    fn below<T>(&mut self, key: &str, read: impl FnOnce(Walk<'_, W>) -> T) -> T {
        let length = self.path.len();
        self.path.extend(["/", key]);
        let outcome = read(Walk { path: self.path, walker: self.walker });
        self.path.truncate(length);
        outcome
    }
}

impl<'de, W: Walker> DeserializeSeed<'de> for Walk<'_, W> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        match self.walker.treat(self.path) {
            Treatment::Ignore => IgnoredAny::deserialize(json).map(drop),
            Treatment::Enter => json.deserialize_any(self),
            Treatment::Keep => {
                Value::deserialize(json).map(|value| self.walker.keep(self.path, value))
            }
        }
    }
}

impl<'de, W: Walker> Visitor<'de> for Walk<'_, W> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object or an array at `{}`", self.path)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while self.below("*", |walk| items.next_element_seed(walk))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            self.below(&key, |walk| entries.next_value_seed(walk))?;
        }
        self.walker.leave(self.path).map_err(|()| Error::custom("stopped"))
    }
}
