//! From lines to the cells of a row.

use crate::input::{Input, LONGEST};
use crate::{Result, malformed};

pub struct Splitter {
    separator: char,
    parser: csv_core::Reader,
}

impl Splitter {
    pub fn new(separator: char) -> Self {
        let mut builder = csv_core::ReaderBuilder::new();
        Self { separator, parser: builder.delimiter(separator as u8).build() }
    }

    /// The cells of the row that starts with `text`. A quoted cell may go on over further lines.
    pub fn row(&mut self, mut text: String, input: &mut Input) -> Result<Vec<String>> {
        let first = input.line;
        let (mut bytes, mut ends, mut size) = (Vec::new(), Vec::new(), 0);
        loop {
            // A space before the opening quote would make it part of the value.
            text = text
                .replace(&format!("{} \"", self.separator), &format!("{}\"", self.separator))
                + "\n";
            size += text.len();
            let (used, ended) = (bytes.len(), ends.len());
            bytes.resize(used + text.len() + 1, 0);
            ends.resize(ended + text.len() + 1, 0);
            let (outcome, _, written, cells) =
                self.parser.read_record(text.as_bytes(), &mut bytes[used..], &mut ends[ended..]);
            bytes.truncate(used + written);
            ends.truncate(ended + cells);
            if outcome == csv_core::ReadRecordResult::Record {
                let starts = [0].into_iter().chain(ends.iter().copied());
                let cell =
                    |(start, &end)| String::from_utf8_lossy(&bytes[start..end]).trim().to_owned();
                return Ok(starts.zip(&ends).map(cell).collect());
            }
            text = (input.next_line()?.filter(|_| size <= LONGEST))
                .ok_or_else(|| malformed(first, "a quote opens here and never closes"))?;
        }
    }
}
