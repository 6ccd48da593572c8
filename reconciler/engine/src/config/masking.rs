//! A secret that was written into the host config by mistake must not be quoted into a log.
//!
//! Nobody can tell a secret by its looks, so a value is quoted only under a key that is known to
//! take none.

use std::collections::BTreeSet;

use fairsync_yaml::{Diagnostic, Place};
use serde_json::Value;

const MASK: char = '*';
/// Keys under which a secret might be put.
const TEMPTING: [&str; 14] = [
    "apply",
    "auth",
    "cert_file",
    "env",
    "file",
    "key_file",
    "observe",
    "password",
    "ssh_key",
    "token",
    "tokens",
    "username",
    "webhook",
    "webhook_secret",
];

/// Masks the lines of `text` that `diagnostics` quote, and what their messages repeat of them.
pub fn mask(diagnostics: &mut [Diagnostic], text: &str) {
    if diagnostics.is_empty() {
        return;
    }
    let lines = masked_lines(text);
    for Diagnostic { place, other, message, .. } in diagnostics {
        let underlined = |line: &str| {
            line.chars().skip(place.column.saturating_sub(1)).take(place.length).collect::<String>()
        };
        let before = underlined(&place.text);
        let line = lines.get(place.line.wrapping_sub(1));
        if line.is_some_and(|line| underlined(line).starts_with(MASK)) {
            *message = without_quote_of(before.trim_matches(['"', '\'']), message);
        }
        for place in [Some(place), other.as_mut()].into_iter().flatten() {
            let masked = lines.get(place.line.wrapping_sub(1)).map_or("", String::as_str);
            let pairs = place.text.chars().zip(masked.chars());
            place.text = pairs.map(|(own, new)| if new == MASK { MASK } else { own }).collect();
        }
    }
}

/// A key that stands in place of its path would be quoted by the error for a missing file.
pub fn pasted_key(file: &str, text: &str) -> Option<Diagnostic> {
    let is_it = |line: &str| line.split('#').next().is_some_and(|code| code.contains("-----BEGIN"));
    let place = Place { line: text.lines().position(is_it)? + 1, ..Place::whole(file) };
    let hint = "put it in a file, and give that file's path";
    Some(Diagnostic::error(place, "a key or certificate cannot stand here", hint))
}

/// A message may have cut the value short, or undone its escapes, so only its start is compared.
fn without_quote_of(value: &str, message: &str) -> String {
    let start: String = value.chars().take_while(|&c| c != '\\' && c != '\'').take(8).collect();
    let parts = message.split('`').enumerate();
    let parts =
        parts.map(|(n, part)| if n % 2 == 1 && part.starts_with(&start) { "…" } else { part });
    parts.collect::<Vec<_>>().join("`")
}

/// Each keeps its length, so that columns stay true. This reads faulty YAML too.
fn masked_lines(text: &str) -> Vec<String> {
    let mut harmless = BTreeSet::new();
    add_keys(&super::schema(), &mut harmless);
    harmless.retain(|key| !TEMPTING.contains(&key.as_str()));
    let mut is_under_harmless = false;
    let mut mask_line = |line: &str| {
        let (mut masked, mut is_comment) = (String::new(), false);
        for piece in line.split_inclusive(ends_word) {
            let word = piece.trim_end_matches(ends_word);
            is_comment |= word.starts_with('#');
            let key = word.strip_suffix(':').map(|key| key.trim_matches(['"', '\'']));
            let is_shown = match key.filter(|key| key.chars().all(is_of_name)) {
                _ if is_comment => false,
                Some(key) => {
                    is_under_harmless = harmless.contains(key);
                    true
                }
                None if ["-", "none"].contains(&word) => true,
                None => {
                    // A URL may have a user or a query, and what follows may be the rest of it.
                    is_under_harmless &= !word.contains(['=', '?']) && !word.contains(":/");
                    is_under_harmless && !word.contains('@')
                }
            };
            masked.extend(word.chars().map(|c| if is_shown { c } else { MASK }));
            masked += &piece[word.len()..];
        }
        masked
    };
    let text = text.replace("\r\n", "\n");
    text.split_terminator(['\n', '\r']).map(&mut mask_line).collect()
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || "{}[],".contains(c)
}

fn is_of_name(c: char) -> bool {
    c.is_alphanumeric() || "_-.".contains(c)
}

fn add_keys(schema: &Value, keys: &mut BTreeSet<String>) {
    keys.extend(schema["properties"].as_object().into_iter().flat_map(|all| all.keys().cloned()));
    let below = schema.as_object().into_iter().flat_map(|all| all.values());
    below.chain(schema.as_array().into_iter().flatten()).for_each(|part| add_keys(part, keys));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_of_harmless_keys_are_shown() {
        let text = "mode: dryrun # was: x\npolicy: {git: https://t@h/p, branch: main, api_key: a b}\ntoken:\n  - cd";
        assert_eq!(
            masked_lines(text),
            [
                "mode: dryrun * **** *",
                "policy: {git: *************, branch: main, api_key: * *}",
                "token:",
                "  - **"
            ]
        );
    }
}
