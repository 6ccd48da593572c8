//! From lines to the cells of a row.

use csv_core::ReadFieldResult;

use crate::input::{Input, LONGEST};
use crate::{Result, malformed};

pub struct Splitter(csv_core::Reader);

impl Splitter {
    pub fn new(separator: char) -> Self {
        Self(csv_core::ReaderBuilder::new().delimiter(separator as u8).build())
    }

    /// The cells of the row that starts with `text`. A quoted cell may go on over further lines.
    pub fn row(&mut self, mut text: String, input: &mut Input) -> Result<Vec<String>> {
        let first = input.line;
        let (mut cells, mut cell, mut size) = (Vec::new(), Vec::new(), 0);
        loop {
            text.push('\n');
            size += text.len();
            let (mut rest, mut piece) = (text.as_bytes(), vec![0; text.len()]);
            while !rest.is_empty() {
                // A space before the opening quote would make the quote part of the value.
                while let ([b' ', behind @ ..], true) = (rest, cell.is_empty()) {
                    rest = behind;
                }
                let (outcome, read, written) = self.0.read_field(rest, &mut piece);
                rest = &rest[read..];
                cell.extend_from_slice(&piece[..written]);
                if let ReadFieldResult::Field { record_end } = outcome {
                    cells.push(String::from_utf8_lossy(&cell).trim().to_owned());
                    cell.clear();
                    if record_end {
                        return Ok(cells);
                    }
                }
            }
            text = (input.next_line()?.filter(|_| size <= LONGEST))
                .ok_or_else(|| malformed(first, "a quote opens here and never closes"))?;
        }
    }
}
