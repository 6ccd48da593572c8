//! A collector of the host config, as its keys are gathered.

use fairsync_model::{CORES, Decimal, SITE_ID};
use fairsync_yaml::scalar;
use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use serde_json::Value;

use crate::Result;

/// Keys, each with its value as YAML.
pub type Keys = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Draft {
    /// Those of one line.
    pub keys: Keys,
    /// One collector for each, if there are any.
    pub namespaces: Vec<String>,
    pub site_ids: IndexSet<String>,
    pub meta: IndexMap<String, Vec<Keys>>,
    pub components: IndexMap<String, String>,
    scores: Vec<Keys>,
    pub notes: Vec<String>,
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn words(value: &Value) -> Vec<&str> {
    list(value).iter().filter_map(Value::as_str).collect()
}

pub fn text<'a>(entry: &'a Value, key: &str) -> Result<&'a str> {
    entry[key].as_str().ok_or(format!("it has no `{key}`"))
}

/// How many groups a regular expression has, and its text as YAML.
pub fn pattern(entry: &Value) -> Result<(usize, String)> {
    let text = text(entry, "matches")?;
    let regex = Regex::new(text).map_err(|_| {
        format!("`{text}` is no regular expression to fairsync, which has no look-around or back references")
    })?;
    Ok((regex.captures_len() - 1, Value::from(text).to_string()))
}

/// An `only_if` of ours, from an entry with `key` and `matches`.
pub fn only_if(entry: &Value, field: impl Fn(&str) -> Result<String>) -> Result<Keys> {
    if entry.is_null() {
        return Ok(Keys::new());
    }
    let keys = [("field", scalar(&field(text(entry, "key")?)?)), ("regex", pattern(entry)?.1)];
    Ok(vec![("only_if", in_braces(&keys))])
}

/// A score's fixed value, which older configs call `factor`.
pub fn score_value(entry: &Value) -> Result<(&'static str, String)> {
    let given = text(entry, "factor").or_else(|_| text(entry, "value"))?;
    let value = Decimal::from_any_notation(given).filter(|value| *value >= Decimal::ZERO);
    Ok(("value", value.ok_or(format!("`{given}` is not a number of 0 or more"))?.to_string()))
}

fn in_braces(keys: &[(&str, String)]) -> String {
    let pairs = Vec::from_iter(keys.iter().map(|(key, value)| format!("{key}: {value}")));
    format!("{{{}}}", pairs.join(", "))
}

impl Draft {
    pub fn new(kind: &str) -> Self {
        Self { keys: vec![("kind", kind.to_owned())], ..Self::default() }
    }

    pub fn note(&mut self, note: &str) {
        self.notes.push(note.to_owned());
    }

    /// What an entry became, or nothing and a note that says why.
    pub fn or_note<T>(&mut self, what: &str, entry: &Value, outcome: Result<T>) -> Option<T> {
        let name = entry["name"].as_str().map(|name| format!(" {name}")).unwrap_or_default();
        outcome.map_err(|why| self.notes.push(format!("{what}{name} is left out: {why}"))).ok()
    }

    /// `sites` are the ways to a site, each with its name if that is fixed. The first that applies counts.
    pub fn set_sites(&mut self, sites: Vec<(Option<&str>, Keys)>, otherwise: &str) {
        let is_for_all = |keys: &Keys| keys.iter().all(|(key, _)| *key == "value");
        let last = sites.iter().position(|(_, keys)| is_for_all(keys));
        let site_id = last.and_then(|at| sites[at].0).unwrap_or(otherwise);
        self.keys.push((SITE_ID, scalar(site_id)));
        let some = &sites[..last.unwrap_or(sites.len())];
        let names = some.iter().filter_map(|(name, _)| *name).chain([site_id]);
        self.site_ids.extend(names.map(str::to_owned));
        if !some.is_empty() {
            self.meta
                .insert(SITE_ID.to_owned(), some.iter().map(|(_, keys)| keys.clone()).collect());
            self.notes.push(format!(
                "a job that fits none of the sites gets the site_id {site_id}, and only that one has heartbeats"
            ));
        }
    }

    /// Adds a component's scores, which `source` converts, to the component `name` of our records.
    pub fn add_scores(
        &mut self,
        component: &Value,
        name: &str,
        source: impl Fn(&Value) -> Result<Keys>,
    ) {
        if let Some(theirs) = component["name"].as_str().filter(|theirs| *theirs != name) {
            self.notes.push(format!("the component {theirs} is called {name} now"));
        }
        for score in list(&component["scores"]) {
            let keys = text(score, "name").and_then(|score_name| {
                let mut keys = vec![("name", scalar(score_name))];
                keys.extend((name != CORES).then(|| ("component", scalar(name))));
                source(score).map(|more| [keys, more].concat())
            });
            let keys = self.or_note("the score", score, keys);
            self.scores.extend(keys);
        }
    }

    /// The items of `collectors`.
    pub fn yaml(&self) -> String {
        let mut lines =
            Vec::from_iter(self.keys.iter().map(|(key, value)| format!("{key}: {value}")));
        lines.extend((!self.meta.is_empty()).then(|| "meta:".to_owned()));
        for (key, ways) in &self.meta {
            let key = scalar(key);
            match &Vec::from_iter(ways.iter().map(Vec::as_slice))[..] {
                [[("field", field)]] => lines.push(format!("  {key}: {field}")),
                [keys] => lines.push(format!("  {key}: {}", in_braces(keys))),
                all => {
                    lines.push(format!("  {key}:"));
                    lines.extend(all.iter().map(|keys| format!("    - {}", in_braces(keys))));
                }
            }
        }
        lines.extend((!self.components.is_empty()).then(|| "components:".to_owned()));
        let component =
            |(name, field): (&String, &String)| format!("  {}: {}", scalar(name), scalar(field));
        lines.extend(self.components.iter().map(component));
        lines.extend((!self.scores.is_empty()).then(|| "scores:".to_owned()));
        lines.extend(self.scores.iter().map(|keys| format!("  - {}", in_braces(keys))));
        let collector = format!("  - {}\n", lines.join("\n    "));
        let within =
            |namespace: &String| format!("{collector}    namespace: {}\n", scalar(namespace));
        if self.namespaces.is_empty() {
            collector
        } else {
            self.namespaces.iter().map(within).collect()
        }
    }
}
