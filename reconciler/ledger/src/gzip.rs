//! Texts that are stored compressed.

use std::io::{self, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

pub fn packed(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(text).and_then(|()| packer.finish())
}

pub fn unpacked(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(GzDecoder::new(bytes))
}
