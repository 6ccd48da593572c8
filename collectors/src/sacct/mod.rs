//! The output of `sacct --parsable2`, with its header line.
//!
//! sacct escapes nothing, so a job's name may hold separators and line breaks. Columns left of the
//! first free-text column are counted from the left, and those right of the last from the right.

mod fields;
mod job;

use std::ops::RangeInclusive;

use fairsync_model::Record;

use crate::input::{Input, LONGEST};
use crate::table::{Header, normal};
use crate::{Entry, Options, Output, Result, malformed};
pub use job::Columns;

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

pub fn header(line: &str) -> Option<Header> {
    Header::detect(line, &[&["jobid", "jobidraw"]]).filter(|header| header.names.len() > 1)
}

struct Layout {
    header: Header,
    columns: Columns,
    /// From the first free-text column to the last.
    free_text: Option<RangeInclusive<usize>>,
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let first = Header::seek(input, header, "run `sacct --parsable2` without --noheader")?;
    let mut layout = Layout::new(first, options, input.line)?;
    // A job waits for its steps, which follow it and hold its peak memory.
    let mut waiting: Option<(u64, Record)> = None;
    while let Some(text) = input.next_line()? {
        let line = input.line;
        if layout.header.is_blank(&text) {
            continue;
        }
        // Dumps are often joined end to end, each with its header.
        let again = Some(&text).filter(|text| text.contains("JobID")).and_then(|text| header(text));
        if let Some(again) = again.and_then(|again| Layout::new(again, options, line).ok()) {
            layout = again;
            continue;
        }
        let text = layout.complete(text, input)?;
        let entry = layout.entry(&text, options, waiting.as_mut().map(|(_, job)| job));
        match entry.map_err(|problem| malformed(line, problem))? {
            Entry::Record(job) if layout.columns.has_peaks() || waiting.is_some() => {
                if let Some((line, job)) = waiting.replace((line, job)) {
                    output.emit(line, Entry::Record(job))?;
                }
            }
            entry => output.emit(line, entry)?,
        }
    }
    waiting.map_or(Ok(()), |(line, job)| output.emit(line, Entry::Record(job)))
}

impl Layout {
    fn new(header: Header, options: &Options, line: u64) -> Result<Self> {
        let is_free = |name: &String| FREE_TEXT.contains(&&*normal(name));
        let ends =
            header.names.iter().position(is_free).zip(header.names.iter().rposition(is_free));
        let columns = Columns::new(&header, options).map_err(|problem| malformed(line, problem))?;
        Ok(Self { columns, free_text: ends.map(|(first, last)| first..=last), header })
    }

    fn width(&self, text: &str) -> usize {
        text.matches(self.header.separator).count() + 1
    }

    /// Joins the lines of a row that a line break in free text has split.
    fn complete(&self, mut text: String, input: &mut Input) -> Result<String> {
        let Some(free_text) = &self.free_text else { return Ok(text) };
        let mut width = self.width(&text);
        while (free_text.start() + 1..self.header.names.len()).contains(&width)
            && text.len() < LONGEST
        {
            let Some(next) = input.next_line()? else { break };
            let cells: Vec<&str> = next.split(self.header.separator).collect();
            if cells.len() >= self.header.names.len() && self.columns.has_job_id(&cells) {
                input.give_back(next);
                break;
            }
            width += self.width(&next) - 1;
            text = text + "\n" + &next;
        }
        Ok(text)
    }

    fn entry(
        &self,
        text: &str,
        options: &Options,
        last_job: Option<&mut Record>,
    ) -> std::result::Result<Entry, String> {
        let mut cells: Vec<&str> = text.split(self.header.separator).map(str::trim).collect();
        let (found, expected) = (cells.len(), self.header.names.len());
        match &self.free_text {
            _ if found == expected => {}
            Some(free_text) if found > expected => {
                if self.columns.reads_within(free_text) {
                    return Ok(Entry::Skipped(
                        "a separator in free text hides which cell is which; dump without JobName and Comment",
                    ));
                }
                cells.drain(*free_text.start()..free_text.start() + found - expected);
            }
            Some(free_text) if self.may_be_rest_of_text(free_text, &cells) => {
                return Ok(Entry::Skipped("the rest of a job's free text, after a line break"));
            }
            _ => {
                return Err(format!(
                    "the row has {found} cells, and the header {expected}; is the dump cut short?"
                ));
            }
        }
        if let Some(job) = last_job {
            self.columns.add_step(&cells, job);
        }
        self.columns.entry(&cells, options)
    }

    /// A short line continues the row above if that ended in free text, unless it starts as a job.
    fn may_be_rest_of_text(&self, free_text: &RangeInclusive<usize>, cells: &[&str]) -> bool {
        let named_after =
            self.header.names[free_text.end() + 1..].iter().any(|name| !name.is_empty());
        !named_after && (cells.len() < 3 || !self.columns.has_job_id(cells))
    }
}
