//! YAML for people to read.

use std::fmt::Display;

use fairsync_model::text::printable;
use fairsync_yaml::scalar;

const WIDTH: usize = 96;

/// Each line of `text`, after `prefix`.
pub fn prefixed(prefix: &str, text: &str) -> String {
    let line = |line: &str| format!("{}{line}\n", if line.is_empty() { "" } else { prefix });
    text.lines().map(line).collect()
}

/// A key with `body` below it. Nothing if that is empty.
pub fn section(key: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("{}:\n{}", scalar(key), prefixed("  ", body))
    }
}

pub fn entries(all: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>) -> String {
    all.into_iter().map(|(key, value)| format!("{}: {value}\n", scalar(key.as_ref()))).collect()
}

pub fn list(all: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    all.into_iter().map(|item| format!("- {}\n", scalar(item.as_ref()))).collect()
}

/// A paragraph, or an item of a list. It may quote a cluster, which must not be able to end the comment.
pub fn comment(text: &str) -> String {
    let mut lines = Vec::<String>::new();
    let hanging = if text.starts_with("- ") { "#  " } else { "#" };
    for word in printable(text).split_whitespace() {
        let is_first = lines.is_empty();
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("{} {word}", if is_first { "#" } else { hanging })),
        }
    }
    lines.join("\n") + "\n"
}
