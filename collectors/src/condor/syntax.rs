//! The two spellings of an ad: JSON's `{"A": 1}`, and the ClassAd language's `[ A = 1 ]`.
//!
//! A value is taken apart only when it is asked for, so an odd one that nobody reads does no harm.

/// How HTCondor's JSON marks a value that is still to be worked out.
const EXPRESSION: (&str, &str) = ("/Expr(", ")/");

#[derive(Clone, Copy)]
pub enum Spelling {
    Json,
    ClassAd,
}

impl Spelling {
    /// A string without its quotes, an expression in HTCondor's marks, a nested ad as `-long` has it,
    /// and anything else as it is written. Nothing for a value that is undefined.
    pub fn value(self, written: &str) -> Option<String> {
        let is_one_of =
            |words: [&str; 2]| words.iter().any(|word| written.eq_ignore_ascii_case(word));
        if is_one_of(["null", "undefined"]) {
            return None;
        }
        let is_literal = written.parse::<f64>().is_ok()
            || is_one_of(["true", "false"])
            || written.starts_with(['[', '{']);
        Some(match (self, quoted(written)) {
            (Self::Json, Some(inner)) => serde_json::from_str(written).unwrap_or(inner.to_owned()),
            (Self::ClassAd, Some(inner)) => inner.replace("\\\"", "\""),
            (Self::ClassAd, None) if !is_literal => [EXPRESSION.0, written, EXPRESSION.1].concat(),
            (Self::Json, None) if written.starts_with('{') => nested_ad(written),
            (Self::Json | Self::ClassAd, None) => written.to_owned(),
        })
    }
}

/// So that one regular expression serves both spellings.
fn nested_ad(object: &str) -> String {
    let members = parts(within(object, '{', '}').unwrap_or_default(), b',').filter_map(json_member);
    let assigned = members.map(|(name, written)| {
        let text = serde_json::from_str::<String>(written).unwrap_or_default();
        format!("{name} = {}", expression(&text).unwrap_or(written))
    });
    format!("[ {} ]", Vec::from_iter(assigned).join("; "))
}

fn within(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// The text of a value that is an expression.
pub fn expression(value: &str) -> Option<&str> {
    value.strip_prefix(EXPRESSION.0)?.strip_suffix(EXPRESSION.1)
}

/// What is between the quotes, if the text is one string.
pub fn quoted(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('"')?.strip_suffix('"')?;
    inner.match_indices('"').all(|(at, _)| inner[..at].ends_with('\\')).then_some(inner)
}

/// The bytes outside strings, each with its place and with how many brackets are open after it.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, u8, isize)> {
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    text.bytes().enumerate().filter_map(move |(at, byte)| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'(' | b'[' | b'{' if !in_string => depth += 1,
            b')' | b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        (!in_string).then_some((at, byte, depth))
    })
}

/// How many more brackets the text opens than it closes.
pub fn opened(text: &str) -> isize {
    unquoted(text).last().map_or(0, |(_, _, depth)| depth)
}

/// The parts between the separators that are in no string or bracket, without empty ones.
pub fn parts(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let cuts = unquoted(text).filter(move |&(_, byte, depth)| byte == separator && depth == 0);
    let mut from = 0;
    cuts.map(|(at, ..)| at)
        .chain([text.len()])
        .map(move |to| text[std::mem::replace(&mut from, to + 1)..to].trim())
        .filter(|part| !part.is_empty())
}

/// The name and the written value of `Name = value`.
pub fn assignment(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    Some((name.trim().trim_matches('\''), value.trim()))
}

/// The name and the written value of `"Name": value`.
pub fn json_member(text: &str) -> Option<(&str, &str)> {
    let (colon, ..) = unquoted(text).find(|&(_, byte, _)| byte == b':')?;
    let value = text[colon + 1..].trim();
    // A second colon belongs to the next member, whose comma is missing.
    let is_alone = unquoted(value).all(|(_, byte, depth)| byte != b':' || depth > 0);
    Some((quoted(text[..colon].trim())?, value)).filter(|_| is_alone)
}

/// The value of `name`, in any case, if `ad` is a nested ad or a JSON object.
pub fn member(ad: &str, name: &str) -> Option<String> {
    let ad = expression(ad).unwrap_or(ad).trim();
    let is_it = |(key, _): &(&str, &str)| key.eq_ignore_ascii_case(name);
    match within(ad, '{', '}') {
        Some(inner) => {
            Spelling::Json.value(parts(inner, b',').filter_map(json_member).filter(is_it).last()?.1)
        }
        None => {
            let members = parts(within(ad, '[', ']')?, b';').filter_map(assignment);
            Spelling::ClassAd.value(members.filter(is_it).last()?.1)
        }
    }
}
