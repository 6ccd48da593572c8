//! The terms on which the owners of a pool's nodes share them.

use std::collections::BTreeSet;
use std::fmt;

use fairsync_model::{Decimal, glob_matches, hostlist};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub nodes: Nodes,
    pub rate: Rate,
    /// The guests' names in the pool.
    pub guests: BTreeSet<String>,
}

/// The part of its cores that an owner shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    Fixed(Decimal),
    /// What the owner's own jobs do not need, within these bounds.
    Dynamic {
        min: Decimal,
        max: Decimal,
    },
}

/// Names and patterns in lower case. Each may be a node's full name, or its first label.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nodes {
    pub names: BTreeSet<String>,
    pub patterns: Vec<String>,
}

/// How closely an owner names a node. The closest one owns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Pattern,
    ShortName,
    FullName,
}

impl Nodes {
    pub fn claim(&self, node: &str) -> Option<Claim> {
        let short = hostlist::short_name(node);
        let fits = |pattern: &String| glob_matches(pattern, node) || glob_matches(pattern, short);
        if self.names.contains(node) {
            Some(Claim::FullName)
        } else if self.names.contains(short) {
            Some(Claim::ShortName)
        } else {
            self.patterns.iter().any(fits).then_some(Claim::Pattern)
        }
    }
}

impl fmt::Display for Nodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = (!self.names.is_empty()).then(|| hostlist::compress(&self.names));
        f.write_str(&names.into_iter().chain(self.patterns.clone()).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(rate) => rate.fmt(f),
            Self::Dynamic { min, max } => write!(f, "{min} to {max} by demand"),
        }
    }
}
