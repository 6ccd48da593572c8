//! How numbers and outside text appear in sentences.

use crate::{Decimal, MILLION};

/// `412300.5` as `412,300.5`.
pub fn grouped(number: impl ToString) -> String {
    let text = number.to_string();
    let first = usize::from(text.starts_with('-'));
    let point = text.find('.').unwrap_or(text.len());
    let mut out = String::new();
    for (index, character) in text.char_indices() {
        if index > first && index < point && (point - index).is_multiple_of(3) {
            out.push(',');
        }
        out.push(character);
    }
    out
}

/// Amount-seconds as amount-hours, with as many decimals as a small figure needs.
pub fn hours(seconds: Decimal) -> String {
    let millionths = seconds.millionths() / 3_600;
    let grain = match millionths / MILLION {
        1_000.. => MILLION,
        1.. => MILLION / 100,
        _ => 100,
    };
    grouped(Decimal::from_millionths((millionths + grain / 2) / grain * grain))
}

/// `1 record`, `2 records`.
pub fn count(number: impl ToString, noun: &str) -> String {
    let number = grouped(number);
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// The start of a revision's id, which is enough to tell it from others.
pub fn short(revision: &str) -> &str {
    revision.get(..8).unwrap_or(revision)
}

/// The first few of `items`, and how many more there are.
pub fn some_of<T: AsRef<str>>(items: &[T]) -> String {
    const SHOWN: usize = 5;
    let named: Vec<&str> = items.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match items.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// A file's text without the byte order mark that some editors put first.
pub fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Outside text made safe for one line of a terminal: control characters are spelled out.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || reorders(character) {
            out.extend(character.escape_default());
        } else {
            out.push(character);
        }
    }
    out
}

/// Printable text of at most `most` characters, and an ellipsis if more was there.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_grouped_and_rounded() {
        assert_eq!(grouped("-123456.7891"), "-123,456.7891");
        assert_eq!(hours(Decimal::whole(412_300 * 3_600 + 1_800)), "412,301");
        assert_eq!(hours(Decimal::whole(5_400)), "1.5");
        assert_eq!(hours(Decimal::whole(9)), "0.0025");
    }

    #[test]
    fn escape_sequences_stay_text() {
        assert_eq!(printable("a\x1b[2J\nb"), "a\\u{1b}[2J\\nb");
    }
}
