//! sacct's columns: which of them are read, and what their cells look like.

use super::fields;
use super::job::{Field, is_unset};
use crate::table::normal;
use crate::{Options, times};

/// Users write these, and sacct escapes neither a delimiter nor a line break in them.
pub const FREE_TEXT: [&str; 12] = [
    "jobname",
    "comment",
    "admincomment",
    "systemcomment",
    "workdir",
    "submitline",
    "constraints",
    "container",
    "extra",
    "stdin",
    "stdout",
    "stderr",
];

/// Names and expressions that seldom hold a delimiter, but may.
const LOOSE_NAMES: [&str; 5] = ["wckey", "licenses", "reservation", "mcslabel", "reason"];

/// Of two names for one field, the preferred one comes first.
const READ: [(&str, Field, Shape); 22] = [
    ("jobidraw", Field::RawId, Shape::Id),
    ("jobid", Field::Id, Shape::Id),
    ("account", Field::Account, Shape::Account),
    ("alloccpus", Field::Cores, Shape::Number),
    ("ncpus", Field::Cores, Shape::Number),
    ("start", Field::Start, Shape::Time),
    ("end", Field::End, Shape::Time),
    ("elapsedraw", Field::Elapsed, Shape::Duration),
    ("elapsed", Field::Elapsed, Shape::Duration),
    ("cluster", Field::Cluster, Shape::Account),
    ("state", Field::State, Shape::State),
    ("user", Field::User, Shape::Name),
    ("partition", Field::Partition, Shape::List),
    ("qos", Field::Qos, Shape::Name),
    ("alloctres", Field::Tres, Shape::Tres),
    ("totalcpu", Field::CpuTime, Shape::Duration),
    ("tresusageintot", Field::Usage, Shape::Tres),
    ("maxrss", Field::MaxRss, Shape::Number),
    ("ntasks", Field::Tasks, Shape::Number),
    ("submit", Field::Submit, Shape::Time),
    ("timelimit", Field::Limit, Shape::Duration),
    ("timelimitraw", Field::LimitMinutes, Shape::Duration),
];

/// Columns that only help to tell which cell is which.
const UNREAD: [(Shape, &[&str]); 6] = [
    (Shape::Time, &["eligible"]),
    (
        Shape::Duration,
        &[
            "exitcode",
            "derivedexitcode",
            "cputime",
            "cputimeraw",
            "suspended",
            "usercpu",
            "systemcpu",
        ],
    ),
    (
        Shape::Number,
        &[
            "nnodes",
            "allocnodes",
            "reqnodes",
            "reqcpus",
            "uid",
            "gid",
            "priority",
            "associd",
            "dbindex",
        ],
    ),
    (Shape::Tres, &["reqtres"]),
    (Shape::List, &["nodelist", "flags"]),
    (Shape::Name, &["reqmem"]),
];

const STATES: [&str; 24] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "COMPLETING",
    "CONFIGURING",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PENDING",
    "PREEMPTED",
    "REQUEUED",
    "REQUEUE_FED",
    "REQUEUE_HOLD",
    "RESIZING",
    "RESV_DEL_HOLD",
    "REVOKED",
    "RUNNING",
    "SIGNALING",
    "SPECIAL_EXIT",
    "STAGE_OUT",
    "STOPPED",
    "SUSPENDED",
    "TIMEOUT",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    FreeText,
    Id,
    Time,
    Duration,
    Number,
    State,
    Tres,
    /// Partitions, nodes or flags, with commas.
    List,
    Name,
    /// A name that every row has.
    Account,
    /// What follows the last delimiter of `--parsable`.
    Nothing,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub field: Option<Field>,
    pub shape: Shape,
}

/// Each name that tells a header of sacct's from other text.
pub fn known_names() -> impl Iterator<Item = &'static str> {
    let unread = UNREAD.iter().flat_map(|(_, names)| names.iter().copied());
    READ.iter().map(|(name, ..)| *name).chain(FREE_TEXT).chain(LOOSE_NAMES).chain(unread)
}

pub fn columns(names: &[String]) -> Vec<Column> {
    let names: Vec<String> = names.iter().map(|name| normal(name)).collect();
    let mut columns: Vec<_> =
        names.iter().map(|name| Column { field: None, shape: shape(name) }).collect();
    for (name, field, _) in READ {
        let is_taken = columns.iter().any(|column| column.field == Some(field));
        if let Some(index) = names.iter().position(|found| found == name).filter(|_| !is_taken) {
            columns[index].field = Some(field);
        }
    }
    columns
}

fn shape(name: &str) -> Shape {
    let read = READ.iter().find(|read| read.0 == name).map(|read| read.2);
    let unread = UNREAD.iter().find(|unread| unread.1.contains(&name)).map(|unread| unread.0);
    match read.or(unread) {
        Some(shape) => shape,
        None if FREE_TEXT.contains(&name) || LOOSE_NAMES.contains(&name) => Shape::FreeText,
        None if name.starts_with("tresusage") => Shape::Tres,
        None if name.is_empty() => Shape::Nothing,
        None => Shape::Unknown,
    }
}

impl Shape {
    pub fn fits(self, cell: &str, options: &Options) -> bool {
        let has_digit_first = cell.starts_with(|c: char| c.is_ascii_digit());
        let is_name = |text: &str| !text.contains(|c: char| c.is_whitespace() || "=|".contains(c));
        match self {
            Self::FreeText => true,
            Self::Unknown => !cell.contains('='),
            Self::Id => has_digit_first && is_name(cell),
            Self::Time => is_unset(cell) || times::parse(cell, options).is_ok(),
            Self::Duration => {
                matches!(cell, "" | "INVALID" | "UNLIMITED" | "Partition_Limit")
                    || fields::milliseconds(cell).is_some()
            }
            Self::Number => cell.is_empty() || fields::mebibytes(cell).is_some(),
            Self::State => match cell.split_once(" by ") {
                Some((state, user)) => STATES.contains(&state) && user.parse::<i64>().is_ok(),
                None => STATES.contains(&cell),
            },
            Self::Tres => {
                let is_entry =
                    |entry: &str| entry.split_once('=').is_some_and(|(name, _)| is_name(name));
                cell.is_empty() || cell.split(',').all(is_entry)
            }
            Self::List => cell == "None assigned" || is_name(cell),
            Self::Name => is_name(cell),
            Self::Account => !cell.is_empty() && is_name(cell),
            Self::Nothing => cell.is_empty(),
        }
    }

    /// Whether Slurm's own values hold `delimiter`.
    pub fn holds(self, delimiter: &str) -> bool {
        matches!(
            (self, delimiter),
            (Self::Tres | Self::List, ",") | (Self::State | Self::List, " ")
        )
    }
}

impl Column {
    /// Whether the column tells a row from other text, however odd the other cells are.
    pub fn is_anchor(self) -> bool {
        use Field::{Cores, End, Id, RawId, Start};
        self.field.is_some_and(|field| [RawId, Id, Start, End, Cores].contains(&field))
    }

    /// Whether a job's usage is in doubt if this cell is.
    pub fn decides_usage(self) -> bool {
        use Field::{Account, Cluster, Elapsed, State};
        self.is_anchor()
            || self.field.is_some_and(|field| [Account, Cluster, Elapsed, State].contains(&field))
    }
}
