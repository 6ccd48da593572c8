//! The output of `sacct --parsable2`, with its header line.

mod columns;
mod fields;
mod header;
mod job;
mod layout;
mod lines;
mod steps;
pub mod tres;

use fairsync_model::Record;

use crate::input::{Input, LONGEST_WITH_TEXT};
use crate::table::seek_header;
use crate::{Entry, Options, Output, Result, malformed};
pub use columns::FREE_TEXT;
use columns::Shape;
pub use fields::milliseconds;
use header::{FIXED_WIDTH, NEEDS_HEADER, complaint};
pub use header::{Header, why_unreadable};
pub use job::{Field, Row, STEP};
pub use layout::Layout;
pub use steps::Steps;

const UNCLEAR: &str = "a delimiter in free text hides which cell is which; dump without JobName and Comment, or with --json";

/// A job waits for its steps, which follow it.
struct Waiting {
    line: u64,
    job: Record,
    steps: Steps,
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let first = seek_header(input, Header::detect, NEEDS_HEADER)?;
    let mut layout = begin(&first, input, options)?;
    let mut waiting = None;
    while let Some(text) = input.next_line()? {
        let line = input.line;
        if let Some(problem) = complaint(&text) {
            return Err(malformed(line, problem));
        } else if layout.is_blank(&text) || text.starts_with("sacct: ") {
            continue;
        } else if let Some(again) = lines::repeated_header(&text) {
            layout = begin(&again, input, options)?;
            continue;
        }
        let text = lines::whole_row(text, &layout, input)?;
        let Some(text) = text else {
            output
                .emit(line, Entry::Skipped("the rest of a job's free text, after a line break"))?;
            continue;
        };
        let cells = layout.cells(&text).ok_or_else(|| malformed(line, misfit(&text, &layout)))?;
        let row = layout.row(&cells);
        if row.is_step() {
            let job = waiting.as_mut().filter(|job: &&mut Waiting| job.steps.owns(&row));
            job.into_iter().for_each(|job| job.steps.add(&row));
            output.emit(line, Entry::Skipped(STEP))?;
            continue;
        }
        release(waiting.take(), output)?;
        let entry =
            if layout.is_clear(&cells) { row.entry(options) } else { Ok(Entry::Skipped(UNCLEAR)) };
        match entry.map_err(|problem| malformed(line, problem))? {
            Entry::Record(job) => waiting = Some(Waiting { line, job, steps: Steps::of(&row) }),
            skipped @ Entry::Skipped(_) => output.emit(line, skipped)?,
        }
    }
    release(waiting, output)
}

/// The layout of the rows under a header that has just been read.
fn begin<'o>(header: &Header, input: &mut Input, options: &'o Options) -> Result<Layout<'o>> {
    let line = input.line;
    let layout = Layout::new(header, options);
    if layout.as_ref().is_ok_and(|layout| layout.has(Shape::FreeText) || layout.has(Shape::List)) {
        input.longest_line = LONGEST_WITH_TEXT;
    }
    if header.delimiter.trim_matches(' ').is_empty() {
        let next = input.next_line()?;
        if next.as_ref().is_some_and(|next| next.starts_with('-'))
            || header.names.iter().filter(|name| name.is_empty()).count() > 1
        {
            return Err(malformed(line, FIXED_WIDTH));
        }
        next.into_iter().for_each(|next| input.give_back(next));
    }
    layout.map_err(|problem| malformed(line, problem))
}

fn misfit(text: &str, layout: &Layout) -> String {
    let (found, expected) = (layout.width_of(text), layout.width());
    let cause = if found < expected {
        "is the dump cut short?"
    } else {
        "does a value hold the delimiter, or is it from a dump with other columns?"
    };
    format!("the row has {found} cells, and the header {expected}; {cause}")
}

fn release(waiting: Option<Waiting>, output: &mut Output) -> Result<()> {
    let Some(Waiting { line, mut job, steps }) = waiting else { return Ok(()) };
    steps.complete(&mut job);
    output.emit(line, Entry::Record(job))
}
