//! Reading a file whole, up to a limit. Configs, keys and certificates all have the same one.

use std::fs::File;
use std::io::{Error, ErrorKind, Read, Result};
use std::path::Path;

use fairsync_yaml::LARGEST_FILE;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_within(path, LARGEST_FILE)
}

/// Like [`read`], but no pipe is opened, which could wait for ever.
pub fn read_regular(path: &Path) -> Result<Vec<u8>> {
    check_regular(path).and_then(|()| read(path))
}

/// Reads one byte past the limit at most, which is enough for a parser to refuse the file.
pub fn read_start(path: &Path) -> Result<Vec<u8>> {
    check_regular(path)?;
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A whole file or pipe, unless it is longer than `most` bytes.
pub fn read_within(path: &Path, most: usize) -> Result<Vec<u8>> {
    let too_large =
        || Error::new(ErrorKind::FileTooLarge, format!("it is larger than {} MiB", most >> 20));
    let mut file = File::open(path)?;
    if file.metadata()?.len() > most as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut piece) = (Vec::new(), vec![0; 64 << 10]);
    while let length @ 1.. = file.read(&mut piece)? {
        if bytes.len() + length > most {
            return Err(too_large());
        }
        fairsync_model::bytes::append(&mut bytes, &piece[..length]);
    }
    Ok(bytes)
}

fn check_regular(path: &Path) -> Result<()> {
    if path.metadata()?.is_file() { Ok(()) } else { Err(Error::other("it is not a regular file")) }
}
