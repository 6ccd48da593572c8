//! JSON Schemas made from types, in the plain form that reading a document relies on:
//! no alternatives, and references only where a type holds itself. Each value has exactly one schema.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

/// Gives a type a hand-written schema.
#[macro_export]
macro_rules! with_schema {
    ($type:ty, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

/// Gives an enum of a word or a map the map's schema, widened to take the word too.
#[macro_export]
macro_rules! hybrid_schema {
    ($type:ty, $map:ty, $more:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let mut schema = generator.subschema_for::<$map>();
                schema.insert("type".to_owned(), serde_json::json!(["string", "object"]));
                schema.ensure_object().append(schemars::json_schema!($more).ensure_object());
                schema
            }
        }
    };
}

pub struct Schema {
    json: Value,
    validator: Result<jsonschema::Validator, String>,
}

impl Schema {
    pub fn of<T: JsonSchema>() -> Self {
        let json = schema_for::<T>();
        let validator = jsonschema::draft7::new(&json).map_err(|error| error.to_string());
        Self { json, validator }
    }

    pub(crate) fn json(&self) -> &Value {
        &self.json
    }

    pub(crate) fn validator(&self) -> Result<&jsonschema::Validator, &String> {
        self.validator.as_ref()
    }
}

/// Draft 7, because editors know it best.
pub fn schema_for<T: JsonSchema>() -> Value {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(forbid_null))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// An optional key is left out. A key with no value is more likely a slip than a wish.
fn forbid_null(schema: &mut schemars::Schema) {
    let may_be_empty = schema.get("x-may-be-empty").is_some();
    schema.remove("default");
    if let Some(Value::Array(options)) = schema.get_mut("enum") {
        options.retain(|option| !option.is_null());
    }
    let Some(kind) = schema.get_mut("type") else { return };
    if may_be_empty {
        *kind = serde_json::json!(["object", "null"]);
    } else if let Value::Array(kinds) = kind {
        kinds.retain(|kind| kind != "null");
        if let [only] = kinds.as_slice() {
            *kind = only.clone();
        }
    }
}

pub(crate) fn allows(schema: &Value, kind: &str) -> bool {
    match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|one| one == kind),
        one => one == kind,
    }
}

/// The schema of a map's entry.
pub(crate) fn below<'a>(schema: &'a Value, key: &str) -> &'a Value {
    schema["properties"].get(key).unwrap_or(&schema["additionalProperties"])
}

/// What `schema` refers to within `root`, or else itself.
pub(crate) fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
    pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
}
