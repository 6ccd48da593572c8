//! AUDITOR's HTCondor collector.

use fairsync_model::{CORES, SITE_ID};
use fairsync_yaml::scalar;
use serde_json::Value;

use super::draft::{Draft, Keys, list, only_if, pattern, score_value, text, words};
use crate::Result;
use crate::server::interval;

pub const KEYS: &str = "schedd_names pool interval job_status constraint";

pub fn draft(config: &Value, site: &str) -> Result<Draft> {
    let mut draft = Draft::new("htcondor");
    let mut sites = Vec::new();
    for (key, entries) in config["meta"].as_object().into_iter().flatten() {
        let entries = entries.as_array().map_or(std::slice::from_ref(entries), Vec::as_slice);
        if entries.len() > 1 && key != "site" {
            draft.notes.push(format!(
                "the meta {key} gets the first of its values, where AUDITOR kept all"
            ));
        }
        for entry in entries {
            let keys = source(entry, |entry| Ok(("value", scalar(text(entry, "name")?))));
            let Some(keys) = draft.or_note(&format!("of the meta {key}, the entry"), entry, keys)
            else {
                continue;
            };
            if key == "site" {
                let is_fixed = keys.iter().any(|(key, _)| *key == "value");
                sites.push((entry["name"].as_str().filter(|_| is_fixed), keys.clone()));
            }
            draft.meta.entry(key.clone()).or_default().push(keys);
        }
    }
    // A config that gives site_id itself keeps it.
    let own = draft.meta.get(SITE_ID).cloned();
    draft.set_sites(sites, site);
    draft.meta.extend(own.map(|ways| (SITE_ID.to_owned(), ways)));
    let schedds = Vec::from_iter(words(&config["schedd_names"]).into_iter().map(scalar));
    draft
        .keys
        .extend((!schedds.is_empty()).then(|| ("schedds", format!("[{}]", schedds.join(", ")))));
    draft.keys.extend(config["pool"].as_str().map(|pool| ("pool", scalar(pool))));
    draft.keys.push(("interval", interval(config, "interval", 900)?));
    for entry in list(&config["components"]) {
        let name = component(&mut draft, entry);
        let Some(name) = draft.or_note("the component", entry, name) else { continue };
        draft.add_scores(entry, &name, |score| source(score, score_value));
    }
    draft.note("a record lasts for the wall time of all of a job's runs, where AUDITOR took the time since its last match");
    draft.note("running and removed jobs count too, whatever `job_status` was; routed, grid and local ones count only where they held a slot");
    draft.note("records also get site_id, user_id, and the group_id that the negotiator charges; a score that a job lacks is missing, and not 0");
    if !config["constraint"].is_null() {
        draft.note("`constraint` is left out: map what it tests to meta, and narrow the cluster with the policy's `match`");
    }
    Ok(draft)
}

/// AUDITOR has condor_history work out any expression.
fn attribute(key: &str) -> Result<String> {
    if key.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.')) {
        return Ok(key.to_owned());
    }
    Err(format!("`{key}` is an expression, and a field is one attribute"))
}

/// Where an entry's value comes from. `fixed` gives the one that it names itself.
fn source(entry: &Value, fixed: impl Fn(&Value) -> Result<(&'static str, String)>) -> Result<Keys> {
    let condition = only_if(&entry["only_if"], attribute)?;
    let Some(key) = entry["key"].as_str() else {
        return Ok([vec![fixed(entry)?], condition].concat());
    };
    let field = ("field", scalar(&attribute(key)?));
    let keys = match entry.get("matches").map(|_| pattern(entry)).transpose()? {
        None => vec![field],
        // Without a group, the pattern only says when the entry's own value applies.
        Some((0, _)) if condition.is_empty() => {
            [vec![fixed(entry)?], only_if(entry, attribute)?].concat()
        }
        Some((0, _)) => return Err("it has two conditions, and `only_if` takes one".to_owned()),
        Some((_, regex)) => vec![field, ("regex", regex)],
    };
    Ok([keys, condition].concat())
}

/// Gives the component's name in our records.
fn component(draft: &mut Draft, entry: &Value) -> Result<String> {
    let (name, key) = (text(entry, "name")?, text(entry, "key")?);
    if !entry["matches"].is_null() {
        return Err("a component takes a whole field, and no regular expression".to_owned());
    } else if !entry["only_if"].is_null() {
        draft.notes.push(format!(
            "`only_if` of {name} is left out: a job has the component whenever it has the field"
        ));
    }
    match (name, &*key.to_lowercase().replace([' ', '(', ')'], "").replace("cumulative", "")) {
        (CORES, "cpusprovisioned")
        | ("Memory", "memoryprovisioned")
        | ("GPUs", "gpusprovisioned") => {}
        (_, "remoteusercpu+remotesyscpu" | "remotesyscpu+remoteusercpu") => {
            return Ok("TotalCPU".to_owned());
        }
        // In an ad this is an expression.
        (_, "memoryusage") => return Ok("MaxMemory".to_owned()),
        _ => drop(draft.components.insert(name.to_owned(), attribute(key)?)),
    }
    Ok(name.to_owned())
}
