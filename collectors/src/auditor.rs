//! AUDITOR's JSON: an array of records, one a line, or back to back as its server sends them.

use fairsync_model::text::excerpt;
use fairsync_model::{Record, SITE_ID};

use crate::input::{Input, LONGEST, unreadable};
use crate::{Entry, Options, Output, Result, malformed};

/// Finds where each object ends, so that records are parsed one at a time and placed by line.
#[derive(Default)]
struct Splitter {
    object: Vec<u8>,
    first_line: u64,
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_array: bool,
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    each_object(input, |line, object| {
        let mut record = parse(line, object)?;
        if let Some(site) = &options.site_id {
            record.meta.insert(SITE_ID.to_owned(), vec![site.clone()]);
        }
        output.emit(line, Entry::Record(record))
    })
}

/// Gives `take` the text of each JSON object, with its first line.
pub fn each_object(
    input: &mut Input,
    mut take: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut splitter = Splitter::default();
    let mut line = 1;
    loop {
        let buffer = input.bytes().fill_buf().map_err(|error| unreadable(line, &error))?;
        if buffer.is_empty() {
            return splitter.finish(line);
        }
        for &byte in buffer {
            if splitter.push(byte, line)? {
                take(splitter.first_line, &splitter.object)?;
            }
            line += u64::from(byte == b'\n');
        }
        let taken = buffer.len();
        input.bytes().consume(taken);
    }
}

impl Splitter {
    /// Whether `byte` completes an object.
    fn push(&mut self, byte: u8, line: u64) -> Result<bool> {
        if self.depth == 0 {
            match byte {
                b'{' => (self.first_line, self.depth) = (line, 1),
                b'[' if !self.in_array => self.in_array = true,
                b']' if self.in_array => self.in_array = false,
                b',' | b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => {
                    let found = byte.escape_ascii();
                    return Err(malformed(
                        line,
                        format!("expected a record, which starts with `{{`, but found `{found}`"),
                    ));
                }
            }
            self.object.clear();
            self.object.push(byte);
            return Ok(false);
        }
        self.object.push(byte);
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            b'{' if !self.in_string => self.depth += 1,
            b'}' if !self.in_string => self.depth -= 1,
            _ => {}
        }
        if self.object.len() > LONGEST {
            return Err(self.unclosed("is longer than 1 MiB"));
        }
        Ok(self.depth == 0)
    }

    /// A missing quote or brace shows late, so the object's own line is the useful one.
    fn unclosed(&self, how: &str) -> crate::Error {
        malformed(
            self.first_line,
            format!(
                "the record that starts here {how}; is a quote or a `}}` missing, or the file cut short?"
            ),
        )
    }

    fn finish(&self, line: u64) -> Result<()> {
        match (self.depth, self.in_array) {
            (0, false) => Ok(()),
            (0, true) => Err(malformed(line, "the array has no `]`; is the file cut short?")),
            _ => Err(self.unclosed("never ends")),
        }
    }
}

fn parse(first_line: u64, object: &[u8]) -> Result<Record> {
    serde_json::from_slice(object).map_err(|error| {
            let text = error.to_string();
            let cause = excerpt(text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause), 200);
            let line = first_line + (error.line() as u64).saturating_sub(1);
            malformed(line, format!(
                "not an AUDITOR record: {cause}; it needs record_id, components with whole amounts, and times with a zone such as 2026-01-15T10:00:00Z"
            ))
        })
}
