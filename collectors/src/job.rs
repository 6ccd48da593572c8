//! A job as its source shows it.

use std::collections::BTreeMap;

use fairsync_model::{Record, hostlist};

/// Several times the nodes of the largest machines.
const MOST_NODES: usize = 1_000_000;

pub struct Job {
    /// With the meta and components that every job of its source has.
    pub record: Record,
    /// The source's own fields, by lower-case name.
    pub fields: BTreeMap<String, String>,
    pub nodes: Nodes,
}

pub enum Nodes {
    /// Empty if it is not known.
    One(String),
    /// One for each slot, as far as they are known.
    Several(Vec<String>),
    /// Slurm's host list, or words such as `None assigned`.
    List(String),
}

impl Nodes {
    pub fn names(&self) -> Result<Vec<String>, String> {
        match self {
            Self::One(name) => Ok(Vec::from_iter((!name.is_empty()).then(|| name.clone()))),
            Self::Several(names) => Ok(names.clone()),
            Self::List(words) if words.contains(' ') || words.starts_with('(') => Ok(Vec::new()),
            Self::List(list) => hostlist::expand_up_to(list, MOST_NODES)
                .map_err(|why| format!("its NodeList cannot be read: {why}")),
        }
    }
}

/// Text that a user may have chosen, cut to what a record takes, so that none can void its job.
pub fn meta_value(text: &str) -> Option<String> {
    let value: String = text.chars().filter(|&c| c != '\0').take(256).collect();
    (!value.trim().is_empty()).then_some(value)
}

/// A job that cannot be made into a record.
#[derive(Debug)]
pub struct UnusableJob {
    pub id: String,
    pub reason: String,
    pub body: String,
}
