//! What the formats with a header line share.

use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, MILLION, Meta};

use crate::input::{Input, checked};
use crate::{Result, malformed};

/// Title lines that may stand above a header.
pub const MOST_TITLE_LINES: u64 = 50;

pub struct Header {
    pub separator: char,
    /// As written, without quotes and outer spaces.
    pub names: Vec<String>,
}

/// `Start Time`, `start-time` and `START_TIME` are one column.
pub fn normal(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// Skips title lines up to the header.
pub fn seek_header<H>(
    input: &mut Input,
    detect: fn(&str) -> Option<H>,
    expected: &str,
) -> Result<H> {
    while let Some(line) = input.next_line()?.filter(|_| input.line <= MOST_TITLE_LINES) {
        if let Some(header) = detect(&line) {
            return Ok(header);
        }
    }
    Err(malformed(1, format!("no header line; {expected}")))
}

impl Header {
    /// Reads `line` as a header if, with one of the usual separators, it has a column of each kind.
    pub fn detect(line: &str, needed: &[&[&str]]) -> Option<Self> {
        ['|', ',', ';', '\t'].into_iter().find_map(|separator| {
            let name = |cell: &str| cell.trim().trim_matches('"').trim().to_owned();
            let header = Self { separator, names: line.split(separator).map(name).collect() };
            needed.iter().all(|names| header.find(names).is_some()).then_some(header)
        })
    }

    /// The column of the first of `names` that is there.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|found| normal(found) == *name))
    }

    pub fn is_blank(&self, line: &str) -> bool {
        line.chars().all(|c| c == self.separator || c == '"' || c.is_whitespace())
    }
}

/// A count, also as `8.0` or `1.2E+03`. Three digits after a point or comma may be a thousands group.
pub fn whole(text: &str, what: &str) -> std::result::Result<i64, String> {
    let shown = excerpt(text, 40);
    let is_group =
        |digits: &str| digits.len() == 3 && digits.bytes().all(|digit| digit.is_ascii_digit());
    if text.rsplit_once(['.', ',']).is_some_and(|(_, digits)| is_group(digits)) {
        return Err(format!(
            "{what} `{shown}` may be a fraction or hold a thousands separator; write plain digits"
        ));
    }
    let number = Decimal::from_any_notation(&text.replace(',', "."));
    let number = number.filter(|number| number.is_whole() && *number >= Decimal::ZERO);
    number
        .and_then(|number| i64::try_from(number.millionths() / MILLION).ok())
        .ok_or_else(|| format!("{what} `{shown}` is not a whole number of 0 or more"))
}

/// Meta from the entries that have a value.
pub fn meta<'a>(
    entries: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> std::result::Result<Meta, String> {
    let present = entries.into_iter().filter(|(_, value)| !value.is_empty());
    present
        .map(|(key, value)| Ok((checked(key)?.to_owned(), vec![checked(value)?.to_owned()])))
        .collect()
}

/// The same in place. Nothing is allocated if `old` came from the same keys, and they are in order.
pub fn refill(old: &mut Meta, entries: &[(&str, &str)]) -> std::result::Result<(), String> {
    let present = || entries.iter().copied().filter(|(_, value)| !value.is_empty());
    let mut slots = old.iter_mut();
    for (key, new) in present() {
        match slots.next().map(|(known, values)| (known == key, &mut values[..])) {
            Some((true, [value])) if value == new => {}
            Some((true, [value])) => checked(new)?.clone_into(value),
            _ => return meta(present()).map(|new| *old = new),
        }
    }
    if slots.next().is_some() {
        *old = meta(present())?;
    }
    Ok(())
}
