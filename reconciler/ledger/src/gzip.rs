//! Texts that are stored compressed.

use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::{Error, Result};

pub fn packed(text: &[u8]) -> Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(text).and_then(|()| packer.finish()).map_err(Error::io("cannot compress"))
}

/// For what the ledger holds.
pub fn unpacked(stored: &[u8]) -> Result<String> {
    io::read_to_string(GzDecoder::new(stored)).map_err(|error| Error::Damaged(error.to_string()))
}

pub fn read(path: &Path) -> io::Result<String> {
    io::read_to_string(GzDecoder::new(std::fs::File::open(path)?))
}
