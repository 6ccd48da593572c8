//! The manual against the argument parser. Only the binary has that, so this is its unit test.

#[path = "flags.rs"]
mod flags;
#[path = "page.rs"]
mod page;

use std::collections::BTreeSet;

use clap::{Command, CommandFactory, Parser};
use page::{assert_none, differences, listed, pages};

use crate::Cli;

fn root() -> Command {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    root
}

/// The commands that people run, each with its words, such as `migrate records`.
fn commands(parent: &Command) -> Vec<(String, Command)> {
    let shown = parent.get_subcommands().filter(|command| !command.is_hide_set());
    let each = shown.flat_map(|command| {
        let name = command.get_name();
        let inner =
            commands(command).into_iter().map(|(words, inner)| (format!("{name} {words}"), inner));
        if command.has_subcommands() {
            inner.collect()
        } else {
            vec![(name.to_owned(), command.clone())]
        }
    });
    each.collect()
}

/// The arguments of each call of fairsync in a script.
fn calls(script: &str) -> Vec<Vec<String>> {
    let ends_call = |word: &&str| {
        ["|", "||", "&", "&&", ";"].contains(word)
            || word.trim_start_matches('2').starts_with(['>', '<'])
    };
    let mut calls = Vec::new();
    for line in script.replace("\\\n", " ").replace("; ", " ; ").lines() {
        let words = shlex::split(line).unwrap_or_default();
        assert!(!words.is_empty() || !line.trim().starts_with("fairsync"), "an open quote: {line}");
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let found = words.split(ends_call).filter_map(arguments);
        calls.extend(found.map(|words| words.iter().map(|word| word.to_string()).collect()));
    }
    calls
}

fn arguments<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    match words {
        ["sudo" | "runuser", "-u", _, rest @ ..]
        | ["sudo" | "exec" | "env" | "if" | "until" | "while" | "--", rest @ ..] => arguments(rest),
        [variable, rest @ ..] if variable.contains('=') => arguments(rest),
        ["cargo", "run", rest @ ..] => rest.splitn(2, |word| *word == "--").nth(1),
        [program, rest @ ..] if program.rsplit('/').next() == Some("fairsync") => Some(rest),
        _ => None,
    }
}

#[test]
fn calls_are_found_where_fairsync_is_the_program() {
    let script = "a | fairsync one \\\n 'x y' > out # no\nsudo -u fairsync fairsync two; cargo run -q -- three
        A=1 exec /usr/bin/fairsync four\nsudo systemctl start fairsync\nsudo -u fairsync ls /etc/fairsync";
    assert_eq!(calls(script), [&["one", "x y"][..], &["two"], &["three"], &["four"]]);
}

#[test]
fn the_parser_accepts_every_command_that_is_not_run() {
    let blocks = pages().into_iter().flat_map(|page| page.blocks);
    let unrun = blocks.filter(|block| block.kind == "sh");
    assert_none(unrun.flat_map(|block| {
        calls(&block.text).into_iter().filter_map(move |words| {
            let error = Cli::try_parse_from([vec!["fairsync".to_owned()], words].concat()).err();
            error.filter(clap::Error::use_stderr).map(|error| format!("{}: {error}", block.place))
        })
    }));
}

/// A span in the text may leave out or stand in for values, so only its names are checked.
#[test]
fn the_text_names_only_commands_and_flags_that_exist() {
    let root = root();
    let all = commands(&root);
    let takes = |command: &Command, flag: &str| {
        command.get_arguments().any(|arg| arg.get_long() == Some(flag))
    };
    let is_sound = |span: &str| {
        let call = span.strip_prefix("fairsync ");
        let words = call.unwrap_or(span).to_owned() + " ";
        let named = all.iter().find(|(name, _)| words.starts_with(&format!("{name} ")));
        let first = words.split(' ').next().unwrap_or_default();
        let own = words.split(" | ").next().unwrap_or_default().split([' ', '[', ']']);
        let mut flags = own.filter_map(|word| word.strip_prefix("--"));
        match named {
            Some((_, command)) => flags.all(|flag| takes(command, flag)),
            None => {
                call.is_none()
                    || !first.starts_with(char::is_lowercase)
                    || root.find_subcommand(first).is_some()
            }
        }
    };
    let spans = pages().into_iter().flat_map(|page| page.spans);
    let wrong = spans.filter(|(_, span)| !is_sound(span));
    assert_none(wrong.map(|(place, span)| format!("{place}: no such command or flag: `{span}`")));
}

#[test]
fn the_reference_has_every_command_and_no_other() {
    let name = |span: String| {
        let words = span.split(' ').take_while(|word| word.starts_with(char::is_lowercase));
        words.collect::<Vec<_>>().join(" ")
    };
    let named: BTreeSet<_> = listed("commands").into_iter().flatten().map(name).collect();
    let real = commands(&root()).into_iter().map(|(name, _)| name).collect();
    assert_none(differences("docs/reference/commands.md", &named, &real));
}

#[test]
fn the_page_of_flags_is_current() {
    let (path, current) =
        (page::repository().join("docs/reference/flags.md"), flags::page(&commands(&root())));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|committed| committed == current);
    assert!(is_current, "run: UPDATE_DOCS=1 cargo test --bins manual");
}
