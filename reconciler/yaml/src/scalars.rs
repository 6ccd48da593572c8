//! The small values of a document, each with a schema that says how to write it.

use std::borrow::Cow;
use std::ops::Deref;

use fairsync_model::{Decimal, OnRemove, Span, Time, parse_time};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::with_schema;
use crate::{Document, Path};

/// The name of a site, group, cluster, rule, object or meta value. `2` and `no` are names too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(pub String);

with_schema!(Name, {
    "type": ["string", "number"],
    "pattern": "^[^\\u0000-\\u0020\\u007f]([^\\u0000-\\u001f\\u007f]*[^\\u0000-\\u0020\\u007f])?$",
    "maxLength": 256,
    "x-text": true,
    "x-expects": "a name",
    "x-hint": "a name is 1 to 256 characters on one line, with no space at either end"
});

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Free text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text(pub String);

with_schema!(Text, {
    "type": ["string", "number"], "minLength": 1, "maxLength": 4096,
    "x-text": true, "x-expects": "text of up to 4096 characters"
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Number(pub Decimal);

/// By way of a JSON value, because a `Decimal` alone cannot be read in a flattened struct.
impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        Decimal::deserialize(value).map(Self).map_err(serde::de::Error::custom)
    }
}

with_schema!(Number, {
    "type": "number", "minimum": 0, "maximum": 1_000_000_000_000_i64,
    "x-hint": "write a number of 0 or more in plain digits, such as 1000 or 0.5, without quotes, separators or leading zeros"
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Duration(String);

with_schema!(Duration, {
    "type": "string",
    "pattern": "^([0-9]+(mo|[ywdhms]))+$",
    "x-expects": "a duration with a unit",
    "x-hint": "write a whole number and one of y, mo, w, d, h, m, s: for example 14d, 2h or 1h30m"
});

impl Duration {
    /// The duration under `path`, if there is a valid one.
    pub fn read(found: Option<&Self>, document: &mut Document, path: &Path) -> Option<Span> {
        let report = |problem| document.error(path, problem, "choose a duration in that range");
        found?.0.parse().map_err(report).ok()
    }

    pub fn is_zero(&self) -> bool {
        !self.0.contains(|c| matches!(c, '1'..='9'))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timestamp(String);

with_schema!(Timestamp, {
    "type": "string",
    "x-expects": "a time",
    "x-hint": "write 2027-03-01 or, with a zone, 2027-03-01T12:00:00Z"
});

impl Timestamp {
    /// The time under `path`, if there is a valid one.
    pub fn read(found: Option<&Self>, document: &mut Document, path: &Path) -> Option<Time> {
        let report = |problem| document.error(path, problem, "a date alone means midnight in UTC");
        parse_time(&found?.0).map_err(report).ok()
    }
}

/// One value, or a list of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let list = match serde_json::Value::deserialize(deserializer)? {
            list @ serde_json::Value::Array(_) => list,
            one => vec![one].into(),
        };
        serde_json::from_value(list).map(Self).map_err(serde::de::Error::custom)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    /// Each keyword binds only values of its own type, so one schema serves both forms.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        let mut kinds = match one.get("type") {
            Some(serde_json::Value::Array(kinds)) => kinds.clone(),
            kind => kind.into_iter().cloned().collect(),
        };
        kinds.push("array".into());
        let mut schema = one.clone();
        let list = json_schema!({"type": kinds, "items": one, "minItems": 1, "uniqueItems": true});
        for (keyword, value) in list.as_object().into_iter().flatten() {
            schema.insert(keyword.clone(), value.clone());
        }
        schema
    }
}

/// A number, or a map that says more.
#[derive(Clone, Debug)]
pub enum NumberOr<T> {
    Number(Number),
    Map(T),
}

impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for NumberOr<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = match serde_json::Value::deserialize(deserializer)? {
            map @ serde_json::Value::Object(_) => serde_json::from_value(map).map(Self::Map),
            number => serde_json::from_value(number).map(Self::Number),
        };
        read.map_err(serde::de::Error::custom)
    }
}

impl<T: JsonSchema> JsonSchema for NumberOr<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("NumberOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = generator.subschema_for::<T>();
        schema.ensure_object().append(generator.subschema_for::<Number>().ensure_object());
        schema.insert("type".to_owned(), serde_json::json!(["number", "object"]));
        schema
    }
}

/// One word, which its schema names, or something that is not text.
#[derive(Clone, Debug)]
pub enum WordOr<T> {
    Word,
    Other(T),
}

impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for WordOr<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(_) => Ok(Self::Word),
            other => {
                serde_json::from_value(other).map(Self::Other).map_err(serde::de::Error::custom)
            }
        }
    }
}

impl<T: JsonSchema> JsonSchema for WordOr<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("WordOr{}", T::schema_name()).into()
    }

    /// The key adds the word as its `pattern`.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = generator.subschema_for::<T>();
        if let Some(serde_json::Value::Array(kinds)) = schema.get_mut("type") {
            kinds.push("string".into());
        }
        schema
    }
}

/// The schema of a map whose keys are names.
pub struct Named<T>(std::marker::PhantomData<T>);

impl<T: JsonSchema> JsonSchema for Named<T> {
    /// A reference to it would lose what its key adds, so a type that holds itself refers to `T`.
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Named{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "propertyNames": generator.subschema_for::<Name>(),
            "additionalProperties": generator.subschema_for::<T>(),
        })
    }
}

/// The schema of `on_remove`, which a policy and a host config both have.
pub struct OnRemoveSchema;
with_schema!(OnRemoveSchema, {"type": "string", "enum": [OnRemove::Keep, OnRemove::Restore]});
