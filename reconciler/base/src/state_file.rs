//! The files in a state directory: spooled records, cursors, and an agent's assignment.

use std::io::{Error, ErrorKind, Result};
use std::path::Path;

use crate::small_file;
use crate::whole_file::{self, Access};

/// A cursor holds a record for each running job, so this must be generous.
pub const LARGEST: usize = 1 << 30;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    small_file::read_within(path, LARGEST).map_err(|cause| match cause.kind() {
        ErrorKind::FileTooLarge => too_large(path, "is", "move it away"),
        _ => cause,
    })
}

/// Replaces a file in one step, and returns once that is on disk. What [`read`] would refuse is
/// not written.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    if bytes.len() > LARGEST {
        return Err(too_large(path, "would be", "it was not written"));
    }
    whole_file::write(path, Access::Owner, bytes)
}

fn too_large(path: &Path, verb: &str, ending: &str) -> Error {
    let (name, most) = (path.file_name().unwrap_or_default().display(), LARGEST >> 30);
    let message =
        format!("{name} {verb} larger than {most} GiB, the limit of a state file; {ending}");
    Error::new(ErrorKind::FileTooLarge, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_not_replaced_by_one_that_could_not_be_read() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.cursor");
        write_durably(&path, b"old").unwrap();
        let refusal = write_durably(&path, &vec![0; LARGEST + 1]).unwrap_err().to_string();
        assert!(refusal.starts_with("a.cursor would be larger than 1 GiB"), "{refusal}");
        assert_eq!(read(&path).unwrap(), b"old");
    }
}
