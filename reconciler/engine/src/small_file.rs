//! Files that are read whole and are never large: keys, certificates and lists of them.

use std::io::{Error, Read, Result};
use std::path::Path;

const LARGEST: usize = 2 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LARGEST as u64 + 1).read_to_end(&mut bytes)?;
    whole(bytes)
}

/// Refuses what a bounded read has cut off.
pub(crate) fn whole(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if bytes.len() > LARGEST {
        return Err(Error::other(format!("it is larger than {} MiB", LARGEST >> 20)));
    }
    Ok(bytes)
}
