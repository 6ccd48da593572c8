//! From the config of AUDITOR's priority plugin, or its APEL plugin, to a policy and a host config.

mod apel;
mod tagged;

use std::path::Path;

use fairsync_model::Span;
use fairsync_policy::document::{Document, LARGEST_FILE, Schema};
use serde_json::Value;

use crate::adopt::scalar;
use crate::source::{decode, directory};
use crate::{Error, Result};

const DEFAULT_COMMAND: &str =
    "/usr/bin/scontrol update PartitionName={1} PriorityJobFactor={priority}";

pub struct Converted {
    pub policy: String,
    pub host: String,
    /// Where fairsync will differ, or the administrator must finish the work.
    pub notes: Vec<String>,
    /// The command to try them with.
    pub next: String,
}

/// One of the plugin's commands, understood.
struct Command {
    /// A Slurm setting, or else the arguments of a command target.
    setting: std::result::Result<&'static str, Vec<String>>,
    /// The object's name, with the plugin's placeholders.
    object: String,
}

pub fn plugin(path: &Path, site: &str) -> Result<Converted> {
    let name = path.display().to_string();
    let text = decode(&name, &directory::read_bounded(path).map_err(Error::reading(path))?)
        .map_err(|problem| Error::Other(problem.one_line()))?;
    if text.lines().any(|line| line.starts_with("summary_fields:")) {
        let converted = tagged::read(&text)
            .and_then(|config| apel::convert(&config, site, fairsync_model::now()));
        return converted.map_err(|why| Error::Other(format!("{name}: {why}")));
    }
    // With no schema to say otherwise, every scalar stays text.
    match Document::read::<Value>(&name, &text, &Schema::of::<Value>()) {
        (document, Some(config)) if !document.has_errors() => {
            convert(&config, site).map_err(|why| Error::Other(format!("{name}: {why}")))
        }
        (document, _) => Err(Error::Other(
            document
                .diagnostics
                .iter()
                .map(|problem| problem.one_line())
                .collect::<Vec<_>>()
                .join(" | "),
        )),
    }
}

fn convert(config: &Value, site: &str) -> std::result::Result<Converted, String> {
    let section = |key: &str| {
        config[key]
            .as_object()
            .filter(|map| !map.is_empty())
            .ok_or(format!("`{key}` is missing or empty; is this the priority plugin's config?"))
    };
    let number = |value: &Value, key: &str, default: u32| {
        value[key].as_str().map_or(Ok(default), |text| {
            text.parse().map_err(|_| format!("`{key}` is not a whole number of 0 or more"))
        })
    };
    let (groups, components) = (section("group_mapping")?, section("components")?);
    let mut notes = vec!["fairsync also counts running jobs, and the part of an older job that lies in the window, so values will differ".to_owned()];
    let window = number(config, "duration", 36_500 * 86_400).map(Span::from_seconds)?;
    let factors = components.iter().map(|(component, score)| {
        let score =
            score.as_str().map(|score| format!(", score: {}, default_score: 1", scalar(score)));
        format!("{{component: {}{}}}", scalar(component), score.unwrap_or_default())
    });
    notes.extend((components.len() > 1).then(|| {
        "a record that lacks one of the components is left out, where the plugin used the rest"
            .to_owned()
    }));
    let spread = if config["computation_mode"] == "FullSpread" { "    spread: full\n" } else { "" };
    let (least, most) =
        (number(config, "min_priority", 0)?, number(config, "max_priority", 1_024)?);
    let shared = format!(
        "    kind: contribution\n    ubs: all\n    window: {window}\n    measure: [{}]\n    p_min: {least}\n    p_max: {most}\n{spread}",
        factors.collect::<Vec<_>>().join(", ")
    );

    let lines = config["commands"]
        .as_array()
        .map_or(vec![DEFAULT_COMMAND], |list| list.iter().filter_map(Value::as_str).collect());
    let (mut rules, mut allowed, mut clusters, mut programs) =
        (String::new(), Vec::new(), String::new(), String::new());
    for (line, number) in lines.into_iter().zip(1..) {
        let Command { setting, object } = understand(line)?;
        let (cluster, set) = match setting {
            Ok(setting) => {
                allowed.push(setting);
                ("slurm".to_owned(), setting)
            }
            Err(arguments) => {
                notes.push(format!("fairsync must read values back: write the program bin/observe-{number}, which prints `OBJECT VALUE` lines for `{line}`"));
                clusters += &format!("  command{number}: {{kind: command}}\n");
                programs += &format!(
                    "  command{number}:\n    allow: [priority]\n    settings:\n      priority: {{observe: [bin/observe-{number}], apply: {}}}\n",
                    Value::from(arguments)
                );
                (format!("command{number}"), "priority")
            }
        };
        let opt_in = if set.ends_with("tier") { "    allow_tier: true\n" } else { "" };
        rules += &format!(
            "  - name: priority{number}\n{shared}    obs: {cluster}\n    set: {set}\n{opt_in}    objects:\n"
        );
        for (group, arguments) in groups {
            let arguments =
                arguments.as_array().into_iter().flatten().filter_map(Value::as_str).zip(1_u32..);
            let mut object = filled(&object, "{group}", group)?;
            for (argument, at) in arguments {
                object = filled(&object, &format!("{{{at}}}"), argument)?;
            }
            check_size(&rules)?;
            rules += &format!("      {}: {}\n", scalar(group), scalar(&object));
        }
    }
    if !allowed.is_empty() {
        clusters += "  slurm: {kind: slurm}\n";
        programs += &format!("  slurm: {{allow: [{}]}}\n", allowed.join(", "));
    }
    let (site, names) = (
        scalar(site),
        groups.keys().map(|group| format!("  {}: {{}}\n", scalar(group))).collect::<String>(),
    );
    let everything = "  # The plugin counts every record, of whatever site_id.\n  all: {match: {group_id: {regex: '.'}}}\n";
    let (tls, address) =
        (&config["tls_config"], config["auditor"]["addr"].as_str().unwrap_or("127.0.0.1"));
    let is_tls = tls["use_tls"].as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"));
    let url = Value::from(format!(
        "{}://{address}:{}",
        if is_tls { "https" } else { "http" },
        number(&config["auditor"], "port", 8_000)?
    ));
    let files = [
        ("ca_file", "ca_cert_path"),
        ("cert_file", "client_cert_path"),
        ("key_file", "client_key_path"),
    ];
    let files: String = files
        .iter()
        .filter(|(_, theirs)| is_tls && tls[theirs].is_string())
        .map(|(ours, theirs)| format!(", {ours}: {}", tls[theirs]))
        .collect();
    let interval = Span::from_seconds(number(config, "frequency", 3_600)?);
    Ok(Converted {
        policy: format!(
            "version: 1\nsite: {site}\n\ngroups:\n{names}\nclusters:\n{everything}{clusters}\nrules:\n{rules}"
        ),
        host: format!(
            "site: {site}\n# Your AUDITOR. After `fairsync migrate records`, name the new ledger here.\nledger: {{url: {url}{files}}}\n\
             state_dir: state\npolicy: {{dir: policies}}\ninterval: {interval}\nmode: dry-run\nclusters:\n{programs}"
        ),
        notes,
        next: "plan".to_owned(),
    })
}

/// An argument may hold further placeholders, so a name could double with each.
fn filled(name: &str, placeholder: &str, value: &str) -> std::result::Result<String, String> {
    const LONGEST: usize = 1_024;
    let growth = name.matches(placeholder).count() * value.len();
    if name.len() + growth > LONGEST {
        return Err(format!("a command names an object of more than {LONGEST} bytes"));
    }
    Ok(name.replace(placeholder, value))
}

/// Two lists of a config multiply.
fn check_size(policy: &str) -> std::result::Result<(), String> {
    if policy.len() > LARGEST_FILE {
        return Err(format!("its policy would be larger than {} MiB", LARGEST_FILE >> 20));
    }
    Ok(())
}

fn understand(line: &str) -> std::result::Result<Command, String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let value_of = |key: &str| {
        words.iter().find_map(|word| {
            word.split_once('=')
                .filter(|(name, _)| name.eq_ignore_ascii_case(key))
                .map(|(_, value)| value)
        })
    };
    let has = |wanted: &str| words.iter().any(|word| word.rsplit('/').next() == Some(wanted));
    let known = [
        (
            "scontrol",
            "update",
            "PartitionName",
            "PriorityJobFactor",
            "partition.priority_job_factor",
        ),
        ("scontrol", "update", "PartitionName", "PriorityTier", "partition.priority_tier"),
        ("sacctmgr", "account", "name", "fairshare", "account.fairshare"),
        ("sacctmgr", "qos", "name", "priority", "qos.priority"),
    ];
    for (program, noun, object, value, setting) in known {
        if let Some(object) = value_of(object)
            .filter(|_| has(program) && has(noun) && value_of(value) == Some("{priority}"))
        {
            return Ok(Command { setting: Ok(setting), object: object.to_owned() });
        }
    }
    let placeholders: std::collections::BTreeSet<&str> =
        line.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    match Vec::from_iter(placeholders.iter().filter(|name| **name != "priority"))[..] {
        [name]
            if placeholders.contains("priority")
                && !name.starts_with("resource")
                && !line.contains(['"', '\'']) =>
        {
            let object = format!("{{{name}}}");
            let arguments = words
                .iter()
                .map(|word| word.replace(&object, "{object}").replace("{priority}", "{value}"));
            Ok(Command { setting: Err(arguments.collect()), object })
        }
        _ => Err(format!(
            "`{line}` cannot be converted: a command gets one object and its priority, and no quotes; wrap it in a script that does"
        )),
    }
}
