//! The tables under `<!-- keys PATH... -->` have every key of both schemas, and no other.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::Value;

use crate::page::{assert_none, pages, read};

/// By path, such as `policy.rules.guards.max_step`, what identifies a key. A type that is used in
/// several places, as a secret is, has one identity, and so is described once.
type Keys = BTreeMap<String, String>;

fn gather(schema: &Value, path: &str, keys: &mut Keys) {
    let properties = schema["properties"].as_object();
    let meanings: Vec<_> =
        properties.into_iter().flatten().map(|(key, inner)| (key, &inner["description"])).collect();
    for (key, inner) in properties.into_iter().flatten() {
        keys.insert(format!("{path}.{key}"), format!("{key} of {meanings:?}"));
        gather(inner, &format!("{path}.{key}"), keys);
    }
    let within: Vec<&Value> = match schema {
        Value::Array(all) => all.iter().collect(),
        Value::Object(all) => {
            all.iter().filter(|(word, _)| *word != "properties").map(|(_, inner)| inner).collect()
        }
        _ => Vec::new(),
    };
    within.into_iter().for_each(|inner| gather(inner, path, keys));
}

/// The keys of a row's first cell, and under those that have any, the keys that the row gives in
/// braces.
fn named(row: &[Vec<String>], has_keys: impl Fn(&str) -> bool) -> Vec<String> {
    let name = |text: &str| text.split(':').next().unwrap().trim().to_owned();
    let (braces, all) = (Regex::new(r"\{([^{}]*)\}").unwrap(), row.concat().join(" "));
    let inner: Vec<_> = braces
        .captures_iter(&all)
        .flat_map(|found| Vec::from_iter(found[1].split(',').map(name)))
        .collect();
    let mut keys: Vec<_> = row[0].iter().map(|span| name(span)).collect();
    for key in keys.clone().iter().filter(|key| has_keys(key)) {
        keys.extend(inner.iter().map(|inner| format!("{key}.{inner}")));
    }
    keys
}

#[test]
fn the_references_have_every_key_and_no_other() {
    let mut keys = Keys::new();
    for file in ["policy", "host"] {
        let schema = read(&format!("schemas/{file}.schema.json")).unwrap();
        gather(&serde_json::from_str(&schema).unwrap(), file, &mut keys);
    }
    let (mut described, mut faults) = (BTreeSet::new(), Vec::new());
    for table in pages().into_iter().flat_map(|page| page.tables) {
        let Some((_, parents)) = table.label.split_first().filter(|(word, _)| *word == "keys")
        else {
            continue;
        };
        let paths =
            |key: &str| Vec::from_iter(parents.iter().map(|parent| format!("{parent}.{key}")));
        let has_keys = |key: &str| {
            paths(key)
                .iter()
                .any(|path| keys.keys().any(|other| other.starts_with(&format!("{path}."))))
        };
        for key in table.rows.iter().flat_map(|row| named(row, has_keys)) {
            let found: Vec<_> = paths(&key).iter().filter_map(|path| keys.get(path)).collect();
            if found.is_empty() {
                faults.push(format!(
                    "{}: there is no key {}",
                    table.place,
                    paths(&key).join(" or ")
                ));
            }
            described.extend(found);
        }
    }
    let missing = keys.iter().filter(|(_, identity)| !described.contains(identity));
    faults.extend(missing.map(|(path, _)| {
        let (parent, key) = path.rsplit_once('.').unwrap();
        format!("describe `{key}` in a table of the docs, under <!-- keys {parent} -->")
    }));
    assert_none(faults);
}
