//! A file as people save it (gzip, byte order mark, UTF-16, any line ending) as plain lines.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::{Result, malformed};

/// The longest line or record, in bytes.
pub const LONGEST: usize = 1 << 20;
/// The same where a row holds what Slurm lets grow past that: a submit line, a list of nodes.
pub const LONGEST_WITH_TEXT: usize = 16 << 20;
/// How much is looked at to tell the format and to find a header.
const HEAD: u64 = 64 << 10;
/// Blanks and comments in one stretch. A spreadsheet's million empty rows fit; a gzip bomb does not.
const LONGEST_GAP: usize = 32 << 20;

/// The bytes that were read since the last entry.
pub type BytesSinceEntry = Rc<Cell<usize>>;

struct Watched<R>(R, BytesSinceEntry);

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() > LONGEST_GAP {
            return Err(io::Error::other(format!("{} MiB hold no record", LONGEST_GAP >> 20)));
        }
        self.0.read(buffer).inspect(|length| self.1.update(|since_entry| since_entry + length))
    }
}

pub struct Input<'a> {
    bytes: Box<dyn BufRead + 'a>,
    /// The number of the line last taken.
    pub line: u64,
    /// In bytes.
    pub longest_line: usize,
    given_back: VecDeque<String>,
    after_return: bool,
}

impl<'a> Input<'a> {
    pub fn open(mut source: impl Read + 'a, since_entry: BytesSinceEntry) -> Result<Self> {
        let mut magic = Vec::new();
        source.by_ref().take(6).read_to_end(&mut magic).map_err(|error| unreadable(1, &error))?;
        let packers: [(&[u8], _); 4] = [
            (b"PK\x03\x04", "zip or xlsx"),
            (b"\xfd7zXZ", "xz"),
            (b"BZh", "bzip2"),
            (b"\x28\xb5\x2f\xfd", "zstd"),
        ];
        if let Some((_, name)) = packers.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(malformed(
                1,
                format!("this is a {name} file; give it as plain text or gzip"),
            ));
        }
        let is_gzip = magic.starts_with(b"\x1f\x8b");
        let source = Cursor::new(magic).chain(source);
        let plain: Box<dyn Read> =
            if is_gzip { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) };
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
        let bytes = Box::new(BufReader::with_capacity(64 << 10, Watched(decoded, since_entry)));
        Ok(Self {
            bytes,
            line: 0,
            longest_line: LONGEST,
            given_back: VecDeque::new(),
            after_return: false,
        })
    }

    /// The first lines, which stay to be read.
    pub fn peek_lines(&mut self) -> Result<Vec<String>> {
        let mut head = Vec::new();
        let outcome = self.bytes.by_ref().take(HEAD).read_to_end(&mut head);
        let text = String::from_utf8_lossy(&head).replace("\r\n", "\n");
        let lines: Vec<String> = text.split(['\n', '\r']).map(str::to_owned).collect();
        outcome.map_err(|error| unreadable(lines.len() as u64, &error))?;
        let rest = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
        self.bytes = Box::new(Cursor::new(head).chain(rest));
        Ok(lines)
    }

    /// The next line. Bytes that are not UTF-8 become U+FFFD, which [`checked`] refuses.
    pub fn next_line(&mut self) -> Result<Option<String>> {
        self.line += 1;
        if let Some(line) = self.given_back.pop_front() {
            return Ok(Some(line));
        }
        let mut line = Vec::new();
        loop {
            let buffer = self.bytes.fill_buf().map_err(|error| unreadable(self.line, &error))?;
            if std::mem::take(&mut self.after_return) && buffer.first() == Some(&b'\n') {
                self.bytes.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let (taken, at_end) = (end.unwrap_or(buffer.len()), buffer.is_empty());
            line.extend_from_slice(&buffer[..taken]);
            self.after_return = buffer.get(taken) == Some(&b'\r');
            self.bytes.consume(taken + usize::from(end.is_some()));
            if line.len() > self.longest_line {
                return Err(malformed(
                    self.line,
                    format!(
                        "the line is longer than {} MiB; is this the right file?",
                        self.longest_line >> 20
                    ),
                ));
            }
            if end.is_some() || at_end {
                let is_line = end.is_some() || !line.is_empty();
                self.line -= u64::from(!is_line);
                let mut text = String::from_utf8(line)
                    .unwrap_or_else(|odd| String::from_utf8_lossy(odd.as_bytes()).into_owned());
                // Joined files have marks in the middle, and DOS ends one with ^Z.
                text.truncate(text.trim_end_matches('\u{1a}').len());
                text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
                return Ok(is_line.then_some(text));
            }
        }
    }

    /// Makes `line` the next line again.
    pub fn give_back(&mut self, line: String) {
        self.line -= 1;
        self.given_back.push_front(line);
    }

    /// For formats that are not made of lines.
    pub fn bytes(&mut self) -> &mut (dyn BufRead + 'a) {
        &mut *self.bytes
    }
}

pub fn unreadable(line: u64, error: &io::Error) -> crate::Error {
    malformed(line, format!("cannot read on: {error}; is the file cut short or damaged?"))
}

/// Refuses text that was not UTF-8, because a name read in the wrong encoding matches nothing.
pub fn checked(text: &str) -> std::result::Result<&str, String> {
    if !text.is_ascii() && text.contains('\u{fffd}') {
        let shown = fairsync_model::text::excerpt(text, 40);
        return Err(format!("`{shown}` is not UTF-8; save the file with that encoding"));
    }
    Ok(text)
}
