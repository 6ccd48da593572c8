//! The objects of a JSON file of any size: in an array, one a line, or back to back.

use crate::input::{Input, LONGEST, unreadable};
use crate::{Result, malformed};

/// What a format allows beyond plain objects of a record's size.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    /// The longest object, in bytes.
    pub longest: usize,
    /// Lines that start with `-` may stand between objects.
    pub has_banners: bool,
}

/// Finds where each object ends, so that records are parsed one at a time and placed by line.
#[derive(Default)]
struct Splitter {
    leeway: Leeway,
    in_banner: bool,
    object: Vec<u8>,
    first_line: u64,
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_array: bool,
}

/// Gives `take` the text of each JSON object, with its first line.
pub fn each_object(input: &mut Input, take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    each_object_with(input, Leeway { longest: LONGEST, has_banners: false }, take)
}

pub fn each_object_with(
    input: &mut Input,
    leeway: Leeway,
    mut take: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut splitter = Splitter { leeway, ..Splitter::default() };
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
                _ if self.in_banner => self.in_banner = byte != b'\n',
                b'-' if self.leeway.has_banners => self.in_banner = true,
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
        if self.object.len() > self.leeway.longest {
            return Err(self.unclosed(&format!("is longer than {} MiB", self.leeway.longest >> 20)));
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
