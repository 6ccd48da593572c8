//! Keeping a second process out of a directory or file.

use std::fs::{File, TryLockError};
use std::path::Path;

/// Makes the file if need be. The lock lasts until it is dropped; none means that another has it.
pub fn try_lock(path: &Path) -> std::io::Result<Option<File>> {
    let file = File::options().append(true).create(true).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}
