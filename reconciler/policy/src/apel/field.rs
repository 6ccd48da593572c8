//! The text fields of an APEL record, and where each comes from.

use std::fmt;

use fancy_regex::{Regex, RegexBuilder};
use indexmap::IndexMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    GlobalUserName,
    Vo,
    VoGroup,
    VoRole,
    SubmitHost,
}

impl Field {
    pub const ALL: [Self; 5] =
        [Self::GlobalUserName, Self::Vo, Self::VoGroup, Self::VoRole, Self::SubmitHost];

    pub fn name(self) -> &'static str {
        match self {
            Self::GlobalUserName => "GlobalUserName",
            Self::Vo => "VO",
            Self::VoGroup => "VOGroup",
            Self::VoRole => "VORole",
            Self::SubmitHost => "SubmitHost",
        }
    }

    pub fn is_required(self) -> bool {
        matches!(self, Self::Vo | Self::SubmitHost)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Value(String),
    Meta { key: String, pick: Pick, decodes: bool },
}

/// What is taken of a meta value.
#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    Whole,
    Pattern(Pattern),
    /// By issuer, without a slash at its end.
    Issuers(IndexMap<String, String>),
    /// The first prefix that fits wins.
    Prefixes(Vec<(String, String)>),
}

/// A regular expression that may look behind and ahead.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    /// It is compiled in parts, each of which may take `size` bytes.
    pub fn new(text: &str, size: usize) -> Result<Self, String> {
        let built =
            RegexBuilder::new(text).backtrack_limit(100_000).delegate_size_limit(size).build();
        built.map(Self).map_err(|error| error.to_string())
    }

    pub(crate) fn most_parts(text: &str) -> usize {
        1 + text.matches(['(', '|', '\\']).count()
    }

    /// The first group of the first match, or all of it if the pattern has no group. It fails on a
    /// text that takes too long.
    pub fn find<'t>(&self, text: &'t str) -> Result<Option<&'t str>, String> {
        let found = self.0.captures(text).map_err(|error| error.to_string())?;
        let group = usize::from(self.0.captures_len() > 1);
        Ok(found.and_then(|groups| groups.get(group)).map(|part| part.as_str()))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// Says why a message cannot hold this value. The format has no escaping, and SSM reads only ASCII.
pub fn check_text(text: &str) -> Result<(), &'static str> {
    if text.is_empty() || ["none", "null"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        Err("reads as no value")
    } else if !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        Err("is not printable ASCII")
    } else if text.contains("%%") {
        Err("holds `%%`, which ends a record")
    } else if text.len() > 255 {
        Err("is longer than 255 characters")
    } else if text.trim() != text {
        Err("has a space at one end")
    } else {
        Ok(())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, pick, decodes) = match self {
            Self::Value(value) => return write!(f, "\"{value}\""),
            Self::Meta { key, pick, decodes } => (key, pick, decodes),
        };
        write!(f, "from {key}{}", if *decodes { "" } else { " undecoded" })?;
        let (what, pairs): (_, Vec<_>) = match pick {
            Pick::Whole => return Ok(()),
            Pick::Pattern(pattern) => return write!(f, " by /{}/", pattern.0.as_str()),
            Pick::Issuers(issuers) => ("issuer", issuers.iter().collect()),
            Pick::Prefixes(prefixes) => ("prefix", prefixes.iter().map(|(a, b)| (a, b)).collect()),
        };
        let pairs: Vec<_> = pairs.iter().map(|(from, to)| format!("{from} is {to}")).collect();
        write!(f, " by {what} ({})", pairs.join(", "))
    }
}
