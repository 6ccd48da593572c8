//! A map whose keys depend on its kind, such as a rule, a cluster or a collector.
//!
//! Each kind declares its keys as a struct of its own. The map's schema has those of all kinds, so
//! that a slip gets its hint even where the kind is missing. Two kinds that take the same key must
//! give it the same schema, best by flattening one struct into both.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::LazyLock;

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Document, Path, schema_for};

/// The keys of one kind, each with its schema.
pub struct KeySet(LazyLock<Map<String, Value>>);

impl KeySet {
    /// The fields of `T`.
    pub const fn of<T: JsonSchema>() -> Self {
        Self(LazyLock::new(|| {
            schema_for::<T>()["properties"].as_object().cloned().unwrap_or_default()
        }))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }
}

/// A list of kinds.
pub trait Kinds {
    fn key_sets() -> impl Iterator<Item = &'static KeySet>;
}

/// What a map holds beside the keys that all kinds share. Flatten it into the struct of those.
#[derive(Debug, Deserialize)]
#[serde(transparent, bound = "")]
pub struct OwnKeys<K> {
    values: Map<String, Value>,
    #[serde(skip)]
    kinds: PhantomData<K>,
}

impl<K> Default for OwnKeys<K> {
    fn default() -> Self {
        Self { values: Map::new(), kinds: PhantomData }
    }
}

impl<K: Kinds> OwnKeys<K> {
    /// The keys as one kind's struct. `path` is the map's.
    pub fn read<T: DeserializeOwned>(&self, document: &mut Document, path: &Path) -> Option<T> {
        document.typed(path, T::deserialize(&self.values))
    }

    /// Reports the keys under `path` that only other kinds take.
    pub fn forbid_others(&self, own: &KeySet, document: &mut Document, path: &Path, because: &str) {
        let is_foreign = |key: &&str| !own.has(key) && K::key_sets().any(|keys| keys.has(key));
        let present = document.keys(path);
        let foreign: Vec<&str> = present.iter().map(String::as_str).filter(is_foreign).collect();
        document.forbid(path, &foreign, because);
    }
}

impl<K: Kinds> JsonSchema for OwnKeys<K> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        let properties: Map<_, _> = K::key_sets().flat_map(|keys| keys.0.clone()).collect();
        json_schema!({"type": "object", "properties": properties})
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Name, Number, Schema};

    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(default)]
    #[schemars(deny_unknown_fields)]
    struct Shape {
        name: Option<Name>,
        #[serde(flatten)]
        own: OwnKeys<Shapes>,
    }

    #[derive(Deserialize, JsonSchema)]
    struct Circle {
        radius: Option<Number>,
    }

    #[derive(Deserialize, JsonSchema)]
    struct Square {
        side: Option<Number>,
    }

    struct Shapes;
    static KEYS: [KeySet; 2] = [KeySet::of::<Circle>(), KeySet::of::<Square>()];

    impl Kinds for Shapes {
        fn key_sets() -> impl Iterator<Item = &'static KeySet> {
            KEYS.iter()
        }
    }

    #[test]
    fn a_kind_reads_its_own_keys_and_refuses_those_of_others() {
        let text = "name: a\nradius: 1.5\nside: 2\ncolour: red\n";
        let (mut document, shape) = Document::read::<Shape>("f", text, &Schema::of::<Shape>());
        let (shape, root) = (shape.unwrap(), Path::root());
        assert_eq!(shape.name.as_deref(), Some("a"));
        let circle: Circle = shape.own.read(&mut document, &root).unwrap();
        assert_eq!(circle.radius.unwrap().0.to_string(), "1.5");
        let square: Square = shape.own.read(&mut document, &root).unwrap();
        assert_eq!(square.side.unwrap().0.to_string(), "2");
        shape.own.forbid_others(&KEYS[0], &mut document, &root, "for a circle");
        let found: Vec<_> = document.diagnostics.iter().map(|d| d.one_line()).collect();
        assert_eq!(
            found,
            [
                "f:4:1: unknown key `colour`; choose from name, radius, side",
                "f:3:1: `side` has no meaning for a circle; remove it"
            ]
        );
    }
}
