//! Makes `docs/reference/flags.md` from the argument parser.

use clap::{Arg, Command};

const HEAD: &str = "# Flags

This page is generated from the argument parser. `fairsync COMMAND --help` and the man pages give each
flag's meaning and default, and [commands](commands.md) says how they fit together.
";
/// Flags that this many commands have are listed once.
const SHARED_FROM: usize = 8;

pub fn page(commands: &[(String, Command)]) -> String {
    let usages = |command: &Command| {
        let shown =
            command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help");
        Vec::from_iter(shown.map(usage))
    };
    let all = Vec::from_iter(commands.iter().map(|(name, command)| (&**name, usages(command))));
    let takers = |flag: &String| {
        let takers = all.iter().filter(|(_, flags)| flags.contains(flag));
        Vec::from_iter(takers.map(|(name, _)| *name))
    };
    let mut shared: Vec<(Vec<&str>, Vec<&str>)> = Vec::new();
    let mut own = String::new();
    for (name, flags) in &all {
        let mut line = vec![*name];
        for flag in flags {
            let names = takers(flag);
            if names.len() < SHARED_FROM {
                line.push(flag);
            } else if names[0] == *name {
                match shared.iter_mut().find(|(others, _)| *others == names) {
                    Some((_, flags)) => flags.push(flag),
                    None => shared.push((names, vec![flag])),
                }
            }
        }
        own += &format!("- `{}`\n", line.join(" "));
    }
    let rows = shared.iter().map(|(names, flags)| {
        let names = if names.len() == all.len() { "All".to_owned() } else { names.join(", ") };
        format!("| `{}` | {names} |\n", flags.join(" "))
    });
    let rows: String = rows.collect();
    format!(
        "{HEAD}\n## Shared\n\n| Flags | Commands |\n| --- | --- |\n{rows}\n## By command\n\n{own}"
    )
}

/// Like `[--to TIME]`.
fn usage(arg: &Arg) -> String {
    let name = arg.get_value_names().and_then(<[_]>::first).map(ToString::to_string);
    let name = name.unwrap_or_else(|| arg.get_id().as_str().to_uppercase());
    let value = arg.get_action().takes_values().then_some(name);
    let long = arg.get_long().map(|long| format!("--{long}"));
    let usage = Vec::from_iter([long, value].into_iter().flatten()).join(" ");
    if arg.is_required_set() { usage } else { format!("[{usage}]") }
}
