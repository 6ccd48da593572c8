//! Makes `docs/flags.md` from the argument parser.

use clap::{Arg, Command};

const HEAD: &str = "# Flags

This page is generated from the argument parser. [Commands](commands.md) says how they fit together.
";
/// A flag that this many commands have alike is listed once.
const SHARED_FROM: usize = 4;

pub fn page(commands: &[(String, Command)]) -> String {
    let rows: Vec<(&str, Vec<String>)> = commands
        .iter()
        .map(|(name, command)| {
            let shown =
                command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help");
            (&**name, shown.map(row).collect())
        })
        .collect();
    let (mut shared, mut own) = (Vec::new(), String::new());
    for (name, of_command) in &rows {
        let mut table = String::new();
        for row in of_command {
            let users = rows.iter().filter(|(_, other)| other.contains(row));
            let line = match Vec::from_iter(users.map(|(name, _)| *name)) {
                users if users.len() < SHARED_FROM => {
                    table += &format!("{row}\n");
                    continue;
                }
                users if users.len() == rows.len() => format!("{row} All |\n"),
                users => format!("{row} {} |\n", users.join(", ")),
            };
            if !shared.contains(&line) {
                shared.push(line);
            }
        }
        if !table.is_empty() {
            own += &format!("\n## `{name}`\n\n| Argument | Meaning |\n| --- | --- |\n{table}");
        }
    }
    format!(
        "{HEAD}\n## Shared\n\n| Flag | Meaning | Commands |\n| --- | --- | --- |\n{}{own}",
        shared.concat()
    )
}

fn row(arg: &Arg) -> String {
    let takes_value = arg.get_action().takes_values();
    let name = arg.get_value_names().and_then(<[_]>::first).map(ToString::to_string);
    let value = takes_value.then(|| name.unwrap_or_else(|| arg.get_id().as_str().to_uppercase()));
    let short = arg.get_short().map(|short| format!("-{short},"));
    let long = arg.get_long().map(|long| format!("--{long}"));
    let usage: Vec<_> = [short, long, value].into_iter().flatten().collect();

    let mut facts = Vec::from_iter(arg.get_help().map(ToString::to_string));
    let values: Vec<_> =
        arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    facts.extend((!values.is_empty()).then(|| format!("One of {}", values.join(", "))));
    let default = arg.get_default_values().first().filter(|_| takes_value);
    facts.extend(default.map(|value| format!("Default: `{}`", value.display())));
    facts.extend(arg.get_env().map(|name| format!("Or set `{}`", name.display())));
    facts.extend(arg.is_required_set().then(|| "Required".to_owned()));
    let meaning =
        facts.join(". ").replace(" [default: ", ". Default: ").replace("[default: ", "Default: ");
    format!("| `{}` | {} |", usage.join(" "), meaning.replace(']', "").replace('|', "\\|"))
}
