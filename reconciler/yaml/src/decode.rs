//! From a file's bytes to its text.

use crate::{Diagnostic, Document, LARGEST_FILE, Place};

/// A YAML file's text, from UTF-8 or, as Windows tools save it, UTF-16.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, Box<Diagnostic>> {
    if bytes.len() > LARGEST_FILE {
        return Err(Document::too_large(name).into());
    }
    let (encoding, mark) = encoding_rs::Encoding::for_bom(bytes).unwrap_or((encoding_rs::UTF_8, 0));
    let (text, damaged) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if !damaged {
        return Ok(text.into_owned());
    }
    let found = text.lines().zip(1..).find_map(|(text, line)| {
        let column = text.chars().position(|c| c == '\u{fffd}')? + 1;
        let text = fairsync_model::text::excerpt(text, 200);
        Some(Place { file: name.to_owned(), line, column, length: 1, text })
    });
    let place = found.unwrap_or_else(|| Place::whole(name));
    Err(Diagnostic::error(place, "this character is not UTF-8", "save the file with that encoding")
        .into())
}
