//! A list of records that comes in pieces: an array, lines, or objects back to back.

use fairsync_model::Record;
use fairsync_model::text::excerpt;

/// With all that stands between it and the record before.
const LARGEST_RECORD: usize = 1 << 20;

#[derive(Default)]
pub struct RecordStream {
    /// What came after the last whole record.
    pending: Vec<u8>,
}

fn is_between(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b"[,]".contains(byte)
}

impl RecordStream {
    /// The records that `piece` completes.
    pub fn push(&mut self, piece: &[u8]) -> Result<Vec<Record>, String> {
        self.pending.extend_from_slice(piece);
        let (mut records, mut used) = (Vec::new(), 0);
        while let Some(start) = self.pending[used..].iter().position(|byte| !is_between(byte)) {
            let mut rest = &self.pending[used + start..];
            // A number that is cut after its point would not pass for one that is unfinished.
            if rest.starts_with(b"{") {
                rest = &rest[..=rest.iter().rposition(|byte| *byte == b'}').unwrap_or(0)];
            }
            let mut objects = serde_json::Deserializer::from_slice(rest).into_iter();
            match objects.next() {
                Some(Ok(record)) => records.push(record),
                Some(Err(error)) if !error.is_eof() => {
                    return Err(excerpt(&error.to_string(), 200));
                }
                _ => break,
            }
            used += start + objects.byte_offset();
        }
        self.pending.drain(..used);
        if self.pending.len() > LARGEST_RECORD {
            return Err(format!("none ends within {} MiB", LARGEST_RECORD >> 20));
        }
        Ok(records)
    }

    /// Whether the list may end here.
    pub fn is_whole(&self) -> bool {
        self.pending.iter().all(is_between)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_be_cut_anywhere() {
        let list = br#"[{"record_id":"}","x":-1.5e3,"components":[],"start_time":"2026-01-01T00:00:00Z"}]"#;
        let mut stream = RecordStream::default();
        let found = list.chunks(1).flat_map(|byte| stream.push(byte).unwrap()).count();
        assert_eq!((found, stream.is_whole()), (1, true));
    }
}
