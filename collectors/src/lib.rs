//! Sources and file formats that yield accounting records. Each streams, in bounded memory.

mod auditor;
mod condor;
mod csv;
mod input;
mod job;
pub mod live;
mod mapping;
mod objects;
mod sacct;
mod slurm_json;
mod swf;
mod table;
mod times;

use std::io::Read;
use std::ops::ControlFlow;

use fairsync_model::{InvalidRecord, Record};

pub use chrono_tz::Tz;
pub use job::{UnusableJob, UnusableJob as Odd};
pub use sacct::milliseconds as slurm_milliseconds;
pub use sacct::tres::component_of_tres;
pub use times::DateOrder;

use input::{BytesSinceEntry, Input};
use table::MOST_TITLE_LINES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Auditor,
    Sacct,
    Condor,
    Swf,
    Csv,
    /// `sacct --json`, or slurmrestd's jobs of slurmdbd.
    SlurmJson,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Told from the content when absent.
    pub format: Option<Format>,
    /// Replaces the `site_id` that the file gives.
    pub site_id: Option<String>,
    /// The zone of times that name none. Default: UTC.
    pub timezone: Option<Tz>,
    pub date_order: Option<DateOrder>,
    /// The file's name without its directory; absent for standard input.
    pub file_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Record(Record),
    /// A well-formed row that is not usage, and why.
    Skipped(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{problem}")]
    Malformed { line: u64, problem: String },
    #[error("the reader was told to stop")]
    Stopped,
}

pub type Result<T> = std::result::Result<T, Error>;

fn malformed(line: u64, problem: impl Into<String>) -> Error {
    Error::Malformed { line, problem: problem.into() }
}

/// Hands each entry of a file to `sink`, with its line. The file may be gzipped.
pub fn read(
    source: impl Read,
    options: &Options,
    sink: &mut dyn FnMut(u64, Entry) -> ControlFlow<()>,
) -> Result<()> {
    read_into(source, options, &mut |line, entry| sink(line, entry).map_continue(|()| None))
}

/// The same for a reader that keeps no entry, so that the next may be written over it.
pub fn lend(
    source: impl Read,
    options: &Options,
    visit: &mut dyn FnMut(u64, &Entry) -> ControlFlow<()>,
) -> Result<()> {
    read_into(source, options, &mut |line, entry| {
        visit(line, &entry).map_continue(|()| Some(entry))
    })
}

/// Takes an entry, and may give it back.
type Sink<'a> = &'a mut dyn FnMut(u64, Entry) -> ControlFlow<(), Option<Entry>>;

fn read_into(source: impl Read, options: &Options, sink: Sink) -> Result<()> {
    let mut output = Output { sink, since_entry: BytesSinceEntry::default(), spent: None };
    let mut input = Input::open(source, output.since_entry.clone())?;
    match options.format.map_or_else(|| detect(&mut input), Ok)? {
        Format::Auditor => auditor::read(&mut input, options, &mut output),
        Format::Sacct => sacct::read(&mut input, options, &mut output),
        Format::SlurmJson => slurm_json::read(&mut input, options, &mut output),
        Format::Condor => condor::read(&mut input, options, &mut output),
        Format::Swf => swf::read(&mut input, options, &mut output),
        Format::Csv => csv::read(&mut input, options, &mut output),
    }
}

fn detect(input: &mut Input) -> Result<Format> {
    let head = input.peek_lines()?;
    let first = head.iter().map(|line| line.trim()).find(|line| !line.is_empty());
    // No records at all, which is how AUDITOR writes an empty list.
    let Some(first) = first else { return Ok(Format::Auditor) };
    let is_auditor = head.iter().any(|line| line.contains("\"record_id\""));
    // A job's own words, further down, may look like any format.
    if sacct::Header::alone(first).is_some() && csv::header(first).is_none() {
        Ok(Format::Sacct)
    } else if first.starts_with(';') && head.iter().any(|line| swf::start_time(line).is_some()) {
        Ok(Format::Swf)
    } else if slurm_json::is_characteristic(&head) {
        Ok(Format::SlurmJson)
    } else if !is_auditor && head.iter().any(|line| condor::is_characteristic(line)) {
        Ok(Format::Condor)
    } else if first.starts_with(['[', '{']) {
        Ok(Format::Auditor)
    } else if head.iter().any(|line| csv::header(line).is_some()) {
        Ok(Format::Csv)
    } else if head
        .iter()
        .take(MOST_TITLE_LINES as usize)
        .any(|line| sacct::Header::detect(line).is_some())
    {
        Ok(Format::Sacct)
    } else if head.iter().any(|line| swf::is_characteristic(line)) {
        Ok(Format::Swf)
    } else if let Some(problem) = sacct::why_unreadable(first) {
        Err(malformed(1, problem))
    } else {
        Err(malformed(
            1,
            "cannot tell the format; expected AUDITOR JSON, `sacct --parsable2` with its header line, `sacct --json`, HTCondor's job ads, SWF, or CSV with the columns group_id, cores, start_time and stop_time",
        ))
    }
}

struct Output<'a> {
    sink: Sink<'a>,
    since_entry: BytesSinceEntry,
    /// The last entry, if the sink has no more use for it.
    spent: Option<Entry>,
}

impl Output<'_> {
    fn emit(&mut self, line: u64, entry: Entry) -> Result<()> {
        let entry = match &entry {
            Entry::Record(record) => match record.validate() {
                Ok(()) => entry,
                // AUDITOR stores such records, so its exports hold them.
                Err(InvalidRecord::StopsBeforeStart) => Entry::Skipped("stops before it starts"),
                Err(invalid) => {
                    return Err(malformed(line, format!("the record is not valid: {invalid}")));
                }
            },
            Entry::Skipped(_) => entry,
        };
        self.since_entry.set(0);
        self.spent = (self.sink)(line, entry).continue_value().ok_or(Error::Stopped)?;
        Ok(())
    }
}
