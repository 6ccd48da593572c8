//! Schema violations, reworded for people and cut out of the document.

use fairsync_model::text::excerpt;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use super::{Document, Path};
use crate::diagnostic::closest;
use crate::did_you_mean;
use crate::schema::{Schema, allows, below, resolved};

pub fn report_and_remove(document: &mut Document, schema: &Schema, json: &mut Value) {
    let validator = match schema.validator() {
        Ok(validator) => validator,
        Err(error) => {
            let message = format!("the built-in schema is broken: {error}");
            return document.error(&Path::root(), message, "please report this");
        }
    };
    let mut faulty: Vec<Path> = Vec::new();
    let mut missing = Vec::new();
    for error in validator.iter_errors(json) {
        if document.is_full() {
            break;
        }
        let (path, expected) = follow(error.instance_path().as_str(), json, schema.json());
        match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                unexpected.iter().for_each(|key| unknown_key(document, &path, key, expected));
            }
            Kind::Required { property } => {
                missing.push((path, property.as_str().unwrap_or_default().to_owned(), expected));
            }
            Kind::PropertyNames { error } => {
                let key = error.instance().as_str().unwrap_or_default();
                let message = format!("`{}` is not a valid name", excerpt(key, 60));
                document.key_error(&path.at(key), message, hint(&expected["propertyNames"]));
            }
            _ if faulty.last() == Some(&path) => {}
            kind => {
                let (message, hint) = wrong_value(kind, error.instance(), &path, expected);
                document.error(&path, message, hint);
                faulty.push(path);
            }
        }
    }
    for (path, key, expected) in missing {
        if !document.mentions(&path.at(&key)) {
            let about = below(expected, &key)["description"].as_str().unwrap_or_default();
            document.key_error(
                &path,
                format!("`{key}` is missing"),
                format!("add `{key}`. {about}"),
            );
        }
    }
    faulty.iter().for_each(|path| remove(json, &path.0));
}

/// The path that a JSON pointer spells, and the schema that holds there.
fn follow<'a>(pointer: &str, mut json: &Value, whole: &'a Value) -> (Path, &'a Value) {
    let (mut path, mut schema) = (Path::root(), whole);
    for step in pointer.split('/').skip(1) {
        let step = step.replace("~1", "/").replace("~0", "~");
        (json, schema) = match (json, step.parse::<usize>()) {
            (Value::Array(_), Ok(index)) => (&json[index], &schema["items"]),
            _ => (&json[&step], below(schema, &step)),
        };
        schema = resolved(schema, whole);
        path.0.push(step);
    }
    (path, schema)
}

fn unknown_key(document: &mut Document, parent: &Path, key: &str, schema: &Value) {
    let known: Vec<&str> =
        schema["properties"].as_object().into_iter().flatten().map(|(key, _)| &**key).collect();
    let shown = excerpt(key, 60);
    let is_called_so = |known: &&str| {
        below(schema, known)["x-often-called"]
            .as_array()
            .is_some_and(|all| all.contains(&key.into()))
    };
    let meant = known.iter().copied().find(is_called_so).or_else(|| closest(key, &known));
    let is_below = |section: &&&str| below(schema, section)["properties"].get(key).is_some();
    if let [section] = known.iter().filter(is_below).collect::<Vec<_>>()[..]
        && meant.is_none()
    {
        let hint = format!("put it under `{section}`");
        return document.key_error(&parent.at(key), format!("unknown key `{shown}`"), hint);
    }
    let Some(meant) = meant else {
        let message = format!("unknown key `{shown}`");
        return document.key_error(&parent.at(key), message, did_you_mean(key, known));
    };
    let message = format!("unknown key `{shown}`, did you mean `{meant}`?");
    let about = below(schema, meant)["description"].as_str().unwrap_or_default();
    document.key_error(&parent.at(key), message, format!("write `{meant}`. {about}"));
    if let Some(node) =
        parent.0.iter().try_fold(&mut document.root, |node, step| node.child_mut(step))
    {
        node.meant.push(meant.to_owned());
    }
}

fn wrong_value(kind: &Kind, value: &Value, path: &Path, schema: &Value) -> (String, String) {
    let subject = match path.0.iter().rev().find(|step| step.parse::<usize>().is_err()) {
        Some(key) => format!("`{}`", excerpt(key, 60)),
        None => "the file".to_owned(),
    };
    let found = match value {
        _ if schema["x-secret"] == true => "this".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        Value::String(text) if is_quoted(text, schema) => {
            format!("the text \"{}\"", excerpt(text, 60))
        }
        Value::String(text) => format!("`{}`", excerpt(text, 60)),
        other => format!("`{other}`"),
    };
    let message = match kind {
        _ if value.is_null() => format!("{subject} has no value"),
        Kind::Minimum { limit } => format!("{subject} must be at least {limit}, not {found}"),
        Kind::Maximum { limit } => format!("{subject} must be at most {limit}, not {found}"),
        Kind::MinItems { .. } | Kind::MinProperties { .. } => format!("{subject} is empty"),
        Kind::MaxItems { limit } | Kind::MaxProperties { limit } => {
            format!("{subject} has more than {limit} entries")
        }
        Kind::UniqueItems => format!("{subject} lists something twice"),
        Kind::Enum { .. } => format!("{subject} cannot be {found}"),
        _ => format!("{subject} takes {}, not {found}", expectation(schema)),
    };
    let hint = match (&schema["enum"], kind) {
        (Value::Array(options), _) if options.iter().all(Value::is_string) => did_you_mean(
            value.as_str().unwrap_or_default(),
            options.iter().filter_map(Value::as_str),
        ),
        (_, Kind::MinItems { .. } | Kind::MinProperties { .. }) => {
            "add an entry, or remove the key".to_owned()
        }
        (_, Kind::UniqueItems) => "keep one of the two".to_owned(),
        _ if value.as_str().is_some_and(|text| is_quoted(text, schema)) => {
            "take the quotes off".to_owned()
        }
        _ if value.is_object() && schema["x-text"] == true && schema["x-hint"].is_null() => {
            "put text that starts with `{` in quotes".to_owned()
        }
        _ => hint(schema),
    };
    (message, hint)
}

/// Whether the text is of a type that `schema` takes, but for its quotes.
fn is_quoted(text: &str, schema: &Value) -> bool {
    let fits = match text.parse() {
        Ok(Value::Number(_)) => allows(schema, "number") || allows(schema, "integer"),
        Ok(Value::Bool(_)) => allows(schema, "boolean"),
        _ => false,
    };
    fits && !allows(schema, "string")
}

fn expectation(schema: &Value) -> String {
    if let Some(expected) = schema["x-expects"].as_str() {
        return expected.to_owned();
    }
    let kinds = [
        ("string", "text"),
        ("integer", "a whole number"),
        ("number", "a number"),
        ("boolean", "true or false"),
        ("array", "a list"),
        ("object", "a map of keys and values"),
    ];
    let allowed = kinds.iter().filter(|(kind, _)| allows(schema, kind)).map(|&(_, words)| words);
    allowed.collect::<Vec<_>>().join(" or ")
}

fn hint(schema: &Value) -> String {
    if let Some(hint) = schema["x-hint"].as_str() {
        return hint.to_owned();
    }
    let first_key = schema["properties"].as_object().and_then(|keys| keys.keys().next());
    match first_key {
        _ if schema["x-expects"].is_string() => format!("write {}", expectation(schema)),
        _ if allows(schema, "array") => "write `[A, B]`, or `- ` before each entry".to_owned(),
        Some(key) => format!("write its keys, as in `{{{key}: …}}`"),
        None if allows(schema, "object") => "write `NAME: …` for each, with no `- `".to_owned(),
        None => format!("write {}", expectation(schema)),
    }
}

/// Cuts out a faulty value. A list of maps keeps its length, so that paths into it stay true;
/// any other list goes as a whole.
fn remove(json: &mut Value, path: &[String]) {
    let Some((last, parents)) = path.split_last() else {
        *json = Value::Null;
        return;
    };
    let parent = parents.iter().try_fold(&mut *json, |json, step| match json {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        other => other.get_mut(step),
    });
    match parent {
        Some(Value::Object(entries)) => drop(entries.shift_remove(last)),
        Some(Value::Array(items)) if items.iter().any(Value::is_object) => {
            if let Some(item) = last.parse().ok().and_then(|index: usize| items.get_mut(index)) {
                *item = Value::Object(serde_json::Map::new());
            }
        }
        Some(_) => remove(json, parents),
        None => {}
    }
}
