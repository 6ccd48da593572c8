//! Joining the lines of a row that line breaks in free text have split.

use super::columns::Shape;
use super::header::Header;
use super::layout::Layout;
use crate::Result;
use crate::input::{Input, LONGEST_WITH_TEXT};

/// How often a growing text that has enough cells is tried as a row.
const MOST_TRIES: usize = 100;
/// Lines that are held while it is open whether they belong to the row above.
const MOST_LINES: usize = 100_000;

/// Dumps are often joined end to end, each with its header.
pub fn repeated_header(line: &str) -> Option<Header> {
    // This spares most rows the search.
    let is_likely = line.contains("JobID") && line.trim_start().starts_with(char::is_alphabetic);
    is_likely.then(|| Header::alone(line)).flatten().filter(|header| header.names.len() >= 5)
}

/// The row that begins with `first`. Nothing if that is only a piece of free text.
pub fn whole_row(first: String, layout: &Layout, input: &mut Input) -> Result<Option<String>> {
    if !layout.has(Shape::FreeText) {
        return Ok(Some(first));
    }
    let (mut text, mut tries) = (first, 0);
    let (mut width, may_go_on) = (layout.width_of(&text), layout.may_begin_row(&text));
    loop {
        if width >= layout.width() && layout.is_row(&text) {
            return with_rest(text, layout, input).map(Some);
        }
        tries += usize::from(width >= layout.width());
        if !may_go_on || tries > MOST_TRIES || text.len() > LONGEST_WITH_TEXT {
            break;
        }
        let Some(next) = input.next_line()? else { break };
        let is_full = layout.width_of(&next) >= layout.width();
        if repeated_header(&next).is_some()
            || (is_full && (layout.has_job_id(&next) || layout.is_row(&next)))
        {
            input.give_back(next);
            break;
        }
        width += layout.width_of(&next) - 1;
        text = text + "\n" + &next;
    }
    // A damaged row is an error, and must not pass for text.
    let signs = [layout.has_job_id(&text), layout.has_time(&text), width >= layout.width()];
    Ok((signs.into_iter().filter(|&sign| sign).count() >= 2).then_some(text))
}

/// A row may have all its cells before its last free text has ended.
fn with_rest(row: String, layout: &Layout, input: &mut Input) -> Result<String> {
    let (mut rest, mut size) = (Vec::new(), row.len());
    while size <= LONGEST_WITH_TEXT && rest.len() < MOST_LINES {
        let Some(next) = input.next_line()? else { break };
        let is_job = || match layout.width_of(&next) >= layout.width() {
            true => layout.has_time(&next),
            false => layout.has_job_id(&next) && layout.has_time(&next),
        };
        if layout.may_begin_row(&next)
            || is_job()
            || next.starts_with("sacct: ")
            || repeated_header(&next).is_some()
        {
            input.give_back(next);
            break;
        }
        size += next.len();
        rest.push(next);
    }
    if rest.is_empty() {
        return Ok(row);
    }
    let joined = format!("{row}\n{}", rest.join("\n"));
    if layout.is_row(&joined) {
        return Ok(joined);
    }
    rest.into_iter().rev().for_each(|line| input.give_back(line));
    Ok(row)
}
