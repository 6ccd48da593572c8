//! AUDITOR's Slurm collector, which reads sacct, and its epilog collector, which reads scontrol.

use fairsync_collectors::live::is_free_text;
use fairsync_model::{CORES, GROUP_ID};
use fairsync_yaml::scalar;
use serde_json::Value;

use super::draft::{Draft, Keys, list, only_if, score_value, text, words};
use crate::Result;
use crate::server::interval;

pub const KEYS: &str = "sites site_id sacct_frequency job_filter job_status";

/// Their fields that each of our records has as a component.
const BUILT_IN: [(&str, &str); 8] = [
    ("NCPUS", CORES),
    ("AllocCPUS", CORES),
    ("NumCPUs", CORES),
    ("ReqMem", "Memory"),
    ("Mem", "Memory"),
    ("TotalCPU", "TotalCPU"),
    ("MaxRSS", "MaxMemory"),
    ("gres/gpu", "GPUs"),
];
/// scontrol's keys that our epilog has, and its names for them.
const EPILOG_FIELDS: [(&str, &str); 7] = [
    ("NumCPUs", "AllocCPUS"),
    ("Partition", "Partition"),
    ("Account", "Account"),
    ("QOS", "QOS"),
    ("NodeList", "NodeList"),
    ("JobState", "State"),
    ("JobId", "JobIDRaw"),
];

pub fn draft(config: &Value, site: &str, is_epilog: bool) -> Result<Draft> {
    let field = |key: &str| field(key, is_epilog);
    let mut draft = Draft::new(if is_epilog { "slurm-epilog" } else { "slurm" });
    let mut sites = Vec::new();
    for entry in list(&config["sites"]) {
        let way = text(entry, "name").and_then(|name| {
            Ok((
                Some(name),
                [vec![("value", scalar(name))], only_if(&entry["only_if"], field)?].concat(),
            ))
        });
        sites.extend(draft.or_note("the site", entry, way));
    }
    draft.set_sites(sites, config["site_id"].as_str().unwrap_or(site));
    if is_epilog {
        draft.note("group_id is the job's account, where AUDITOR took the Unix group");
        draft.note("record ids differ from AUDITOR's, so a job counts twice while both epilogs run; have EpilogSlurmctld run `fairsync collect slurm-epilog` in its place");
    } else {
        draft.keys.push(("interval", interval(config, "sacct_frequency", 60)?));
        draft.meta.insert(GROUP_ID.to_owned(), vec![vec![("field", "Group".to_owned())]]);
        draft.note("group_id is the Unix group, as in AUDITOR; remove it from `meta` to charge Slurm's accounts");
        draft.note(&filters(config));
    }
    for entry in list(&config["meta"]) {
        let way = text(entry, "name").and_then(|name| Ok((name, meta(entry, field)?)));
        if let Some((name, keys)) = draft.or_note("the meta", entry, way) {
            draft.meta.entry(name.to_owned()).or_default().push(keys);
        }
    }
    for entry in list(&config["components"]) {
        let name = component(&mut draft, entry, is_epilog);
        let Some(name) = draft.or_note("the component", entry, name) else { continue };
        draft.add_scores(entry, &name, |score| {
            Ok([vec![score_value(score)?], only_if(&score["only_if"], field)?].concat())
        });
    }
    Ok(draft)
}

fn field(key: &str, is_epilog: bool) -> Result<String> {
    if is_epilog {
        let found = EPILOG_FIELDS.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(key));
        return Ok(found
            .ok_or(format!("the epilog has no field {key}; the kind `slurm` has more"))?
            .1
            .to_owned());
    } else if is_free_text(key) {
        return Err(format!("{key} is free text, in which a user could forge rows of sacct"));
    }
    Ok(key.to_owned())
}

fn filters(config: &Value) -> String {
    let given = ["partition", "user", "group", "account"].into_iter();
    let given = Vec::from_iter(given.filter(|key| !words(&config["job_filter"][key]).is_empty()));
    let all =
        "jobs of every state count, also running and failed ones, and each run of a requeued job";
    match given.join(", ") {
        keys if keys.is_empty() => all.to_owned(),
        keys => format!(
            "{all}. `job_filter` by {keys} is left out: narrow the cluster with the policy's `match`"
        ),
    }
}

fn meta(entry: &Value, field: impl Fn(&str) -> Result<String>) -> Result<Keys> {
    let mut keys = vec![("field", scalar(&field(text(entry, "key")?)?))];
    match entry["key_type"].as_str() {
        Some("Json") => {
            return Err("give each key of the JSON its own entry, as `KEY: FIELD.KEY`".to_owned());
        }
        // `alice(1000)`
        Some("Id") => keys.push(("regex", "'^[^(]+'".to_owned())),
        _ => {}
    }
    keys.extend(entry["default_value"].as_str().map(|value| ("value", scalar(value))));
    Ok([keys, only_if(&entry["only_if"], field)?].concat())
}

/// Gives the component's name in our records.
fn component(draft: &mut Draft, entry: &Value, is_epilog: bool) -> Result<String> {
    let (name, key) = (text(entry, "name")?, text(entry, "key")?);
    let built_in = BUILT_IN.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(key));
    let ours = match built_in.map(|(_, ours)| *ours) {
        Some(CORES) if name == CORES => CORES,
        Some(ours) if matches!(ours, "Memory" | "GPUs") || ours != CORES && !is_epilog => {
            draft.notes.extend(match ours {
                "TotalCPU" => Some("TotalCPU is in seconds, where AUDITOR before 0.11 gave milliseconds; those are in TotalCPUms".to_owned()),
                "Memory" => Some(format!("Memory is what was allocated, in MiB, and not {key}")),
                "MaxMemory" => Some("MaxMemory is in MiB, and counts all the tasks of a step".to_owned()),
                _ => None,
            });
            ours
        }
        _ => {
            let field = field(key, is_epilog)?;
            if let Some(kind) = entry["key_type"].as_str().filter(|kind| *kind != "Integer") {
                return Err(format!(
                    "{key} is of type {kind}, and a component takes a plain number"
                ));
            }
            draft.components.insert(name.to_owned(), field);
            name
        }
    };
    for key in ["only_if", "default_value"].into_iter().filter(|key| !entry[key].is_null()) {
        draft.notes.push(format!(
            "`{key}` of {name} is left out: a job has the component whenever it has the field"
        ));
    }
    Ok(ours.to_owned())
}
