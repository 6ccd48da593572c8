//! From the config of AUDITOR's priority plugin to a policy and a host config.

use std::collections::BTreeSet;

use fairsync_model::Span;
use fairsync_yaml::scalar;
use serde_json::{Map, Value};

use super::server::{number, server};
use super::{Converted, Result, check_size};

const DEFAULT_COMMAND: &str =
    "/usr/bin/scontrol update PartitionName={1} PriorityJobFactor={priority}";
/// The program, a word that it is given, the keys of the object and the value, and our setting.
const SLURM_COMMANDS: [[&str; 5]; 4] = [
    ["scontrol", "update", "PartitionName", "PriorityJobFactor", "partition.priority_job_factor"],
    ["scontrol", "update", "PartitionName", "PriorityTier", "partition.priority_tier"],
    ["sacctmgr", "account", "name", "fairshare", "account.fairshare"],
    ["sacctmgr", "qos", "name", "priority", "qos.priority"],
];

type Section = Map<String, Value>;

/// One of the plugin's commands, understood.
struct Command {
    target: Target,
    /// The object's name, with the plugin's placeholders.
    object: String,
}

enum Target {
    Slurm { setting: &'static str },
    Program { arguments: Vec<String> },
}

/// The lines of YAML that the plugin's commands become.
#[derive(Default)]
struct Lines {
    rules: String,
    policy_clusters: String,
    host_clusters: String,
}

pub fn convert(config: &Value, site: &str) -> Result<Converted> {
    let (groups, components) = (section(config, "group_mapping")?, section(config, "components")?);
    let mut notes = vec!["fairsync also counts running jobs, and the part of an older job that lies in the window, so values will differ".to_owned()];
    notes.extend((components.len() > 1).then(|| {
        "a record that lacks one of the components is left out, where the plugin used the rest"
            .to_owned()
    }));
    let shared = shared_keys(config, components)?;
    let Lines { rules, policy_clusters, host_clusters } =
        commands(config, groups, &shared, &mut notes)?;
    let site = scalar(site);
    let names: String = groups.keys().map(|group| format!("  {}: {{}}\n", scalar(group))).collect();
    let everything = "  # The plugin counts every record, of whatever site_id.\n  all: {match: {group_id: {regex: '.'}}}\n";
    let auditor = &config["auditor"];
    let ledger = server(&auditor["addr"], number(auditor, "port", 8_000)?, &config["tls_config"]);
    let interval = Span::from_seconds(number(config, "frequency", 3_600)?);
    Ok(Converted {
        policy: format!(
            "version: 1\nsite: {site}\n\ngroups:\n{names}\nclusters:\n{everything}{policy_clusters}\nrules:\n{rules}"
        ),
        host: format!(
            "site: {site}\n# Your AUDITOR. After `fairsync migrate records`, name the new ledger here.\nledger: {ledger}\n\
             state_dir: state\npolicy: {{dir: policies}}\ninterval: {interval}\nmode: dry-run\nclusters:\n{host_clusters}"
        ),
        notes,
        next: "plan".to_owned(),
    })
}

fn section<'a>(config: &'a Value, key: &str) -> Result<&'a Section> {
    let found = config[key].as_object().filter(|map| !map.is_empty());
    found.ok_or(format!("`{key}` is missing or empty; is this the priority plugin's config?"))
}

/// What all rules have in common.
fn shared_keys(config: &Value, components: &Section) -> Result<String> {
    let window = number(config, "duration", 36_500 * 86_400).map(Span::from_seconds)?;
    let factors = components.iter().map(|(component, score)| {
        let score =
            score.as_str().map(|score| format!(", score: {}, default_score: 1", scalar(score)));
        format!("{{component: {}{}}}", scalar(component), score.unwrap_or_default())
    });
    let measure = factors.collect::<Vec<_>>().join(", ");
    let spread = if config["computation_mode"] == "FullSpread" { "    spread: full\n" } else { "" };
    let least = number(config, "min_priority", 0)?;
    let most = number(config, "max_priority", 1_024)?;
    Ok(format!(
        "    kind: contribution\n    contributed_on: all\n    window: {window}\n    measure: [{measure}]\n    p_min: {least}\n    p_max: {most}\n{spread}"
    ))
}

/// A rule for each command, and the clusters that they write to.
fn commands(
    config: &Value,
    groups: &Section,
    shared: &str,
    notes: &mut Vec<String>,
) -> Result<Lines> {
    let commands = config["commands"]
        .as_array()
        .map_or(vec![DEFAULT_COMMAND], |list| list.iter().filter_map(Value::as_str).collect());
    let (mut lines, mut slurm_settings) = (Lines::default(), Vec::new());
    for (line, number) in commands.into_iter().zip(1..) {
        let Command { target, object } = understand(line)?;
        let (cluster, set) = match target {
            Target::Slurm { setting } => {
                slurm_settings.push(setting);
                ("slurm".to_owned(), setting)
            }
            Target::Program { arguments } => {
                notes.push(format!("fairsync must read values back: write the program bin/observe-{number}, which prints `OBJECT VALUE` lines for `{line}`"));
                lines.policy_clusters += &format!("  command{number}: {{kind: command}}\n");
                lines.host_clusters += &format!(
                    "  command{number}:\n    allow: [priority]\n    settings:\n      priority: {{observe: [bin/observe-{number}], apply: {}}}\n",
                    Value::from(arguments)
                );
                (format!("command{number}"), "priority")
            }
        };
        let opt_in = if set.ends_with("tier") { "    allow_tier: true\n" } else { "" };
        lines.rules += &format!(
            "  - name: priority{number}\n{shared}    target: {cluster}\n    set: {set}\n{opt_in}    objects:\n"
        );
        for (group, arguments) in groups {
            let object = object_of(&object, group, arguments)?;
            check_size(&lines.rules)?;
            lines.rules += &format!("      {}: {}\n", scalar(group), scalar(&object));
        }
    }
    if !slurm_settings.is_empty() {
        lines.policy_clusters += "  slurm: {kind: slurm}\n";
        lines.host_clusters += &format!("  slurm: {{allow: [{}]}}\n", slurm_settings.join(", "));
    }
    Ok(lines)
}

fn object_of(template: &str, group: &str, arguments: &Value) -> Result<String> {
    let arguments = arguments.as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut object = filled(template, "{group}", group)?;
    for (argument, at) in arguments.zip(1_u32..) {
        object = filled(&object, &format!("{{{at}}}"), argument)?;
    }
    Ok(object)
}

/// An argument may hold further placeholders, so a name could double with each.
fn filled(name: &str, placeholder: &str, value: &str) -> Result<String> {
    const LONGEST: usize = 1_024;
    let growth = name.matches(placeholder).count() * value.len();
    if name.len() + growth > LONGEST {
        return Err(format!("a command names an object of more than {LONGEST} bytes"));
    }
    Ok(name.replace(placeholder, value))
}

fn understand(line: &str) -> Result<Command> {
    as_slurm_setting(line).or_else(|| as_program(line)).ok_or_else(|| {
        format!(
            "`{line}` cannot be converted: a command gets one object and its priority, and no quotes; wrap it in a script that does"
        )
    })
}

fn as_slurm_setting(line: &str) -> Option<Command> {
    let value_of = |key: &str| {
        let mut pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    };
    // Our own write would not carry a further word such as `cluster=other`.
    if line.split_whitespace().filter(|word| word.contains('=')).count() != 2 {
        return None;
    }
    let has = |wanted| line.split_whitespace().any(|word| word.rsplit('/').next() == Some(wanted));
    SLURM_COMMANDS.into_iter().find_map(|[program, word, object_key, value_key, setting]| {
        let object = value_of(object_key)?.to_owned();
        let is_it = has(program) && has(word) && value_of(value_key) == Some("{priority}");
        is_it.then_some(Command { target: Target::Slurm { setting }, object })
    })
}

fn as_program(line: &str) -> Option<Command> {
    let mut placeholders: BTreeSet<&str> =
        line.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect();
    let has_priority = placeholders.remove("priority");
    let [name] = Vec::from_iter(placeholders)[..] else { return None };
    if !has_priority || name.starts_with("resource") || line.contains(['"', '\'']) {
        return None;
    }
    let object = format!("{{{name}}}");
    let reword = |word: &str| word.replace(&object, "{object}").replace("{priority}", "{value}");
    let arguments = line.split_whitespace().map(reword).collect();
    Some(Command { target: Target::Program { arguments }, object })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slurm_command_with_further_settings_is_run_as_it_stands() {
        let target = |line: &str| understand(line).unwrap().target;
        let plain = "sacctmgr -i modify account name={1} set fairshare={priority}";
        assert!(matches!(target(plain), Target::Slurm { setting: "account.fairshare" }));
        let other = target(&plain.replace("set", "cluster=other set"));
        assert!(matches!(other, Target::Program { arguments } if arguments[5] == "cluster=other"));
    }
}
