//! Ads as `-long` prints them, and as history files hold them: one attribute a line.

use super::ad::{Ad, Wanted};
use super::syntax::{Spelling, assignment, opened};
use crate::input::{Input, unreadable};
use crate::{Result, malformed};

/// What the tools print between ads.
pub fn is_banner(line: &str) -> bool {
    ["***", "-- ", "Total for "].iter().any(|start| line.starts_with(start))
}

/// An attribute whose value may go on in the next line.
struct Attribute {
    line: u64,
    name: String,
    value: String,
    open_brackets: isize,
    is_in_string: bool,
}

/// Whether a string that is open at the start of `text` ends in it. Its last character may be a
/// lone backslash, so a quote at the end of the line always counts.
fn ends_string(text: &str) -> bool {
    text.ends_with('"') || text.match_indices('"').any(|(at, _)| !text[..at].ends_with('\\'))
}

impl Attribute {
    /// A lone backslash upsets the count of brackets, so the layout has to agree.
    fn goes_on_in(&self, line: &str) -> bool {
        let is_nested = self.open_brackets > 0 && self.value.starts_with(['[', '{']);
        let looks_like_it =
            line.starts_with([' ', '\t', ']', '}']) || self.value.ends_with(['[', '{', ';', ',']);
        self.is_in_string || (is_nested || self.value.is_empty()) && looks_like_it
    }
}

struct Reader<'a, E> {
    wanted: &'a Wanted,
    emit: E,
    /// With its first line.
    ad: Option<(u64, Ad)>,
    attribute: Option<Attribute>,
}

/// Gives `emit` each ad, with its first line.
pub fn each_ad(
    input: &mut Input,
    wanted: &Wanted,
    emit: impl FnMut(u64, Ad) -> Result<()>,
) -> Result<()> {
    let mut reader = Reader { wanted, emit, ad: None, attribute: None };
    let (mut bytes, mut number) = (Vec::new(), 0);
    // An Environment may be longer than any other format's line. The input bounds a whole ad.
    while input.bytes().read_until(b'\n', &mut bytes).map_err(|why| unreadable(number + 1, &why))?
        > 0
    {
        let text = String::from_utf8_lossy(&bytes);
        let text = text.strip_suffix('\n').unwrap_or(&text);
        for line in text.strip_suffix('\r').unwrap_or(text).split('\r') {
            number += 1;
            reader.take(number, line.trim_matches(['\u{feff}', '\u{1a}']).trim_end())?;
        }
        bytes.clear();
    }
    match reader.attribute.as_ref().filter(|last| last.is_in_string) {
        Some(last) => {
            Err(malformed(last.line, "a quote opens here and never closes; is the file cut short?"))
        }
        None => reader.end_attribute().end_ad(),
    }
}

impl<E: FnMut(u64, Ad) -> Result<()>> Reader<'_, E> {
    fn take(&mut self, number: u64, line: &str) -> Result<()> {
        if let Some(attribute) = self.attribute.as_mut().filter(|last| last.goes_on_in(line)) {
            attribute.open_brackets += opened(line);
            attribute.is_in_string &= !ends_string(line);
            attribute.value.extend((!attribute.value.is_empty()).then_some('\n'));
            attribute.value += line.trim_start();
            return Ok(());
        }
        self.end_attribute();
        if line.is_empty() || is_banner(line.trim_start()) {
            return self.end_ad();
        }
        let (name, value) = assignment(line).ok_or_else(|| {
            malformed(number, "expected `Attribute = value`, as `condor_history -long` prints")
        })?;
        self.attribute = Some(Attribute {
            line: number,
            name: name.to_owned(),
            value: value.to_owned(),
            open_brackets: opened(value),
            is_in_string: value.strip_prefix('"').is_some_and(|rest| !ends_string(rest)),
        });
        Ok(())
    }

    fn end_attribute(&mut self) -> &mut Self {
        if let Some(Attribute { line, name, value, .. }) = self.attribute.take() {
            let (_, ad) = self.ad.get_or_insert_with(|| (line, Ad::default()));
            ad.set(self.wanted, &name, &value, Spelling::ClassAd);
        }
        self
    }

    fn end_ad(&mut self) -> Result<()> {
        self.ad.take().map_or(Ok(()), |(line, ad)| (self.emit)(line, ad))
    }
}
